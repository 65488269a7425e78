"""Results go to stdout and all else to stderr. Colour and progress show only on a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from rltui.model.gc_tuning import expect_growth
from rltui.model.text import printable
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.views.palette import Palette

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

PALETTE = Palette(
    background="#000000",
    muted="grey54",
    axis="grey42",
    good="green",
    warning="yellow",
    bad="red",
    accent="cyan",
    curves=("cyan", "yellow", "green", "magenta", "blue", "red"),
)
"""The terminal's own colours, since its background is unknown."""

_UNLIMITED_WIDTH = 10_000
_PROGRESS_DELAY = 0.4


def open_reader(question: Question) -> Reader:
    """A reader that shows the progress of long reads."""
    expect_growth()
    return Reader(question, ProgressLine())


def note(*lines: str) -> None:
    for line in lines:
        _to_stderr(printable(line), dim=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _to_stderr(f"warning: {printable(warning)}", fg="yellow")


def print_json(fields: Mapping[str, Any], warnings: Iterable[str] = ()) -> None:
    """The warnings go into the object, and to stderr as well."""
    from rltui.export.tables import strict_json

    listed = list(warnings)
    warn(listed)
    print(strict_json({**fields, "warnings": listed}))


def print_path(path: str) -> None:
    """A script gets the exact path; a terminal never gets a control character."""
    print(printable(path) if sys.stdout.isatty() else path)


def print_table(form: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As `csv` or `markdown`."""
    from rltui.export.tables import csv_text, markdown_text

    sys.stdout.write(csv_text(header, rows) if form == "csv" else markdown_text(header, rows))


def console(*, piped_width: int = 100) -> Console:
    """For stdout. It reads no markup, so users' text stays text."""
    from rich.console import Console

    class ClosedPipeRaises(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else piped_width
    return ClosedPipeRaises(width=width, markup=False, emoji=False, highlight=False)


def table_width() -> int:
    """On a terminal columns give way; a pipe gets them all."""
    return console().width if sys.stdout.isatty() else _UNLIMITED_WIDTH


def print_lines(lines: Iterable[RenderableType]) -> None:
    """Each as it is, never wrapped."""
    out = console(piped_width=_UNLIMITED_WIDTH)
    for line in lines:
        out.print(line, soft_wrap=True)


def _to_stderr(text: str, **style: Any) -> None:
    click.echo(text if os.environ.get("NO_COLOR") else click.style(text, **style), err=True)


class ProgressLine:
    """Shows on a terminal, once the work has taken a while."""

    def __init__(self, doing: str = "Reading") -> None:
        self._doing = doing
        self._on_terminal = sys.stderr.isatty()
        self._due: float | None = None
        self._shown = False

    def __call__(self, share: float | None) -> None:
        if share is None:
            if self._shown:
                click.echo("\r\x1b[K", nl=False, err=True)
            self._due, self._shown = None, False
        elif self._due is None:
            self._due = time.monotonic() + _PROGRESS_DELAY
        elif self._on_terminal and time.monotonic() >= self._due:
            filled = round(share * 24)
            bar = ("━" * filled).ljust(24, "·")
            click.echo(f"\r{self._doing} {bar} {share:4.0%}", nl=False, err=True)
            self._due, self._shown = time.monotonic() + 0.1, True
