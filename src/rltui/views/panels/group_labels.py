"""Short names that tell trials, experiments and groups of trials apart, for legends and sentences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial

from rltui.analysis.compare.seeds import SeedGroup
from rltui.analysis.ranking.parameters import short_names
from rltui.model import Snapshot, Trial, text
from rltui.views.tables.trials import shortener

_MOST_EXPERIMENTS = 2
_MOST_PARAMS_OF_A_TRIAL = 2
_MOST_PARAMS_OF_A_GROUP = 3


def trial_namer(trials: Sequence[Trial]) -> Callable[[Trial], str]:
    """Return a function that names a trial within its experiment: as the user did, or by its short id."""
    members: dict[str, list[Trial]] = {}
    for trial in trials:
        members.setdefault(trial.experiment.path, []).append(trial)
    namers = {path: _own_name if _have_own_names(own) else shortener(own) for path, own in members.items()}
    return lambda trial: namers.get(trial.experiment.path, _own_name)(trial)


@lru_cache(maxsize=1)
def labeller_of(snapshot: Snapshot) -> Callable[[Trial], str]:
    """Return a function that names a trial, after its experiment if there are several."""
    experiments, name = experiment_names(snapshot.trials), trial_namer(snapshot.trials)
    if len(experiments) < 2:
        return name
    return lambda trial: f"{experiments.get(trial.experiment.path, '')} {name(trial)}"


def _have_own_names(trials: Sequence[Trial]) -> bool:
    return len({trial.name for trial in trials if trial.distinct_name}) == len(trials)


def _own_name(trial: Trial) -> str:
    return text.printable(trial.name or trial.id)


def experiment_names(trials: Iterable[Trial]) -> dict[str, str]:
    """Map the path of each trial's experiment to its name, with as many folders as tell it apart."""
    names = {trial.experiment.path: trial.experiment.name for trial in trials}
    parts = {path: path.replace("\\", "/").split("/") for path in names}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        if len(set(names.values())) < len(names):
            names = {path: "/".join(own[-depth:]) for path, own in parts.items()}
    return {path: text.printable(name) for path, name in names.items()}


def experiments_of(group: SeedGroup, names: Mapping[str, str]) -> str:
    own = list(dict.fromkeys(names[seed.trial.experiment.path] for seed in group.seeds))
    return " + ".join(own if len(own) <= _MOST_EXPERIMENTS else [own[0], f"{len(own) - 1} more"])


def group_labels(groups: Sequence[SeedGroup]) -> tuple[str, ...]:
    """Name each group by its experiment, if there are several, and by the settings that tell it apart."""
    trials = [seed.trial for group in groups for seed in group.seeds]
    experiments, name = experiment_names(trials), trial_namer(trials)
    origins = [experiments_of(group, experiments) if len(experiments) > 1 else "" for group in groups]
    titles = short_names([key for key in (groups[0].params if groups else ()) if key != "experiment"])

    def labels_with(keys: Sequence[str]) -> list[str]:
        settings = (" ".join(f"{titles[key]}={text.setting(g.params[key])}" for key in keys) for g in groups)
        return [f"{origin} {own}".strip() for origin, own in zip(origins, settings, strict=True)]

    alone = len(trials) == len(groups)
    keys = list(titles)
    if len(experiments) > 1 or (not alone and len(keys) > _MOST_PARAMS_OF_A_GROUP):
        keys = _fewest_that_differ(keys, labels_with)
    labels = labels_with(keys)
    ambiguous = len(set(labels)) < len(labels)
    # A trial's name is shorter than a random search's many parameters.
    too_many = len(keys) > _MOST_PARAMS_OF_A_TRIAL
    if alone and (ambiguous or _have_own_names(trials) or too_many or not all(labels)):
        return tuple(f"{origin} {name(t)}".strip() for origin, t in zip(origins, trials, strict=True))
    if ambiguous:
        labels = list(map(partial(_with_example, name), groups, labels))
    return tuple(label or "all trials" for label in labels)


def _with_example(name: Callable[[Trial], str], group: SeedGroup, label: str) -> str:
    return f"{label} ({'like ' if len(group.seeds) > 1 else ''}{name(group.seeds[0].trial)})".strip()


def _fewest_that_differ(keys: Sequence[str], labels_with: Callable[[Sequence[str]], list[str]]) -> list[str]:
    """Return few of the keys that still give as many different labels as all of them do."""
    chosen: list[str] = []
    wanted = len(set(labels_with(keys)))
    while len(set(labels_with(chosen))) < wanted:
        left = (key for key in keys if key not in chosen)
        chosen.append(max(left, key=lambda key: len(set(labels_with([*chosen, key])))))
    return [key for key in keys if key in chosen]
