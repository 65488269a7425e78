"""Resolves what a user typed to a metric: a full name, a unique ending, an alias or an expression."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rltui.analysis.ranking.expression import Expression
from rltui.analysis.rllib_config import episode_window
from rltui.model import Config, History, Mode, Row, Series, UsageError, metrics
from rltui.model.text import listing

_LOWER_IS_BETTER = {"loss", "error", "err", "mse", "rmse", "mae", "mape", "nll", "perplexity", "ppl", "wer"}
_LOWER_IS_BETTER |= {"cost", "regret", "latency", "logloss"}
_HIGHER_IS_BETTER = {"return", "returns", "reward", "score", "accuracy", "acc", "auc", "auroc", "f1", "r2"}
_HIGHER_IS_BETTER |= {"precision", "recall", "bleu", "iou", "success", "win", "throughput", metrics.PLAYED}
_SPREADS = {"std", "var", "variance", "sd", "count", "time", "timer"}
_HELD_OUT = {"val", "valid", "validation", "eval", "test"}
_COUNTERS = {
    *("epoch", "epochs", "step", "steps", "global", "iter", "iteration", "iterations", "round", "batch"),
    *("timesteps", "episodes", "total"),
}


class UnknownMetric(UsageError):
    """No row that has been read holds this metric."""


@dataclass(frozen=True)
class Metric:
    name: str
    """The full name, or the expression."""
    spellings: tuple[str, ...] = ()
    """Its names in order of preference, since Ray's versions differ."""
    expression: Expression | None = field(default=None, compare=False)
    parts: tuple[Metric, ...] = ()
    """The metrics that the expression names."""

    @property
    def label(self) -> str:
        """Its short name. One that follows a word for the data keeps that, as in `val/loss`."""
        *folders, ending = self.name.split("/")
        if self.expression:
            return self.name
        if folders and folders[-1].lower() in (*_HELD_OUT, "train", "training"):
            return f"{folders[-1]}/{ending}"
        return metrics.short_name(self.name)

    @property
    def skips_nan(self) -> bool:
        """Whether NaN means only that no episode ended, and not that something went wrong."""
        if self.expression:
            return any(part.skips_nan for part in self.parts)
        return metrics.is_episode_statistic(self.name)

    @property
    def is_evaluation(self) -> bool:
        return self.name.startswith(metrics.EVALUATION_PREFIX) or any(p.is_evaluation for p in self.parts)

    def of(self, row: Row | None) -> float | None:
        """Return its value in this row, or None if the row lacks it."""
        if row is None:
            return None
        if self.expression is None:
            index = row.shape.index
            return next((row.numbers[index[name]] for name in self.spellings if name in index), None)
        values = dict(zip(self.expression.names, (part.of(row) for part in self.parts), strict=True))
        value = None if None in values.values() else self.expression(values.get)
        return float(value) if isinstance(value, (int, float)) else None

    def series(self, history: History) -> Series:
        """Return its values along the curve, without the NaNs that only mean that no episode ended."""
        found = self._series(history)
        if not self.skips_nan or math.isfinite(sum(found.values)):
            return found
        kept = [at for at, value in enumerate(found.values) if value == value]
        return Series([found.rows[at] for at in kept], [found.values[at] for at in kept])

    def newest(self, history: History) -> Row | None:
        """Return the last row of the curve that has a value for it."""
        value = self.of(history.last)
        if value is not None and (value == value or not self.skips_nan):
            return history.last
        rows = self.series(history).rows
        return history.row(rows[-1]) if rows else None

    def episodes(self, row: Row | None, config: Config) -> int | None:
        """Return how many episodes its value in this row is a mean of, in a trial with this config."""
        if row is None:
            return None
        name = next((name for name in self.spellings if name in row), "")
        count = row.finite(*metrics.episodes_behind(name))
        return None if count is None else int(max(count, episode_window(name, row, config)))

    def _series(self, history: History) -> Series:
        if self.expression is None:
            return history.series(next(filter(history.has, self.spellings), ""))
        values = {position: self.of(history.row(position)) for position in history.curve}
        kept = {position: value for position, value in values.items() if value is not None}
        return Series(list(kept), list(kept.values()))


LOGGED_EVALUATION = Metric(metrics.EVAL_RETURN[0], metrics.EVAL_RETURN[:-1])
"""The return of the evaluation that RLlib ran during training."""


def named(name: str) -> Metric:
    return Metric(name, (name,))


def family(spellings: Sequence[str], known: Iterable[str]) -> Metric | None:
    """Return one metric that reads whichever of these names a trial uses, or None if none is known."""
    present = set(known).intersection(spellings)
    first = next((name for name in spellings if name in present), None)
    return None if first is None else Metric(first, tuple(spellings))


def matches(text: str, known: Sequence[str]) -> list[str]:
    """Return the names with this ending, without evaluation's copies of training metrics."""
    ending = "/" + text.lstrip("/")
    found = [name for name in known if name.endswith(ending)]
    training = [name for name in found if not name.startswith(metrics.EVALUATION_PREFIX)]
    twins = {metrics.EVALUATION_PREFIX + name for name in training}
    return [name for name in found if name not in twins]


def resolve(text: str, known: Sequence[str]) -> Metric:
    """Return the metric that the user means. Raises `UsageError` if it is unknown or ambiguous."""
    text = text.strip()
    if text in known:
        return named(text)
    if text in metrics.ALIASES:
        if (metric := family(metrics.ALIASES[text], known)) is not None:
            return metric
    elif len(found := matches(text, known)) == 1:
        return named(found[0])
    elif found:
        choices = listing(found, 8)
        raise UsageError(f"`{text}` is the ending of {len(found)} metrics.", f"Choose one: {choices}.")
    elif re.search(r"[-+*/%()`<>\s]", text):
        return _derived(text, known)
    aliases = [alias for alias, names in metrics.ALIASES.items() if family(names, known)]
    raise UnknownMetric(f"No trial has a metric `{text}`.", suggestion(text, [*known, *aliases]))


def suggestion(text: str, known: Sequence[str]) -> str:
    """Return advice for an unknown name, with the known names that resemble it."""
    from difflib import get_close_matches

    endings: dict[str, list[str]] = {}
    for name in known:
        endings.setdefault(name.rpartition("/")[2], []).append(name)
    ending = text.rpartition("/")[2]
    near = sorted(
        (name for name in known if f"/{text}/" in f"/{name}/"), key=lambda n: bool(_words(n) & _SPREADS)
    )
    near += get_close_matches(text, known, n=3, cutoff=0.8)
    near += [name for close in get_close_matches(ending, endings, n=3, cutoff=0.7) for name in endings[close]]
    # Two letters are part of too many names, so they count only as a word.
    part = ending.lower()
    near += [name for name in known if part in (name.lower() if len(part) > 2 else _words(name))]
    if near:
        return f"Did you mean {listing(list(dict.fromkeys(near))[:5], 5)}?"
    return "`rltui show --all` lists the metrics."


def implied_mode(name: str) -> Mode | None:
    """Return the direction that the words of the name imply, or None if they conflict or imply none."""
    for part in reversed(name.split("/")[-2:]):
        words = _words(part)
        lower, higher = bool(words & _LOWER_IS_BETTER), bool(words & _HIGHER_IS_BETTER)
        if words & (_SPREADS | {"neg", "negative"}) or (lower and higher):
            return None
        if lower or higher:
            return "min" if lower else "max"
    return None


def obvious(known: Sequence[str]) -> Metric | None:
    """Return the episode return, or else the only loss, accuracy or score, preferring validation data."""
    if (metric := family(metrics.RETURN, known)) is not None:
        return metric
    samples = any(name.startswith("env_runners/") for name in known)
    if not samples and (metric := family(LOGGED_EVALUATION.spellings, known)) is not None:
        return metric  # an offline algorithm
    if samples or any(name.startswith(("learners/", "info/learner/")) for name in known):
        return None  # RLlib before its first episode: a loss is not what it is ranked by
    candidates = [name for name in known if name not in metrics.BOOKKEEPING and implied_mode(name)]
    if len(candidates) > 1:
        candidates = [name for name in candidates if _words(name) & _HELD_OUT]
    return named(candidates[0]) if len(candidates) == 1 else None


def is_counter(name: str) -> bool:
    return bool(words := _words(name)) and words <= _COUNTERS


def own_metrics(known: Sequence[str]) -> list[str]:
    """Return the metrics that Tune did not add, with scores on held-out data first and counters last."""

    def place(name: str) -> tuple[bool, bool, bool]:
        return is_counter(name), implied_mode(name) is None, not _words(name) & _HELD_OUT

    return sorted((n for n in known if n not in metrics.BOOKKEEPING and not n.startswith("perf/")), key=place)


def _derived(text: str, known: Sequence[str]) -> Metric:
    expression = Expression(text, lambda n: n in known or n in metrics.ALIASES or bool(matches(n, known)))
    if expression.names == [text] or not expression.names:
        raise UnknownMetric(f"No trial has a metric `{text}`.", suggestion(text, known))
    parts = tuple(resolve(name, known) for name in expression.names)
    return parts[0] if text == f"`{expression.names[0]}`" else Metric(text, (), expression, parts)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
