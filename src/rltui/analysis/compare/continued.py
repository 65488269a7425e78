"""A continued trial as one run, from its first ancestor's first result."""

from collections.abc import Sequence
from dataclasses import replace

from rltui.model import Trial, cached_per_trial, history_of


def whole_run(trial: Trial) -> Trial:
    """Return the trial with its ancestors' results before its own. Use it only to draw and to compare."""
    return trial if trial.parent is None or trial.inherited_rows else _joined(trial) or trial


@cached_per_trial
def _joined(trial: Trial) -> Trial | None:
    assert trial.parent is not None
    earlier, own, fork = whole_run(trial.parent.trial).history, trial.history, trial.parent.iteration
    # A trial whose count began anew has not restored the checkpoint as the record says.
    if not (earlier.complete and own.complete and len(own)) or (own.row(0).iteration or 0) <= fork:
        return None
    rows = [row for row in map(earlier.row, earlier.curve) if (row.iteration or 0) <= fork]
    configs = tuple((len(rows) + position, config) for position, config in trial.configs)
    return replace(trial, history=history_of([*rows, *own]), configs=configs, inherited_rows=len(rows))


def continued_from_their_ends(trials: Sequence[Trial]) -> dict[str, Trial]:
    """Map the key of each trial whose results are all part of one of these whole runs to that run."""
    return {
        run.parent.trial.key: run
        for run in trials
        if run.parent and run.inherited_rows and run.parent.iteration >= (run.parent.trial.iteration or 0)
    }
