"""Formats users' text and numbers so that they are short, and safe to print in a terminal."""

import math
import re
from collections.abc import Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Controls, lone surrogates, line separators and the marks that reorder text on screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
_CLASS_OR_FUNCTION = re.compile(
    r"<(?:class '|function |(?=\S+ object))(?:[\w<>]+\.)*<?(\w+)[>']?(?: object)?( \w{4})?>"
)
MISSING = "–"


def printable(text: str) -> str:
    """Return the text as one line with its control characters escaped."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def without_escapes(text: str) -> str:
    """Remove ANSI colour and cursor codes."""
    return _ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text else text


def printable_lines(text: str) -> str:
    """Make a log or traceback safe to print, and keep its line breaks."""
    lines = without_escapes(text).replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(printable, lines))


def number(value: float | None) -> str:
    """Format a number with at least four significant digits."""
    if value is None:
        return MISSING
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{value}"
    if 1000 <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:.4g}"


def count(value: float | None) -> str:
    """Format a count briefly, as in 12.3k."""
    if value is None or not math.isfinite(value):
        return MISSING
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= unit * 0.9995:
            return f"{value / unit:.3g}{suffix}"
    return f"{value:.3g}"


def size(value: float | None) -> str:
    """Format a number of bytes in binary units."""
    if value is None:
        return MISSING
    for unit in ("B", "KiB", "MiB", "GiB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1024
    return f"{value:.3g} TiB"


def duration(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return MISSING
    seconds = max(seconds, 0)
    for limit, unit, suffix in ((100, 1, "s"), (6000, 60, "m"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / unit:.0f}{suffix}"
    return f"{seconds / 86_400:.0f}d"


def setting(value: object) -> str:
    """Format a config value on one line."""
    if isinstance(value, float):
        return number(value)
    code = _CLASS_OR_FUNCTION.fullmatch(value) if isinstance(value, str) else None
    return printable(code[1] + (code[2] or "") if code else str(value))


def plural(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if amount == 1 else 's'}"


def is_count(typed: str) -> bool:
    """Return whether the text is a positive integer of at most nine ASCII digits."""
    return typed.isascii() and typed.isdigit() and len(typed) <= 9 and int(typed) > 0


def listing(names: Sequence[str], limit: int) -> str:
    """Return the first `limit` names, and a count of the rest: "a, b and 3 more"."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
