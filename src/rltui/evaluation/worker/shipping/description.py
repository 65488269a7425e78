"""Describes an env and its spaces as plain data, for policy.json."""

from __future__ import annotations

import re
from typing import Any, Iterator

import numpy as np

from ..environments import Environment, layers_of
from ..inspection import text_of
from ..tensor_connectors import PLAIN_SPACES, Unsupported

_MOST_BOUNDS = 64
_LONGEST_TEXT = 200
_ONLY_WATCH = ("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo")
"""These wrappers change nothing that the policy sees."""


def space_fields(space: Any, name: str, taken: set[str] | None = None) -> dict[str, Any]:
    """Describe a space. Each array in it gets the `name` of its input or output in the graph."""
    taken = set() if taken is None else taken
    # A user's subclass of a space holds the same values.
    known = (base.__name__ for base in type(space).__mro__)
    kind = next((base for base in known if base in (*PLAIN_SPACES, "Dict", "Tuple")), None)
    if kind is None:
        raise Unsupported(f"the space {type(space).__name__} has no fixed shape")
    if kind in ("Dict", "Tuple"):
        parts = space.spaces.items() if kind == "Dict" else enumerate(space.spaces)
        described = [{"key": key, **space_fields(part, f"{name}_{key}", taken)} for key, part in parts]
        return {"type": kind, "parts": described}
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    while name in taken:
        name += "_"
    taken.add(name)
    fields = {
        "type": kind,
        "name": name,
        "shape": [int(size) for size in space.shape],
        "dtype": str(space.dtype),
    }
    if kind == "Box":
        return {**fields, "low": _bounds(space.low, np.min), "high": _bounds(space.high, np.max)}
    sizes = ("n", "nvec", "start")
    return {
        **fields,
        **{key: np.asarray(getattr(space, key)).tolist() for key in sizes if hasattr(space, key)},
    }


def _bounds(values: Any, outermost: Any) -> Any:
    """Return each bound, or one number for all if they are equal or many."""
    if values.size > _MOST_BOUNDS or (values == values.flat[0]).all():
        values = outermost(values)
    # By way of text, a float32 such as 4.8 does not become 4.800000190734863.
    return (values.astype(str).astype(float) if values.dtype.kind == "f" else values).tolist()


def arrays_of(space: dict[str, Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield the keys that lead to each array of a described space, with its description."""
    if "parts" not in space:
        yield path, space
    for part in space.get("parts", ()):
        yield from arrays_of(part, (*path, part["key"]))


def env_fields(environment: Environment, env: Any) -> dict[str, Any]:
    """Describe the env, with the wrappers around it from the innermost outwards."""
    *wrappers, inner = layers_of(env)
    return {
        "description": environment.route,
        "class": _class_of(inner),
        "config": _plain(dict(environment.context())),
        "wrappers": [
            {"class": _class_of(one), "arguments": _plain(vars(one).get("_saved_kwargs") or {})}
            for one in reversed(wrappers)
            if type(one).__name__ not in _ONLY_WATCH
        ],
    }


def _class_of(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"


def _plain(value: Any) -> Any:
    """Return the value as JSON's types. An object becomes its text."""
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(inner) for inner in value]
    if isinstance(value, (np.ndarray, np.generic)) and value.size <= _MOST_BOUNDS:
        return _plain(value.tolist())
    if value is None or isinstance(value, (str, int, float)):
        return value
    return text_of(value)[:_LONGEST_TEXT]
