"""The one-line format of `tail`, `tidy` and `CompactReporter`. It is plain text, and needs no Rich."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from rltui.analysis.activity.episode_totals import COLLECTED_RETURN, STEPS_PER_SECOND, Summary
from rltui.analysis.activity.tracebacks import exception_in
from rltui.model import Row, Shape, metrics
from rltui.model.text import count, duration, number, plural, printable, setting

_GAP = "  "
_MAX_USER_METRICS = 4
_MAX_SETTINGS = 6
_LOSSES = {"policy_loss": "pi", "actor_loss": "pi", "pi_loss": "pi", "vf_loss": "vf", "value_loss": "vf"}
_LOSSES |= {"qf_loss": "q", "critic_loss": "q", "mean_td_error": "td", "total_loss": ""}
_LEARNER = re.compile(r"(?:learners?|info/learner)/(?!__all)")
_FRAMEWORK_METRIC = re.compile(
    r"(?:perf|timers|buffer|learner|collector|evaluator|config)/|env_steps$|(?:timesteps|episodes)_total$|.*/count$"
)


class _LineFields(NamedTuple):
    scores: tuple[tuple[str, str], ...]
    """Pairs of a metric's name and its label. The first metric is shown with its change."""
    losses: tuple[tuple[str, tuple[str, ...]], ...]
    """Pairs of a label and the names of that loss, one name per policy."""


class ResultLines:
    """Formats one trial's results. It keeps the previous values, to show changes and speed."""

    def __init__(self, trial: str, params: Mapping[str, Any] | None = None) -> None:
        self._trial = trial
        self._params = params  # The swept parameters, which are shown once, at the end of the first line.
        self._values: dict[str, float] = {}
        self._steps_and_time = (0.0, 0.0)

    def line(
        self, row: Row, metric: str | None = None, *, best: bool = False, width: int | None = None
    ) -> str | None:
        """Return the row's line, or None if it has nothing to show.

        `metric` comes first. Fields are dropped from the end until the line fits `width`.
        """
        layout = _line_fields(row.shape, metric)
        fields = [self._score(row, *score, first=not at) for at, score in enumerate(layout.scores)]
        means = ((label, sum(row[name] for name in names) / len(names)) for label, names in layout.losses)
        if losses := [f"{label} {value:.3g}".strip() for label, value in means]:
            fields.append(f"loss {' '.join(losses)}")
        steps = row.finite(*metrics.ENV_STEPS)
        if speed := self._speed(row, steps):
            fields.append(f"{count(speed)}/s")
        if not fields and metrics.TIME_TOTAL not in row and any("/" in name for name in row):
            return None
        if self._params:
            fields.append(_settings(self._params))
            self._params = None
        head = [printable(self._trial)]
        if row.iteration is not None:
            head.append(f"iter {row.iteration:<2}")
        # Ray 2.2 reports 0 for a trial that does not count steps.
        if steps or (steps == 0 and not row.iteration):
            head.append(f"steps {count(steps):<5}")
        mark = ["best"] if best else []
        while width and len(fields) > 1 and len(_GAP.join(head + fields + mark)) > width:
            fields.pop()
        return _GAP.join(head + fields + mark).rstrip()

    def _score(self, row: Row, name: str, label: str, *, first: bool) -> str:
        value, earlier = row[name], self._values.get(name)
        text = f"{printable(label)} {number(value)}"
        if math.isfinite(value):
            self._values[name] = value
            if first and earlier is not None:
                change = value - earlier
                text += f" {change:+.0f}" if 10 <= abs(change) < 1e6 else f" {change:+.2g}"
        return text.ljust(len(label) + 13) if first else text

    def _speed(self, row: Row, steps: float | None) -> float | None:
        seconds = row.finite(metrics.TIME_TOTAL)
        if steps is not None and seconds is not None:
            (earlier_steps, earlier_seconds), self._steps_and_time = self._steps_and_time, (steps, seconds)
            if steps > earlier_steps and seconds > earlier_seconds:
                return (steps - earlier_steps) / (seconds - earlier_seconds)
        batch = row.finite("num_env_steps_sampled_this_iter")
        milliseconds = row.finite("timers/training_iteration_time_ms")
        return 1000 * batch / milliseconds if batch and milliseconds else row.finite(STEPS_PER_SECOND)


def started_line(trial: str, params: Mapping[str, Any]) -> str:
    return _line(trial, "started", _settings(params))


def best_line(trial: str, row: Row, metric: str) -> str:
    return _line(trial, "new best", f"{_label(metric)} {number(row[metric])}{_at(row.iteration)}")


def checkpoint_line(trial: str, iteration: int | None, path: str) -> str:
    return _line(trial, f"checkpoint{_at(iteration)}", path)


def error_line(trial: str, iteration: int | None, error: str | None, *, retried: bool = False) -> str:
    what = f"error{_at(iteration)}{', retried' if retried else ''}"
    return _line(trial, what, exception_in(error) if error else "")


def stalled_line(trial: str, silence: float | None) -> str:
    return _line(trial, "stalled", f"no result for {duration(silence)}")


def done_line(trial: str, iteration: int | None, detail: str = "") -> str:
    return _line(trial, f"done{_at(iteration)}", detail)


def end_line(statuses: Iterable[str]) -> str:
    """Return the experiment's last line, with the number of trials in each status."""
    names = {"TERMINATED": "done", "ERROR": "failed"}
    found = [names.get(status, status.lower()) for status in statuses]
    counts = ", ".join(f"{found.count(name)} {name}" for name in sorted(set(found)))
    return f"ended{_GAP}{plural(len(found), 'trial')}: {counts}" if found else "ended"


def summary_line(trial: str, summary: Summary, width: int | None = None) -> str:
    """Return the summary of several iterations, wrapped to `width` with an indent."""

    def amount(label: str, value: float | None) -> str:
        if value is None:
            return ""
        rate = f" ({count(value / summary.seconds)}/s)" if summary.seconds else ""
        return f"{label} {count(value)}{rate}"

    span = "-".join(str(at) for at in dict.fromkeys((summary.first, summary.last)) if at is not None)
    spread = "spread of means" if summary.spread_is_of_means else "spread"
    statistics = {"mean": summary.mean, spread: summary.spread, "min": summary.low, "max": summary.high}
    scores = " ".join(f"{name} {number(value)}" for name, value in statistics.items() if value is not None)
    totals = {"episodes": summary.total_episodes, "steps": summary.total_steps}
    total = ", ".join(f"{count(value)} {name}" for name, value in totals.items() if value is not None)
    fields = [
        span and f"iter {span}",
        amount("episodes", summary.episodes),
        amount("steps", summary.steps),
        summary.metric and f"{_label(summary.metric)} {scores or 'NaN'}",
        total and f"total {total}",
    ]
    lines = [printable(trial)]
    for field in filter(None, fields):
        if width and len(lines[-1]) + len(_GAP) + len(field) > width:
            lines.append("")
        lines[-1] += _GAP + printable(field)
    return "\n".join(lines)


def _line(*fields: str) -> str:
    return printable(_GAP.join(filter(None, fields)))


def _settings(params: Mapping[str, Any]) -> str:
    shown = [f"{printable(name)}={setting(value)[:40]}" for name, value in params.items()]
    more = [f"and {len(shown) - _MAX_SETTINGS} more"] if len(shown) > _MAX_SETTINGS else []
    return " ".join(shown[:_MAX_SETTINGS] + more)


def _at(iteration: int | None) -> str:
    return "" if iteration is None else f" at iter {iteration}"


def _label(metric: str) -> str:
    if metric == COLLECTED_RETURN:
        return "collected"
    if " " in metric:  # an expression
        return metric
    return "eval" if metric in metrics.EVAL_RETURN else metrics.short_name(metric)


@lru_cache(maxsize=256)
def _line_fields(shape: Shape, metric: str | None) -> _LineFields:
    names = shape.index
    groups = (metrics.RETURN, (COLLECTED_RETURN,), metrics.EVAL_RETURN)
    returns = [found[0] for group in groups if (found := [name for name in group if name in names])]
    scores = list(dict.fromkeys([metric, *returns] if metric in names else returns))
    losses: dict[str, list[str]] = {}
    for name in filter(_LEARNER.match, names):
        if (label := _LOSSES.get(name.rpartition("/")[2].removesuffix("_avg"))) is not None:
            losses.setdefault(label, []).append(name)
    if len(losses) > 1:
        losses.pop("", None)
    is_rl = returns or losses or any(name.startswith(("env_runners/", "info/")) for name in names)
    if not is_rl:
        reported = [n for n in names if n not in metrics.BOOKKEEPING and not _FRAMEWORK_METRIC.match(n)]
        scores = list(dict.fromkeys([*scores, *reported]))[:_MAX_USER_METRICS]
    labels = [_label(name) for name in scores]
    labelled = tuple((name, _label(name) if labels.count(_label(name)) == 1 else name) for name in scores)
    return _LineFields(labelled, tuple((label, tuple(found)) for label, found in sorted(losses.items())))
