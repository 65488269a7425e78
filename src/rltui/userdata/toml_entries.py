"""Reads TOML one entry at a time, so that each has a line number and a damaged one spoils no other."""

import io
import json
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_HEADER = re.compile(r"\s*\[")
_STARTS_ENTRY = re.compile(r"\s*\[|[^=#]*=")
_PASTED = re.compile(r"[\u00a0\u2018\u2019\u201c\u201d]")  # Spaces and quotes that only look right.
_ADVICE = 'Write name = "text" or name = ["one", "two"], and put a name with a / or a space in quotes.'
_HEADER_ADVICE = "Write a table's name as in [keys]. Until then, the entries below it are skipped."


class TomlEntry(NamedTuple):
    line: int
    path: tuple[str, ...]
    """The names of its tables, and then its own."""
    value: Any = None
    """An empty dict for a table's header."""
    damage: str = ""
    """Why it cannot be read, and what to do."""


def read_entries(content: bytes) -> Iterator[TomlEntry]:
    """Yield each header, value and damaged entry of a file, in order."""
    text = content.decode(json.detect_encoding(content), "replace")
    lines = io.StringIO(text + "\n", newline=None).readlines()
    table: tuple[str, ...] | None = ()
    at = 0
    while at < len(lines):
        line, is_header = at + 1, bool(_HEADER.match(lines[at]))
        try:
            parsed, at = _statement(lines, at)
        except ValueError as error:
            cause = str(error).partition(" (at ")[0]
            advice = _HEADER_ADVICE if is_header else _ADVICE
            if pasted := _PASTED.search(lines[at]):
                advice += f" The line holds a {unicodedata.name(pasted[0]).lower()}: type a plain one."
            yield TomlEntry(line, (), damage=f"This is not valid TOML: {cause}. {advice}")
            if is_header:  # the entries below it would otherwise go to the table before
                table = None
            at = next((n for n in range(line, len(lines)) if _STARTS_ENTRY.match(lines[n])), len(lines))
            continue
        for path, value in _leaves(parsed):
            if is_header:
                table = path
                yield TomlEntry(line, path, {})
            elif "\N{REPLACEMENT CHARACTER}" in f"{path}{value}":
                yield TomlEntry(line, (), damage="The text is not UTF-8. Save the file as UTF-8.")
            elif table is not None:
                yield TomlEntry(line, (*table, *path), value)


def _statement(lines: Sequence[str], start: int) -> tuple[dict[str, Any], int]:
    """Parse the fewest lines from `start` that are whole, and return them with the next line's index."""
    for end in range(start + 1, len(lines) + 1):
        try:
            parsed = tomllib.loads("".join(lines[start:end]))
        except tomllib.TOMLDecodeError as error:
            if "end of document" in str(error):
                continue
            if end > start + 1 and _STARTS_ENTRY.match(lines[end - 1]):
                break
            raise
        return parsed, end
    raise ValueError("A bracket or a quote is never closed")


def _leaves(table: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from (((name, *path), leaf) for path, leaf in _leaves(value))
        else:
            yield (name,), value
