"""Reads as much of the experiments as a question needs, and ranks what it read."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.rank import (
    RankedCheckpoint,
    RankedTrial,
    Ranking,
    Scope,
    choose_ranking,
    needs_history,
    rank_checkpoints,
    rank_trials,
)
from rltui.analysis.ranking.selection import Fields, Getter, find_trial
from rltui.model import metrics
from rltui.model.errors import NothingQualifies, ReadError, UsageError
from rltui.model.experiment import Mode, Snapshot, Trial
from rltui.model.gc_tuning import collector_paused
from rltui.query.question import Question
from rltui.sources.base import Detail, Options, no_progress
from rltui.sources.discovery import Target
from rltui.sources.source_set import SourceSet
from rltui.storage import absolute, join, parent_of, storage_for

READ_WHOLE = 16 << 20
"""Up to this many bytes of rows are read whatever the question, which also finds damaged lines."""

Progress = Callable[[float | None], None]
"""Gets the share done of a long read, and None at its end."""


def open_sources(question: Question, *, follow: bool, targets: Sequence[Target] | None = None) -> SourceSet:
    """Nothing is read until its first refresh."""
    staging = absolute(question.staging) if question.staging else None
    if staging is not None and storage_for(staging).stat(staging) is None:
        raise ReadError(
            f"The staging folder {staging} does not exist.", "Give Ray's temporary folder: /tmp/ray."
        )
    return SourceSet(question.paths, Options(follow, staging), targets)


class Reader:
    """One look at the disk. Raises `Error` for what the user must put right."""

    def __init__(self, question: Question, progress: Progress | None = None) -> None:
        self.question = question
        self._progress = progress
        self._sources = open_sources(question, follow=False)
        with collector_paused():
            self._sources.refresh()
        if not self._sources.remote and self._sources.unread_bytes() <= READ_WHOLE:
            self.read(Detail.HISTORY)
        if not self.snapshot.trials and self.snapshot.problems and not self.snapshot.live:
            raise ReadError(str(self.snapshot.problems[0]))

    @property
    def snapshot(self) -> Snapshot:
        """All that has been read so far, whichever trials the question chose."""
        return self._sources.snapshot()

    @property
    def named_checkpoints(self) -> list[str]:
        """The question's paths that are checkpoints themselves."""
        return self._sources.named_checkpoints

    def read(self, detail: Detail, trials: Collection[Trial] | None = None) -> None:
        """Trials taken before this call do not change; take them again."""
        with collector_paused():
            self._sources.load(detail, trials, self._progress or no_progress)
        if self._progress:
            self._progress(None)

    def trials(self, detail: Detail = Detail.NONE) -> list[Trial]:
        """The trials that the question chose, with this detail read."""
        keys = self._chosen_keys
        if Detail.STATE in detail:
            self.read(Detail.STATE)
        if detail & ~Detail.STATE:
            self.read(detail & ~Detail.STATE, None if keys is None else self._having(keys))
        return self._having(keys)

    def again(self, trial: Trial, detail: Detail) -> Trial:
        """One trial, with more of it read."""
        self.read(detail, [trial])
        return next(iter(self._having({trial.key})), trial)

    @cached_property
    def ranking(self) -> Ranking:
        """By `--metric`, `--mode` and `--scope`."""
        return self._ranking(self.question.metric, self.question.mode, self.question.scope)

    @cached_property
    def trial_ranking(self) -> Ranking:
        """The first step of a two-step choice."""
        question = self.question
        if question.trial_metric is None:
            return self._ranking(question.metric, question.trial_mode or question.mode, question.trial_scope)
        return self._ranking(question.trial_metric, question.trial_mode, question.trial_scope)

    def ranked_trials(self, ranking: Ranking | None = None) -> list[RankedTrial]:
        ranking = ranking or self.ranking
        if ranking.by_play:
            raise UsageError(
                "`played` scores checkpoints, not trials.", "Use it with `best` or `checkpoints`."
            )
        if doubtful := [trial for trial in self.trials() if needs_history(trial, ranking)]:
            self.read(Detail.HISTORY, doubtful)
        return rank_trials(self.trials(), ranking)

    def ranked_checkpoints(
        self, trial: Trial | None = None, *, played: bool = False
    ) -> list[RankedCheckpoint]:
        """Of one trial, or of all that the question chose. `played` adds stored evaluations to each."""
        metric = self.ranking.metric
        detail = Detail.CHECKPOINTS | (Detail.HISTORY if metric and metric.is_evaluation else Detail.NONE)
        trials = self.trials(detail) if trial is None else [self.again(trial, detail)]
        results = None
        if played or self.ranking.by_play:
            from rltui.userdata import evaluations

            results = evaluations.played(c.path for trial in trials for c in trial.checkpoints or ())
            if (
                self.ranking.by_play
                and self.question.mode is None
                and any(r.mode == "min" for r in results.values())
            ):
                self.ranking = dataclasses.replace(self.ranking, mode="min")
        ranked = rank_checkpoints(trials, self.ranking, results)
        return self._without_siblings(ranked) if self.named_checkpoints else ranked

    def field(self, text: str) -> Getter:
        """A name or an expression, as a function of a trial. Take the trials after this call."""
        self.read(Detail.STATE)
        known = self.snapshot.metric_names
        fields = Fields(self.snapshot, self.ranking)
        try:
            getter = fields.expression(text)
        except UsageError:
            if not self._sources.unread_bytes():
                raise
        else:
            exact = all(metric.name in known and metric.name in text for metric in fields.metrics_used)
            rankings = [self.ranking, *(Ranking(metric, None) for metric in fields.metrics_used)]
            doubtful = any(needs_history(t, r) for r in rankings for t in self.snapshot.trials)
            if exact and not doubtful and not fields.needs_every_row:
                return getter
        self.read(Detail.HISTORY)
        return Fields(self.snapshot, self.ranking).expression(text)

    def warnings(self, trials: Sequence[Trial] | None = None) -> list[str]:
        """What could not be read."""
        chosen = self.trials() if trials is None else trials
        problems = [*self.snapshot.problems, *(problem for trial in chosen for problem in trial.problems)]
        found = list(dict.fromkeys(map(str, problems)))
        return found if len(found) <= 10 else [*found[:9], f"{len(found) - 9} more files have such problems."]

    def notes(self) -> list[str]:
        """What these sources cannot show."""
        return list(
            dict.fromkeys(note for experiment in self.snapshot.experiments for note in experiment.notes)
        )

    def _without_siblings(self, ranked: list[RankedCheckpoint]) -> list[RankedCheckpoint]:
        """A checkpoint's path stands for itself, and not for the others of its trial."""
        named = set(self.named_checkpoints)
        trials = {parent_of(path) for path in named}
        folders = tuple(join(path, "") for path in self._sources.paths)
        return [
            entry
            for entry in ranked
            if entry.path in named
            or entry.path.startswith(folders)
            or (len(named) < len(folders) and parent_of(entry.path) not in trials)
        ]

    def _ranking(self, metric: str | None, mode: Mode | None, scope: Scope | None) -> Ranking:
        if self._sources.unread_bytes() and not self._last_rows_settle(metric):
            self.read(Detail.HISTORY)
        return choose_ranking(self.snapshot, metric, mode, scope or "last")

    def _last_rows_settle(self, metric: str | None) -> bool:
        """An ending or a default could mean another metric once earlier rows' names are known."""
        known = self.snapshot.metric_names
        if metric is not None:
            return metric in known or any(name in known for name in metrics.ALIASES.get(metric, ()))
        default: Metric | None = choose_ranking(self.snapshot).metric
        recorded = any(experiment.metric for experiment in self.snapshot.experiments)
        return default is not None and default.name in known and (recorded or default.name in metrics.RETURN)

    @cached_property
    def _chosen_keys(self) -> set[str] | None:
        question = self.question
        if question.trial is None and question.where is None:
            return None
        self.read(Detail.STATE)
        matches = self.field(question.where) if question.where is not None else None
        trials = list(self.snapshot.trials)
        if question.trial is not None:
            trials = [find_trial(trials, question.trial)]
        if matches is not None and not (trials := [trial for trial in trials if matches(trial)]):
            raise NothingQualifies(f"No trial matches `{question.where}`.", "`rltui ls` shows their values.")
        return {trial.key for trial in trials}

    def _having(self, keys: Collection[str] | None) -> list[Trial]:
        return [trial for trial in self.snapshot.trials if keys is None or trial.key in keys]
