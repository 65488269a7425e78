"""Chooses the metrics that are charted unasked, names them, and pairs training with validation curves."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rltui.analysis.ranking.key_metrics import metric_labels, user_metrics
from rltui.analysis.ranking.metric import LOGGED_EVALUATION, Metric, family, named
from rltui.model import Snapshot, metrics, text
from rltui.views.panels.digest import LEARNER_METRIC, POLICY_RETURNS

_SPLIT = re.compile(r"(?<![a-zA-Z])(train(?:ing)?|val(?:id(?:ation)?)?|dev|eval|test)(?![a-zA-Z])[-_/. ]?")
_HELD_OUT_FIRST = ("val", "valid", "validation", "dev", "eval", "test", "")
_LEARNER_CHARTS = {
    "entropy": "entropy",
    "vf_loss": "value loss",
    "qf_loss": "Q loss",
    "critic_loss": "critic loss",
    "policy_loss": "policy loss",
    "actor_loss": "actor loss",
    "vf_explained_var": "explained variance",
    "qf_mean": "mean Q",
    "mean_q": "mean Q",
    "td_error_mean": "TD error",
    "mean_td_error": "TD error",
    "mean_kl_loss": "KL divergence",
    "kl": "KL divergence",
    "total_loss": "total loss",
}


class Twin(NamedTuple):
    """The same measure on other data, such as `train_loss` for `val_loss`."""

    metric: Metric
    label: str
    original: str
    """The label of the metric that it is the twin of."""


@lru_cache(maxsize=2)
def chart_titles(snapshot: Snapshot) -> dict[str, str]:
    """Return the title of each metric that is worth a chart, the most important first."""
    known = snapshot.metric_names
    own = user_metrics(snapshot)
    titles = metric_labels(own)
    prefix = next((one for one in POLICY_RETURNS if any(name.startswith(one) for name in known)), None)
    returns = sorted(name for name in known if prefix and name.startswith(prefix))
    if len(returns) > 1:
        titles |= {name: f"{name.rpartition('/')[2]} return" for name in returns}
    if length := family(metrics.LENGTH, known):
        titles[length.name] = "episode length"
    found = [one for name in known if (one := LEARNER_METRIC.fullmatch(name)) and one[1][0] != "_"]
    several = len({one[1] for one in found}) > 1
    for ending, title in _LEARNER_CHARTS.items():
        own_learners = sorted((one[1], one[0]) for one in found if one[2] == ending)
        titles |= {name: f"{policy} {title}" if several else title for policy, name in own_learners}
    if any(experiment.producer == "di-engine" for experiment in snapshot.experiments):
        learned = [
            name for name in known if name.startswith("learner/") and name.endswith(("loss", "loss_avg"))
        ]
        titles |= metric_labels([*learned, *(name for name in known if name == "collector/reward_mean")])
    return {name: text.printable(title) for name, title in titles.items()}


def title_of(metric: Metric, snapshot: Snapshot) -> str:
    """Return a short name that no other charted metric has."""
    titles = {metrics.TIME_THIS_ITERATION: "seconds per iteration", **chart_titles(snapshot)}
    if metric.name in titles or metric.expression:
        return titles.get(metric.name) or text.printable(metric.label)
    alike = [name for name in snapshot.metric_names if metrics.short_name(name) == metric.label]
    if len(alike) < 2 or metric.label in metrics.ALIASES:
        return text.printable(metric.label)
    return metric_labels([metric.name, *alike])[metric.name]


def metric_called(name: str, known: Sequence[str]) -> Metric:
    """Return the metric of this name, under the spellings of other Ray versions too."""
    spellings = next((names for names in metrics.ALIASES.values() if name in names), None)
    return (spellings and family(spellings, known)) or named(name)


def twin_of(metric: Metric, known: Sequence[str]) -> Twin | None:
    """Return the metric's counterpart: on training data for one on held-out data, and the other way round."""
    if metric.expression is not None:
        return None
    if metric.name in metrics.RETURN:
        return (
            Twin(LOGGED_EVALUATION, "eval", "train") if family(LOGGED_EVALUATION.spellings, known) else None
        )
    if metric.name in LOGGED_EVALUATION.spellings:
        return Twin(found, "train", "eval") if (found := family(metrics.RETURN, known)) else None
    if (evaluated := metrics.EVALUATION_PREFIX + metric.name) in known:
        return Twin(named(evaluated), "eval", "train")
    stem, split = _stem_and_split(metric.name)
    alike = {part: name for name in known for own, part in [_stem_and_split(name)] if own == stem}
    if split.startswith("train"):
        wanted: Sequence[str] = _HELD_OUT_FIRST
    else:  # Keras names no split for training data, but beside `train_loss`, `loss` is on held-out data
        wanted = ("train", "training", "") if split else ("train", "training", *_HELD_OUT_FIRST[:-1])
    other = next((part for part in wanted if part in alike), None)
    if other is None:
        return None
    return Twin(named(alike[other]), other or metrics.short_name(alike[other]), split or metric.label)


def board_metrics(snapshot: Snapshot, ranked: Metric | None, pinned: Iterable[str]) -> list[Metric]:
    """Return the metrics to chart: the ranking's, the pinned ones, the user's own, and then RLlib's.

    A metric is left out if it is the twin of an earlier one, whose chart has its curve too.
    """
    known = snapshot.metric_names
    chosen = [ranked] if ranked else []
    chosen += [metric_called(name, known) for name in pinned if name in known]
    chosen = list({metric.name: metric for metric in reversed(chosen)}.values())[::-1]
    usual = [family(metrics.RETURN, known), *(metric_called(name, known) for name in chart_titles(snapshot))]
    taken = {name for metric in chosen for name in _with_twin(metric, known)}
    for metric in filter(None, usual):
        if metric.name not in taken:
            chosen.append(metric)
            taken.update(_with_twin(metric, known))
    return chosen


def _with_twin(metric: Metric, known: Sequence[str]) -> tuple[str, ...]:
    twin = twin_of(metric, known)
    return (*metric.spellings, *(twin.metric.spellings if twin else ()))


@lru_cache(maxsize=4096)
def _stem_and_split(name: str) -> tuple[str, str]:
    """Return the name without its word for the data, and that word: `loss` and `val` for `val_loss`."""
    found = _SPLIT.search(name)
    if found is None or name in metrics.BOOKKEEPING:
        return name.lower(), ""
    return (name[: found.start()] + name[found.end() :]).strip("-_/. ").lower(), found[1]
