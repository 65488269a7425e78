"""A trial's config: nested on disk, and addressed by slash-joined names everywhere else."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Config = Mapping[str, Any]

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_CODE = re.compile(r"<(?:class '|function |bound method |built-in |pickled object>)|" + ADDRESS.pattern)


def is_code(value: Any) -> bool:
    """Return whether the value is, or holds, Ray's text for a function, a class or another object."""
    return isinstance(value, (str, list, dict)) and _CODE.search(str(value)) is not None


def without_addresses(value: Any) -> str:
    """Return the value as text that is the same in every process."""
    return ADDRESS.sub("", str(value))


def flattened(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def lookup(config: Config, name: str, default: Any = None) -> Any:
    if name in config:
        return config[name]
    # A key may itself hold a slash, so try each place to split.
    at = name.find("/")
    while at >= 0:
        if isinstance(inner := config.get(name[:at]), dict):
            return lookup(inner, name[at + 1 :], default)
        at = name.find("/", at + 1)
    return default


def differing(configs: Sequence[Config]) -> list[str]:
    """Return the names whose values are not the same in all of these configs."""
    names: dict[str, None] = {}
    first = configs[0] if configs else {}
    known: dict[str, Any] = {}
    for config in configs[1:]:
        # Most configs differ only in keys that are already known to, which one dict comparison confirms.
        if {**config, **known} == first:
            _collect_differences(known, {key: config.get(key) for key in known}, "", names)
        else:
            _collect_differences(first, config, "", names)
            known |= {key: value for key, value in first.items() if config.get(key) != value}
    return list(names)


def _collect_differences(first: Config, other: Config, prefix: str, names: dict[str, None]) -> None:
    keys = first if first.keys() == other.keys() else {**first, **other}
    for key in [key for key in keys if first.get(key) != other.get(key)]:
        ours, theirs = first.get(key), other.get(key)
        if isinstance(ours or {}, dict) and isinstance(theirs or {}, dict) and (ours or theirs):
            _collect_differences(ours or {}, theirs or {}, f"{prefix}{key}/", names)
        elif ours == ours or theirs == theirs:  # two NaNs count as equal
            names[f"{prefix}{key}"] = None
