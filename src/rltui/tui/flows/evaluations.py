"""Evaluating, racing and watching. Where a setting would mend a failure, it asks for that and tries again."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from rltui.analysis.ranking.rank import Criterion, RankedCheckpoint
from rltui.evaluation import (
    Candidate,
    Evaluator,
    Failure,
    Recording,
    Standings,
    mixed_environments,
    spread,
)
from rltui.model import metrics, text
from rltui.model.errors import NothingQualifies
from rltui.tui.flows import evaluation_settings, exports
from rltui.tui.flows.evaluation_settings import MENDED_BY
from rltui.tui.screens.evaluation import EvaluationDialog, WatchDialog
from rltui.tui.screens.prompt import name_prompt

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen

RACE_SIZE = 8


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
        entrants = self._entrants(among)
        if not entrants:
            raise NothingQualifies("There is no complete checkpoint to race.")
        await self._play(entrants, self._main.session.settings.episodes)

    async def watch(self, entry: RankedCheckpoint) -> None:
        main, settings = self._main, evaluation_settings.remembered(self._main, episodes=1)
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
                if outcome.kind not in ("module", "python"):  # a command would give nothing to watch
                    raise outcome
                await evaluation_settings.mend(main, outcome, partial(self.watch, entry))

        await main.ask(dialog, lambda _: self._save_gif(dialog.recording))
        main.in_background(play, ended, partial(dialog.answer, None))

    async def edit_settings(self) -> None:
        await evaluation_settings.edit(self._main)

    def _entrants(self, among: Sequence[RankedCheckpoint]) -> list[RankedCheckpoint]:
        """Those that are marked; else the top ones of the marked trials, or of all."""
        kept = self._main.session.settings
        marked = [entry for entry in among if entry.path in kept.marked_checkpoints]
        if len(marked) > 1:
            return marked
        of_marked_trials = [entry for entry in among if entry.trial.key in kept.marks]
        pool = of_marked_trials if len(of_marked_trials) > 1 else among
        return spread([*marked, *(entry for entry in pool if entry not in marked)], RACE_SIZE)

    async def _play(self, entries: Sequence[RankedCheckpoint], episodes: int) -> None:
        main, settings = self._main, evaluation_settings.remembered(self._main, episodes)
        mixed = mixed_environments(entries, settings)
        notes = [text.printable(mixed)] if mixed else []
        if len(entries) > 1:
            title = f"Race of {len(entries)} checkpoints"
        else:
            title = f"Evaluation of {self._name(entries[0])}"
        dialog = EvaluationDialog(f"{title} · {text.printable(settings.label)}", notes)
        candidates = list(map(self._candidate, entries))

        def play() -> Standings:
            return self._evaluator.evaluate(candidates, settings, dialog.report, dialog.cancel)

        async def ended(standings: Standings) -> None:
            if dialog.is_attached:
                dialog.finish(standings)
            main.examiner.read_played(partial(self._show_winner, standings))
            if standings.failure is not None and standings.failure.kind in MENDED_BY and dialog.is_active:
                await dialog.answer(None)
                await evaluation_settings.mend(
                    main, standings.failure, partial(self._play, entries, episodes)
                )

        async def go_on(key: str) -> None:
            best = dialog.standings.best if dialog.standings else None
            winner = next(entry for entry in entries if best and entry.path == best.path)
            if key == "m":
                await self._play(entries, episodes * 2)
            elif key == "w":
                await self.watch(winner)
            else:
                await exports.choose(main, self._with_result(winner))

        await main.ask(dialog, go_on)
        main.in_background(play, ended, partial(dialog.answer, None))

    async def _show_winner(self, standings: Standings) -> None:
        """A finished race becomes the picker's ranking."""
        if standings.is_race and standings.best is not None:
            self._main.rank_checkpoints(Criterion(metrics.PLAYED, standings.settings.mode))
            await self._main.open_checkpoints(None, standings.best.path)

    async def _save_gif(self, recording: Recording | None) -> None:
        def write(name: str) -> None:
            assert recording is not None
            path = os.path.abspath(os.path.expanduser(name))
            self._main.in_background(
                partial(recording.save_gif, path), lambda _: self._main.say(path, title="Saved")
            )

        await self._main.ask(name_prompt("File to write", "episode.gif", must_be_new=True), write)

    def _with_result(self, played: RankedCheckpoint) -> RankedCheckpoint:
        """Taken from the trial as it was when played, so that an export notices a later overwrite."""
        entries = self._main.session.view.checkpoints_of(played.trial)
        return next((entry for entry in entries if entry.path == played.path), played)

    def _candidate(self, entry: RankedCheckpoint) -> Candidate:
        metric = self._main.session.view.curve_ranking.metric
        return Candidate.of(
            entry.trial, entry.checkpoint, metric.of(entry.checkpoint.row) if metric else None
        )

    def _name(self, entry: RankedCheckpoint) -> str:
        return f"{self._main.session.view.name(entry.trial)} · {text.printable(entry.checkpoint.name)}"
