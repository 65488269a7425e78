"""Real runs (see tests/fixtures/doctor/make.py), and trials made from a few numbers."""

import re
from pathlib import Path

from rltui.analysis.doctor.finding import Context
from rltui.analysis.doctor.known_failures import FAILURES, JOB_ENDINGS
from rltui.analysis.doctor.rules import diagnose
from rltui.model.experiment import Experiment, Snapshot, Status, Trial
from rltui.model.history import history_of
from rltui.model.row import Row

RUNS = Path(__file__).parents[2] / "fixtures" / "doctor"
RETURN = "env_runners/episode_return_mean"
EXPERIMENT = Experiment("exp", "/runs/exp")


def trial(columns=None, id="a", experiment=EXPERIMENT, status=Status.TERMINATED, **fields):
    columns = columns or {}
    rows = [
        Row.of({"training_iteration": at + 1, "timestamp": at, **dict(zip(columns, values, strict=True))})
        for at, values in enumerate(zip(*columns.values(), strict=True))
    ]
    return Trial(id, experiment, status=status, history=history_of(rows), **fields)


def entry_of(cause):
    """Return the name of the known failure that gives this cause, or None if there is no cause."""
    patterns = {
        re.sub(r"(\\ )?\\\$\w+", ".*", re.escape(one.cause)): one.name for one in (*FAILURES, *JOB_ENDINGS)
    }
    return cause and next(name for pattern, name in patterns.items() if re.fullmatch(pattern, cause))


def snapshot(*trials):
    return Snapshot((trials[0].experiment,), trials)


def context_at(now, clusters=None, observations=None):
    """Return a context in which a rule's exception fails the test."""

    def reraise(error, _):
        raise error

    return Context(now, reraise, lambda: clusters or {}, lambda: observations or {})


def found(*trials, now=0.0, cluster=None, observations=None):
    context = context_at(now, {trials[0].experiment.path: cluster or {}}, observations)
    return {finding.code: finding for finding in diagnose(snapshot(*trials), context)}
