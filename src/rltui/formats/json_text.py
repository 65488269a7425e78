"""Parse JSON as Python writes it, with bare NaN and Infinity."""

import json
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import jiter

from rltui.formats.text import decode

# A config that holds a function's address differs in every row, and dumping it costs more than parsing it.
_MISSES_BEFORE_BACKING_OFF = 2
_MISSES_BETWEEN_TRIES = 32
# In a longer line, such as RLlib's, cutting out the repeated field saves more than it costs.
_LONGEST_WHOLE_LINE = 3000
_ABSENT = object()


def parse_json(data: bytes) -> Any:
    """Parse a JSON file or line. Raise ValueError if it is invalid, or nested beyond jiter's 200 levels."""
    try:
        return jiter.from_json(data)
    except ValueError as error:
        if "recursion" in str(error):
            raise ValueError("it is nested too deeply") from None
    # jiter is faster, but refuses lone surrogates, which Python writes, and takes only plain UTF-8.
    try:
        return json.loads(decode(data))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON at character {error.pos + 1}") from None


def parse_object(data: bytes) -> dict[str, Any]:
    parsed = parse_json(data)
    if not isinstance(parsed, dict):
        raise ValueError("it is not a JSON object")
    return parsed


class RepeatedField:
    """Parses objects that all repeat one large field, such as a config, and skips it while it is the same."""

    def __init__(self, name: str) -> None:
        self.value: Any = None
        """The field in the last object that had it; the same Python object until it changes."""
        self._name = name
        self._key = json.dumps(name).encode() + b":"
        self._text = b""
        """The key and the value as `json.dump` writes them. A line in another format is parsed whole."""
        self._misses = 0  # How many consecutive objects had another text there.

    def parse_all_without(self, lines: Sequence[bytes]) -> list[dict[str, Any]] | None:
        """Do what `parse_without` does for several lines, or return None if they must be parsed one by one.

        That is so if one is damaged or holds a bare carriage return, or if the field is not the same in all.
        """
        if len(lines) < 2 or len(lines[0]) > _LONGEST_WHOLE_LINE or b"\r" in b"".join(lines):
            return None
        try:
            objects: list[Any] = list(map(jiter.from_json, lines))
            values = list(map(dict.pop, objects, repeat(self._name), repeat(_ABSENT)))
        except (ValueError, TypeError):
            return None
        if values.count(values[0]) < len(values):
            return None
        if values[0] is not _ABSENT and values[0] != self.value:
            self.value, self._text = values[0], b""
        self._misses = 0
        return objects

    def parse_without(self, line: bytes) -> dict[str, Any]:
        """Parse one object and return it without the field, which goes to `value`."""
        # The field is near the end, so the search starts at the last place that it could begin.
        at = line.rfind(self._key, 0, len(line) - len(self._text) + len(self._key)) if self._text else -1
        if at >= 0 and line.startswith(self._text, at):
            parsed = parse_object(b"".join((line[:at], self._key, b"0", line[at + len(self._text) :])))
            if parsed.pop(self._name, None) == 0:
                self._misses = 0
                return parsed
        parsed = parse_object(line)
        if self._name in parsed:
            value = parsed.pop(self._name)
            if value != self.value:
                self.value, self._text = value, b""
            if self._misses < _MISSES_BEFORE_BACKING_OFF or self._misses % _MISSES_BETWEEN_TRIES == 0:
                as_object = json.dumps({self._name: value}).encode() if isinstance(value, dict) else b""
                self._text = as_object[1:-1]
            self._misses += 1
        return parsed
