"""Keeps the end of a child process's output, however much it prints."""

from __future__ import annotations

import os
import signal
import threading
from typing import IO

_KEPT_BYTES = 8192
_DRAIN_SECONDS = 2.0  # A grandchild may hold the pipe open after the child has ended.


class OutputTail:
    def __init__(self, pipe: IO[bytes] | None) -> None:
        assert pipe is not None
        self._kept = b""
        self._reader = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self._reader.start()

    def text(self) -> str:
        """Return the kept output. Call it after the process has ended."""
        self._reader.join(_DRAIN_SECONDS)
        return self._kept.decode(errors="replace").strip()

    def last_line(self) -> str:
        lines = self.text().splitlines()
        return lines[-1].strip() if lines else ""

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            for chunk in iter(lambda: os.read(pipe.fileno(), 1 << 16), b""):
                self._kept = (self._kept + chunk)[-_KEPT_BYTES:]


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
    return f"was killed by {name}" + (", which usually means out of memory" if name == "SIGKILL" else "")
