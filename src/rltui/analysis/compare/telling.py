"""Finds the parameters that a narrow table should keep."""

from collections.abc import Sequence

from rltui.analysis.compare.importance import importance
from rltui.analysis.compare.seeds import group_seeds
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Trial

_SAMPLE = 400  # This many trials are enough to order the parameters, and it bounds the time.


def telling_parameters(trials: Sequence[Trial], ranking: Ranking) -> list[str]:
    """Return the parameters that predict a trial's rank, the most important first."""
    grouping = group_seeds(trials[:: len(trials) // _SAMPLE + 1], ranking)
    if grouping.mixed_envs or not grouping.independent:
        return []
    seeds = [seed for group in grouping.groups for seed in group.seeds]
    return [name for name, share in importance(seeds, ranking, grouping.budget).shares.items() if share]
