"""ASCII replacements for what a terminal's encoding lacks. Each is as wide as the original."""

import unicodedata
from functools import cache

_GROUPS = "-–—−─━▄ |│┃‖▌▍▎▏▐ .·┄▂ ~…≈ <←≤⏎ >→≥▶ ^↑▲ v↓▼ =⇄□▅▆ +✓◆± x✗× *●★ o○ @↺ A△ _▁ ,▃"
"""The first character of each group replaces the others."""
_BY_SYMBOL = {symbol: group[0] for group in _GROUPS.split() for symbol in group[1:]} | {"\u2800": " "}
_BY_RANGE = (("\u2500", "\u257f", "+"), ("\u2580", "\u25ff", "#"), ("\u2801", "\u28ff", ":"))
"""Box corners, blocks and shapes, and the Braille dots that curves are drawn with."""


def replace_symbol(error: UnicodeError) -> tuple[str | bytes, int]:
    """Replace one character that cannot be encoded. This is a `codecs` error handler."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":  # a byte of a file name that could not be decoded
        return character.encode("ascii", "surrogateescape"), error.start + 1
    return _plain(character), error.start + 1


@cache
def _plain(character: str) -> str:
    from rich.cells import cell_len

    in_range = next((plain for first, last, plain in _BY_RANGE if first <= character <= last), None)
    unaccented = unicodedata.normalize("NFD", character)[0]
    fallback = unaccented if unaccented.isascii() else "?" * cell_len(character)
    return _BY_SYMBOL.get(character) or in_range or fallback
