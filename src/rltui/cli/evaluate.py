"""The `rltui eval` command."""

import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live

from rltui.cli import INTERRUPTED, output
from rltui.cli.delivery import FORMATS, check_places, deliver, print_as
from rltui.cli.entrants import entrants
from rltui.cli.options import json_option, question_options
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import (
    CODE_NOTICE,
    ENV_SOURCES,
    EvaluationSettings,
    direction,
    parse_env_config,
)
from rltui.export.destination import check_destination
from rltui.model import EvaluationError, UsageError
from rltui.model.text import plural, printable
from rltui.query.question import Question
from rltui.storage import absolute, parent_of
from rltui.userdata import evaluations
from rltui.userdata.records import RETURN
from rltui.views.tables.leaderboard import failures, leaderboard, verdict

_PIPED_WIDTH = 120
_HEARTBEAT_SECONDS = 10


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_script = "--script" in args
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not has_script:
                raise
            advice = (
                f"If it is your script's, quote them together: --script 'train.py {error.option_name} …'."
            )
            raise UsageError(f"rltui eval has no option {error.option_name}.", advice) from None


@click.command("eval", cls=_Command, epilog=CODE_NOTICE)
@question_options(checkpoints=True)
@click.option("--top", metavar="K|all", help="Race the best K by the ranking, spread over trials.")
@click.option("--episodes", metavar="N", default=20, help="Episodes to play; in a race, the most. [20]")
@click.option("--seed", metavar="S", default=0, help="The first episode's seed. [0]")
@click.option("--explore", is_flag=True, help="Sample actions as in training, instead of the best.")
@click.option(
    "--score", metavar="WHAT", help="Rank by return, length or info.KEY; --mode gives its direction."
)
@click.option("--policy", metavar="ID", help="Score this policy. [the trained ones]")
@click.option("--max-steps", metavar="N", type=int, help="Cut each episode at this length.")
@click.option("--timeout", metavar="S", default=600.0, help="Fail if no episode ends in S seconds. [600]")
@click.option("--python", metavar="EXE", type=click.Path(), help="The interpreter that trained it.")
@click.option("--ignore-version", is_flag=True, help="Try a checkpoint that another Ray release wrote.")
@click.option("--script", metavar="'FILE ARGS'", help="Run the training script until it registers the env.")
@click.option("--import", "imports", metavar="MODULE_OR_FILE", multiple=True, help="Import this first.")
@click.option("--env-from", type=click.Choice(ENV_SOURCES), default="training", help="Whose env to play.")
@click.option("--env", metavar="SPEC", help="Play in this: a registered name, module.Class or gymnasium id.")
@click.option("--env-config", metavar="JSON", help="Override keys of the environment's config.")
@click.option("--command", metavar="CMD", help="Score with 'python test.py {path} {seed}' instead.")
@click.option("--workers", metavar="N", type=int, help="How many processes play at once.")
@click.option("--address", metavar="RAY_ADDRESS", help="Play as tasks on this Ray cluster.")
@click.option("--no-cache", is_flag=True, help="Play stored episodes again.")
@click.option("--record", metavar="FILE.gif", type=click.Path(), help="Save an episode of the winner.")
@click.option("--link", metavar="FILE", type=click.Path(), help="Point this symlink at the winner.")
@click.option("--copy", metavar="DIR", type=click.Path(), help="Copy or download the winner here.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="Print the winner, not the table.")
@json_option
def command(
    question: Question,
    top: str | None,
    score: str | None,
    env_config: str | None,
    no_cache: bool,
    record: str | None,
    link: str | None,
    copy: str | None,
    form: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Play the named checkpoint or the best one, or race several."""
    given |= {"env_config": parse_env_config(env_config), "cache": not no_cache, "score": score or RETURN}
    given["mode"] = direction(question.mode, command=given["command"], score=score, metric=question.metric)
    settings = EvaluationSettings(**given)
    _check_recording(record, settings)
    check_places(link, copy)  # the race may take long
    entries, warnings = entrants(question, top, settings)
    candidates = [Candidate.of(entry.trial, entry.checkpoint, entry.value) for entry in entries]
    if settings.command is None and not evaluations.any_stored():
        output.note(CODE_NOTICE)
    with Evaluator() as evaluator:
        with _cancel_on_interrupt() as cancel, _live_leaderboard() as show:
            standings = evaluator.evaluate(candidates, settings, show, cancel)
        _report(standings, warnings, as_json=as_json, to_stdout=form is None)
        if standings.best is None:
            if standings.cancelled:
                return INTERRUPTED
            raise EvaluationError(_with_rerun(standings))
        winner = next(entry for entry in entries if entry.path == standings.best.path)
        deliver(winner, link, copy)
        if record is not None:
            recording = evaluator.watch(standings.best.candidate, settings)
            saved = recording.save_gif(record)
            part = "" if recording.complete else " (cut short; --max-steps sets the limit)"
            output.note(f"Recorded {plural(recording.frames[-1].step, 'step')} as {saved}{part}")
    if form is not None and not as_json:
        print_as(winner, form, settings=settings)
    return 0


def _with_rerun(standings: Standings) -> str:
    """Return why nothing could be played. If a script could fix that, end with the command that runs it."""
    failure = standings.failure
    if failure is None or failure.script is None:
        return failures(standings)[0]
    words = sys.argv[1:]
    # The last --script wins, but an earlier one would puzzle.
    pairs = zip(["", *words], words, strict=False)
    kept = [word for before, word in pairs if "--script" not in (before, word.partition("=")[0])]
    at = kept.index("--") if "--" in kept else len(kept)
    rerun = shlex.join(["rltui", *kept[:at], "--script", failure.script.text, *kept[at:]])
    advice = "rltui can run the training script until it has registered what is needed."
    advice += f" {failure.script.explanation}"
    return f"{printable(failure.cause)}\n{advice}\n\n  {printable(rerun)}"


def _check_recording(file: str | None, settings: EvaluationSettings) -> None:
    """Refuse a bad `--record` before the race, which may take long."""
    if file is None:
        return
    if settings.command is not None:
        raise UsageError("A --command gives only a score, so there is nothing to record.", "Leave one out.")
    if not file.lower().endswith(".gif") or not os.path.isdir(parent_of(absolute(file))):
        raise UsageError(f"Cannot record to {file}.", "Name a .gif file in a folder that exists.")
    check_destination(file)


def _report(standings: Standings, warnings: Sequence[str], *, as_json: bool, to_stdout: bool) -> None:
    causes = failures(standings)
    if standings.failure is not None:
        del causes[0]  # it becomes the command's error
    warnings = [*warnings, *standings.warnings, *causes]
    if standings.reused:
        share = f"{standings.reused} of {plural(standings.played, 'episode')}"
        output.note(f"Reused {share} from earlier evaluations; --no-cache plays them again.")
    if as_json:
        output.print_json(standings.to_json(), warnings)
        return
    if standings.failure is None:
        _print_standings(standings, to_stdout=to_stdout)
    output.warn(warnings)


def _print_standings(standings: Standings, *, to_stdout: bool) -> None:
    width = output.table_width() if sys.stdout.isatty() else _PIPED_WIDTH
    table = leaderboard(standings, width, output.PALETTE)
    lines: list[RenderableType] = [*table, "", *verdict(standings)]
    if to_stdout:
        if standings.best is not None:
            lines.append(printable(standings.best.path))
        output.print_lines(lines)
    else:
        for line in lines:
            _stderr().print(line, soft_wrap=True)


@contextmanager
def _cancel_on_interrupt() -> Iterator[threading.Event]:
    """Make Ctrl-C cancel the evaluation, so that the episodes played so far are still shown."""
    cancel = threading.Event()
    earlier = signal.signal(signal.SIGINT, lambda *_: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def _live_leaderboard() -> Iterator[Callable[[Standings], None]]:
    if not sys.stderr.isatty():
        yield _Heartbeat().show
        return
    console = _stderr()
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        rows = max(console.height - 4, 1)
        draw = partial(leaderboard, palette=output.PALETTE, rows=rows)
        yield lambda standings: live.update(Group(*draw(standings, console.width)), refresh=True)


class _Heartbeat:
    """Writes a line of progress now and then, where stderr is a log and not a terminal."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def show(self, standings: Standings) -> None:
        if time.monotonic() > self._last + _HEARTBEAT_SECONDS and not standings.finished:
            self._last = time.monotonic()
            busy = (f"; {one.candidate.name}: {one.activity}" for one in standings.results if one.activity)
            output.note(f"{plural(standings.played, 'episode')} played{next(busy, '')}")


def _stderr() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False)
