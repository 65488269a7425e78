"""The causes and remedies of failures, and the calls that resume a run."""

import re
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rltui.analysis.activity.tracebacks import exception_in
from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.known_failures import FAILURES, JOB_ENDINGS
from rltui.analysis.doctor.remedies import PHRASES
from rltui.analysis.doctor.resuming import rerun_advice, resume_call
from rltui.model import Status
from tests.analysis.doctor.cases import EXPERIMENT, entry_of, found, trial
from tests.support import ask, case, real, run, scenario

IN_TRIAL = "ray/tune/trainable/function_trainable.py"
IN_RLLIB = "ray/rllib/evaluation/rollout_worker.py"
OWN = "/home/user/net.py"
DIED = "ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task.\n"


def traceback_of(exception, file=IN_TRIAL, code="go()", function="step"):
    path = file if file == OWN else f"/venv/site-packages/{file}"
    frame = f'  File "{path}", line 3, in {function}\n    {code}\n'
    return f'Traceback (most recent call last):\n  File "fit.py", line 1, in <module>\n{frame}{exception}\n'


def failure_of(error, **fields):
    return next(iter(found(trial(status=Status.ERROR, error=error, **fields)).values()))


def fresh(name, folder):
    """Copy a case with new file times, since an error older than the last result counts as retried."""
    return shutil.copytree(case(name) / "exp", folder / "exp", copy_function=shutil.copyfile)


def doctor(*paths):
    return {finding["code"]: finding for finding in ask("doctor", *paths)["findings"]}


# test_advice_on_ray.py provokes the other entries on real Rays.
EXAMPLES = [
    ("gpu-memory", "torch.OutOfMemoryError: CUDA out of memory."),
    (
        "memory-monitor",
        "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.",
    ),
    ("disk-for-objects", "ray.exceptions.OutOfDiskError: Local disk is full"),
    ("ram", "numpy.core._exceptions._ArrayMemoryError: Unable to allocate 9 GiB"),
    ("shared-memory", "RuntimeError: unable to write to file </torch_1_2>: No space left on device (28)"),
    ("disk-full", "OSError: [Errno 122] Disk quota exceeded"),
    ("socket-path", "OSError: AF_UNIX path length cannot exceed 107 bytes: /scratch/x"),
    ("long-path", "OSError: [Errno 36] File name too long: 'x'"),
    ("long-path", f"FileNotFoundError: [Errno 2] No such file or directory: 'C:{'/trial' * 44}'"),
    ("relative-path", "FileNotFoundError: [Errno 2] No such file or directory: 'data'"),
    ("relative-path", "FileNotFoundError: data/train.txt not found."),
    (
        "relative-path",
        r"FileNotFoundError: [WinError 3] The system cannot find the path specified: 'data\\a'",
    ),
    ("unshared-storage", "RuntimeError: Unable to set up cluster storage with the following settings:"),
    ("missing-metric", "ray.tune.error.TuneError: Stopping criteria a not provided in result dict."),
    ("no-best-trial", "RuntimeError: No best trial found for the given metric: loss."),
    ("report-call", "DeprecationWarning: `ray.train.report` is deprecated when running in a function passed"),
    ("checkpoint-dir", "DeprecationWarning: Accepting a `checkpoint_dir` argument in your training function"),
    ("missing-parameter", "KeyError: 'lr'", IN_TRIAL, "rate = config['lr']"),
    ("trainable-arguments", "ValueError: Unknown argument found in the Trainable function."),
    ("local-dir", "DeprecationWarning: The `RunConfig(local_dir)` argument is deprecated."),
    (
        "searcher-library",
        "AssertionError: Optuna must be installed!",
        "ray/tune/search/optuna/optuna_search.py",
    ),
    ("searcher-does-not-fit", "ValueError: Search algorithms cannot be used with PB2 schedulers."),
    ("trials-failed", "ray.tune.error.TuneError: ('Trials did not complete', [fit_1])"),
    ("searcher-does-not-fit", "ValueError: Grid search parameters cannot be automatically converted to a"),
    ("too-large", "ValueError: The actor Fit is too large (120 MiB > FUNCTION_SIZE_ERROR_THRESHOLD=95 MiB)."),
    ("missing-name", "ModuleNotFoundError: No module named 'ray.rllib.agents'"),
    ("missing-name", "AttributeError: module 'ray.train' has no attribute 'RunConfig'"),
    ("worker-import", "ModuleNotFoundError: No module named 'my_models'"),
    ("worker-import", "RuntimeError: The actor with name ImplicitFunc failed to be imported, and so cannot"),
    (
        "missing-package",
        "ModuleNotFoundError: No module named 'tree'",
        "ray/rllib/__init__.py",
        "import tree",
    ),
    ("no-framework", "ImportError: Could not import TensorFlow! RLlib requires you to install"),
    ("numpy-version", "AttributeError: module 'numpy' has no attribute 'bool8'"),
    ("lightning-packages", "ValueError: Expected a parent"),
    ("stale-pickle", "AttributeError: Can't get attribute 'Net' on <module 'models'>"),
    ("weights-only", "_pickle.UnpicklingError: Weights only load failed."),
    (
        "checkpoint-shapes",
        "RuntimeError: Error(s) in loading state_dict for Net:\n\tsize mismatch for a.bias",
    ),
    ("mixed-devices", "RuntimeError: Expected all tensors to be on the same device, but found two"),
    ("workers-apart", "torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1"),
    ("uneven-reports", "RuntimeError: Some workers returned results while others didn't."),
    ("no-gpu", "RuntimeError: No CUDA GPUs are available"),
    ("no-gpu", "IndexError: list index out of range", IN_RLLIB, "self.device = self.devices[0]"),
    ("invalid-numbers", "RuntimeError: probability tensor contains either `inf`, `nan` or element < 0"),
    ("old-gym-api", "TypeError: Maze.reset() got an unexpected keyword argument 'seed'", IN_RLLIB),
    (
        "env-constructor",
        "TypeError: <lambda>() takes 0 positional arguments but 1 was given",
        IN_RLLIB,
        "env_creator(c)",
    ),
    ("observation-space", "ValueError: The two structures don't have the same", IN_RLLIB, "", "check_shape"),
    ("unknown-setting", "ValueError: `rollouts` has been deprecated. Use `env_runners` instead.", IN_RLLIB),
    ("agent-after-done", "ValueError: Batches must only contain steps from a single trajectory.", IN_RLLIB),
    ("no-env", "ValueError: RolloutWorker has no `input_reader` object!"),
    ("no-samples", "ValueError: The batch for module_id default_policy is empty!"),
    ("renamed-result", "KeyError: 'episode_reward_mean'"),
    ("too-many-files", "OSError: [Errno 24] Too many open files"),
    ("too-many-threads", "RuntimeError: can't start new thread"),
    ("no-cluster", "ConnectionError: Could not find any running Ray instance."),
    ("node-did-not-start", "Exception: The current node timed out during startup."),
    ("node-died", DIED + "The actor is dead because its node has died. Node Id: 5d"),
    ("died", DIED + "Worker exit type: SYSTEM_ERROR (1) The process is killed by SIGKILL by OOM killer"),
    ("terminated", DIED + "Worker exits with an exit code 1. The process receives a SIGTERM."),
    ("killed-by-ray", DIED + "The actor is dead because it was killed by `ray.kill`."),
    ("lost-object", "ray.exceptions.OwnerDiedError: Failed to retrieve object 00ff."),
    ("port-in-use", "OSError: [Errno 98] Address already in use"),
    ("gpu-memory", "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 512 bytes"),
    ("no-checkpoint", "ValueError: Given checkpoint (/runs/a) not found! Must be a checkpoint directory"),
    ("cut-file", "_pickle.UnpicklingError: pickle data was truncated"),
    ("missing-metric", "RuntimeError: Cannot find metric gain in trial result {'loss': 1}."),
    (
        "outside-of-training",
        "RuntimeError: `report` cannot be used outside of a Ray Train training function.",
    ),
    ("no-result", "ValueError: Invalid return or yield value."),
    ("main-thread", "ValueError: signal only works in main thread of the main interpreter"),
    ("float-for-integer", "TypeError: 'numpy.float64' object cannot be interpreted as an integer"),
    ("trainable-arguments", "TypeError: fit() missing 1 required positional argument: 'data'"),
    ("too-large", "BrokenPipeError: Broken pipe", "ray/tune/registry.py", "in redis/connection.py"),
    ("tensor-shapes", "RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x3 and 4x16)"),
    ("tensor-types", "RuntimeError: expected scalar type Float but found Double"),
    ("gpu-number", "RuntimeError: CUDA error: invalid device ordinal"),
    ("cuda-kernel", "RuntimeError: CUDA error: device-side assert triggered"),
    ("no-cuda", "AssertionError: Torch not compiled with CUDA enabled"),
    ("workers-apart", "torch.distributed.DistStoreError: Timed out after 60 seconds"),
    ("keras-3", "ValueError: A KerasTensor cannot be used as input to a TensorFlow function.", IN_RLLIB),
    ("built-for-another", "TypeError: Descriptors cannot be created directly."),
    ("stale-pickle", "ValueError: unsupported pickle protocol: 5"),
    ("missing-name", "ModuleNotFoundError: No module named 'maze.envs'"),
    ("missing-name", "AttributeError: module 'yaml' has no attribute 'FullLoader'", "hydra/main.py"),
    ("missing-name", "ImportError: cannot import name 'Monitor' from 'gym.wrappers' (unknown location)", OWN),
    ("missing-package", "ModuleNotFoundError: No module named 'yaml'", "hydra/main.py"),
    (
        "other-signature",
        "TypeError: on_fit_end() takes 2 positional arguments but 3 were given",
        "fit/loop.py",
    ),
    (
        "other-signature",
        "TypeError: init() got an unexpected keyword argument 'cpus'",
        OWN,
        "ray.init(cpus=1)",
    ),
    ("unknown-policy", "KeyError: \"policy_mapping_fn returned invalid policy id 'red'!\"", IN_RLLIB),
    (
        "mapping-arguments",
        "TypeError: <lambda>() got an unexpected keyword argument 'worker'",
        IN_RLLIB,
        "policy_id = self.policy_mapping_fn(",
    ),
    ("single-or-multi-agent", "ValueError: The passed env is not a MultiAgentEnv."),
    ("old-stack-setting", "AttributeError: 'SingleAgentEnvRunner' object has no attribute 'get_policy'"),
    (
        "invalid-numbers",
        "InvalidArgumentError: A label value of 3 which is outside the valid range of [0, 3)",
        IN_RLLIB,
    ),
    ("removed-option", "DeprecationWarning: `Plan(size)` is deprecated.", "ray/train/v2/api/config.py"),
    (
        "no-best-trial",
        "AttributeError: 'NoneType' object has no attribute 'config'",
        OWN,
        "best_trial.config",
    ),
    ("shared-temp-folder", "PermissionError: [Errno 13] Permission denied: '/tmp/ray/session_1'"),
    ("missing-package", "gymnasium.error.DependencyNotInstalled: Box2D is not installed"),
    ("multi-agent-step", "KeyError: '__all__'", IN_RLLIB),
    ("invalid-reward", "ValueError: Reward should be finite scalar, got inf"),
    ("learner-thread", "RuntimeError: The learner thread died"),
]
LOOKALIKES = [
    ("DeprecatedEnv: maze_v0 is gone", "pettingzoo/utils/old.py"),
    ("TypeError: __init__() got multiple values for argument 'size'",),
    ("FileNotFoundError: [Errno 2] No such file or directory: '/data/train.csv'",),
    (r"FileNotFoundError: [Errno 2] No such file or directory: 'C:\\data\\train.csv'",),
    (
        "FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'",
        f'{IN_TRIAL}", line 1\n  File "subprocess.py',
    ),
    (
        "FileNotFoundError: [Errno 2] No such file or directory: 'a.txt'",
        IN_TRIAL,
        "ray::RolloutWorker.__init__()",
    ),
    ("FileNotFoundError: [Errno 2] No such file or directory: 'data/train.csv'", "numpy/lib/npyio.py"),
    ("OSError: [Errno 28] No space left on device: '/dev/shm/a'",),
    ("ImportError: libgomp.so.1: cannot allocate memory in static TLS block",),
    ("ValueError: not enough values to unpack (expected 5, got 4)",),
    ("IndexError: list index out of range", IN_RLLIB),
    ("KeyError: 'lr'", IN_TRIAL, "rate = options['lr'] * config['decay']"),
    ("KeyError: 'lr'", IN_TRIAL, "rate = model_config['lr']"),
    ("TypeError: 'Categorical' with dtype category does not support sum", "pandas/core/arrays/base.py"),
    ("TypeError: cannot pickle '_thread.lock' object", "torch/utils/data/dataloader.py"),
    ("TypeError: Net.__init__() takes 1 positional argument but 2 were given", OWN),
    ("TypeError: build() got an unexpected keyword argument 'depth'", OWN, "tune.run(build(depth=2))"),
    ("AttributeError: module 'helpers' has no attribute 'load'", OWN),
    ("ImportError: cannot import name 'Net' from 'models' (/home/user/models.py)", OWN),
    ("XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.",),
    ("EOFError: Ran out of input", "multiprocess/connection.py", "return loads(self._recv_bytes())"),
    ("BrokenPipeError: [Errno 32] Broken pipe",),
    ("KeyError: 'default_policy'", OWN),
    (
        "InvalidArgumentError: Received a label value of 7 which is outside the valid range of [0, 3)",
        IN_RLLIB,
    ),
    ("ValueError: The two structures don't have the same nested structure.", IN_RLLIB),
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0])
def test_a_known_failure_gets_its_cause_and_remedy(example):
    finding = failure_of(traceback_of(*example[1:]))
    assert entry_of(finding.cause) == example[0]
    assert finding.message.startswith(finding.cause)
    assert finding.advice.startswith(finding.remedy)


@pytest.mark.parametrize("example", LOOKALIKES, ids=lambda example: example[0][:40])
def test_a_failure_that_only_looks_like_a_known_one_gets_no_cause(example):
    finding = failure_of(traceback_of(*example))
    assert (finding.code, finding.message, finding.cause, finding.remedy) == (
        "trial-error",
        example[0],
        None,
        None,
    )


def test_a_handled_exception_is_not_the_cause():
    handled = traceback_of("OSError: [Errno 24] Too many open files")
    error = f"{handled}\nDuring handling of the above exception, another exception occurred:\n\n"
    assert failure_of(error + traceback_of("KeyError: 'a'")).cause is None


def raised_in(*paths, exception="KeyError: 'a'"):
    return "".join(f'  File "{path}", line 7, in go\n    go()\n' for path in paths) + f"{exception}\n"


@pytest.mark.parametrize(
    ("paths", "place", "words"),
    [
        (["/v/site-packages/ray/a.py", OWN], f"{OWN}:7", "Your own code raised"),
        (["<ipython-input-3-ab>", "/usr/lib64/python3.9/os.py"], "<ipython-input-3-ab>:7", "at /usr/lib64/"),
        ([OWN, "/v/dist-packages/torch/a.py"], f"{OWN}:7", "A library raised the exception, at torch/a.py:7"),
        ([OWN, "pyarrow/error.pxi"], f"{OWN}:7", "A library raised"),
        ([OWN, r"C:\Python310\Lib\os.py"], f"{OWN}:7", "A library raised"),
        (["/home/ray/train/fit.py"], "/home/ray/train/fit.py:7", "Your own code raised"),
        (["/src/ray/python/ray/rllib/a.py"], "ray/rllib/a.py:7", "what your env and model return"),
    ],
)
def test_an_unknown_failure_says_whose_code_raised_it(paths, place, words):
    finding = failure_of(raised_in(*paths))
    assert finding.evidence["place"] == place
    assert words in finding.advice
    assert "`rltui logs /runs/exp --trial a`" in finding.advice


HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"


def test_an_exception_that_rllib_raises_again_keeps_its_first_place():
    error = raised_in(OWN) + HANDLING + raised_in(f"/v/site-packages/{IN_RLLIB}")
    assert failure_of(error).evidence["place"] == f"{OWN}:7"


@pytest.mark.parametrize(
    ("error", "root"),
    [
        (raised_in(OWN, exception="_queue.Empty") + CAUSED + raised_in(OWN), "KeyError: 'a'"),
        (
            raised_in(OWN) + HANDLING + raised_in(OWN, exception="ValueError: Error fetching: [x]"),
            "KeyError: 'a'",
        ),
        (
            "ValueError: in user code:\n\n" + raised_in(OWN, exception="\n    ValueError: No."),
            "ValueError: No.",
        ),
        (raised_in(OWN, exception="ray.exceptions.RayTaskError(SyntaxError): bad"), "SyntaxError: bad"),
    ],
)
def test_an_exception_that_says_nothing_is_not_the_root(error, root):
    assert exception_in(error) == root


def test_the_exception_raised_from_the_root_can_explain_it():
    outer = raised_in(OWN, exception="ValueError: Could not recover from checkpoint")
    assert entry_of(failure_of(raised_in(OWN) + CAUSED + outer).cause) == "no-checkpoint"


def test_a_trial_of_unknown_status_is_not_said_to_be_retried():
    findings = doctor(case("disk-full") / "exp")
    assert "retried" not in findings
    assert "do not show how it ended. The disk is full" in findings["trial-error"]["message"]


def test_every_placeholder_is_a_group_or_a_phrase():
    for known in (*FAILURES, *JOB_ENDINGS):
        names = set(re.findall(r"\$(\w+)", known.cause + " " + known.remedy))
        assert names <= {*PHRASES, *re.compile(known.pattern).groupindex}, known.name


def test_a_gpu_is_said_to_be_hidden_only_if_the_trial_asked_for_none():
    error = traceback_of("RuntimeError: No CUDA GPUs are available")
    assert "asks for no GPU" in failure_of(error, resources=({"CPU": 1},)).cause
    new = replace(EXPERIMENT, version="2.61.0")
    assert "asks for no GPU" not in failure_of(error, resources=({"CPU": 1},), experiment=new).cause
    assert "asks for no GPU" not in failure_of(error, resources=({"CPU": 1, "GPU": 1},)).cause


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("disk-full", ["The disk is full", "num_to_keep", "rltui checkpoints --beyond 3 /"]),
        ("relative-path", ["working directory", "absolute path", "RAY_CHDIR_TO_TRIAL_DIR=0"]),
        ("died-at-full-ram", ["most likely for lack of memory", "99.7%"]),
        ("env-runners-all-failed", ["No env runner started", "only the effect", "in the console"]),
        ("message-after-array", ["outside given space (Box(-1, 1, (4,), float32))"]),
    ],
)
def test_reported_trial_failures(name, words, tmp_path):
    finding = doctor(fresh(name, tmp_path))["trial-error"]
    assert finding["cause"] in finding["message"]
    assert [word for word in words if word not in finding["message"] + finding["remedy"]] == []


def test_a_full_disk_is_reported_with_the_size_of_the_checkpoints(tmp_path):
    assert "30 checkpoints, with 2.93 KiB" in doctor(fresh("disk-full", tmp_path))["disk-space"]["message"]


def test_the_trial_table_keeps_the_words_after_an_array():
    (listed,) = ask("ls", case("message-after-array") / "exp")["trials"]
    assert listed["error"].endswith("outside given space (Box(-1, 1, (4,), float32))!")


@settings(derandomize=True, max_examples=40)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=400), st.integers(1, 12))
def test_the_words_after_an_array_of_any_length_are_kept(numbers, per_line):
    rows = (
        " ".join(f"{n:.3e}" for n in numbers[at : at + per_line]) for at in range(0, len(numbers), per_line)
    )
    message = "ValueError: Observation ([" + "\n ".join(rows) + "]) outside given space (Box(2,))!"
    line = exception_in(traceback_of(message + "\nAnother line."))
    assert line.startswith(f"ValueError: Observation ([{numbers[0]:.3e}")
    assert line.endswith("outside given space (Box(2,))!")


def test_the_words_after_many_arrays_are_kept():
    arrays = ",\n ".join(f"'sensor {number}': array([0.5, 0.5])" for number in range(60))
    line = exception_in(traceback_of(f"ValueError: Observation ({{{arrays}}}) outside given space!"))
    assert len(line) < 420
    assert line.endswith("outside given space!")


def test_the_driver_missed_a_metric():
    findings = doctor(case("driver-error-missing-metric") / "run.log")
    assert list(findings) == ["driver-error", "interrupted"]
    assert re.match(
        r".* needs the metric val_f1.*: f1\. ValueError: Trial", findings["driver-error"]["message"]
    )
    assert findings["interrupted"]["message"].endswith("because the script failed.")


@pytest.mark.parametrize("files", [["both.log"], ["job.out", "job.err"]])
def test_slurm_ended_the_job_at_its_time_limit(files):
    findings = doctor(*(case("slurm-time-limit") / name for name in files))
    assert list(findings) == ["driver-error"]
    assert findings["driver-error"]["cause"] == "Slurm cancelled the job at its time limit."


def log_ending_in(text, folder):
    table = (case("slurm-time-limit") / "job.out").read_text().replace("PENDING", "RUNNING")
    (folder / "job.log").write_text(f"{table}{text}\n")
    return folder / "job.log"


CANCELLED = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2025-06-15T15:09:00 {}***"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CANCELLED.format(""), "slurm-cancel"),
        (CANCELLED.format("DUE TO PREEMPTION "), "slurm-preemption"),
        (CANCELLED.format("DUE TO JOB REQUEUE "), "slurm-requeue"),
        (CANCELLED.format("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS "), "slurm-node-failure"),
        (CANCELLED.format("") + "\n" + CANCELLED.format("DUE TO TIME LIMIT "), "slurm-time-limit"),
        (
            "job.sh: line 9: 77 Killed  python a.py\nslurmstepd: error: Detected 1 oom_kill event in",
            "slurm-memory",
        ),
        ("job.sh: line 9: 77 Killed  python a.py", "killed"),
        ("slurmstepd: error: *** JOB 1 ON n1 FAILED (non-zero exit code or other failure mode) ***", None),
    ],
)
def test_how_a_job_ended(text, name, tmp_path):
    findings = doctor(log_ending_in(text, tmp_path))
    assert entry_of(findings["driver-error"]["cause"]) == name
    assert findings["driver-error"]["message"].endswith(text.splitlines()[-1])
    assert findings["interrupted"]["message"].endswith("because its job was ended.")


def test_ctrl_c_is_no_error(tmp_path):
    findings = doctor(log_ending_in(traceback_of("KeyboardInterrupt"), tmp_path))
    assert "driver-error" not in findings
    assert findings["interrupted"]["message"].endswith("at a Ctrl+C.")


@pytest.mark.parametrize(
    "exception", ["KeyError: 'a'", "ray.tune.error.TuneError: ('Trials did not complete', [a])"]
)
def test_a_trials_failure_that_reaches_the_driver_is_reported_once(exception):
    experiment = replace(EXPERIMENT, driver_error=traceback_of(exception))
    failed = trial(experiment=experiment, status=Status.ERROR, error=traceback_of("KeyError: 'a'"))
    assert list(found(failed)) == ["trial-error"]


def test_a_log_with_only_a_traceback_fails_the_check(tmp_path):
    (tmp_path / "job.log").write_text(traceback_of("KeyError: '[bold]\x07'"))
    done = run("doctor", tmp_path / "job.log", "--fail-on", "error")
    assert done.returncode == 1
    assert "KeyError: '[bold]\\x07'" in done.stdout


def test_a_killed_tune_run_is_resumed_by_tune_run():
    folder = scenario("reach") / "reach_w1_cont"
    call = f'`tune.run(..., name="reach_w1_cont", storage_path="{folder.parent}", resume=True)`'
    assert call in doctor(folder)["interrupted"]["advice"]


def test_a_crashed_trial_with_checkpoints_is_resumed_before_it_is_restarted():
    advice = doctor(scenario("reach") / "reach_w1")["trial-error"]["advice"]
    assert re.search(
        r'trainable="PPO", param_space=\.\.\., resume_errored=True.*restart_errored=True', advice
    )


def test_a_replaced_trial_gets_no_advice_to_restart():
    findings = doctor(scenario("restart"))
    assert "trial-error" not in findings
    assert "replaced by 711018dc" in findings["retried"]["message"]
    assert "restart" not in findings["retried"]["advice"]


def test_ray_2_2_restores_without_a_trainable():
    folder = real("ray-2.2/function-asha")
    assert f'restore("{folder}", resume_errored=True).fit()' in doctor(folder)["trial-error"]["advice"]


def on(version, has_tuner=False, **fields):
    return trial(
        experiment=replace(EXPERIMENT, version=version, has_tuner=has_tuner), path="/runs/exp/a", **fields
    )


def test_advice_is_written_for_the_ray_that_ran():
    assert resume_call(on("2.2.0")) == '`tune.run(..., name="exp", local_dir="/runs", resume=True)`'
    assert 'resume="ERRORED_ONLY"' in rerun_advice(on("1.13.0", checkpoint_count=1))
    assert "resume_errored" not in rerun_advice(on("2.9.3", has_tuner=True))
    assert "max_concurrent_trials" not in ray_versions.concurrency_setting(on("1.2.0"), 2)
    assert ray_versions.concurrency_setting(on("1.7.0"), 2) == "`tune.run(..., max_concurrent_trials=2)`"
    ways = [PHRASES["keep_directory"](on(version)) for version in ("1.13.0", "2.2.0", "2.9.3", None)]
    assert [way.split("`")[1][:8] for way in ways] == ["os.chdir", "tune.Tun", "RAY_CHDI", "RAY_CHDI"]


def test_rays_staging_folder_is_not_the_one_to_resume():
    staged = trial(experiment=replace(EXPERIMENT, path="/tmp/ray/session/artifacts/exp/driver_artifacts"))
    assert "restore(experiment_folder" in resume_call(staged)


def test_results_and_tracebacks_show_an_unrecorded_version():
    assert (
        resume_call(on(None, True, columns={"warmup_time": [1]})) == '`tune.Tuner.restore("/runs/exp").fit()`'
    )
    assert ray_versions.before_ray_2(on(None, error=traceback_of("E", "ray/tune/function_runner.py")))
    # Later Rays still take the setting's old name.
    assert not ray_versions.before_ray_2(on(None, True, config={"env": "E", "num_workers": 2}))
    assert not ray_versions.before_ray_2(on(None, columns={"num_env_steps_sampled": [1]}))
