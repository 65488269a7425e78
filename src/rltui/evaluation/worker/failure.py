"""The worker's error type, which is sent to the client as an event."""

from __future__ import annotations

import os
import traceback
from contextlib import contextmanager
from typing import Any, Iterator, Mapping

_CAUSE_LENGTH = 400

_TRAINING_PACKAGES = ("ray", "torch", "tensorflow", "gym", "gymnasium", "numpy")
"""If one of these is missing, the interpreter is wrong; any other missing module is the user's."""

# The TUI and the Python API show advice too, so it names a flag only together with its command.
SCRIPT_ADVICE = (
    "Name the training script with its flags (`rltui eval --script 'train.py --flag'`), "
    "or a module that provides it (`rltui eval --import`)."
)
FLAGS_ADVICE = "Give the script that trained it, with the same flags (`rltui eval --script`)."
MODULE_ADVICE = "Install it, or name the interpreter that has it (`rltui eval --python`)."
PYTHON_ADVICE = "Name the interpreter that trained it (`rltui eval --python`)."
COMMAND_ADVICE = "Name a script that scores it (`rltui eval --command 'python test.py {path} {seed}'`)."
DIVERGED_ADVICE = "Training had probably diverged; choose an earlier checkpoint."
DAMAGE_ADVICE = "If it is still being saved, try again; otherwise choose another checkpoint."
EMPTY_FILTER = (
    "The checkpoint's observation filter holds no statistics, so the policy cannot act as in training.",
    "RLlib loses them if there are remote env runners and MeanStdFilter is not the first connector. "
    "Put it first, or train with num_env_runners=0.",
)
GONE = "The checkpoint is gone.", "A live run may have pruned it; choose another."


class Failed(Exception):
    def __init__(self, kind: str, cause: str, advice: str = "") -> None:
        super().__init__(cause)
        self.kind = kind
        self.cause = cause
        self.advice = advice

    def event(self) -> dict[str, Any]:
        cause = self.cause + _place_of(self.__cause__)
        trace = "".join(traceback.format_exception(type(self), self, self.__traceback__))
        details = {"kind": self.kind, "cause": cause, "advice": self.advice, "traceback": trace}
        return {"event": "failed", **details}


def missing(cause: str, request: Mapping[str, Any]) -> Failed:
    """Return the failure for an env or a model that nothing has registered."""
    if request["script"]:
        return Failed("module", f"{cause} The script did not register it.", FLAGS_ADVICE)
    return Failed("module", cause, SCRIPT_ADVICE)


def _place_of(error: BaseException | None) -> str:
    """Return a sentence that names the last line of the user's code in the traceback, if there is one."""
    library_folders = (os.path.dirname(__file__), os.path.dirname(os.__file__))
    for frame in reversed(traceback.extract_tb(error.__traceback__) if error else []):
        file = frame.filename  # relative for a compiled or frozen module
        if os.path.isabs(file) and not file.startswith(library_folders) and "-packages" not in file:
            return f" See {file}:{frame.lineno}."
    return ""


def describe(error: BaseException) -> str:
    text = " ".join(str(error).split())[:_CAUSE_LENGTH].rstrip(".")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


@contextmanager
def failing_as(kind: str, doing: str, advice: str = "") -> Iterator[None]:
    """Turn whatever a checkpoint's or a user's code raises into `Failed`."""
    try:
        yield
    except Failed:
        raise
    except MemoryError as error:
        advice = "Free memory, or play fewer at once (`rltui eval --workers`)."
        raise Failed("crash", f"{doing}: out of memory.", advice) from error
    except ModuleNotFoundError as error:
        cause = f"{doing}: it needs the module {error.name!r}, which cannot be imported."
        if (error.name or "").partition(".")[0] in _TRAINING_PACKAGES:
            raise Failed("python", cause, PYTHON_ADVICE) from error
        raise Failed("module", cause, MODULE_ADVICE if advice == FLAGS_ADVICE else SCRIPT_ADVICE) from error
    except (Exception, SystemExit) as error:
        raise Failed(kind, f"{doing}: {describe(error)}.", advice) from error
