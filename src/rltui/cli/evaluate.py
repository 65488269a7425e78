"""The `rltui eval` command."""

import os
from typing import Any

import click

from rltui.cli import INTERRUPTED, output
from rltui.cli.delivery import FORMATS, check_places, deliver, print_as
from rltui.cli.options import json_option, question_options
from rltui.cli.play_options import PlayingCommand, play_options, settings_from
from rltui.cli.playing import cancel_on_interrupt, live_leaderboard, offer_more, report, with_rerun
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.entrants import entrants, refuse_while_following
from rltui.evaluation.settings import (
    CODE_NOTICE,
    DEFAULT_TOLERANCE,
    EvaluationSettings,
    direction,
)
from rltui.export.destination import check_destination
from rltui.model import EvaluationError, UsageError
from rltui.model.text import plural
from rltui.query.question import Question
from rltui.storage import absolute, parent_of
from rltui.userdata import evaluations
from rltui.userdata.records import RETURN


@click.command("eval", cls=PlayingCommand, epilog=CODE_NOTICE)
@question_options(checkpoints=True)
@click.option("--top", metavar="K|all", help="Race the K that are most likely to be best.")
@click.option(
    "--episodes", metavar="N", type=int, help="Episodes to play. [20] In a race, the most for each."
)
@click.option("--seconds", metavar="N", type=float, help="A race's time for playing. [60]")
@click.option(
    "--tolerance", metavar="X", default=DEFAULT_TOLERANCE, help="How close to the best is good enough. [5%]"
)
@click.option("--versus", is_flag=True, help="Play the checkpoints against each other, in a game for two.")
@click.option("--follow", is_flag=True, help="Play each checkpoint as it is saved, until the run ends.")
@click.option("--explore", is_flag=True, help="Sample actions as in training, instead of the best.")
@click.option(
    "--score", metavar="WHAT", help="Rank by return, length or info.KEY; --mode gives its direction."
)
@click.option("--policy", metavar="ID", help="Score this policy. [the trained ones]")
@play_options
@click.option("--command", metavar="CMD", help="Score with 'python test.py {path} {seed}' instead.")
@click.option("--workers", metavar="N", type=int, help="How many processes play at once.")
@click.option("--address", metavar="RAY_ADDRESS", help="Play as tasks on this Ray cluster.")
@click.option("--record", metavar="FILE.gif", type=click.Path(), help="Save an episode of the winner.")
@click.option("--link", metavar="FILE", type=click.Path(), help="Point this symlink at the winner.")
@click.option("--copy", metavar="DIR", type=click.Path(), help="Copy or download the winner here.")
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS),
    help="Print the winner as `best` would, and not the table.",
)
@json_option
def command(
    question: Question,
    top: str | None,
    score: str | None,
    versus: bool,
    follow: bool,
    record: str | None,
    link: str | None,
    copy: str | None,
    form: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Play the named checkpoint or the best one, or race several."""
    given["score"] = score or RETURN
    given["mode"] = direction(question.mode, command=given["command"], score=score, metric=question.metric)
    settings = settings_from(given)
    _check_recording(record, settings)
    check_places(link, copy)  # the race may take long
    if follow:
        refuse_while_following(top=top, versus=versus, record=record)
        from rltui.cli.follow import follow_run

        return follow_run(question, settings, link=link, copy=copy, form=form, as_json=as_json)
    found = entrants(question, top, settings, output.open_reader, versus=versus)
    output.note(*found.notes)
    if settings.command is None and not evaluations.any_stored():
        output.note(CODE_NOTICE)
    with Evaluator() as evaluator:
        if versus:
            from rltui.cli.versus import play_versus

            standings = play_versus(evaluator, found, settings, as_json=as_json, to_stdout=form is None)
        else:
            with cancel_on_interrupt() as cancel, live_leaderboard() as show:
                standings = evaluator.evaluate(found.candidates, settings, show, cancel)
            report(standings, found.warnings, as_json=as_json, to_stdout=form is None)
            offer_more(standings)
        if standings.best is None:
            if standings.cancelled:
                return INTERRUPTED
            raise EvaluationError(with_rerun(standings))
        winner = next(entry for entry in found.entries if entry.path == standings.best.path)
        deliver(winner, link, copy)
        if record is not None:
            recording = evaluator.watch(standings.best.candidate, settings)
            saved = recording.save_gif(record)
            part = "" if recording.complete else " (cut short; --max-steps sets the limit)"
            output.note(f"Recorded {plural(recording.frames[-1].step, 'step')} as {saved}{part}")
    if form is not None and not as_json:
        print_as(winner, form, settings=settings)
    return 0


def _check_recording(file: str | None, settings: EvaluationSettings) -> None:
    """Refuse a bad `--record` before the race, which may take long."""
    if file is None:
        return
    if settings.command is not None:
        raise UsageError("A --command gives only a score, so there is nothing to record.", "Leave one out.")
    if not file.lower().endswith(".gif") or not os.path.isdir(parent_of(absolute(file))):
        raise UsageError(f"Cannot record to {file}.", "Name a .gif file in a folder that exists.")
    check_destination(file)
