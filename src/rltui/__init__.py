"""The terminal UI for Ray Tune and RLlib experiments.

The names in `__all__` and in `rltui.tune` are public; every other module may change.
"""

import importlib
from typing import TYPE_CHECKING

from rltui.model import Error
from rltui.model.version import __version__

if TYPE_CHECKING:
    from rltui.api import Checkpoint, Evaluation, Experiment, evaluate, load, registered_by

__all__ = [
    "Checkpoint",
    "Error",
    "Evaluation",
    "Experiment",
    "__version__",
    "evaluate",
    "load",
    "registered_by",
]


def __getattr__(name: str) -> object:
    # The commands import this package too, and should not pay for the API.
    if name in __all__:
        return getattr(importlib.import_module("rltui.api"), name)
    raise AttributeError(f"module 'rltui' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
