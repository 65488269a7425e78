"""Tell apart the trials that `trial_name_creator` gave one name, by their parameters and results."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rltui.sources.console.trial_log import SHORTENED, TrialLog, full_name
from rltui.sources.console.values import agree

_ID = re.compile(r"(?<![0-9a-z])(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8}$)")
_PLAIN = re.compile(r"\w[\w./-]*")


def has_id(name: str) -> bool:
    return _ID.search(name) is not None


def id_in(name: str) -> str:
    """Return the trial id in a trial's name, or the name itself if `trial_name_creator` left the id out."""
    found = _ID.search(name)
    return found[0] if found else name


def closest(trials: Sequence[TrialLog], config: Mapping[str, Any]) -> list[TrialLog]:
    """Return those of the trials that may have this config, and differ least in how it is spelt."""
    misfits = {}
    for trial in trials:
        pairs = [pair for pair in _pairs(config, trial.config) if not _same(*pair)]
        if not any(all(map(_has_one_spelling, pair)) for pair in pairs):
            misfits[trial] = len(pairs)
    least = min(misfits.values(), default=0)
    return [trial for trial, count in misfits.items() if count == least]


def same_values(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Return whether two results share some numbers, and agree on all of those."""
    pairs = [pair for pair in _pairs(first, second) if all(isinstance(one, (int, float)) for one in pair)]
    return bool(pairs) and all(agree(*pair) for pair in pairs)


def _pairs(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    named = {full_name(name, first): value for name, value in second.items()}
    return [
        (value, named[full]) for name, value in first.items() if (full := full_name(name, named)) in named
    ]


def _same(first: Any, second: Any) -> bool:
    texts = str(first), str(second)
    if any(text.startswith(SHORTENED) for text in texts):
        short, long = sorted((text.removeprefix(SHORTENED) for text in texts), key=len)
        return long.endswith(short)
    return agree(first, second)


def _has_one_spelling(value: Any) -> bool:
    """Return whether Ray prints this alike everywhere, as it does not a class or a list."""
    return isinstance(value, (int, float)) or (isinstance(value, str) and bool(_PLAIN.fullmatch(value)))
