"""`rltui eval`."""

from __future__ import annotations

import dataclasses
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from rltui.analysis.ranking import RankedCheckpoint
from rltui.cli import output
from rltui.cli.best import FORMATS, deliver, print_as
from rltui.cli.options import asking, json_option
from rltui.evaluation import CODE_NOTICE, Candidate, Evaluator, Settings, Standings, spread
from rltui.evaluation.worker.layout import resembles_rllib
from rltui.model.errors import EvaluationError, ReadError, UsageError
from rltui.model.experiment import Checkpoint, Experiment, Trial
from rltui.model.text import plural, printable
from rltui.query.best import mode_note, pick_best
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.storage import absolute, name_of, parent_of, storage_for
from rltui.store import evaluations
from rltui.views.leaderboard import Leaderboard, failures, verdict

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_INTERRUPTED = 130
_ALL = "all"


@click.command("eval", epilog=CODE_NOTICE)
@asking(checkpoints=True)
@click.option("--top", metavar="K|all", help="Race the best K by the ranking, spread over trials.")
@click.option("--episodes", metavar="N", default=20, help="In a race, the most that one plays. [20]")
@click.option("--seed", metavar="S", default=0, help="The first episode's seed. [0]")
@click.option("--explore", is_flag=True, help="Sample actions as in training, instead of the best.")
@click.option("--max-steps", metavar="N", type=int, help="Cut each episode at this length.")
@click.option("--timeout", metavar="S", default=600.0, help="Fail after so long with no episode. [600]")
@click.option("--python", metavar="EXE", type=click.Path(), help="The interpreter that trained it.")
@click.option("--ignore-version", is_flag=True, help="Try a checkpoint that another Ray release wrote.")
@click.option("--import", "imports", metavar="MODULE_OR_FILE", multiple=True, help="Import this first.")
@click.option("--env", metavar="SPEC", help="Play in this: a registered name, module.Class or gymnasium id.")
@click.option("--env-config", metavar="JSON", help="Lay this over the environment's config.")
@click.option("--command", metavar="CMD", help="Score with 'python test.py {path} {seed}' instead.")
@click.option("--workers", metavar="N", type=int, help="How many play at once.")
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
    env_config: str | None,
    no_cache: bool,
    record: str | None,
    link: str | None,
    copy: str | None,
    form: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Restore and play a checkpoint: the one named, else the best. Several race."""
    mode = question.mode or "max"
    settings = Settings(env_config=_parsed_config(env_config), cache=not no_cache, mode=mode, **given)
    _check_recording(record, settings)
    entries, warnings = _entrants(question, top, settings)
    if settings.command is None and not evaluations.any_stored():
        output.note(CODE_NOTICE)
    with Evaluator() as evaluator:
        with _cancel_on_interrupt() as cancel, _live_leaderboard() as show:
            standings = evaluator.evaluate(map(_candidate, entries), settings, show, cancel)
        _report(standings, [*warnings, *standings.warnings], as_json=as_json, to_stdout=form is None)
        if standings.best is None:
            if standings.cancelled:
                return _INTERRUPTED
            raise EvaluationError(" ".join(failures(standings)[:1]))
        winner = next(entry for entry in entries if entry.path == standings.best.path)
        deliver(winner, link, copy)
        if record is not None:
            recording = evaluator.watch(standings.best.candidate, settings)
            recording.save_gif(record)
            part = "" if recording.complete else ", where it was cut; --max-steps moves that"
            output.note(f"Recorded {plural(recording.frames[-1].step, 'step')} as {absolute(record)}{part}")
    if form is not None and not as_json:
        print_as(winner, form)
    return 0


def _parsed_config(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (RecursionError, ValueError) as error:
        raise UsageError(f"--env-config is not JSON: {error}.", """Write it as '{"length": 8}'.""") from None


def _check_recording(file: str | None, settings: Settings) -> None:
    """Before a long race, not after it."""
    if file is None:
        return
    if settings.command is not None:
        raise UsageError("A --command gives only a score, so there is nothing to record.", "Leave one out.")
    if not file.lower().endswith(".gif") or not os.path.isdir(parent_of(absolute(file))):
        raise UsageError(f"Cannot record to {file}.", "Name a .gif file in a folder that exists.")


def _entrants(
    question: Question, top: str | None, settings: Settings
) -> tuple[list[RankedCheckpoint], list[str]]:
    """Who plays, and the warnings about that choice."""
    if top not in (None, _ALL) and not (top.isascii() and top.isdigit() and len(top) < 10 and int(top) > 0):
        raise UsageError(f"--top is `{top}`.", "Give a whole number from 1 up, or all.")
    paths = [absolute(path) for path in question.paths]
    warnings: list[str] = []
    entries: list[RankedCheckpoint] = []
    try:
        reader = _reader(question, settings)
    except ReadError:
        loose = [path for path in paths if _is_loose(path, question, settings)]
        if not loose:
            raise
        if rest := tuple(path for path in paths if path not in loose):
            reader = _reader(dataclasses.replace(question, paths=rest), settings)
            entries, warnings = _chosen(reader, rest, top)
        elif top is not None and len(loose) == 1:
            warnings.append(f"{loose[0]} is no experiment, so it is one checkpoint; name each one to race.")
        entries += map(_outside_an_experiment, loose)
    else:
        entries, warnings = _chosen(reader, paths, top)
    if len(entries) > 1 and settings.command is not None and question.mode is None:
        warnings.append("A higher score counts as better; --mode min reverses that.")
    envs = sorted({entry.trial.env for entry in entries if entry.trial.env})
    if len(envs) > 1 and settings.env is None and settings.command is None:
        warnings.append(f"Returns from {', '.join(envs)} do not compare; narrow the race with --where.")
    return entries, warnings


def _reader(question: Question, settings: Settings) -> Reader:
    if settings.command is not None and question.metric is None and question.mode is not None:
        # --mode is the command's direction, which need not be that of the experiment's own metric.
        reader = output.open_reader(dataclasses.replace(question, mode=None))
        if reader.ranking.decided:
            return reader
    return output.open_reader(question)


def _chosen(
    reader: Reader, paths: Sequence[str], top: str | None
) -> tuple[list[RankedCheckpoint], list[str]]:
    reader.read(Detail.STATE)
    ranked = reader.ranked_checkpoints()
    if len(reader.named_checkpoints) == len(set(paths)):
        # An incomplete one is not ranked, but playing it tells the user what it lacks.
        unranked = set(reader.named_checkpoints) - {entry.path for entry in ranked}
        ranked += (
            []
            if reader.question.trial or reader.question.where
            else map(_outside_an_experiment, sorted(unranked))
        )
        top = top or _ALL
    if not ranked or (top is None and len(ranked) > 1) or reader.question.two_step:
        pick = pick_best(reader, if_unscored="Name one")
        if top is None:
            for line in (*pick.notes, pick.summary):
                output.note(line)
            return [pick.entry], list(pick.warnings)
        ranked = [entry for entry in ranked if entry.trial.key == pick.entry.trial.key]
    chosen = {one.path for one in spread(map(_candidate, ranked), None if top in (None, _ALL) else int(top))}
    warnings = reader.warnings()
    if len(chosen) < len(ranked):
        for line in mode_note(reader.ranking):
            output.note(line)
        if not reader.ranking.decided:
            warnings.append(
                "Nothing ranks the checkpoints, so the newest race; --metric and --mode choose others."
            )
    return [entry for entry in ranked if entry.path in chosen], warnings


def _is_loose(path: str, question: Question, settings: Settings) -> bool:
    """Whether the path could be played as it is, and belongs to no experiment."""
    with suppress(ReadError):
        Reader(dataclasses.replace(question, paths=(path,), staging=None))
        return False
    storage = storage_for(path)
    if storage.stat(path) is None:
        return False
    return settings.command is not None or resembles_rllib([entry.name for entry in storage.entries(path)])


def _outside_an_experiment(path: str) -> RankedCheckpoint:
    folder = parent_of(path)
    trial = Trial("", Experiment(name_of(folder), folder))
    return RankedCheckpoint(trial, Checkpoint(path, None, "guess"), None)


def _candidate(entry: RankedCheckpoint) -> Candidate:
    return Candidate.of(entry.trial, entry.checkpoint, entry.value)


def _report(standings: Standings, warnings: Sequence[str], *, as_json: bool, to_stdout: bool) -> None:
    # When all fail, the first cause is the command's error.
    warnings = [*warnings, *failures(standings)[0 if standings.failure is None else 1 :]]
    if standings.reused:
        share = f"{standings.reused} of {plural(standings.played, 'episode')}"
        output.note(f"Reused {share} from earlier evaluations; --no-cache plays them again.")
    if as_json:
        output.print_json(standings.to_json(), warnings)
        return
    if standings.failure is None:
        width = output.table_width() if sys.stdout.isatty() else 120
        lines: list[RenderableType] = [
            *Leaderboard(standings, output.PALETTE).lines(width),
            "",
            *verdict(standings),
        ]
        if to_stdout:
            output.print_lines([*lines, *([printable(standings.best.path)] if standings.best else [])])
        else:
            for line in lines:
                _stderr().print(line, soft_wrap=True)
    output.warn(warnings)


@contextmanager
def _cancel_on_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C ends the evaluation in good order, so that what was played is still shown."""
    cancel = threading.Event()
    earlier = signal.signal(signal.SIGINT, lambda *_: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def _live_leaderboard() -> Iterator[Callable[[Standings], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.live import Live

    console = _stderr()
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        rows = max(console.height - 4, 1)
        yield lambda standings: live.update(Leaderboard(standings, output.PALETTE, rows), refresh=True)


def _stderr() -> Console:
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False)
