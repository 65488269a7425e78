"""One known failure: how to recognise it, its cause and its remedy.

`$name` in a cause or a remedy stands for a group of the pattern, or for a phrase in `remedies.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

from rltui.model import Trial

IN_TRIAL = (
    r"ray::(ImplicitFunc|\w+\.train(_buffered)?\(|\w+\.__init__\(.*\n(.*\n){0,12}.*tune[/\\]trainable)|"
    r"function_(trainable|runner)\.py|ray::_?RayTrainWorker|WorkerGroupError"
)
IN_RLLIB = r"ray[/\\]rllib[/\\]|ray::(RolloutWorker|\w+EnvRunner)"
IN_LIBRARY = r"-packages[/\\]"


class KnownFailure(NamedTuple):
    name: str
    pattern: str
    """A regular expression for the root exception, written as `Name: message`."""
    cause: str
    remedy: str
    code: str = "trial-error"
    context: str = ""
    """A regular expression that the whole traceback must hold too."""
    frame: str = ""
    """A regular expression for the frame that raised: its `File` line, and its code on a second line."""
    when: Callable[[Trial], bool] = lambda _: True
