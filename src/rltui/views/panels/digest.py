"""Picks the key figures out of a result's 150 or more metrics, and groups them under labels."""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rltui.analysis.ranking.key_metrics import metric_labels
from rltui.analysis.ranking.metric import LOGGED_EVALUATION, Metric, family, is_counter, named, own_metrics
from rltui.analysis.ranking.rank import Ranking
from rltui.analysis.rllib_config import is_offline
from rltui.model import Mode, Row, Trial, lookup, metrics, text
from rltui.views.glyphs import level
from rltui.views.tables.layout import Tone

LEARNER_METRIC = re.compile(r"(?:learners|info/learner)/([^/]+)/(?:learner_stats/)?([^/]+)")
_LOSSES = {"policy_loss": "policy", "vf_loss": "value", "qf_loss": "Q", "actor_loss": "actor"}
_LOSSES |= {"critic_loss": "critic", "alpha_loss": "alpha", "td_error_mean": "TD", "mean_td_error": "TD"}
_LOSSES |= {"WORLD_MODEL_L_total": "world model", "ACTOR_L_total": "actor", "CRITIC_L_total": "critic"}
_LOSSES |= {"total_loss": "total"}
_HEALTH = {"entropy": "entropy", "mean_kl_loss": "kl", "kl": "kl", "vf_explained_var": "explained var"}
_HEALTH |= {
    "qf_mean": "mean Q",
    "mean_q": "mean Q",
    "alpha_value": "alpha",
    "ACTOR_action_entropy": "entropy",
}
POLICY_RETURNS = ["env_runners/module_episode_returns_mean/", "env_runners/policy_reward_mean/"]
POLICY_RETURNS += ["policy_reward_mean/"]
_GPU = re.compile(r"perf/gpu_util_percent(\d+)")
_DI_ENGINE_FIRST = ("reward_mean", "reward_std", "reward_min", "reward_max", "total_envstep_count")
_DI_ENGINE_RATES = {"avg_envstep_per_sec": "steps/s", "total_episode_count": "episodes"}
_DI_ENGINE_LABELS = {"total_envstep_count": "steps", **_DI_ENGINE_RATES}
_OWN_LIMIT = 8
_POLICY_LIMIT = 4
_WHOLE_NAME = 12

Directions = Callable[[str], Mode | None]  # Says whether a metric is better high or low.


class Figure(NamedTuple):
    name: str
    value: str
    tone: Tone = ""


class FigureGroup(NamedTuple):
    label: str
    figures: list[Figure]
    gap: int = 2


def digest(trial: Trial, ranking: Ranking, direction_of: Directions) -> list[FigureGroup]:
    row = trial.history.last
    if row is None:
        return []
    if trial.experiment.producer == "di-engine":
        groups = list(_di_engine(trial))
    elif any(name.startswith(("env_runners/", "learners/", "info/", "episode_reward_")) for name in row):
        groups = [
            *_episodes(trial, ranking),
            _custom(trial, row),
            _length(trial),
            *_learning(row),
            _buffer(trial),
        ]
    else:
        groups = list(_own_metrics(trial, ranking, direction_of))
    return [group for group in (*groups, _speed(trial, row), _node(trial)) if group.figures]


def _figure(name: str, value: float) -> Figure:
    return Figure(name, text.number(value), "" if math.isfinite(value) else "bad")


def _headline(trial: Trial, metric: Metric, mode: str | None = None) -> list[Figure]:
    """Return the newest value, its change, and its iteration if that is not the last."""
    row = metric.newest(trial.history)
    if row is None or (value := metric.of(row)) is None:
        return []
    figures = [Figure("", text.number(value), "bold" if math.isfinite(value) else "bad")]
    recent = metric.series(trial.history).values[-2:]
    if (
        len(recent) == 2
        and math.isfinite(change := recent[1] - recent[0])
        and change
        and not is_counter(metric.name)
    ):
        tone: Tone = "muted" if mode is None else "good" if (change > 0) == (mode == "max") else "bad"
        figures.append(Figure("", f"{'▲' if change > 0 else '▼'}{text.count(abs(change))}", tone))
    if row.iteration is not None and row.iteration != trial.iteration:
        figures.append(Figure("at iter", str(row.iteration), "muted"))
    return figures


def _episodes(trial: Trial, ranking: Ranking) -> Iterator[FigureGroup]:
    known = trial.history.names
    returns = family(metrics.RETURN, known)
    if returns is None or (row := returns.newest(trial.history)) is None:
        waiting = [Figure("", "no episode has ended yet", "muted")]
        yield FigureGroup("return", [] if is_offline(trial.config) else waiting)
    else:
        spread = (("min", row.finite(*metrics.RETURN_MIN)), ("max", row.finite(*metrics.RETURN_MAX)))
        figures = [*_headline(trial, returns, "max"), *(_figure(n, v) for n, v in spread if v is not None)]
        yield FigureGroup("return", figures)
    yield FigureGroup("eval", _headline(trial, LOGGED_EVALUATION, "max"))
    metric = ranking.metric
    if metric and metric.name not in (*metrics.RETURN, *metrics.EVAL_RETURN, *metrics.LENGTH):
        yield FigureGroup(metric.label, _headline(trial, metric, ranking.mode))


def _length(trial: Trial) -> FigureGroup:
    returns, lengths = (family(names, trial.history.names) for names in (metrics.RETURN, metrics.LENGTH))
    episodes = returns.episodes(returns.newest(trial.history), trial.config) if returns else None
    counted = [] if episodes is None else [Figure("episodes", str(episodes))]
    return FigureGroup("length", [*(_headline(trial, lengths)[:1] if lengths else ()), *counted])


def _learning(row: Row) -> Iterator[FigureGroup]:
    policies: dict[str, dict[str, float]] = {}
    for name in row:
        if (found := LEARNER_METRIC.fullmatch(name)) and found[1] not in ("__all_modules__", "__all__"):
            policies.setdefault(found[1], {})[found[2]] = row[name]
    prefix = next((p for p in POLICY_RETURNS if any(name.startswith(p) for name in row)), None)
    returns = {name.removeprefix(prefix): row[name] for name in row if prefix and name.startswith(prefix)}

    def pick(values: dict[str, float], wanted: dict[str, str]) -> list[Figure]:
        return [_figure(label, values[name]) for name, label in wanted.items() if name in values]

    names = sorted({*policies, *returns})
    if len(names) == 1:
        values = policies.get(names[0], {})
        own = {name: name.removesuffix("_loss") for name in values if name.endswith("_loss")}
        yield FigureGroup("loss", pick(values, _LOSSES) or pick(values, own))
        yield FigureGroup("policy", pick(values, _HEALTH))
        return
    for name in names[:_POLICY_LIMIT]:
        values = policies.get(name, {})
        earned = [_figure("return", returns[name])] if name in returns else []
        yield FigureGroup(name, [*earned, *pick(values, _LOSSES)[:2], *pick(values, _HEALTH)[:1]])
    if len(names) > _POLICY_LIMIT:
        yield FigureGroup("", [Figure("", f"and {len(names) - _POLICY_LIMIT} more policies", "muted")])


def _custom(trial: Trial, row: Row) -> FigureGroup:
    """Return the user's own metrics. A row lacks those of episodes if none ended in it."""
    own = {
        name: metrics.own_name(name) or name
        for name in own_metrics(list(filter(metrics.own_name, trial.history.names)))
    }
    values = {name: row[name] if name in row else trial.latest(name) for name in own}
    figures = [_figure(own[name], value) for name, value in values.items() if value is not None]
    return FigureGroup("custom", _first_few(figures))


def _first_few(figures: list[Figure]) -> list[Figure]:
    more = [Figure("", f"and {len(figures) - _OWN_LIMIT} more", "muted")] if len(figures) > _OWN_LIMIT else []
    return [*figures[:_OWN_LIMIT], *more]


def _buffer(trial: Trial) -> FigureGroup:
    stored = trial.latest("replay_buffer/num_env_steps_stored")
    capacity = lookup(trial.config, "replay_buffer_config/capacity")
    room = [Figure("of", text.count(capacity))] if isinstance(capacity, (int, float)) else []
    return FigureGroup("buffer", [] if stored is None else [Figure("", text.count(stored)), *room])


def _own_metrics(trial: Trial, ranking: Ranking, direction_of: Directions) -> Iterator[FigureGroup]:
    names = own_metrics(list(trial.history.names))
    ranked = ranking.metric
    # A short prefix such as `val/` is part of the name, and a long one would crowd the values out.
    labels = {
        name: name if len(name) <= _WHOLE_NAME else short for name, short in metric_labels(names).items()
    }
    if ranked is not None:
        yield FigureGroup(labels.get(ranked.name, ranked.label), _headline(trial, ranked, ranking.mode))
        names = [name for name in names if name != ranked.name]
    for name in names[:5]:
        yield FigureGroup(labels[name], _headline(trial, named(name), direction_of(name)))
    values = {labels[name]: trial.latest(name) for name in names[5:]}
    yield FigureGroup("other", _first_few([_figure(n, v) for n, v in values.items() if v is not None]))


def _di_engine(trial: Trial) -> Iterator[FigureGroup]:
    for part in ("evaluator", "collector", "learner", "buffer"):
        endings = [name.partition("/")[2] for name in trial.history.names if name.startswith(f"{part}/")]
        chosen = [name for name in _DI_ENGINE_FIRST if name in endings] or endings[:4]
        rates = [name for name in _DI_ENGINE_RATES if name in endings]
        values = {name: trial.latest(f"{part}/{name}") for name in (*chosen, *rates)}
        figures = [
            _figure(_DI_ENGINE_LABELS.get(name) or name.removeprefix("reward_").removesuffix("_avg"), value)
            for name, value in values.items()
            if value is not None
        ]
        yield FigureGroup(part, figures)


def _speed(trial: Trial, row: Row) -> FigureGroup:
    figures = []
    seconds = row.finite(metrics.TIME_THIS_ITERATION)
    steps = row.finite("env_runners/num_env_steps_sampled", "num_env_steps_sampled_this_iter")
    if steps is None and len(curve := trial.history.curve) > 1:
        now, before = (trial.history.row(at).finite(*metrics.ENV_STEPS) for at in (curve[-1], curve[-2]))
        steps = now - before if now is not None and before is not None else None
    if seconds and steps:
        figures.append(Figure("", f"{text.count(steps / seconds)} steps/s"))
    sampling = row.finite("timers/env_runner_sampling_timer", "timers/sample_time_ms")
    learning = row.finite("timers/learner_update_timer", "timers/learn_time_ms")
    if sampling is not None and learning is not None and sampling + learning > 0:
        whole = row.finite("timers/training_step", "timers/training_iteration_time_ms") or 0
        whole = max(whole, sampling + learning)
        figures += [Figure("sample", f"{sampling / whole:.0%}"), Figure("learn", f"{learning / whole:.0%}")]
    if seconds is not None:
        figures.append(Figure("", f"{text.count(seconds)} s/iter"))
    return FigureGroup("speed", figures)


def _node(trial: Trial) -> FigureGroup:
    """Return the CPU, RAM and GPU use of the whole node. RLlib does not log the trial's own."""
    used = {"cpu": trial.latest("perf/cpu_util_percent"), "ram": trial.latest("perf/ram_util_percent")}
    figures = [Figure(name, f"{value:.0f}%") for name, value in used.items() if value is not None]
    gpus = {int(found[1]): name for name in trial.history.names if (found := _GPU.fullmatch(name))}
    if loads := [trial.latest(gpus[number]) or 0 for number in sorted(gpus)]:
        # GPUtil reports a fraction, although the metric is called a percent.
        loads = [load / 100 for load in loads] if max(loads) > 1 else loads
        percents = " ".join(f"{load:.0%}" for load in loads)
        figures += [Figure("gpu", "".join(map(level, loads))), Figure("", percents)]
    return FigureGroup("node", figures)
