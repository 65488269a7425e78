"""The real `rltui` in a real pty.

The screen is kept by a few lines here: a full emulator takes longer over a frame than rltui does.
"""

from __future__ import annotations

import codecs
import os
import pty
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed.processes import RLTUI, Usage, usage

COLUMNS, LINES = 160, 50

_PATIENCE = 300.0
_SEQUENCE = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\r\n])")
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
# Told that the terminal has synchronised output, Textual marks where each frame starts and ends.
_ASK_SYNC, _HAS_SYNC = "\x1b[?2026$p", b"\x1b[?2026;2$y"
_FRAME_START, _FRAME_END = "\x1b[?2026h", "\x1b[?2026l"
_TABLE_TOP = 2


class Terminal:
    def __init__(self, path: Path, **environment: str) -> None:
        self.lines = [" " * COLUMNS] * LINES
        self._x = self._y = 0
        self._in_frame = False
        self._unfinished = ""
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._home = tempfile.TemporaryDirectory()
        self._master, slave = pty.openpty()
        subprocess.run(["stty", "rows", str(LINES), "cols", str(COLUMNS)], stdin=slave, check=True)
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR", "TMUX")}
        own = {"RLTUI_HOME": self._home.name, "TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.started = self.painted = time.perf_counter()
        self._child = subprocess.Popen(
            [RLTUI, str(path)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=inherited | own | environment,
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._master)
        self._home.cleanup()

    @property
    def usage(self) -> Usage:
        return usage(self._child.pid)

    @property
    def title(self) -> str:
        return self.lines[0].strip()

    @property
    def loading(self) -> bool:
        return "loading" in self.title

    @property
    def rows(self) -> list[dict[str, str]]:
        """The trial table's rows on screen, by column. Empty until its lower edge is drawn."""
        below = self.lines[_TABLE_TOP + 1 :]
        end = next((y for y, line in enumerate(below) if line.startswith("╰")), 0)
        titles = list(re.finditer(r"[a-z_]+[▲▼]?", below[0]))
        return [_cells(titles, line) for line in below[1:end] if line.strip("│ ")]

    @property
    def cursor(self) -> int | None:
        return next((y for y, line in enumerate(self.lines) if line.startswith("│▌")), None)

    def shows(self, text: str) -> bool:
        return any(text in line for line in self.lines)

    def send(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def press(self, key: str, done: Callable[[], object]) -> float:
        """Seconds from the key to the end of the frame that makes `done` true."""
        if done():
            raise RuntimeError(f"The screen was as expected before {key!r} was pressed:\n{self}")
        pressed = time.perf_counter()
        self.send(key)
        return self.wait(done) - pressed

    def wait(self, done: Callable[[], object]) -> float:
        """When the output arrived that made `done` true."""
        deadline = time.perf_counter() + _PATIENCE
        while self._in_frame or not done():
            if not self._read(deadline):
                raise TimeoutError(f"The screen did not change as expected:\n{self}")
        return self.painted

    def wait_until_loaded(self) -> float:
        while True:
            loaded = self.wait(lambda: self.rows and self.title and not self.loading)
            self.idle(0.2)  # the first frames are not marked, so the title may be half drawn
            if not self.loading:
                return loaded

    def idle(self, seconds: float, on_frame: Callable[[], object] = lambda: None) -> None:
        deadline = time.perf_counter() + seconds
        while self._read(deadline):
            if not self._in_frame:
                on_frame()

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def _read(self, deadline: float) -> bool:
        left = deadline - time.perf_counter()
        if left <= 0 or not select.select([self._master], [], [], left)[0]:
            return False
        try:
            data = os.read(self._master, 1 << 16)
        except OSError as error:
            raise RuntimeError(f"rltui has ended:\n{self}") from error
        self.painted = time.perf_counter()
        *parts, last = _SEQUENCE.split(_STYLE.sub("", self._unfinished + self._decode(data)))
        text, escape, rest = last.partition("\x1b")
        self._unfinished = escape + rest
        for part in filter(None, (*parts, text)):
            self._take(part)
        return True

    def _take(self, part: str) -> None:
        if part == "\r":
            self._x = 0
        elif part == "\n":
            self._y = min(self._y + 1, LINES - 1)
        elif part[0] != "\x1b":
            line, end = self.lines[self._y], self._x + len(part)
            self.lines[self._y] = (line[: self._x] + part + line[end:])[:COLUMNS]
            self._x = end
        elif part in (_FRAME_START, _FRAME_END):
            self._in_frame = part == _FRAME_START
        elif part == _ASK_SYNC:
            os.write(self._master, _HAS_SYNC)
        elif part.endswith("H"):
            y, _, x = part[2:-1].partition(";")
            self._y, self._x = min(int(y or 1), LINES) - 1, int(x or 1) - 1


def _cells(titles: list[re.Match[str]], line: str) -> dict[str, str]:
    """A cell is the word that lies under its title. `value` is that of the column sorted by."""
    words = list(re.finditer(r"[^\s│]+", line))
    cells = {}
    for title in titles:
        under = [word[0] for word in words if word.start() < title.end() and word.end() > title.start()]
        cells[title[0].rstrip("▲▼")] = under[-1] if under else ""
        if title[0][-1] in "▲▼":
            cells["value"] = under[-1] if under else ""
    return cells
