"""A continued trial as one run, from its first ancestor's first result."""

from collections.abc import Sequence
from dataclasses import replace

from rltui.model import Trial, cached_per_trial, history_of
from rltui.sources.continued import PARENT_KEY, WARM_UP, recorded_parent


def whole_run(trial: Trial) -> Trial:
    """Return the trial with its ancestors' results before its own. Use it only to draw and to compare."""
    return trial if trial.parent is None or trial.inherited_rows else _joined(trial) or trial


@cached_per_trial
def _joined(trial: Trial) -> Trial | None:
    assert trial.parent is not None
    parent, fork = whole_run(trial.parent.trial), trial.parent.iteration
    earlier, own = parent.history, trial.history
    # A trial whose count began anew has not restored the checkpoint as the record says.
    if not (earlier.complete and own.complete and len(own)) or (own.row(0).iteration or 0) <= fork:
        return None
    rows = [row for row in map(earlier.row, earlier.curve) if (row.iteration or 0) <= fork]
    configs = tuple((len(rows) + position, config) for position, config in trial.configs)
    config, before = trial.config, parent.config
    if WARM_UP in config and WARM_UP in before:  # Moving it on is no change of the settings.
        config = {**config, WARM_UP: before[WARM_UP]}
    history = history_of([*rows, *own])
    return replace(trial, history=history, config=config, configs=configs, inherited_rows=len(rows))


def share_a_start(trials: Sequence[Trial]) -> bool:
    """Return whether two of these go back to one trial, whether or not that is open."""
    firsts = [(trial, *trial.ancestors)[-1] for trial in trials if PARENT_KEY in trial.config]
    starts = [record.trial if (record := recorded_parent(first)) else first.id for first in firsts]
    return len(set(starts)) < len(starts)


def continued_from_their_ends(trials: Sequence[Trial]) -> dict[str, Trial]:
    """Map the key of each trial whose results are all part of one of these whole runs to that run."""
    return {
        run.parent.trial.key: run
        for run in trials
        if run.parent and run.inherited_rows and run.parent.iteration >= (run.parent.trial.iteration or 0)
    }
