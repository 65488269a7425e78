"""Evaluating, racing and watching. Where a setting would mend a failure, it asks for that and tries again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rltui.analysis.ranking import RankedCheckpoint
from rltui.evaluation import Candidate, Evaluator, Failure, Recording, Settings, Standings, spread
from rltui.model import metrics, text
from rltui.model.errors import NothingQualifies, UsageError
from rltui.tui.flows import exports
from rltui.tui.screens.chooser import Choice, Chooser
from rltui.tui.screens.evaluation import EvaluationDialog, WatchDialog
from rltui.tui.screens.prompt import Prompt, name_prompt
from rltui.tui.view import Criterion

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen

RACE_SIZE = 8
_QUESTIONS = {
    "imports": ("Modules or files to import first", "They register your environment or define your classes."),
    "python": ("Python to evaluate with", "The interpreter or virtual environment that trained it."),
    "command": (
        "Command that scores a checkpoint",
        "As in: python test.py {path} {seed}. Its last line is the score.",
    ),
    "episodes": ("Episodes", "In a race, the most that one checkpoint plays."),
}
_MENDED_BY = {"module": "imports", "python": "python", "command": "command"}

Retry = Callable[[], Awaitable[None]]


class Evaluations:
    """Keeps the workers warm for as long as the screen is open."""

    def __init__(self, main: MainScreen) -> None:
        self._main = main
        self._evaluator = Evaluator()

    def close(self) -> None:
        self._evaluator.close()

    async def evaluate(self, entry: RankedCheckpoint) -> None:
        await self._play([entry], self._main.session.settings.episodes)

    async def race(self, among: Sequence[RankedCheckpoint]) -> None:
        """Those of `among` that are marked; else the top ones of its marked trials, or of it all."""
        session = self._main.session
        marked = [entry for entry in among if entry.path in session.settings.marked_checkpoints]
        if len(marked) < 2:
            of_marked = [entry for entry in among if entry.trial.key in session.settings.marks]
            pool = [
                *marked,
                *(entry for entry in (of_marked if len(of_marked) > 1 else among) if entry not in marked),
            ]
            chosen = {candidate.path for candidate in spread(map(self._candidate, pool), RACE_SIZE)}
            marked = [entry for entry in pool if entry.path in chosen]
        if not marked:
            raise NothingQualifies("There is no complete checkpoint to race.")
        await self._play(marked, session.settings.episodes)

    async def watch(self, entry: RankedCheckpoint) -> None:
        main, settings = self._main, self._settings(1)
        dialog = WatchDialog(self._name(entry))

        def play() -> Recording | Failure:
            try:
                return self._evaluator.watch(
                    self._candidate(entry), settings, dialog.frames.append, dialog.cancel
                )
            except Failure as failure:
                return failure

        async def ended(outcome: Recording | Failure) -> None:
            if isinstance(outcome, Recording):
                dialog.finish(outcome)
            elif dialog.is_active:
                await dialog.answer(None)
                await self._mend(outcome, partial(self.watch, entry), mendable=("module", "python"))

        await main.ask(dialog, lambda _: self._save_gif(dialog.recording))
        main.in_background(play, ended, partial(dialog.answer, None))

    async def edit_settings(self) -> None:
        now = self._main.session.settings
        choices = [
            Choice("episodes", "episodes", str(now.episodes)),
            Choice("explore", "actions", "sampled, as in training" if now.explore else "greedy"),
            Choice("python", "python", now.python or "the one that runs rltui"),
            Choice("imports", "imports", shlex.join(now.imports) or "none"),
            Choice("command", "command", now.command or "none: RLlib restores and plays"),
        ]

        async def edit(name: str) -> None:
            if name == "explore":
                self._main.session.remember(explore=not now.explore)
                await self.edit_settings()
            else:
                await self._ask_for(name, "", self.edit_settings)

        await self._main.ask(Chooser("How to evaluate", choices), edit)

    async def _play(self, entries: Sequence[RankedCheckpoint], episodes: int) -> None:
        main, settings = self._main, self._settings(episodes)
        envs = sorted({entry.trial.env for entry in entries if entry.trial.env})
        notes = [text.printable(f"Returns from {', '.join(envs)} do not compare.")] if len(envs) > 1 else []
        title = (
            f"Race of {len(entries)} checkpoints"
            if len(entries) > 1
            else f"Evaluation of {self._name(entries[0])}"
        )
        dialog = EvaluationDialog(f"{title} · {text.printable(settings.label)}", notes)
        candidates = list(map(self._candidate, entries))

        def play() -> Standings:
            return self._evaluator.evaluate(
                candidates, settings, partial(setattr, dialog, "standings"), dialog.cancel
            )

        async def ended(standings: Standings) -> None:
            if dialog.is_attached:
                dialog.finish(standings)
            main.examiner.read_played(partial(self._show_winner, standings))
            if standings.failure is not None and standings.failure.kind in _MENDED_BY and dialog.is_active:
                await dialog.answer(None)
                await self._mend(standings.failure, partial(self._play, entries, episodes))

        async def go_on(key: str) -> None:
            best = dialog.standings.best if dialog.standings else None
            winner = next(entry for entry in entries if best and entry.path == best.path)
            if key == "m":
                await self._play(entries, episodes * 2)
            elif key == "w":
                await self.watch(winner)
            else:
                current = (e for e in main.session.view.checkpoints_of(winner.trial) if e.path == winner.path)
                await exports.choose(main, next(current, winner))

        await main.ask(dialog, go_on)
        main.in_background(play, ended, partial(dialog.answer, None))

    async def _show_winner(self, standings: Standings) -> None:
        """A finished race becomes the picker's ranking."""
        if standings.is_race and standings.best is not None:
            self._main.rank_checkpoints(Criterion(metrics.PLAYED, standings.settings.mode))
            await self._main.open_checkpoints(None, standings.best.path)

    async def _mend(
        self, failure: Failure, retry: Retry, mendable: Sequence[str] = tuple(_MENDED_BY)
    ) -> None:
        if failure.kind not in mendable:
            raise failure
        name = _MENDED_BY[failure.kind]
        tried = (
            f"That {name.rstrip('s')} did not help. " if getattr(self._main.session.settings, name) else ""
        )
        await self._ask_for(name, tried + failure.cause, retry)

    async def _ask_for(self, name: str, cause: str, then: Retry) -> None:
        session = self._main.session
        title, hint = _QUESTIONS[name]
        now = getattr(session.settings, name)

        def check(typed: str) -> None:
            _parsed(name, typed)

        async def take(typed: str) -> None:
            session.remember(**{name: _parsed(name, typed)})
            if name == "command" and typed:
                choices = [
                    Choice("max", "max", "a higher score is better"),
                    Choice("min", "min", "a lower one is"),
                ]
                await self._main.ask(Chooser("The command's score", choices), take_mode)
            else:
                await then()

        async def take_mode(mode: str) -> None:
            session.remember(command_mode=mode)
            await then()

        shown = shlex.join(now) if isinstance(now, tuple) else str(now)
        await self._main.ask(
            Prompt(title, shown, f"{cause} {hint}".strip(), check, suggestion=name == "episodes"), take
        )

    async def _save_gif(self, recording: Recording | None) -> None:
        def write(name: str) -> None:
            assert recording is not None
            path = os.path.abspath(os.path.expanduser(name))
            self._main.in_background(
                partial(recording.save_gif, path), lambda _: self._main.say(path, title="Saved")
            )

        await self._main.ask(name_prompt("File to write", "episode.gif", must_be_new=True), write)

    def _settings(self, episodes: int) -> Settings:
        kept = self._main.session.settings
        return Settings(
            episodes=episodes,
            explore=kept.explore and not kept.command,
            python=kept.python or None,
            imports=kept.imports,
            command=kept.command or None,
            mode="min" if kept.command and kept.command_mode == "min" else "max",
        )

    def _candidate(self, entry: RankedCheckpoint) -> Candidate:
        metric = self._main.session.view.curve_ranking.metric
        return Candidate.of(
            entry.trial, entry.checkpoint, metric.of(entry.checkpoint.row) if metric else None
        )

    def _name(self, entry: RankedCheckpoint) -> str:
        return f"{self._main.session.view.name(entry.trial)} · {text.printable(entry.checkpoint.name)}"


def _parsed(name: str, typed: str) -> object:
    """A setting's value. Paths are made absolute, since the next start may be from another folder."""
    if name == "episodes":
        if not (typed.isascii() and typed.isdigit() and 0 < int(typed[:10]) < 10**9):
            raise UsageError("Give a whole number from 1 up.")
        return int(typed)
    if name == "imports":
        try:
            return tuple(map(_anchored, shlex.split(typed)))
        except ValueError as error:
            raise UsageError(f"{error}.") from None
    if name == "command":
        return Settings(command=typed or None).command or ""
    return _anchored(typed)


def _anchored(name: str) -> str:
    found = next(
        (path for path in (os.path.expanduser(name), f"{name}.py") if name and os.path.exists(path)), None
    )
    return os.path.abspath(found) if found else name
