"""Standard streams that do not raise when they are closed or full, or cannot encode a symbol."""

import codecs
import io
import os
import sys
import unicodedata
from functools import cache
from typing import Any

_GROUPS = "-–—−─━▄ |│┃‖▌▍▎▏▐ .·┄▂ ~…≈ <←≤⏎ >→≥▶↳ ^↑▲ v↓▼ =⇄□▅▆ +✓◆± x✗× *●★✎ o○ @↺ A△ _▁ ,▃"
"""The first character of each group replaces the others."""
_BY_SYMBOL = {symbol: group[0] for group in _GROUPS.split() for symbol in group[1:]} | {"\u2800": " "}
_BY_RANGE = (("\u2500", "\u257f", "+"), ("\u2580", "\u25ff", "#"), ("\u2801", "\u28ff", ":"))
"""Box corners, blocks and shapes, and the Braille dots that curves are drawn with."""


class _OutputStream(io.TextIOWrapper):
    """Records a failed write instead of raising, so that the command still makes its link or copy."""

    failure: OSError | None = None

    def write(self, text: str) -> int:
        try:
            super().write(text)
        except OSError as error:
            self.failure = error
        return len(text)

    def flush(self) -> None:
        try:
            super().flush()
        except OSError as error:
            self.failure = error


def install_streams() -> None:
    """Replace stdout and stderr, and the originals under `sys.__stderr__`, which Textual writes to."""
    codecs.register_error("rltui.plain", replace_symbol)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # A closed descriptor is filled, or the next file to be opened would get its number. It is opened
        # in the wrong direction, so that using it still fails.
        flags = os.O_RDONLY if mode == "w" else os.O_WRONLY
        stream: Any = getattr(sys, name) or os.fdopen(os.open(os.devnull, flags), mode)
        if mode == "w":
            encoding, by_line = stream.encoding, stream.line_buffering or stream.write_through
            stream = _OutputStream(stream.detach(), encoding, "rltui.plain", line_buffering=by_line)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def stdout_failure() -> OSError | None:
    """Flush stdout, and return the error of a write to it that has failed."""
    sys.stdout.flush()
    return sys.stdout.failure if isinstance(sys.stdout, _OutputStream) else None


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
