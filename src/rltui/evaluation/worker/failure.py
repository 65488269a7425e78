"""Why a checkpoint could not be played, in a form that crosses to the client."""

from __future__ import annotations

import traceback
from contextlib import contextmanager
from typing import Any, Iterator

_CAUSE_LENGTH = 400
_DETAIL_LENGTH = 6000

IMPORT_ADVICE = "Pass --import with the module or file that provides it."
PYTHON_ADVICE = "Pass --python with the interpreter that trained it."
DIVERGED_ADVICE = "Training had probably diverged; choose an earlier checkpoint."
DAMAGE_ADVICE = "If it is still being saved, try again; otherwise choose another checkpoint."


class Failed(Exception):
    def __init__(self, kind: str, cause: str, advice: str = "") -> None:
        super().__init__(cause)
        self.kind = kind
        self.cause = cause
        self.advice = advice

    def event(self) -> dict[str, Any]:
        origin = self.__cause__
        lines = traceback.format_exception(type(origin), origin, origin.__traceback__) if origin else []
        detail = "".join(lines)[-_DETAIL_LENGTH:]
        return {
            "event": "failed",
            "kind": self.kind,
            "cause": self.cause,
            "advice": self.advice,
            "detail": detail,
        }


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
        raise Failed("crash", f"{doing}: out of memory.", "Free memory, or lower --workers.") from error
    except ModuleNotFoundError as error:
        cause = f"{doing}: it needs the module {error.name!r}, which cannot be imported."
        if (error.name or "").partition(".")[0] in (
            "ray",
            "torch",
            "tensorflow",
            "gym",
            "gymnasium",
            "numpy",
        ):
            raise Failed("python", cause, PYTHON_ADVICE) from error
        raise Failed("module", cause, "Pass --import with its file, or install it.") from error
    except (Exception, SystemExit) as error:
        raise Failed(kind, f"{doing}: {describe(error)}.", advice) from error
