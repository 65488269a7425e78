"""The failures that users of Tune and RLlib report most, each with its cause and its remedy.

The first entry that matches is used. A wrong diagnosis is worse than none, so an entry matches only text that
has no other common cause. `$name` stands for a group of the pattern, or for a phrase in `remedies.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

from rltui.analysis.doctor.resources import requested
from rltui.analysis.memory.trend import RAM
from rltui.model import Trial


class KnownFailure(NamedTuple):
    name: str
    pattern: str
    """A regular expression for the root exception, written as `Name: message`."""
    cause: str
    remedy: str
    code: str = "trial-error"
    context: str = ""
    """A regular expression that the whole traceback must hold too."""
    when: Callable[[Trial], bool] = lambda _: True


def _ram_was_full(trial: Trial) -> bool:
    return (trial.latest(RAM) or 0) >= 90


def _has_no_gpu(trial: Trial) -> bool:
    return bool(trial.resources) and not requested(trial).get("GPU")


_DIED = r"(actor|worker) died unexpectedly|its worker process has died"
_IN_TRIAL = r"ray::|ray_\w+:train|function_(trainable|runner)\.py"
_IN_RLLIB = r"ray[/\\]rllib[/\\]|ray::(RolloutWorker|\w+EnvRunner)"
_NO_GPU = (
    r"No CUDA GPUs are available|no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|"
    r"deserialize object on a CUDA device but torch\.cuda\.is_available\(\) is False|"
    r"No supported gpu backend|Found 0 GPUs on your machine|is not a valid GPU id|your machine only has: \[\]"
)

_MEMORY = (
    KnownFailure(
        "gpu-memory",
        r"(CUDA|HIP|MPS|XPU)( error:| backend)? out of memory|OOM when allocating tensor.*GPU|"
        r"CU(BLAS|DNN)_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY|OutOfMemoryError: Allocation on device",
        "GPU memory ran out.",
        "Consider a smaller batch or model, or a larger GPU fraction so that fewer trials share one.",
        "out-of-memory",
    ),
    KnownFailure(
        "memory-monitor",
        "",
        "Ray stopped the trial because its node was running out of memory.",
        "$less_ram",
        "out-of-memory",
        # Not "OOM killer": Ray lists that among its guesses whenever a process dies.
        context=r"killed due to the node running low on memory|exit type: NODE_OUT_OF_MEMORY",
    ),
    KnownFailure(
        "disk-for-objects",
        r"^OutOfDiskError",
        "Ray moves objects to disk when its object store is full, and that disk is full too.",
        'Free space under Ray\'s temporary folder, or move it with `ray.init(_temp_dir="/larger/disk")`.',
    ),
    KnownFailure(
        "ram",
        r"^\w*MemoryError|^ObjectStoreFullError|(can't|[Cc]annot) allocate memory(?! in static TLS)|"
        r"OOM when allocating|std::bad_alloc|DefaultCPUAllocator: not enough memory|"
        r"RESOURCE_EXHAUSTED: Out of memory|The paging file is too small",
        "RAM ran out.",
        "$less_ram",
        "out-of-memory",
    ),
    KnownFailure(
        "shared-memory",
        r"out of shared memory|unable to write to file </torch_|unable to allocate shared memory",
        "PyTorch's data loaders ran out of shared memory.",
        "Use fewer loader workers, or enlarge /dev/shm, as Docker's `--shm-size` does.",
    ),
)

_FILES = (
    KnownFailure(
        "disk-full",
        r"^(?!.*/dev/shm).*(No space left on device|Disk quota exceeded|not enough space on the disk)",
        "The disk is full, or your quota on it is used up.",
        "Free some space; `rltui checkpoints --beyond 3` lists checkpoints that can go. Ray keeps every "
        "checkpoint unless you set $keep_fewer.",
    ),
    KnownFailure(
        "socket-path",
        r"AF_UNIX path (length cannot exceed|too long)",
        "Ray's temporary folder has too long a path for the sockets that Ray puts in it.",
        'Use a short one, as in `ray.init(_temp_dir="/tmp/ray")`.',
    ),
    KnownFailure(
        "long-path",
        r"File name too long|\[WinError 206\]|^FileNotFoundError: .*'[A-Za-z]:(?:\\\\|[^'\\]){258,}'",
        "A path is too long. Tune puts parameters in the names of trial folders, and Windows allows 260 "
        "characters in all.",
        "Shorten the names with $short_names.",
    ),
    KnownFailure(
        "nothing-to-restore",
        r"^FileNotFoundError: .*tuner\.pkl|Could not find Tuner state in restore directory",
        "`Tuner.restore` found no tuner.pkl in that folder.",
        "Pass the experiment's folder, not its parent, a trial or a checkpoint. If `tune.run` started the "
        "experiment, call that again with `resume=True`.",
    ),
    KnownFailure(
        "relative-path",
        r"^(FileNotFoundError|OSError): \[(Errno 2|WinError [23])\] [^:'\n]*: b?'(?![/\\~]|"
        r"\w+:)[^']*[./\\][^']*'",
        "The path is relative, and Tune changes each trial's working directory to a folder of its own.",
        "Use an absolute path, or $keep_directory.",
        context=_IN_TRIAL,
    ),
    KnownFailure(
        "relative-storage",
        r"URI has empty scheme",
        "Ray takes a path for results or checkpoints only if it is absolute, or a URL.",
        "Pass `os.path.abspath(path)`.",
        context=r"ray[/\\](train|tune|air|rllib)[/\\]",
    ),
    KnownFailure(
        "unshared-storage",
        r"Unable to set up cluster storage|not found after successful sync down",
        "A worker's node cannot reach the folder that holds the results.",
        "Store the results on a file system that every node mounts, or in a bucket.",
    ),
)

_CODE = (
    KnownFailure(
        "too-large",
        r"is too large \(\d+ MiB > FUNCTION_SIZE_ERROR_THRESHOLD",
        "The trainable refers to a large object, such as a data set, which Ray would have to send with its "
        "code.",
        "Load it inside the trainable, or pass it with `tune.with_parameters(trainable, data=data)`.",
    ),
    KnownFailure(
        "not-serializable",
        r"^(TypeError|PicklingError|AttributeError): .*([Cc]an(not|'t) pickle|not serializable, which|"
        r"Could not (serialize|pickle))",
        "Ray pickles the trainable, its config and all that they refer to, and one object cannot be pickled.",
        "Create that object inside the trainable. `ray.util.inspect_serializability(trainable)` finds it.",
        context=r"ray[/\\]cloudpickle[/\\]|inspect_serializability|trainable is not serializable",
    ),
    KnownFailure(
        "moved-module",
        r"^ModuleNotFoundError: No module named 'ray\.|^ImportError: cannot import name .* from 'ray[.']|"
        r"^AttributeError: module 'ray(\.\w+)*' has no attribute '(?!report')",
        "The code was written for another version of Ray, which has this name.",
        "Install the Ray that the code was written for, or look up the name in the docs of your version.",
    ),
    KnownFailure(
        "worker-import",
        r"^ModuleNotFoundError: No module named '(?P<module>[\w.]+)'",
        "The trial's process cannot import $module. It may have another working directory, `sys.path` or "
        "set of packages than your script.",
        "Install it on every node. If it is your own code, add its folder to `PYTHONPATH` before Ray starts, "
        'or send it with `ray.init(runtime_env={"working_dir": "."})`.',
        context=rf"{_IN_TRIAL}|function_manager\.py",
    ),
    KnownFailure(
        "worker-import",
        r"The actor with name \w+ failed to (be imported|import on the worker)",
        "Ray's worker could not import the trainable, or something that it uses.",
        "The console shows the import's own error. Install what it misses on every node, or add your code's "
        "folder to `PYTHONPATH` before Ray starts.",
    ),
    KnownFailure(
        "missing-extra",
        r"^(ModuleNotFoundError: No module named '(tree|gymnasium|lz4|tensorboardX|pyarrow|fsspec|pandas)'|"
        r"ImportError: Can't import ray\.tune as some dependencies are missing)",
        "A package that Tune or RLlib needs is not installed.",
        'Install them with `pip install "ray[tune]"`, or `pip install "ray[rllib]"` for RLlib.',
        context=r"ray[/\\](tune|rllib|train)[/\\]",
    ),
    KnownFailure(
        "no-framework",
        r"Could not import (TensorFlow|PyTorch|tensorflow)|(TensorFlow|PyTorch) was specified as the",
        "RLlib is set to use a deep learning framework that is not installed.",
        "Install it, or set the config's `framework` to the one that you have.",
    ),
    KnownFailure(
        "numpy-version",
        r"module 'numpy' has no attribute '(bool8?|int|float|object|product)'|was removed in the NumPy 2",
        "The code uses a name that the installed NumPy has removed.",
        "Upgrade the package in which it failed, or install an older NumPy: 1.23 has all of these names.",
    ),
    KnownFailure(
        "lightning-packages",
        r"^ValueError: Expected a parent|must be a `LightningModule`",
        "This usually means that `lightning.pytorch` and `pytorch_lightning` are mixed. Their classes "
        "differ.",
        "Import the trainer, the module and the callbacks from the same one. Recent Rays build their "
        "callbacks on `lightning.pytorch` if that is installed.",
    ),
    KnownFailure(
        "no-gpu",
        _NO_GPU,
        "The trial asks for no GPU, so Ray hides the GPUs from it.",
        "Ask for one with $ask_for_gpu. A fraction lets trials share a GPU.",
        when=_has_no_gpu,
    ),
    KnownFailure(
        "no-gpu",
        _NO_GPU,
        "The process sees no GPU. Either it did not ask Ray for one, or CUDA does not work on its node.",
        "Check that it asks for one, as with $ask_for_gpu, and that `torch.cuda.is_available()` is true on "
        "that node outside Ray.",
        context=rf"{_IN_TRIAL}|{_IN_RLLIB}",
    ),
)

_TUNE = (
    KnownFailure(
        "missing-metric",
        r"did not include the specified metric\(s\) `(?P<metric>[^`]+)` that `(?P<user>[^`]+)` expects",
        "$user needs the metric $metric, and a trial's result did not have it. $reported",
        "Use the same name in both places, with slashes for nested keys. If only some results have the "
        "metric, set `TUNE_DISABLE_STRICT_METRIC_CHECKING=1`.",
    ),
    KnownFailure(
        "missing-stop-metric",
        r"Stopping criteria (?P<metric>\S+) not provided in result",
        "`stop` names $metric, and a trial's result did not have it. $reported",
        "Use a name that the results have, with slashes for nested keys.",
    ),
    KnownFailure(
        "no-metric",
        r"has been instantiated without a valid `metric`|"
        r"but the `metric` \(.*\) or `mode` .* have not been set|To fetch the `best_\w+`, pass a `metric`|"
        r"No (metric|mode) is provided|No `(metric|mode)` has been passed",
        "Tune has not been told which metric to compare trials by, or in which direction.",
        "Pass `metric` and `mode` to $tune_options.",
    ),
    KnownFailure(
        "metric-twice",
        r"You passed a `metric` or `mode` argument to .* already instantiated",
        "The metric and mode are given twice.",
        "Pass them only to $tune_options, and not to the scheduler, the searcher or the reporter.",
    ),
    KnownFailure(
        "no-best-trial",
        r"No best trial found for the given metric",
        "No trial has a value for that metric, so there is no best result.",
        "If the trials failed, fix that first. Otherwise check the name: `rltui show --all` lists the "
        "metrics.",
    ),
    KnownFailure(
        "report-call",
        r"^TypeError: report\(\) (got an unexpected keyword|missing 1 required)|"
        r"module 'ray\.tune' has no attribute 'report'|^DeprecationWarning: .{0,5}`?(ray\.)?t(une|"
        r"rain)\.report|`ray\.train\.\w+` (is deprecated when running|cannot be used outside)",
        "The trainable reports in the way of another Ray version. The call changed in 2.7, and again in "
        "2.43.",
        "In a Tune function, call $report. Take `get_checkpoint` and `Checkpoint` from the same module.",
    ),
    KnownFailure(
        "checkpoint-dir",
        r"^DeprecationWarning: .{0,40}`(tune\.)?checkpoint_dir`|has no attribute 'checkpoint_dir'",
        "Ray 2.7 removed the `checkpoint_dir` argument and `tune.checkpoint_dir`.",
        "Save to a folder of your own, and add `checkpoint=Checkpoint.from_directory(folder)` to $report.",
    ),
    KnownFailure(
        "checkpoint-frequency",
        r"'checkpoint_(frequency|freq|at_end)' cannot be (set|used)|You passed `checkpoint_(frequency|"
        r"at_end)=",
        "Tune cannot make a function save a checkpoint. Only the function can do that.",
        "Remove that option, and report a checkpoint from the function whenever you want one.",
    ),
    KnownFailure(
        "unresolved-space",
        r"^(TypeError|AttributeError|ValueError): .*('(Float|Integer|Categorical)'|"
        r"ray\.tune\.(search\.)?sample\.(Float|Integer|Categorical))",
        "The code got a search space, such as `tune.uniform(...)`, where it needs a sampled value.",
        "Put search spaces only in the config that you give to Tune, as values of plain dicts and lists, and "
        "read the values from the trainable's `config` argument.",
        when=lambda trial: "pandas" not in (trial.error or ""),  # It has a Categorical too.
    ),
    KnownFailure(
        "grid-with-searcher",
        r"Grid search parameters cannot be automatically converted",
        "This searcher cannot use `tune.grid_search`.",
        "Use `tune.choice` for those values, or remove the searcher.",
    ),
    KnownFailure(
        "unknown-trainable",
        r"Unknown trainable: ",
        "Ray has no trainable of that name. RLlib has dropped many algorithms, such as A2C, DDPG and TD3.",
        "Check the spelling and that RLlib imports, or pass the function or class itself.",
    ),
)

_RLLIB = (
    KnownFailure(
        "env-not-found",
        r"(?i)^(NameNotFound|NamespaceNotFound|VersionNotFound|UnregisteredEnv|DeprecatedEnv)\b|"
        r"The env string you provided|No registered env with id|malformed environment ID|"
        r"is an invalid env specifier",
        "RLlib cannot find $env.",
        'Set `env` to one of these: a Gymnasium id with its version, like `"CartPole-v1"`; '
        'a name that you gave to `tune.register_env("name", lambda config: MyEnv(config))`; '
        "or the class `MyEnv` itself, not a string. Use `register_env` for your own env, because "
        "`gymnasium.register` in your script does not reach Ray's workers.",
        "env-not-found",
    ),
    KnownFailure(
        "invalid-numbers",
        r"to satisfy the constraint (Real|IndependentConstraint\(Real|Simplex)|"
        r"invalid multinomial distribution|probability tensor contains|[Pp]robabilities contain NaN|"
        r"Tensor had NaN|normal expects all elements of std",
        "The trial failed because the model's output was NaN or otherwise invalid.",
        "$divergence",
        "diverged",
    ),
    KnownFailure(
        "old-gym-api",
        r"does not abide to the new gymnasium-style API|reset\(\) got an unexpected keyword argument "
        r"'(seed|options)'|not enough values to unpack \(expected 5, got 4\)|"
        r"must inherit from the gymnasium\.Env|number of values returned from .*must be 5",
        "The env follows the old Gym API, and RLlib needs Gymnasium's.",
        "Subclass `gymnasium.Env`. Have `reset(self, *, seed=None, options=None)` return `obs, info`, and "
        "have `step` return `obs, reward, terminated, truncated, info`.",
        context=_IN_RLLIB,
    ),
    KnownFailure(
        "env-constructor",
        r"^TypeError: .*(__init__\(\) takes 1 positional argument but 2 were given)",
        "RLlib passes the env's constructor one argument, the `env_config`, and it takes none.",
        'Write `def __init__(self, config=None)`, or use `tune.register_env("name", lambda config: '
        "MyEnv())`.",
        context=r"env_creator|environment creator",
    ),
    KnownFailure(
        "observation-space",
        r"(?s)^ValueError: \(?'?Observation.*outside (given space|expected value range)|"
        r"^ValueError: The observation collected from env\.\w+.{0,40} was not contained within",
        "The env returned an observation that its `observation_space` does not contain.",
        "Compare their shapes, dtypes and bounds. Assert `self.observation_space.contains(obs)` in `reset` "
        "and `step` to find the first that differs.",
    ),
    KnownFailure(
        "observation-space",
        r"The two structures don't have the same",
        "The env's observation is not nested as its `observation_space` is.",
        "Compare their keys and tuples. Assert `self.observation_space.contains(obs)` in `reset` and `step`.",
        context=r"in (check_shape|convert_element_to_space_type)",
    ),
    KnownFailure(
        "no-encoder",
        r"No default encoder config for obs space",
        "RLlib's default model takes only a flat Box or an image, and the observation is neither.",
        "Flatten it, as `gymnasium.wrappers.FlattenObservation(env)` does, or write your own RLModule.",
    ),
    KnownFailure(
        "conv-filters",
        r"No default (CNN )?configuration for obs shape",
        "RLlib takes an observation of this shape for an image, and has no filters for its size.",
        "If it is not an image, flatten it. Otherwise resize it to 84×84, or set the model's `conv_filters`.",
    ),
    KnownFailure(
        "action-space",
        r"^UnsupportedSpaceException: Action space .* is not supported for (?P<algorithm>\w+)",
        "$algorithm cannot use this kind of action space.",
        "Change the space or the algorithm: DQN needs a Discrete space, and PPO takes the most kinds. In a "
        "multi-agent env, give each policy its own agent's space, not the dict of all.",
    ),
    KnownFailure(
        "old-stack-setting",
        r"Cannot use `\w+` option with (the new API stack|RLModule API)|exploration_config can not be set",
        "The config has a setting of RLlib's old API stack, and the new stack is on.",
        "Remove the setting and port it to an RLModule, or switch to the old stack with $old_stack.",
    ),
    KnownFailure(
        "unknown-setting",
        r"Unknown config parameter|^(ValueError|DeprecationWarning): `[^\n]+` has been deprecated|"
        r"^TypeError: (\w+Config\.\w+|training|rollouts|env_runners|resources)\(\) got an unexpected keyword",
        "This version of RLlib does not have that setting. It is misspelled, or was renamed or removed.",
        "Use the name that the message gives, or look it up in the docs of your Ray version.",
        context=rf"{_IN_RLLIB}|Unknown config parameter|\w+Config\.\w+\(\)",
    ),
    KnownFailure(
        "batch-sizes",
        r"minibatch_size` \(\d+\) must be <= |Your desired `\w*train_batch_size`.*cannot be achieved",
        "The batch sizes do not fit each other. A search that samples them separately can cause this.",
        'Keep the minibatch no larger than the train batch, and set `rollout_fragment_length` to `"auto"`.',
    ),
    KnownFailure(
        "agent-after-done",
        r"must only contain steps from a single trajectory|that is already done|agent is already done",
        "The env most likely returned data for an agent that it had already marked as done.",
        'Leave such an agent out of later steps, and set `"__all__"` when the episode is over.',
        context=_IN_RLLIB,
    ),
    KnownFailure(
        "no-env-runner",
        r"^IndexError: list index out of range",
        "No env runner started. This IndexError is only the effect, and their own error is in the console.",
        "Look for the first traceback in the console or in `rltui logs`. With $no_runners, the trial creates "
        "the env itself and fails with that error.",
        context=r"in (get_spaces|_get_spaces_from_remote_worker)\n(?: {4}.*\n)*IndexError",
    ),
)

_PROCESSES = (
    KnownFailure(
        "too-many-files",
        r"Too many open files",
        "The process has more open files and sockets than its limit allows.",
        "Raise the limit with `ulimit -n 65536` before Ray starts, and check that your code closes its "
        "files.",
    ),
    KnownFailure(
        "too-many-threads",
        r"can't start new thread|(pthread_create failed|thread): Resource temporarily unavailable",
        "The limit on threads was reached. Ray starts processes for all the CPUs that it finds, even if the "
        "job has only some of them.",
        "Pass the job's own CPUs with `ray.init(num_cpus=N)`, or raise `ulimit -u`.",
    ),
    KnownFailure(
        "init-twice",
        r"Maybe you called ray\.init twice",
        "`ray.init` was called when Ray had already started, which it has in a trial and after Tune ran.",
        "Call it once, at the start of the script, or use `ray.init(ignore_reinit_error=True)`.",
    ),
    KnownFailure(
        "no-cluster",
        r"Could not find any running Ray instance|Failed to connect to GCS|ray client connection timeout",
        "Ray could not reach the cluster's head node.",
        "Check the address, also in `RAY_ADDRESS`, and that the head is up. "
        '`ray.init(address="local")` starts a new Ray on this machine.',
    ),
    KnownFailure(
        "node-did-not-start",
        r"The current node (timed out during startup|has not been updated within)",
        "One of Ray's own processes did not start.",
        "Its error is in raylet.err, gcs_server.out or dashboard_agent.log, under "
        "/tmp/ray/session_latest/logs.",
    ),
    KnownFailure(
        "node-died",
        r"its node (has died|was (terminated|preempted))|^NodeDiedError|node it was running on is dead",
        "Ray lost the node that the trial ran on. It was shut down or preempted, or it stopped answering.",
        "Check that node's raylet.out. With checkpoints and $retry, Tune continues on another node.",
    ),
    KnownFailure(
        "sys-exit",
        r"Worker exits with an exit code (?P<status>[1-9]\d*)",
        "Code in the trial called `sys.exit($status)`, as argparse does when it reads the worker's "
        "arguments.",
        "`rltui logs` shows what it printed. Parse arguments in the script, and pass them in the config.",
    ),
    KnownFailure(
        "died-at-full-ram",
        _DIED,
        "The trial's process died, most likely for lack of memory: its node's RAM was $ram full at the last "
        "result.",
        "$less_ram `dmesg` on that node shows whether the kernel killed it.",
        when=_ram_was_full,
    ),
    KnownFailure(
        "died",
        _DIED,
        "The trial's process died without a Python exception.",
        "Ray cannot tell whether the cause was a signal, a crash in native code or the kernel's "
        "out-of-memory killer. Check `dmesg` on that node, and the trial's stderr.",
    ),
)

FAILURES = (*_MEMORY, *_FILES, *_TUNE, *_CODE, *_RLLIB, *_PROCESSES)
"""What exceptions mean, in a trial or in the script."""

JOB_ENDINGS = (
    KnownFailure(
        "slurm-time-limit",
        r"DUE TO TIME LIMIT|has exceeded its time limit",
        "Slurm cancelled the job at its time limit.",
        "Ask for more with `#SBATCH --time`, or resume in a new job. Setting `time_budget_s` in "
        "$tune_options a little under the limit lets Tune end the run itself.",
    ),
    KnownFailure(
        "slurm-memory",
        r"oom[-_]kill event|[Ee]xceeded (job |virtual )?memory limit|Out Of Memory",
        "The job used more memory than Slurm gave it, so one or more of its processes were killed.",
        "Ask for more with `#SBATCH --mem`, or run fewer trials at once with $fewer_at_once.",
    ),
    KnownFailure(
        "slurm-preemption",
        r"DUE TO PREEMPTION",
        "Slurm preempted the job, to make room for another.",
        "Save checkpoints and have the script resume its experiment, so that `#SBATCH --requeue` continues "
        "it.",
    ),
    KnownFailure(
        "slurm-node-failure",
        r"DUE TO NODE FAILURE|Node failure",
        "Slurm ended the job because one of its nodes failed.",
        "Resume in a new job. If the same node fails again, avoid it with `#SBATCH --exclude`.",
    ),
    KnownFailure(
        "slurm-requeue",
        r"DUE TO JOB REQUEUE",
        "Slurm stopped the job and put it back in the queue.",
        "The script will run again from its start, so have it resume its experiment.",
    ),
    KnownFailure(
        "slurm-cancel",
        r"CANCELLED AT \S+( DUE to SIGNAL Terminated)? \*\*\*",
        "The job was cancelled, as `scancel` does.",
        "`sacct -j JOB -o State%30` shows who cancelled it.",
    ),
    KnownFailure(
        "killed",
        r"\b[Kk]illed\b",
        "The script was killed with SIGKILL, most often by the kernel when memory runs out.",
        "`dmesg` on that machine shows whether it was. If so, run fewer trials at once with $fewer_at_once.",
    ),
)
"""What the messages of Slurm and of the shell mean."""
