"""Standard streams that do not raise when they are closed or full, or cannot encode a symbol."""

import codecs
import io
import os
import sys
from typing import Any

from rltui.cli.plain_symbols import replace_symbol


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
