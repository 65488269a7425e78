"""Ranks trials and checkpoints, for the TUI, the commands and the API alike."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from rltui.analysis.ranking.metric import (
    LOGGED_EVALUATION,
    Metric,
    UnknownMetric,
    family,
    implied_mode,
    named,
    obvious,
    own_metrics,
    resolve,
)
from rltui.analysis.rllib_config import is_offline
from rltui.model import Checkpoint, Mode, Row, Snapshot, Trial, UsageError, metrics
from rltui.userdata.played import Played

Scope = Literal["last", "all", "avg", "last-5-avg", "last-10-avg"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
_WINDOWS = {"avg": 0, "last-5-avg": 5, "last-10-avg": 10}


@dataclass(frozen=True)
class Ranking:
    """Without a metric nothing has a value, and without a mode nothing is ranked."""

    metric: Metric | None
    mode: Mode | None
    scope: Scope = "last"
    mode_is_implied: bool = field(default=False, compare=False)
    """Whether the mode was read from the metric's name."""
    objectives: tuple[tuple[str, Mode], ...] = ()
    """The search's objectives, if the metric is one of several. They break ties."""
    metric_is_arbitrary: bool = field(default=False, compare=False)
    """Whether the metric is one of several objectives, and the user did not choose it."""

    @property
    def decided(self) -> bool:
        return self.metric is not None and self.mode is not None

    @property
    def by_play(self) -> bool:
        return self.metric is not None and self.metric.name == metrics.PLAYED and not self.metric.spellings

    def goodness(self, value: float | None) -> float:
        """Return a sort key in which greater is better. A missing or non-finite value is minus infinity."""
        if value is None or not math.isfinite(value) or self.mode is None:
            return -math.inf
        return value if self.mode == "max" else -value

    def tie_break(self, row: Row | None) -> tuple[float, ...]:
        """Return a sort key in which less is better, so that a tie never goes to a trial off the front."""
        if not self.objectives:
            return ()
        return tuple(-Ranking(None, mode).goodness(named(name).of(row)) for name, mode in self.objectives)


BY_PLAY = Metric(metrics.PLAYED)


class RankedTrial(NamedTuple):
    trial: Trial
    value: float | None
    """It may be NaN or infinite, and then never wins."""
    iteration: int | None
    """The iteration that the value comes from."""


class RankedCheckpoint(NamedTuple):
    trial: Trial
    checkpoint: Checkpoint
    value: float | None
    """Finite, or None for an unscored checkpoint."""
    played: Played | None = None
    discarded: Played | None = None
    """A result that failed or is outdated. It is shown in place of `played`, and ranks nothing."""

    @property
    def path(self) -> str:
        return self.checkpoint.path


class Criterion(NamedTuple):
    """A ranking as the user asked for it. What it means can change as rows arrive."""

    metric: str | None = None
    mode: Mode | None = None
    scope: Scope = "last"

    def ranking(self, snapshot: Snapshot) -> Ranking:
        return choose_ranking(snapshot, *self)


class Undecided(UsageError):
    """The user has to name a metric or a mode before anything can be ranked."""


def choose_ranking(
    snapshot: Snapshot, metric: str | None = None, mode: Mode | None = None, scope: Scope = "last"
) -> Ranking:
    """Return the ranking, with defaults for what is not given. Raises `UsageError` for a bad metric."""
    known = snapshot.metric_names
    if metric is None:
        chosen = _default_metric(snapshot)
    elif metric == metrics.PLAYED and metric not in known:
        chosen = BY_PLAY
    elif not known or (metric not in known and any(e.metric == metric for e in snapshot.experiments)):
        chosen = named(metric)  # no row has come yet
    elif metric not in known and metric in snapshot.train_metric_names:
        chosen = named(metric)
    else:
        try:
            chosen = resolve(metric, known)
        except UnknownMetric as error:
            raise _reported_as_text(snapshot, metric) or error from None
    if chosen is not None and (wanted := dict(snapshot.objectives).get(chosen.name)):
        return Ranking(chosen, mode or wanted, scope, False, snapshot.objectives, metric is None)
    if chosen is None or mode is not None:
        return Ranking(chosen, mode, scope)
    if chosen.expression is not None:
        cause = f"`{chosen.name}` is an expression, so it has no direction."
        raise UsageError(cause, "Add --mode max or min.")
    recorded = {e.mode for e in snapshot.experiments if e.mode and e.metric in chosen.spellings}
    if len(recorded) == 1:
        return Ranking(chosen, recorded.pop(), scope)
    implied = None if recorded else implied_mode(chosen.name)
    return Ranking(chosen, implied, scope, mode_is_implied=implied is not None)


def undecided(ranking: Ranking, snapshot: Snapshot, prefix: str = "--") -> Undecided | None:
    """Return the error that says which option is missing, or None if the ranking is complete."""
    if ranking.metric is None:
        own = own_metrics(snapshot.metric_names)
        advice = f"Add {prefix}metric" + (f", such as {', '.join(own[:5])}." if own else ".")
        return Undecided("No metric is recorded, and none is the obvious one.", advice)
    if ranking.mode is None:
        cause = f"It is not clear whether more {ranking.metric.name} is better."
        return Undecided(cause, f"Add {prefix}mode max or {prefix}mode min.")
    return None


def mode_note(ranking: Ranking) -> list[str]:
    """Return a note for the user if the mode was taken from the metric's name."""
    if not ranking.mode_is_implied or ranking.metric is None or ranking.by_play:
        return []
    return [f"No mode is recorded for {ranking.metric.label}; its name implies --mode {ranking.mode}."]


def require_trial_metric(ranking: Ranking) -> Ranking:
    """Return the ranking, or raise `UsageError` if it cannot rank trials."""
    if ranking.by_play:
        raise UsageError("`played` scores checkpoints, not trials.", "Use it with `best` or `checkpoints`.")
    return ranking


def _reported_as_text(snapshot: Snapshot, name: str) -> UnknownMetric | None:
    """Return an error if the metric was logged as text, which is how Ray writes a tensor."""
    texts = (row.text(name) for trial in snapshot.trials if (row := trial.history.last) is not None)
    if (text := next(filter(None, texts), None)) is None:
        return None
    return UnknownMetric(f"`{name}` was reported as text: {text[:40]}.", "Report a number, with float(...).")


def _default_metric(snapshot: Snapshot) -> Metric | None:
    known = snapshot.metric_names
    recorded = list(dict.fromkeys(e.metric for e in snapshot.experiments if e.metric))
    if recorded and all(name in metrics.RETURN for name in recorded):
        spellings = tuple(dict.fromkeys([*recorded, *metrics.RETURN]))
        return family(spellings, known) or Metric(recorded[0], spellings)
    if len(recorded) == 1:
        return named(recorded[0])
    if objectives := [name for name, _ in snapshot.objectives]:
        return obvious(objectives) or named(objectives[0])
    if not recorded and snapshot.trials and all(is_offline(trial.config) for trial in snapshot.trials):
        return family(LOGGED_EVALUATION.spellings, known)
    return obvious(known) if not recorded else family(metrics.RETURN, known)


def value_of(trial: Trial, ranking: Ranking) -> RankedTrial:
    """Return the trial with its value under the ranking's metric and scope."""
    metric, history = ranking.metric, trial.history
    if metric is None:
        return RankedTrial(trial, None, None)
    if ranking.scope == "last":
        row = metric.newest(history)
        return RankedTrial(trial, metric.of(row), None if row is None else row.iteration)
    rows, values = metric.series(history)
    if ranking.scope != "all":
        values = values[-_WINDOWS[ranking.scope] :]
    finite = values if math.isfinite(sum(values)) else [value for value in values if math.isfinite(value)]
    if not finite or (ranking.scope == "all" and ranking.mode is None):
        return RankedTrial(trial, None, None)
    if ranking.scope != "all":
        # Leaving a NaN out would rank a trial that diverged by its good values alone.
        mean = sum(v / len(values) for v in values) if len(finite) == len(values) else math.nan
        return RankedTrial(trial, mean, history.row(rows[-1]).iteration)
    best = max(finite) if ranking.mode == "max" else min(finite)
    latest = len(values) - 1 - list(values)[::-1].index(best)
    return RankedTrial(trial, best, history.row(rows[latest]).iteration)


def needs_history(trial: Trial, ranking: Ranking) -> bool:
    """Return whether the trial's value could change once all its rows are read."""
    if trial.history.complete or ranking.metric is None:
        return False
    value = ranking.metric.of(trial.history.last)
    return ranking.scope != "last" or ranking.metric.is_evaluation or value is None or value != value


def rank_trials(trials: Iterable[Trial], ranking: Ranking) -> list[RankedTrial]:
    """Return the trials with their values, best first."""
    return in_order((value_of(trial, ranking) for trial in trials), ranking)


def in_order(entries: Iterable[RankedTrial], ranking: Ranking) -> list[RankedTrial]:
    """Sort best first. Ties go to the later iteration, then the smaller id.

    Trials that a restart replaced come after the others, and then the unranked, by id.
    """

    def key(entry: RankedTrial) -> tuple[object, ...]:
        trial, goodness = entry.trial, ranking.goodness(entry.value)
        if goodness == -math.inf:
            return 2, trial.id, trial.experiment.path
        tie_break = ranking.tie_break(trial.history.last), -(entry.iteration or 0)
        return trial.replaced_by is not None, -goodness, tie_break, trial.id, trial.experiment.path

    return sorted(entries, key=key)


def leader(ranked: Sequence[RankedTrial], ranking: Ranking) -> RankedTrial | None:
    """Return the first of the ranked trials, unless it has no finite value."""
    return ranked[0] if ranked and ranking.goodness(ranked[0].value) > -math.inf else None


def scored(
    trial: Trial, checkpoint: Checkpoint, ranking: Ranking, played: Played | None = None
) -> RankedCheckpoint:
    """Return the checkpoint with its value under this ranking."""
    played, discarded = (None, played) if played and played.fault else (played, None)
    if ranking.by_play:
        value = played.score if played else None
    else:
        value = ranking.metric.of(checkpoint.row) if ranking.metric else None
    finite = value if value is not None and math.isfinite(value) else None
    return RankedCheckpoint(trial, checkpoint, finite, played, discarded)


def rank_checkpoints(
    trials: Iterable[Trial], ranking: Ranking, played: Mapping[str, Played] | None = None
) -> list[RankedCheckpoint]:
    """Return the checkpoints best first, with ties as for trials. The unscored follow, newest first.

    `played` gives the results of rltui's own evaluations by path.
    """
    results = played or {}
    entries = [scored(t, c, ranking, results.get(c.path)) for t in trials for c in t.checkpoints or ()]
    # Trials that share a run of Ray Train all hold its checkpoints. Each goes to a trial that reported it.
    shared: dict[tuple[str, float | None], RankedCheckpoint] = {}
    for entry in sorted((e for e in entries if e.checkpoint.train_run), key=_lacks_own_row):
        shared.setdefault((entry.path, entry.value), entry)
    return _checkpoints_in_order(
        [*(e for e in entries if not e.checkpoint.train_run), *shared.values()], ranking
    )


def _lacks_own_row(entry: RankedCheckpoint) -> bool:
    return entry.checkpoint.evidence != "row"


def best_by_play(entries: Iterable[RankedCheckpoint]) -> RankedCheckpoint | None:
    """Return the checkpoint that `--metric played` would pick, or None if none has played."""
    played = [entry for entry in entries if entry.played]
    lower_wins = any(entry.played and entry.played.mode == "min" for entry in played)
    return next(iter(_checkpoints_in_order(played, Ranking(BY_PLAY, "min" if lower_wins else "max"))), None)


def _checkpoints_in_order(entries: Iterable[RankedCheckpoint], ranking: Ranking) -> list[RankedCheckpoint]:
    by_play = ranking.by_play

    def key(entry: RankedCheckpoint) -> tuple[object, ...]:
        played, checkpoint = entry.played if by_play else None, entry.checkpoint
        score, behind, episodes = (
            (played.score, played.behind, played.episodes) if played else (entry.value, 0, 0)
        )
        tie_break = -(checkpoint.iteration or 0), entry.trial.id, -checkpoint.saved, checkpoint.path
        return -ranking.goodness(score), behind, -episodes, ranking.tie_break(checkpoint.row), *tie_break

    return sorted(entries, key=key)
