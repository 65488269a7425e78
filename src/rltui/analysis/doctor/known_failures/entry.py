"""One known failure: how to recognise it, its cause and its remedy.

`$name` in a cause or a remedy stands for a group of the pattern, or for a phrase in `remedies.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

from rltui.model import Trial

IN_TRIAL = r"ray::|ray_\w+:train|function_(trainable|runner)\.py"
IN_RLLIB = r"ray[/\\]rllib[/\\]|ray::(RolloutWorker|\w+EnvRunner)"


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
