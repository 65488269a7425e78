"""Picks the key readouts out of a result's 150 or more metrics, and groups them under labels."""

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


class Readout(NamedTuple):
    name: str
    value: str
    tone: Tone = ""


class ReadoutGroup(NamedTuple):
    label: str
    readouts: list[Readout]
    gap: int = 2


def digest(trial: Trial, ranking: Ranking, direction_of: Directions) -> list[ReadoutGroup]:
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
    return [group for group in (*groups, _speed(trial, row), _node(trial)) if group.readouts]


def _readout(name: str, value: float) -> Readout:
    return Readout(name, text.number(value), "" if math.isfinite(value) else "bad")


def _headline(trial: Trial, metric: Metric, mode: str | None = None) -> list[Readout]:
    """Return the newest value, its change, and its iteration if that is not the last."""
    row = metric.newest(trial.history)
    if row is None or (value := metric.of(row)) is None:
        return []
    readouts = [Readout("", text.number(value), "bold" if math.isfinite(value) else "bad")]
    recent = metric.series(trial.history).values[-2:]
    if (
        len(recent) == 2
        and math.isfinite(change := recent[1] - recent[0])
        and change
        and not is_counter(metric.name)
    ):
        tone: Tone = "muted" if mode is None else "good" if (change > 0) == (mode == "max") else "bad"
        readouts.append(Readout("", f"{'▲' if change > 0 else '▼'}{text.count(abs(change))}", tone))
    if row.iteration is not None and row.iteration != trial.iteration:
        readouts.append(Readout("at iter", str(row.iteration), "muted"))
    return readouts


def _episodes(trial: Trial, ranking: Ranking) -> Iterator[ReadoutGroup]:
    known = trial.history.names
    returns = family(metrics.RETURN, known)
    if returns is None or (row := returns.newest(trial.history)) is None:
        waiting = [Readout("", "no episode has ended yet", "muted")]
        yield ReadoutGroup("return", [] if is_offline(trial.config) else waiting)
    else:
        spread = (("min", row.finite(*metrics.RETURN_MIN)), ("max", row.finite(*metrics.RETURN_MAX)))
        readouts = [*_headline(trial, returns, "max"), *(_readout(n, v) for n, v in spread if v is not None)]
        yield ReadoutGroup("return", readouts)
    yield ReadoutGroup("eval", _headline(trial, LOGGED_EVALUATION, "max"))
    metric = ranking.metric
    if metric and metric.name not in (*metrics.RETURN, *metrics.EVAL_RETURN, *metrics.LENGTH):
        yield ReadoutGroup(metric.label, _headline(trial, metric, ranking.mode))


def _length(trial: Trial) -> ReadoutGroup:
    returns, lengths = (family(names, trial.history.names) for names in (metrics.RETURN, metrics.LENGTH))
    episodes = returns.episodes(returns.newest(trial.history), trial.config) if returns else None
    counted = [] if episodes is None else [Readout("episodes", str(episodes))]
    return ReadoutGroup("length", [*(_headline(trial, lengths)[:1] if lengths else ()), *counted])


def _learning(row: Row) -> Iterator[ReadoutGroup]:
    policies: dict[str, dict[str, float]] = {}
    for name in row:
        if (found := LEARNER_METRIC.fullmatch(name)) and found[1] not in ("__all_modules__", "__all__"):
            policies.setdefault(found[1], {})[found[2]] = row[name]
    prefix = next((p for p in POLICY_RETURNS if any(name.startswith(p) for name in row)), None)
    returns = {name.removeprefix(prefix): row[name] for name in row if prefix and name.startswith(prefix)}

    def pick(values: dict[str, float], wanted: dict[str, str]) -> list[Readout]:
        return [_readout(label, values[name]) for name, label in wanted.items() if name in values]

    names = sorted({*policies, *returns})
    if len(names) == 1:
        values = policies.get(names[0], {})
        own = {name: name.removesuffix("_loss") for name in values if name.endswith("_loss")}
        yield ReadoutGroup("loss", pick(values, _LOSSES) or pick(values, own))
        yield ReadoutGroup("policy", pick(values, _HEALTH))
        return
    for name in names[:_POLICY_LIMIT]:
        values = policies.get(name, {})
        earned = [_readout("return", returns[name])] if name in returns else []
        yield ReadoutGroup(name, [*earned, *pick(values, _LOSSES)[:2], *pick(values, _HEALTH)[:1]])
    if len(names) > _POLICY_LIMIT:
        yield ReadoutGroup("", [Readout("", f"and {len(names) - _POLICY_LIMIT} more policies", "muted")])


def _custom(trial: Trial, row: Row) -> ReadoutGroup:
    """Return the user's own metrics. A row lacks those of episodes if none ended in it."""
    own = {
        name: metrics.own_name(name) or name
        for name in own_metrics(list(filter(metrics.own_name, trial.history.names)))
    }
    values = {name: row[name] if name in row else trial.latest(name) for name in own}
    readouts = [_readout(own[name], value) for name, value in values.items() if value is not None]
    return ReadoutGroup("custom", _first_few(readouts))


def _first_few(readouts: list[Readout]) -> list[Readout]:
    more = (
        [Readout("", f"and {len(readouts) - _OWN_LIMIT} more", "muted")] if len(readouts) > _OWN_LIMIT else []
    )
    return [*readouts[:_OWN_LIMIT], *more]


def _buffer(trial: Trial) -> ReadoutGroup:
    stored = trial.latest("replay_buffer/num_env_steps_stored")
    capacity = lookup(trial.config, "replay_buffer_config/capacity")
    room = [Readout("of", text.count(capacity))] if isinstance(capacity, (int, float)) else []
    return ReadoutGroup("buffer", [] if stored is None else [Readout("", text.count(stored)), *room])


def _own_metrics(trial: Trial, ranking: Ranking, direction_of: Directions) -> Iterator[ReadoutGroup]:
    names = own_metrics(list(trial.history.names))
    ranked = ranking.metric
    # A short prefix such as `val/` is part of the name, and a long one would crowd the values out.
    labels = {
        name: name if len(name) <= _WHOLE_NAME else short for name, short in metric_labels(names).items()
    }
    if ranked is not None:
        yield ReadoutGroup(labels.get(ranked.name, ranked.label), _headline(trial, ranked, ranking.mode))
        names = [name for name in names if name != ranked.name]
    for name in names[:5]:
        yield ReadoutGroup(labels[name], _headline(trial, named(name), direction_of(name)))
    values = {labels[name]: trial.latest(name) for name in names[5:]}
    yield ReadoutGroup("other", _first_few([_readout(n, v) for n, v in values.items() if v is not None]))


def _di_engine(trial: Trial) -> Iterator[ReadoutGroup]:
    for part in ("evaluator", "collector", "learner", "buffer"):
        endings = [name.partition("/")[2] for name in trial.history.names if name.startswith(f"{part}/")]
        chosen = [name for name in _DI_ENGINE_FIRST if name in endings] or endings[:4]
        rates = [name for name in _DI_ENGINE_RATES if name in endings]
        values = {name: trial.latest(f"{part}/{name}") for name in (*chosen, *rates)}
        readouts = [
            _readout(_DI_ENGINE_LABELS.get(name) or name.removeprefix("reward_").removesuffix("_avg"), value)
            for name, value in values.items()
            if value is not None
        ]
        yield ReadoutGroup(part, readouts)


def _speed(trial: Trial, row: Row) -> ReadoutGroup:
    readouts = []
    seconds = row.finite(metrics.TIME_THIS_ITERATION)
    steps = row.finite("env_runners/num_env_steps_sampled", "num_env_steps_sampled_this_iter")
    if steps is None and len(curve := trial.history.curve) > 1:
        now, before = (trial.history.row(at).finite(*metrics.ENV_STEPS) for at in (curve[-1], curve[-2]))
        steps = now - before if now is not None and before is not None else None
    if seconds and steps:
        readouts.append(Readout("", f"{text.count(steps / seconds)} steps/s"))
    sampling = row.finite("timers/env_runner_sampling_timer", "timers/sample_time_ms")
    learning = row.finite("timers/learner_update_timer", "timers/learn_time_ms")
    if sampling is not None and learning is not None and sampling + learning > 0:
        whole = row.finite("timers/training_step", "timers/training_iteration_time_ms") or 0
        whole = max(whole, sampling + learning)
        readouts += [
            Readout("sample", f"{sampling / whole:.0%}"),
            Readout("learn", f"{learning / whole:.0%}"),
        ]
    if seconds is not None:
        readouts.append(Readout("", f"{text.count(seconds)} s/iter"))
    return ReadoutGroup("speed", readouts)


def _node(trial: Trial) -> ReadoutGroup:
    """Return the CPU, RAM and GPU use of the whole node. RLlib does not log the trial's own."""
    used = {"cpu": trial.latest("perf/cpu_util_percent"), "ram": trial.latest("perf/ram_util_percent")}
    readouts = [Readout(name, f"{value:.0f}%") for name, value in used.items() if value is not None]
    gpus = {int(found[1]): name for name in trial.history.names if (found := _GPU.fullmatch(name))}
    if loads := [trial.latest(gpus[number]) or 0 for number in sorted(gpus)]:
        # GPUtil reports a fraction, although the metric is called a percent.
        loads = [load / 100 for load in loads] if max(loads) > 1 else loads
        percents = " ".join(f"{load:.0%}" for load in loads)
        readouts += [Readout("gpu", "".join(map(level, loads))), Readout("", percents)]
    return ReadoutGroup("node", readouts)
