"""`rltui tail`: an experiment as a stream of short lines."""

import shutil
import sys

import click

from rltui.analysis.activity.events import Kind
from rltui.cli import output
from rltui.cli.options import MODES, question_options
from rltui.cli.streams import stdout_failure
from rltui.console.narration import Narrator
from rltui.console.tail import ExperimentTail
from rltui.query.question import Question

_KINDS = ",".join(kind.value for kind in Kind)


def _kinds(_: click.Context, __: click.Parameter, text: str | None) -> set[Kind] | None:
    try:
        return None if text is None else {Kind(name.strip()) for name in text.split(",")}
    except ValueError:
        raise click.BadParameter(f"{text!r} names an unknown event. Choose from {_KINDS}.") from None


@click.command("tail")
@click.option("--every", type=click.IntRange(1), metavar="N", help="Print one summary per N iterations.")
@click.option("--only", callback=_kinds, metavar="EVENTS", help=f"Print only these events: {_KINDS}.")
@click.option("-n", "--lines", type=click.IntRange(0), metavar="N", help="Start with only the last N lines.")
@click.option("-m", "--metric", metavar="NAME", help="The metric to show first and to mark the best by.")
@click.option("--mode", type=MODES, help="Whether higher or lower is better.")
@question_options(ranks=False)
def command(question: Question, every: int | None, only: set[Kind] | None, lines: int | None) -> None:
    """Follow an experiment, one short line per result, until it ends."""

    narrator = Narrator(only, every, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
    tail = ExperimentTail(question, narrator, output.note, output.ProgressLine())
    for at, batch in enumerate(tail.batches()):
        shown = batch if at or lines is None else batch[max(len(batch) - lines, 0) :]
        if shown:
            print("\n".join(shown))
        if stdout_failure():
            break
