"""Finds what changed in the config from one experiment to the next."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from rltui.analysis.ranking.environments import distinct_environments
from rltui.analysis.ranking.parameters import (
    has_setting,
    identity,
    is_number,
    is_seed,
    setting_of,
    unswept_differences,
)
from rltui.model import Range, Trial
from rltui.model.config import is_code, without_addresses

_TASK = re.compile(r"^env$|^env(_config)?/|^env_config$|(?<!clip_)reward|dataset")


class Tried(NamedTuple):
    """What an experiment's trials used for one setting."""

    values: tuple[Any, ...]
    """Each value once, with numbers in order. Empty if the config lacks the setting."""
    sampled: Range | None = None


class SettingChange(NamedTuple):
    name: str
    old: Tried
    new: Tried

    @property
    def changes_task(self) -> bool:
        """Whether it is part of the environment, the reward or the data, and so of what a score means."""
        return _TASK.search(self.name) is not None and not is_seed(self.name)


def config_changes(old: Sequence[Trial], new: Sequence[Trial]) -> list[SettingChange]:
    """Return the settings that differ between two experiments' trials, the most telling first."""
    old, new = ([trial for trial in trials if trial.config or trial.params] for trials in (old, new))
    if not old or not new:
        return []
    swept = list(dict.fromkeys(name for trial in (*old, *new) for name in trial.params))
    configs = [old[0].config, new[0].config]
    names = [*(unswept_differences(configs, swept) if all(configs) else ()), *swept]
    if "env" in names and len(distinct_environments([*old, *new])) == 1:
        names.remove("env")
    changes = [SettingChange(name, _tried(old, name, swept), _tried(new, name, swept)) for name in names]
    before, after = _tune_settings(old[0]), _tune_settings(new[0])
    # A setting that one side lacks may only not be recorded.
    changes += [SettingChange(n, Tried((before[n],)), Tried((after[n],))) for n in before if n in after]
    return sorted((change for change in changes if _key(change.old) != _key(change.new)), key=_interest)


def _tune_settings(trial: Trial) -> dict[str, Any]:
    """Return the recorded settings of Tune that decide how long a trial trains."""
    experiment = trial.experiment
    settings = {
        "scheduler": experiment.scheduler,
        "max_t": experiment.max_t and experiment.max_t[1],
        "grace_period": min(experiment.rungs, default=None),
        **{f"stop at {name.rpartition('/')[2]}": limit for name, limit in trial.stop.items()},
    }
    return {name: value for name, value in settings.items() if value is not None}


def _tried(trials: Sequence[Trial], name: str, swept: Sequence[str]) -> Tried:
    own = (trial for trial in (trials if name in swept else trials[:1]) if has_setting(trial, name))
    found = (trial.first_params.get(name, setting_of(trial, name)) for trial in own)
    plain = (without_addresses(value) if is_code(value) else value for value in found)
    values = {identity(value): value for value in plain}.values()
    ordered = sorted(values, key=lambda value: (0, value, "") if is_number(value) else (1, 0, str(value)))
    return Tried(tuple(ordered), trials[0].experiment.ranges.get(name))


def _key(tried: Tried) -> Hashable:
    return tried.sampled or frozenset(map(identity, tried.values))


def _interest(change: SettingChange) -> tuple[bool, ...]:
    # A setting that only one side has usually comes from another algorithm or version, not from an edit.
    one_sided = not (change.old.values and change.new.values)
    code = any(map(is_code, (*change.old.values[:1], *change.new.values[:1])))
    return not change.changes_task, is_seed(change.name), one_sided, code
