"""Records that the user has looked at experiments, and works out what has happened to them since."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from rltui.analysis.ranking.rank import RankedTrial, Ranking, choose_ranking, leader, value_of
from rltui.model import Snapshot, Status, Trial
from rltui.userdata.visits import SeenTrial, Visit, last_visit, store_visit


class News(NamedTuple):
    """What has changed since the last visit. The counts are of trials."""

    since: float | None = None
    """When that visit was; None if the user has seen none of these trials."""
    failed: int = 0
    interrupted: int = 0
    finished: int = 0
    started: int = 0
    iterations: int = 0
    """How many more iterations the trials have trained for, all together."""
    best: tuple[float, float] | None = None
    """The best value then and now, if it has changed."""


def record_visit(snapshot: Snapshot) -> None:
    """Note that the user has seen these trials. Raises `WriteError`.

    What was seen of an experiment's other trials is kept, since a path may open a single trial.
    """
    for experiment in snapshot.experiments:
        trials = tuple(snapshot.trials_of(experiment))
        if not trials:
            continue
        ranking = choose_ranking(Snapshot((experiment,), trials))
        metric = ranking.metric.name if ranking.metric else None
        seen = {}
        if before := last_visit(experiment.path):
            same = before.metric == metric
            seen = {key: one if same else one._replace(value=None) for key, one in before.trials.items()}
        seen |= {trial.id: _as_seen(trial, ranking) for trial in trials}
        store_visit(experiment.path, Visit(time.time(), metric, seen))


def news_of(ranked: Sequence[RankedTrial], ranking: Ranking) -> News:
    """Compare trials, which are given best first, with how the user last saw them."""
    paths = {entry.trial.experiment.path for entry in ranked}
    visits = {path: visit for path in paths if (visit := last_visit(path))}
    before = {
        trial: visit.trials[trial.id]
        for trial, _, _ in ranked
        if (visit := visits.get(trial.experiment.path)) and trial.id in visit.trials
    }
    if not before:
        return News()
    unseen = SeenTrial(Status.PENDING, None, None)
    pairs = [(before.get(trial, unseen), trial) for trial, _, _ in ranked]
    changes = [(old.status, now.status) for old, now in pairs if old.status is not now.status]
    reached = [status for _, status in changes]
    # A visit holds last values of the default metric, which another ranking cannot be compared with.
    metric = ranking.metric.name if ranking.metric and ranking.scope == "last" else None
    comparable = metric is not None and all(visit.metric == metric for visit in visits.values())
    then = max((one.value for one in before.values()), key=ranking.goodness) if comparable else None
    best = top.value if (top := leader(ranked, ranking)) else None
    return News(
        since=max(visit.at for visit in visits.values()),
        failed=reached.count(Status.ERROR),
        interrupted=reached.count(Status.INTERRUPTED),
        finished=reached.count(Status.TERMINATED),
        started=sum(now is Status.RUNNING and old is not Status.PAUSED for old, now in changes),
        iterations=sum(max((now.iteration or 0) - (old.iteration or 0), 0) for old, now in pairs),
        best=None if then is None or best is None or then == best else (then, best),
    )


def _as_seen(trial: Trial, ranking: Ranking) -> SeenTrial:
    value = None if trial.replaced_by else value_of(trial, ranking).value
    return SeenTrial(trial.status, trial.iteration, value if math.isfinite(value or 0) else None)
