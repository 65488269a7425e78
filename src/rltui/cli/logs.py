"""`rltui logs`."""

import time
from collections.abc import Iterator

import click

from rltui.cli import output
from rltui.cli.options import question_options
from rltui.cli.streams import stdout_failure
from rltui.console.output_stream import OutputStream
from rltui.model import NothingQualifies, Status, Trial
from rltui.query.question import Question
from rltui.sources.base import Detail

_POLL_SECONDS = 1.0


@click.command("logs")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the trials have ended.")
@click.option("-n", "--lines", type=click.IntRange(0), metavar="N", help="Only each file's last N lines.")
@question_options(ranks=False)
def command(question: Question, follow: bool, lines: int | None) -> int:
    """Print what trials and their env runners wrote to stdout and stderr."""
    stream = OutputStream(question.staging, lines, output.note)
    for batch in _batches(question, stream, follow):
        print("\n".join(batch))
        if stdout_failure():
            return 0
    if not stream.found_files:
        raise NothingQualifies("There are no logs to show.")
    if not (stream.printed or stream.unreadable or lines == 0):
        output.note("Nothing was written to stdout or stderr.")
    return 2 if stream.unreadable else 0


def _batches(question: Question, stream: OutputStream, follow: bool) -> Iterator[list[str]]:
    reader = output.open_reader(question)
    reader.read(Detail.STATE)
    # Rows name a trial's processes. Ray Train's have no pid, and the times of its checkpoints stand in.
    has_train = any(experiment.producer == "ray-train" for experiment in reader.snapshot.experiments)
    while True:
        started = time.process_time()
        trials = reader.trials(Detail.ALL if has_train else Detail.HISTORY)
        more_may_start = question.trial is None and question.where is None and reader.snapshot.live
        goes_on = follow and (more_may_start or any(map(_may_write, trials)))
        yield from stream.batches(trials, reader.snapshot, final=not goes_on)
        if not goes_on:
            output.warn(reader.warnings(trials))
            return
        time.sleep(max(_POLL_SECONDS, min(10 * (time.process_time() - started), 10)))
        reader.refresh()


def _may_write(trial: Trial) -> bool:
    """A failed trial counts while its experiment runs, because Tune may try it again."""
    return trial.status.unfinished or (trial.status is Status.ERROR and trial.experiment.live)
