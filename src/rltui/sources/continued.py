"""Links a trial that trains on from a checkpoint to the trial that saved it.

The script of `best --format continue` puts a record of the parent into the new trial's config, so Ray
stores it in params.json and with every result.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rltui.model import Checkpoint, Parent, Trial, metrics

PARENT_KEY = "__continued_from__"
"""Like Tune's own keys, it begins with two underscores, and so counts as no setting."""
WARM_UP = "num_steps_sampled_before_learning_starts"
"""RLlib counts this from the start of all training, so the script adds the parent's env steps to it."""
_VERSION = 1


class ParentRecord(NamedTuple):
    experiment: str
    """Its name."""
    trial: str
    iteration: int


def parent_record(trial: Trial, checkpoint: Checkpoint, script: str | None) -> dict[str, str | int | None]:
    """Return the record. `script` is the command of the training script that registers the env."""
    steps = checkpoint.row and checkpoint.row.finite(*metrics.ENV_STEPS)
    return {
        "version": _VERSION,
        "experiment": trial.experiment.name,
        "trial": trial.id,
        "iteration": checkpoint.iteration,
        "env_steps": int(steps) if steps else None,
        "script": script,
    }


def recorded_parent(trial: Trial) -> ParentRecord | None:
    match trial.config.get(PARENT_KEY):
        case {
            "version": 1,
            "experiment": str(experiment),
            "trial": str(id),
            "iteration": int() | float() as at,
        }:
            # A tool that rewrites JSON may give a whole number a decimal point.
            return ParentRecord(experiment, id, int(at)) if at % 1 == 0 else None
    return None


class ParentLinker:
    """Gives each continued trial its `parent`. It returns the same object while neither has changed."""

    def __init__(self) -> None:
        self._linked: dict[tuple[Trial, Trial], Trial] = {}

    def link(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        records = {t: record for t in trials if PARENT_KEY in t.config and (record := recorded_parent(t))}
        if not records:
            return trials
        parents = {child: _find(trials, child, record) for child, record in records.items()}
        known, self._linked = self._linked, {}
        linked: dict[Trial, Trial] = {}
        # A parent was saved at an earlier iteration than its child, so it is linked first.
        for child in sorted(records, key=lambda child: records[child].iteration):
            if (parent := parents[child]) is not None:
                parent = linked.get(parent, parent)
                made = known.get((child, parent)) or replace(
                    child, parent=Parent(parent, records[child].iteration)
                )
                linked[child] = self._linked[child, parent] = made
        return [linked.get(trial, trial) for trial in trials]


def _find(trials: Sequence[Trial], child: Trial, record: ParentRecord) -> Trial | None:
    """Find the parent by its id, since its folder may have been moved or renamed."""
    found = [t for t in trials if t.id == record.trial and t.experiment.path != child.experiment.path]
    return min(found, key=lambda trial: trial.experiment.name != record.experiment, default=None)
