"""Finds the metrics that the user's own code logged, and gives metrics short names that differ."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from rltui.analysis.ranking.metric import is_counter, named, own_metrics
from rltui.model import Snapshot, metrics, text

_RLLIB_PREFIXES = ("env_runners/", "learners/", "info/learner/", "info/num_steps_", "sampler_results/")


def from_rllib(names: Iterable[str]) -> bool:
    """Return whether results with these metrics are RLlib's."""
    return any(name.startswith(_RLLIB_PREFIXES) for name in names)


@lru_cache(maxsize=2)
def is_rl(snapshot: Snapshot) -> bool:
    """Return whether any trial trains a policy, so that episodes and seeds mean something."""
    known = snapshot.metric_names
    plays = from_rllib(known) or not set(known).isdisjoint(metrics.RETURN)
    return plays or any(trial.env and not len(trial.history) for trial in snapshot.trials)


@lru_cache(maxsize=2)
def user_metrics(snapshot: Snapshot) -> list[str]:
    """Return the metrics that the user's code logged, with scores first, and no counters or parameters."""
    known = snapshot.metric_names
    if any(experiment.producer == "di-engine" for experiment in snapshot.experiments):
        return []
    if from_rllib(known):
        known = [name for name in known if metrics.own_name(name)]
    return [name for name in own_metrics(known) if name not in snapshot.param_names and not is_counter(name)]


def metric_labels(names: Iterable[str]) -> dict[str, str]:
    """Return a short name for each metric. Those that end alike keep as much as tells them apart."""
    labels = {name: _short(name) for name in names}
    for parts in range(2, max((name.count("/") for name in labels), default=0) + 2):
        uses = Counter(labels.values())
        labels |= {n: "/".join(n.split("/")[-parts:]) for n, label in labels.items() if uses[label] > 1}
    return {name: text.printable(label) for name, label in labels.items()}


def _short(name: str) -> str:
    label = named(name).label
    return label.removesuffix("_mean") if "custom_metrics/" in name else label
