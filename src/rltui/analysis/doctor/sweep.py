"""One experiment's trials with their ranking, as the rules that compare trials see them."""

import math
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rltui.analysis.ranking import rank
from rltui.analysis.ranking.environments import environment_names
from rltui.analysis.ranking.parameters import identity, settings_of
from rltui.analysis.ranking.rank import Criterion, Ranking
from rltui.model import Experiment, Snapshot, Status, Trial, UsageError, mean


@dataclass(frozen=True)
class Sweep:
    experiment: Experiment
    all_trials: Sequence[Trial]
    criterion: Criterion
    only: Container[str] | None = None
    """The keys of the trials that the user asked about."""

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot((self.experiment,), tuple(self.all_trials))

    @cached_property
    def ranking(self) -> Ranking:
        """The user's ranking, or else this experiment's own. It is undecided if its metric is not here."""
        if self.experiment.objectives and self.criterion.metric is None:
            return Ranking(None, None)
        try:
            return self.criterion.ranking(self.snapshot)
        except UsageError:
            return Ranking(None, None)

    @cached_property
    def trials(self) -> list[Trial]:
        """The trials that have results and were not replaced."""
        return [trial for trial in self.all_trials if len(trial.history) and not trial.replaced_by]

    @cached_property
    def goodness(self) -> dict[Trial, float]:
        """Each trial's ranked value, with greater as better. A missing one is minus infinity."""
        return {t: self.ranking.goodness(rank.value_of(t, self.ranking).value) for t in self.trials}

    @cached_property
    def settings(self) -> dict[Trial, Mapping[str, Any]]:
        """Each trial's swept settings, without its seed."""
        return dict(zip(self.trials, settings_of(self.trials), strict=True))

    @cached_property
    def identities(self) -> dict[Trial, tuple[Hashable, ...]]:
        """Each trial's settings as values that can be hashed and compared."""
        return {trial: tuple(map(identity, own.values())) for trial, own in self.settings.items()}

    @cached_property
    def comparable(self) -> bool:
        """Whether the ranking says which settings are better. Under PBT, trials copy each other."""
        envs = set(environment_names([trial for trial in self.trials if trial.env]).values())
        copied = self.experiment.population_based or any(trial.exploits for trial in self.trials)
        return self.ranking.decided and len(self.trials) > 1 and len(envs) < 2 and not copied

    @cached_property
    def winner(self) -> Trial | None:
        return _leader(self.trials, self.ranking)

    def leader(self, *, at_its_peak: bool = False) -> Trial | None:
        """Return the best of the trials that the user asked about."""
        if self.only is None and not at_its_peak:
            return self.winner
        chosen = [trial for trial in self.trials if self.only is None or trial.key in self.only]
        return _leader(chosen, replace(self.ranking, scope="all") if at_its_peak else self.ranking)

    def by_config(self, trials: Sequence[Trial]) -> list[list[Trial]]:
        """Group the trials that differ only in seed."""
        return grouped(trials, [self.identities[trial] for trial in trials])


def has_finished(trial: Trial) -> bool:
    """Return whether the trial ran its course. One with no recorded status is taken to have."""
    return trial.status in (Status.TERMINATED, Status.UNKNOWN) and not trial.stopped_early


def grouped(trials: Iterable[Trial], keys: Iterable[Hashable]) -> list[list[Trial]]:
    """Group the trials whose keys are equal, in order of first appearance."""
    groups: dict[Hashable, list[Trial]] = {}
    for trial, key in zip(trials, keys, strict=True):
        groups.setdefault(key, []).append(trial)
    return list(groups.values())


def seed_margin(configs: Sequence[Sequence[float]]) -> float:
    """Return how far luck may move one seed, given each config's values. Without seeds it is zero."""
    if not (freedom := sum(len(values) - 1 for values in configs)):
        return 0.0
    errors = [value - middle for values in configs for middle in [mean(values)] for value in values]
    # Few seeds give a poor estimate of their spread, so the factor grows as Student's t does.
    return (3 + 5 / freedom) * math.hypot(*errors) / math.sqrt(freedom)


def _leader(trials: Sequence[Trial], ranking: Ranking) -> Trial | None:
    best = rank.leader(rank.rank_trials(trials, ranking), ranking)
    return best.trial if best else None
