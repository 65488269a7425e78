"""`rltui export`."""

from __future__ import annotations

import click

from rltui.cli import output
from rltui.cli.options import asking
from rltui.export.history import history_destination, write_history
from rltui.model.text import plural
from rltui.query.question import Question
from rltui.sources.base import Detail


@click.command("export")
@asking()
@click.option(
    "-o",
    "--output",
    "file",
    required=True,
    type=click.Path(),
    metavar="FILE",
    help=".csv, .jsonl or .parquet",
)
def command(question: Question, file: str) -> None:
    """Write every row of every trial to one file."""
    path = history_destination(file)
    reader = output.open_reader(question)
    trials = reader.trials(Detail.STATE | Detail.HISTORY)
    progress = output.ProgressLine("Writing")
    try:
        rows = write_history(trials, path, progress)
    finally:
        progress(None)
    output.warn([*reader.warnings(), *reader.notes()])
    output.note(f"Wrote {plural(rows, 'row')} of {plural(len(trials), 'trial')} to {path}")
