"""Dialogs that show an evaluation or a race in progress, and an episode as it plays."""

import threading
from collections.abc import Sequence
from typing import Generic, TypeVar

from rich.text import Text

from rltui.evaluation.client.recording import Frame
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import CODE_NOTICE
from rltui.model import text
from rltui.tui.dialogs.base import CANCEL, Typed, key_of
from rltui.tui.dialogs.text import TextDialog
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import wrap
from rltui.views.panels.frame import caption, frame_lines
from rltui.views.panels.verdict import could_use_more, details, histogram, verdict
from rltui.views.tables.leaderboard import failures, leaderboard, unit_of

_REDRAW = 0.1
_Shown = TypeVar("_Shown", bound=Standings)


class ProgressDialog(TextDialog):
    """Shows work that runs in another thread. Closing the dialog sets `cancel`."""

    def __init__(self, title: str, classes: str) -> None:
        super().__init__(title, self.lines, classes=classes)
        self.cancel = threading.Event()

    def lines(self, width: int, height: int) -> Sequence[Text]:
        raise NotImplementedError

    def on_unmount(self) -> None:
        self.cancel.set()


class StandingsDialog(ProgressDialog, Generic[_Shown]):
    """Shows standings as they change. The first Esc stops play and keeps them in view. The second closes."""

    def __init__(self, title: str, redraw_seconds: float, escape: str) -> None:
        super().__init__(title, "wide")
        self.standings: _Shown | None = None
        self._over = False
        self._redraw_seconds, self._escape = redraw_seconds, escape

    def on_mount(self) -> None:
        self._ticker = self.set_interval(self._redraw_seconds, lambda: self.redraw(escape=self._escape))

    def report(self, standings: _Shown) -> None:
        """Store the standings for the next redraw. It is called in the evaluating thread."""
        self.standings = standings

    def finish(self, standings: _Shown) -> None:
        self.standings, self._over = standings, True
        self._ticker.stop()
        self.keys = self.keys_after(standings)
        if self.is_open:
            self.redraw()

    def keys_after(self, standings: _Shown) -> dict[str, str]:
        """Return the keys to offer once play has ended, with their labels."""
        raise NotImplementedError

    async def handle(self, event: Typed) -> None:
        if key_of(event) in (*CANCEL, "q") and not self._over and not self.cancel.is_set():
            self.cancel.set()
        else:
            await super().handle(event)


class EvaluationDialog(StandingsDialog[Standings]):
    """If it is `unsure` whether these checkpoints can play, it shows no table of episodes until one has."""

    def __init__(self, title: str, notes: Sequence[str] = (), *, unsure: bool = False) -> None:
        super().__init__(title, _REDRAW, escape="cancel")
        self._notes, self._unsure = notes, unsure
        self._detailed = False

    def keys_after(self, standings: Standings) -> dict[str, str]:
        if standings.best is None:
            return {}
        keys = {"enter": "export", "d": "details"}
        if standings.settings.episodes or not standings.is_race:
            keys["m"] = f"more {unit_of(standings.settings)}s"
        elif could_use_more(standings):
            keys["m"] = "more time"
        if standings.settings.command is None:
            keys["w"] = "watch"
        return keys

    async def handle(self, event: Typed) -> None:
        if key_of(event) == "d" and "d" in self.keys:
            self._detailed = not self._detailed
            self.keys["d"] = "table" if self._detailed else "details"
            self.redraw()
        else:
            await super().handle(event)

    def lines(self, width: int, height: int) -> list[Text]:
        palette, standings = palette_of(self.app), self.standings
        if standings is not None and (standings.played or not self._unsure):
            board = self._board(standings, width)
        else:
            board = [Text("Nothing was scored." if self._over else "Starting…")]
        notes = [(text.printable(note), palette.warning) for note in self._notes]
        if standings is not None and self._over:
            notes = [
                *((sentence, "") for sentence in verdict(standings)),
                *((sentence, palette.bad) for sentence in failures(standings)),
                *((text.printable(sentence), palette.warning) for sentence in standings.warnings),
                *notes,
            ]
        else:
            notes.append(("Stopping…" if self.cancel.is_set() else CODE_NOTICE, palette.muted))
        words = [line for sentence, style in notes for line in wrap(self, sentence, width, style)]
        if self._detailed or len(board) > 10 or len(board) + len(words) >= self.max_lines:
            return [*words, Text(), *board]  # the verdict and the warnings must show without scrolling
        return [*board, Text(), *words]

    def _board(self, standings: Standings, width: int) -> list[Text]:
        palette = palette_of(self.app)
        if not self._detailed:
            # While it runs, the clock below the table must stay in view.
            return leaderboard(standings, width, palette, None if self._over else max(self.max_lines - 7, 1))
        bars = histogram(standings, width, palette)
        words = [line for sentence in details(standings) for line in wrap(self, sentence, width, "")]
        return [*bars, *([Text()] if bars and words else []), *words] or [
            Text("There is nothing more to tell.")
        ]


class WatchDialog(ProgressDialog):
    def __init__(self, title: str) -> None:
        super().__init__(title, "wide tall")
        self.frames: list[Frame] = []  # The playing thread appends to this.
        self._name_shown = title
        self._at = -1
        self._paused = False

    def on_mount(self) -> None:
        self.keys = {"space": "pause", "r": "replay"}
        self.set_timer(_REDRAW, self._advance)

    def finish(self) -> None:
        self.keys = {**self.keys, "g": "save as GIF"}
        if self.is_open:
            self.redraw()

    async def handle(self, event: Typed) -> None:
        if key_of(event) == "r":
            self._at, self._paused = -1, False
        elif key_of(event) == "space":
            self._paused = not self._paused
        else:
            await super().handle(event)

    def lines(self, width: int, height: int) -> list[Text]:
        if self._at < 0:
            return wrap(self, f"Starting… {CODE_NOTICE}", width, palette_of(self.app).muted)
        picture = frame_lines(self.frames[self._at], width, height)
        margin = Text(" " * ((width - max((line.cell_len for line in picture), default=0)) // 2))
        return [margin + line for line in picture]

    def _advance(self) -> None:
        seconds = self.frames[self._at].seconds if self.frames else _REDRAW
        # A terminal cannot draw every frame of a fast environment, so some are skipped to keep its pace.
        stride = max(round(_REDRAW / 2 / seconds), 1)
        if not self._paused and self._at < len(self.frames) - 1:
            self._at = min(self._at + stride, len(self.frames) - 1)
            self.redraw(f"{self._name_shown} · {caption(self.frames[self._at])}")
        self.set_timer(seconds * stride, self._advance)
