"""Sums up one experiment of a results folder, from its state, its last rows and its leader's history."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from rltui.analysis.activity.tracebacks import exception_in, exception_line
from rltui.analysis.pick.warnings import mixed_environments
from rltui.analysis.ranking import rank
from rltui.analysis.ranking.parameters import setting_of, shown_settings
from rltui.analysis.ranking.rank import RankedTrial, Ranking
from rltui.model import Error, Floats, Snapshot, Status, Trial, UsageError, WriteError
from rltui.model.experiment import Outcome
from rltui.query.overview.listing import Listed
from rltui.query.overview.news import News, news_of, record_visit
from rltui.query.question import Question
from rltui.query.reader import ProgressDisplay, Reader, open_sources
from rltui.sources.base import Detail

Directed = Callable[[rank.Criterion, Snapshot], rank.Criterion]  # Gives a criterion the user's direction.
Health = Literal["running", "interrupted", "failed", "done", "unknown", "empty", "unreadable"]

_TOP_TRIALS = 50


class TopTrial(NamedTuple):
    """What a summary keeps of a trial. Whole trials of hundreds of experiments would fill the memory."""

    id: str
    name: str
    """The name that the user gave it, or else its id."""
    outcome: Outcome
    settings: Mapping[str, Any]
    iteration: int | None
    value: float | None


class ExperimentTrend(NamedTuple):
    """The leader's values by iteration. If it has only one, the best value so far by trial."""

    x: "Floats"
    values: "Floats"
    over_trials: bool


@dataclass(frozen=True, eq=False)
class ExperimentSummary:
    health: Health
    statuses: Counter[Status] = field(default_factory=Counter)
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    """The statuses as the trial table shows them, with stopped and replaced trials apart."""
    planned_trials: int | None = None
    ranking: Ranking = field(default_factory=lambda: Ranking(None, None))
    top: tuple[TopTrial, ...] = ()
    leader: TopTrial | None = None
    trend: ExperimentTrend | None = None
    failures: Mapping[str, list[str]] = field(default_factory=dict)
    """The ids of the failed trials by their exception. One that ended the driver has no ids."""
    error: Error | None = None
    """Why it could not be read, or not be ranked."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What its files cannot show."""
    news: News | None = None
    experiments: tuple[str, ...] = ()
    """The paths of the experiments that were read."""
    train_runs: tuple[str, ...] = ()

    @property
    def trials(self) -> int:
        return self.statuses.total()


class SummaryReader(Reader):
    """Reads one listed experiment, and no rows that its summary can do without. Raises `ReadError`."""

    def __init__(self, entry: Listed, question: Question, progress: ProgressDisplay) -> None:
        # `Reader` would search the whole path, which may hold other experiments, and read all small files.
        self.question = replace(question, paths=(entry.target.path,), trial=None, where=None)
        self._progress = progress
        self._sources = open_sources(self.question, progress, follow=False, targets=entry.own_targets)

    def summary(self, *, with_news: bool, directed: Directed | None = None) -> ExperimentSummary:
        self.read(Detail.STATE)
        ranking, error = self._read_ranking(directed)
        snapshot = self.snapshot
        ranked = rank.rank_trials(snapshot.trials, ranking)
        best = rank.leader(ranked, ranking)
        names = shown_settings(snapshot.trials)
        top = tuple(_top_trial(entry, names) for entry in ranked[:_TOP_TRIALS])
        outcomes = Counter(trial.outcome for trial in snapshot.trials)
        endings = (e.driver_error or e.job_ending for e in snapshot.experiments)
        failures: dict[str, list[str]] = {exception_in(ending): [] for ending in endings if ending}
        for trial in snapshot.trials:
            if trial.outcome is Status.ERROR:
                failures.setdefault(exception_line(trial) or "No error was recorded.", []).append(trial.id)
        warnings = [*self.warnings(), *mixed_environments(snapshot.trials, ranking)]
        reported = any(len(trial.history) for trial in snapshot.trials)
        if reported and error is None and (unclear := rank.undecided(ranking, snapshot)):
            warnings.append(f"The trials are not ranked. {unclear}")
        news = news_of(ranked, ranking) if with_news and ranked else None
        if news and news.since is None and snapshot.live:  # so that the next look can say what has happened
            with suppress(WriteError):
                record_visit(snapshot)
        return ExperimentSummary(
            health=_health(outcomes, live=snapshot.live, failed=bool(failures)),
            statuses=Counter(trial.status for trial in snapshot.trials),
            outcomes=outcomes,
            planned_trials=sum(e.planned_trials or 0 for e in snapshot.experiments) or None,
            ranking=ranking,
            top=top,
            leader=top[0] if best else None,
            trend=_trend(self.again(best.trial, Detail.HISTORY), ranked, ranking) if best else None,
            failures=failures,
            error=error,
            warnings=tuple(warnings),
            notes=tuple(self.notes()),
            news=news,
            experiments=tuple(experiment.path for experiment in snapshot.experiments),
            train_runs=tuple(run for trial in snapshot.trials for run in trial.train_runs),
        )

    def _read_ranking(self, directed: Directed | None) -> tuple[Ranking, Error | None]:
        """Read the rows that the values need. An experiment that lacks the metric is left unranked."""
        try:
            criterion = self.question.criterion
            ranking = rank.require_trial_metric(self.ranking_by(criterion))
            if directed is not None:
                ranking = self.ranking_by(directed(criterion, self.snapshot))
        except UsageError as error:
            # The traceback would keep the whole experiment in memory.
            return Ranking(None, None), UsageError(error.cause, error.advice)
        self.read_values(ranking)
        return ranking, None


def _health(outcomes: Counter[Outcome], *, live: bool, failed: bool) -> Health:
    if live:
        return "running"
    if outcomes[Status.INTERRUPTED]:
        return "interrupted"
    if failed:
        return "failed"
    if not outcomes:
        return "empty"
    return "done" if outcomes.keys() <= {Status.TERMINATED, "stopped", "replaced"} else "unknown"


def _top_trial(entry: RankedTrial, names: Sequence[str]) -> TopTrial:
    trial = entry.trial
    settings = {name: setting_of(trial, name) for name in names}
    name = trial.distinct_name or trial.id
    return TopTrial(trial.id, name, trial.outcome, settings, trial.iteration, entry.value)


def _trend(leader: Trial, ranked: Sequence[RankedTrial], ranking: Ranking) -> ExperimentTrend | None:
    import numpy as np

    from rltui.analysis.compare.budget import positions

    assert ranking.metric is not None
    rows, values = ranking.metric.series(leader.history)
    if len(values) > 1:
        iterations = positions(leader, "iteration")[0][np.array(rows, dtype=np.intp)]
        return ExperimentTrend(iterations, np.array(values, dtype=np.float64), over_trials=False)
    scored = [e for e in ranked if ranking.goodness(e.value) > -math.inf and not e.trial.replaced_by]
    scored.sort(key=lambda entry: (entry.trial.updated or 0, entry.trial.id))
    better = np.maximum if ranking.mode == "max" else np.minimum
    so_far = better.accumulate(np.array([entry.value for entry in scored], dtype=np.float64))
    return (
        ExperimentTrend(np.arange(1.0, len(scored) + 1), so_far, over_trials=True)
        if len(scored) > 1
        else None
    )
