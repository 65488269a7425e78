"""Finds the settings that differ between trials, other than their seeds."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from rltui.model import Config, Trial, differing, lookup, text
from rltui.model.config import is_code, without_addresses

_SEED = re.compile(
    r"(?:.*[\W_])?seed(?:_?(?:id|idx|index|value))?|.*[a-z]Seed|random_state|__trial_index__"
    r"|repeat|repetition|replicate|run_(?:id|idx|index)"
)
# Output folders, run names and Tune's own keys do not affect results.
_INCIDENTAL = re.compile(r"(?:.*/)?(?:__.*|(?:exp|experiment|run)_name|output|(?:log|output|save)_?dir)")
_MOST_NAMED_DIFFERENCES = 4
_MOST_SHOWN_DIFFERENCES = 8


def is_seed(name: str) -> bool:
    ending = name.rpartition("/")[2]
    return any(_SEED.fullmatch(spelling) for spelling in (ending, ending.lower()))


def by_relevance(names: Sequence[str], telling: Sequence[str] = ()) -> list[str]:
    """Sort parameters with the `telling` ones first, in that order, and seeds last."""
    places = {name: at for at, name in enumerate(telling)}
    return sorted(names, key=lambda name: (is_seed(name), places.get(name, len(places))))


def identity(value: Any) -> Hashable:
    """Return a hashable key that is equal for equal settings, including lists, mappings and NaN."""
    if isinstance(value, (str, int, float)) and value == value:
        return isinstance(value, bool), value
    return json.dumps(value, sort_keys=True, default=str)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) < 1e300


def setting_of(trial: Trial, name: str) -> Any:
    return trial.params[name] if name in trial.params else lookup(trial.config, name)


def has_setting(trial: Trial, name: str) -> bool:
    return name in trial.params or lookup(trial.config, name, trial) is not trial


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Map each name to its last part, if that is enough to tell it from the others."""
    endings = {name: name.rpartition("/")[2] for name in names}
    uses = Counter(endings.values())
    short = {name: end for name, end in endings.items() if uses[end] == 1 and not end.isdigit()}
    return {name: text.printable(short.get(name, name)) for name in names}


def real_differences(configs: Sequence[Any]) -> list[str]:
    """Return the names whose values differ, other than by the address in an object's repr."""

    def values(name: str) -> set[str]:
        return {without_addresses([lookup(config, name)]) for config in configs}

    return [name for name in differing(configs) if len(values(name)) > 1]


def settings_of(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """Return each trial's values of the settings that differ among these trials, without the seed."""
    swept = dict.fromkeys(name for trial in trials for name in trial.params)
    names = [name for name in swept if not (is_seed(name) or _INCIDENTAL.fullmatch(name))]
    unswept, by_experiment = _between_experiments(trials, names)
    columns = {name: [setting_of(trial, name) for trial in trials] for name in (*names, *unswept)}
    if by_experiment:
        unique = len({t.experiment.name for t in trials}) == len({t.experiment.path for t in trials})
        columns["experiment"] = [t.experiment.name if unique else t.experiment.path for t in trials]
    for name, facts in (("env", [t.env for t in trials]), ("algorithm", [t.algorithm for t in trials])):
        if len(set(facts) - {None}) > 1:
            columns.setdefault(name, facts)
    for name in dict.fromkeys(name for trial in trials for name in trial.differing_code):
        # Trials with another class are not seeds of each other, but it is named only if nothing else differs.
        code = [without_addresses(lookup(trial.config, name)) for trial in trials]
        if _kinds(*columns.values(), code) > _kinds(*columns.values()):
            columns[name] = code
    varying = {name: values for name, values in columns.items() if len(set(map(identity, values))) > 1}
    # With one config there is nothing to tell apart, but its values still say what the group is.
    return [{name: values[at] for name, values in (varying or columns).items()} for at in range(len(trials))]


def _kinds(*columns: Sequence[Any]) -> int:
    """Count the distinct rows of these columns."""
    return len({tuple(map(identity, row)) for row in zip(*columns, strict=True)}) or 1


def shown_settings(trials: Sequence[Trial]) -> list[str]:
    """Return the swept names, and then the first few settings that differ only between experiments."""
    swept = list(dict.fromkeys(name for trial in trials for name in trial.params))
    configs = _one_config_each(trials)
    names = [name for name in unswept_differences(configs, swept) if not _holds_code(configs, name)]
    if len(names) > _MOST_SHOWN_DIFFERENCES:  # other algorithms or versions, which have other keys
        names = [name for name in names if all(lookup(config, name) is not None for config in configs)]
    return [*swept, *names[:_MOST_SHOWN_DIFFERENCES]]


def _between_experiments(trials: Sequence[Trial], swept: Sequence[str]) -> tuple[list[str], bool]:
    """Return the settings that differ only between experiments, and whether their names are needed too."""
    experiments, configs = {trial.experiment.path for trial in trials}, _one_config_each(trials)
    if len(experiments) < 2:
        return [], False
    names = [name for name in unswept_differences(configs, swept) if not is_seed(name)]
    plain = [name for name in names if not _holds_code(configs, name)]
    if len(configs) < len(experiments) or len(plain) > _MOST_NAMED_DIFFERENCES:
        return [], True
    values = {name: [without_addresses(lookup(config, name)) for config in configs] for name in names}
    # Experiments that differ only in a function or a class are still not seeds of each other.
    return plain, _kinds(*(values[name] for name in plain)) < _kinds(*values.values())


def _one_config_each(trials: Sequence[Trial]) -> list[Config]:
    return list({trial.experiment.path: trial.config for trial in trials if trial.config}.values())


def unswept_differences(configs: Sequence[Config], swept: Sequence[str]) -> list[str]:
    names = [name for name in real_differences(configs) if not _INCIDENTAL.fullmatch(name)]
    return [name for name in names if not any(f"{name}/".startswith(f"{s}/") for s in swept)]


def _holds_code(configs: Sequence[Config], name: str) -> bool:
    return any(is_code(lookup(config, name)) for config in configs)
