"""Results go to stdout and all else to stderr. Colour and progress show only on a terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from rltui.cli.streams import stdout_failure
from rltui.model import NothingQualifies
from rltui.model.text import printable
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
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
_KEPT_UNTIL_EXIT: list[object] = []
"""Freeing 10,000 trials one by one takes a twentieth of a command's time, and exiting frees them at once.

The list holds itself, so that Python's shutdown does not free it either.
"""


def open_reader(question: Question, detail: Detail = Detail.NONE) -> Reader:
    """Return a reader that shows the progress of long reads."""
    _KEPT_UNTIL_EXIT[:] = [reader := Reader(question, ProgressLine(), detail=detail), _KEPT_UNTIL_EXIT]
    return reader


def note(*lines: str) -> None:
    for line in lines:
        _to_stderr(printable(line), dim=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _to_stderr(f"warning: {printable(warning)}", fg="yellow")


def refuse(warnings: Sequence[str]) -> None:
    """End a `--strict` command if there is any warning."""
    if warnings:
        warn(warnings)
        raise NothingQualifies("--strict refuses a pick with warnings.")


def print_json(fields: Mapping[str, Any], warnings: Iterable[str] = ()) -> None:
    """Print one JSON object that includes the warnings, and repeat the warnings on stderr."""
    from rltui.export.tables import strict_json

    listed = list(warnings)
    warn(listed)
    print(strict_json({**fields, "warnings": listed}))


def print_path(path: str) -> None:
    """Print a path's exact bytes for a script, whatever the locale. A terminal gets no control character."""
    if sys.stdout.isatty():
        print(printable(path))
    else:
        print(os.fsencode(path).decode(sys.stdout.encoding or "utf-8", "surrogateescape"))


def print_data(text: str) -> None:
    """Print CSV or code. A character that stdout's encoding lacks is escaped, so that it is not lost."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def print_table(form: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table as `csv` or `markdown`."""
    from rltui.export.tables import csv_text, markdown_text

    if form == "csv":
        print_data(csv_text(header, rows))
    else:
        sys.stdout.write(markdown_text(header, rows))


def console(*, piped_width: int = 100) -> Console:
    """Return a Rich console on stdout. Markup is off, so users' text is printed as it is."""
    from rich.console import Console

    width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else piped_width
    return Console(width=width, markup=False, emoji=False, highlight=False)


def table_width() -> int:
    """Return the width that a table must fit: the terminal's, or no limit in a pipe."""
    return console().width if sys.stdout.isatty() else _UNLIMITED_WIDTH


def print_lines(lines: Iterable[RenderableType]) -> None:
    """Print styled lines without wrapping them."""
    out = console(piped_width=_UNLIMITED_WIDTH)
    for line in lines:
        out.print(line, soft_wrap=True)
        if stdout_failure():
            break


def _to_stderr(text: str, **style: Any) -> None:
    # With err=True, click would bypass an ASCII stream and write UTF-8.
    click.echo(text if os.environ.get("NO_COLOR") else click.style(text, **style), sys.stderr)


class ProgressLine:
    """A progress callback that draws a bar on a terminal once the work has taken a while. None clears it."""

    def __init__(self, doing: str = "Reading") -> None:
        self._doing = doing
        self._on_terminal = sys.stderr.isatty()
        self._due: float | None = None
        self._shown = False

    def __call__(self, share: float | None) -> None:
        if share is None:
            if self._shown:
                click.echo("\r\x1b[K", sys.stderr, nl=False)
            self._due, self._shown = None, False
        elif self._due is None:
            self._due = time.monotonic() + _PROGRESS_DELAY
        elif self._on_terminal and time.monotonic() >= self._due:
            filled = round(share * 24)
            bar = ("━" * filled).ljust(24, "·")
            click.echo(f"\r{self._doing} {bar} {share:4.0%}", sys.stderr, nl=False)
            self._due, self._shown = time.monotonic() + 0.1, True
