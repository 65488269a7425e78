"""Checks that an env has the spaces that a checkpoint was trained with."""

from __future__ import annotations

from typing import Any, Iterable

from .environments import Environment
from .failure import FLAGS_ADVICE, Failed

_SHOWN_LENGTH = 120


def check(
    environment: Environment, pairs: Iterable[tuple[str, Any, Any]], request: dict[str, Any]
) -> str | None:
    """Compare each trained space with the present one, and return the first difference in words.

    It fails only a script that should have built the very env of training. Another config may mean to differ.
    """
    found = (_difference(f"{kind} space", trained, now) for kind, trained, now in pairs)
    difference = next(filter(None, found), None)
    if difference is not None and request["script"] and environment.as_trained:
        cause = f"The script built another env than the checkpoint's: its {difference}."
        advice = f"{FLAGS_ADVICE} Naming the env plays it anyway (`rltui eval --env`)."
        raise Failed("module", " ".join([cause, *environment.warnings]), advice)
    if difference is not None and not request["env"]:
        environment.warnings.append(f"This is not quite the env that training began with: its {difference}.")
    return difference


def same(trained: Any, now: Any) -> bool:
    return _difference("", trained, now) is None


def _difference(name: str, trained: Any, now: Any) -> str | None:
    if trained is None or now is None:
        return None
    ours, theirs = (_parts(space) for space in (trained, now))
    if ours and theirs and ours.keys() == theirs.keys():
        found = (_difference(f"{name}[{key!r}]", ours[key], theirs[key]) for key in ours)
        return next(filter(None, found), None)
    if ours and theirs:
        return f"{name} has the parts {_short(list(theirs))}, and training's had {_short(list(ours))}"
    # Only gym's own spaces are sure to compare by value.
    if type(trained).__name__ == type(now).__name__ and not type(now).__module__.startswith("gym"):
        return None
    return None if trained == now else f"{name} is {_short(now)}, and training's was {_short(trained)}"


def _parts(space: Any) -> dict[Any, Any]:
    parts = space if isinstance(space, dict) else getattr(space, "spaces", {})
    return dict(enumerate(parts)) if isinstance(parts, (list, tuple)) else dict(parts)


def _short(value: Any) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= _SHOWN_LENGTH else text[: _SHOWN_LENGTH - 1] + "…"
