"""The rule that explains a trial's failure from the text of its error."""

import re

from rltui.analysis.activity.tracebacks import Cause, last_failure, root_cause
from rltui.analysis.doctor import ray_versions, scheduling
from rltui.analysis.doctor.finding import Symptom
from rltui.analysis.doctor.learning import divergence_advice
from rltui.analysis.memory.plan import replay_of
from rltui.model import Status, Trial

_GPU_MEMORY = re.compile(
    r"(CUDA|HIP|MPS|XPU)( error:| backend)? out of memory|OOM when allocating tensor.*GPU|"
    r"CU(BLAS|DNN)_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY|OutOfMemoryError: Allocation on device"
)
_MEMORY = re.compile(
    r"MemoryError|ObjectStoreFullError|(can't|[Cc]annot) allocate memory|OOM when allocating|std::bad_alloc|"
    r"DefaultCPUAllocator: not enough memory|RESOURCE_EXHAUSTED: Out of memory"
)
# Not "OOM killer": Ray lists that among its guesses whenever a process dies.
_MEMORY_MONITOR = re.compile(r"killed due to the node running low on memory|exit type: NODE_OUT_OF_MEMORY")
_NO_ENV = re.compile(
    r"^(NameNotFound|NamespaceNotFound|VersionNotFound|UnregisteredEnv|DeprecatedEnv)\b|"
    r"The env string you provided|No registered env with id|malformed environment ID|"
    r"is an invalid env specifier",
    re.I,
)
_NAN = re.compile(
    r"to satisfy the constraint (Real|IndependentConstraint\(Real|Simplex)|"
    r"invalid multinomial distribution|probability tensor contains|[Pp]robabilities contain NaN|"
    r"Tensor had NaN|normal expects all elements of std"
)
_DIED = re.compile(r"(actor|worker) died unexpectedly|its worker process has died")


def failed(trial: Trial) -> Symptom | None:
    if trial.error is None and trial.status is not Status.ERROR:
        return None
    failure = last_failure(trial.error or "")
    if scheduling.resource_error(failure):
        return None
    cause = root_cause(failure)
    if trial.status is not Status.ERROR:
        message = f"The trial failed, and Tune retried it. {cause}"
        advice = "The cause is still worth fixing: each retry loses the training since the last checkpoint."
        return Symptom("retried", message, advice, _evidence(cause), cause.kind)
    return (
        _out_of_memory(trial, cause, failure)
        or _env_not_found(trial, cause)
        or _invalid_numbers(trial, cause)
        or _other_error(trial, cause, failure)
    )


def _evidence(cause: Cause) -> dict[str, str]:
    found = {"exception": cause.exception, "place": cause.place}
    return {name: value for name, value in found.items() if value}


def _out_of_memory(trial: Trial, cause: Cause, failure: str) -> Symptom | None:
    # TensorFlow gives the reason many lines below the exception's name.
    message_text = failure if cause.exception == "ResourceExhaustedError" else str(cause)
    if _GPU_MEMORY.search(message_text):
        advice = "Consider a smaller batch or model, or a larger GPU fraction so that fewer trials share one."
        return Symptom("out-of-memory", f"GPU memory ran out. {cause}", advice, _evidence(cause), "GPU")
    if _MEMORY_MONITOR.search(failure):
        kind, message = "monitor", "Ray stopped the trial because its node was running out of memory."
        usage = re.search(r"[\d.]{1,9} ?GB(?: used)? ?/ ?[\d.]{1,9} ?GB", failure)
        evidence = {"node_memory": usage[0]} if usage else {}
    elif _MEMORY.search(message_text):
        kind, message, evidence = "allocation", f"RAM ran out. {cause}", _evidence(cause)
    else:
        return None
    advice = f"Consider fewer trials at once, with {ray_versions.concurrency_setting(trial, 'N')}"
    if replay := replay_of(trial):
        kind += " replay"
        advice = (
            f"You are using a replay buffer of {replay.buffer.capacity:,} steps. {advice}, or a lower "
            f"`{replay.buffer.setting}`; `rltui memory` says how many fit."
        )
    else:
        advice += ", or smaller batches, because Ray counts only the memory that a trial asks for."
    return Symptom("out-of-memory", message, advice, evidence, kind)


def _env_not_found(trial: Trial, cause: Cause) -> Symptom | None:
    if not _NO_ENV.search(str(cause)):
        return None
    env = "the env" if trial.env is None else f'the env "{trial.env}"'
    return Symptom(
        "env-not-found",
        f"RLlib cannot find {env}. {cause}",
        'Set `env` to one of these: a Gymnasium id with its version, like `"CartPole-v1"`; '
        'a name that you gave to `tune.register_env("name", lambda config: MyEnv(config))`; '
        "or the class `MyEnv` itself, not a string. Use `register_env` for your own env, because "
        "`gymnasium.register` in your script does not reach Ray's workers.",
        {"env": trial.env, **_evidence(cause)},
        env,
    )


def _invalid_numbers(trial: Trial, cause: Cause) -> Symptom | None:
    if not _NAN.search(str(cause)):
        return None
    message = f"The trial failed because the model's output was NaN or otherwise invalid. {cause}"
    return Symptom("diverged", message, divergence_advice(trial), _evidence(cause), "error")


def _other_error(trial: Trial, cause: Cause, failure: str) -> Symptom:
    if _DIED.search(str(cause)):
        return Symptom(
            "trial-error",
            "The trial's process died without a Python exception.",
            "Ray cannot tell whether the cause was a signal, a crash in native code or the kernel's "
            "out-of-memory killer. Check `dmesg` on that node, and the trial's stderr.",
            {"exit_type": found[1]} if (found := re.search(r"exit type: (\w+)", failure)) else {},
            "died",
        )
    if not failure:
        advice = "Look for the traceback in the console output, or in error.txt in the trial's folder."
        return Symptom("trial-error", "The trial failed, but no error text was found.", advice, {}, "silent")
    rerun = "Tuner.restore(path, trainable, restart_errored=True)"
    if ray_versions.before_ray_2(trial):
        rerun = 'tune.run(..., resume="ERRORED_ONLY")'
    advice = f"Once that is fixed, `{rerun}` runs the failed trials again."
    if not len(trial.history):
        advice = "The trial failed before its first result, so check its config and setup code first."
    return Symptom("trial-error", str(cause), advice, _evidence(cause), cause.kind)
