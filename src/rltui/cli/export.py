"""`rltui export`."""

import click

from rltui.cli import output
from rltui.cli.options import output_option, question_options
from rltui.model.text import plural
from rltui.query.question import Question
from rltui.sources.base import Detail

_ENDINGS = ".csv, .jsonl or .parquet"


@click.command("export")
@question_options()
@output_option("file", "FILE", f"The file to write: {_ENDINGS}.")
def command(question: Question, file: str) -> None:
    """Write every row of every trial to one file."""
    from rltui.export.history import history_destination, write_history  # `rltui --help` needs no pandas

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
