"""The names of metrics across Ray's versions and DI-engine. Each tuple is in order of preference."""

import functools
import re
from collections.abc import Iterable
from typing import Literal

Axis = Literal["env steps", "iteration", "time"]

ITERATION = "training_iteration"
TIMESTAMP = "timestamp"
EVALUATION_PREFIX = "evaluation/"


def _episode_statistic(new: str, old: str) -> tuple[str, ...]:
    names = (f"env_runners/{new}", old, f"env_runners/{old}", f"sampler_results/{old}")
    return tuple(dict.fromkeys(names))


def _return(statistic: str) -> tuple[str, ...]:
    names = _episode_statistic(f"episode_return_{statistic}", f"episode_reward_{statistic}")
    return (*names, f"evaluator/reward_{statistic}")


RETURN = _return("mean")
RETURN_MIN = _return("min")
RETURN_MAX = _return("max")
EVAL_RETURN = (*(EVALUATION_PREFIX + name for name in RETURN[:-1]), RETURN[-1])
LENGTH = (*_episode_statistic("episode_len_mean", "episode_len_mean"), "evaluator/avg_envstep_per_episode")
ENV_STEPS = (
    "num_env_steps_sampled_lifetime",
    "env_runners/num_env_steps_sampled_lifetime",
    "timesteps_total",
    "num_env_steps_sampled",
    "info/num_steps_sampled",
    "env_steps",
)
TIME_TOTAL = "time_total_s"
TIME_THIS_ITERATION = "time_this_iter_s"
PLAYED = "played"  # A checkpoint's mean return in rltui's own evaluations.

ALIASES = {"return": RETURN, "eval_return": EVAL_RETURN, "length": LENGTH, "env_steps": ENV_STEPS}

BOOKKEEPING = frozenset(
    {ITERATION, TIMESTAMP, TIME_TOTAL, TIME_THIS_ITERATION, "done", "pid", "should_checkpoint", "warmup_time"}
    | {"iterations_since_restore", "time_since_restore", "timesteps_since_restore"}
)
"""The metrics that Tune adds to every result."""

_INTERESTING = re.compile(r"loss|entropy$|kl$|explained|accuracy|score")
_INTERNAL = re.compile(
    r"timer|env_to_module|connector|__all_modules__|fault_tolerance|actor_manager|seq_no|throughput"
)
_EPISODE_STATISTIC = re.compile(r"episode_(return|reward|len|duration)|policy_reward_|custom_metrics/")
_OWN_EPISODE_NAME = re.compile(
    r"(episodes?_(?!return|reward|len|duration|this_iter|total|timesteps|media|videos)"
    r"|num_(?!env|agent|module|episodes|faulty|healthy|in_flight|remote|steps|training|grad|weight|recreated))[^/]*"
)
"""Users also begin names with these words."""
_RLLIB_NAMES = re.compile(
    r"num_|mean_num_|episodes?_|timesteps_|agent_(timesteps|steps|episode)|module_(episode|train|to_env)|policy_reward_"
    r"|(timers|perf|info|counters|fault_tolerance|hist_stats|learners|learner_group|evaluation|config)/"
    r"|env_(runner_group/|to_module|reset_timer|step_timer)|(sampler|connector|aggregator|actor_manager)_"
    r"|replay_buffer/|off_policy_|offline_|custom_metrics/.*_(min|max)$|weights_seq_no$|sample$"
    r"|time_between_sampling$|rlmodule_inference_timer$|actual_training_ratio$|trial_id$"
)
_RLLIB_LEARNER_NAMES = re.compile(
    r"[A-Z_]+_|(num|curr?|diff_num|module_train|last_target|target|weights|gradients|qf?|vf|td|alpha|log)_"
    r"|.*(loss|learning_rate|_lr|entropy|kl|_timer|_norm|_ts|logps|td_error|_q|_isr)(_\w+)?$|(mean|var)_IS$"
)


@functools.cache
def own_name(name: str) -> str | None:
    """Return the short name of a metric that the user's code added to an RLlib result, or else None."""
    if found := re.fullmatch(r"learners/(?!__all_modules__)[^/]+/([^/]+)", name):
        return None if _RLLIB_LEARNER_NAMES.match(found[1]) else found[1]
    inner = name.removeprefix("env_runners/")
    if name in BOOKKEEPING or (_RLLIB_NAMES.match(inner) and not _OWN_EPISODE_NAME.fullmatch(inner)):
        return None
    return (
        inner.removeprefix("custom_metrics/").removesuffix("_mean") if "custom_metrics/" in inner else inner
    )


def is_episode_statistic(name: str) -> bool:
    """Return whether NaN in this metric means only that no episode ended."""
    return name.startswith(EVALUATION_PREFIX) or _EPISODE_STATISTIC.search(name) is not None


def short_name(name: str) -> str:
    """Return the metric's alias, or else the last part of its name."""
    for alias, names in ALIASES.items():
        if name in names:
            return alias
    ending = name.rpartition("/")[2]
    return f"eval {ending}" if name.startswith(EVALUATION_PREFIX) else ending


def episodes_behind(name: str) -> tuple[str, ...]:
    """Return the names of the metrics that count the episodes averaged into this one."""
    folder, slash, ending = name.rpartition("/")
    if not ending.startswith(("episode_", "reward_")):
        return ()
    # The old API stack averages over a window, which is as long as its list of returns.
    counts = ("hist_stats/episode_reward/count", "num_episodes", "episodes_this_iter", "episode_count")
    return tuple(f"{folder}{slash}{count}" for count in counts)


def by_interest(names: Iterable[str]) -> list[str]:
    """Sort metric names with returns and losses first, and timers and Tune's bookkeeping last."""
    favourites = [name for spellings in ALIASES.values() for name in spellings]

    def rank(name: str) -> tuple[int, int, str]:
        if name in favourites:
            return 0, favourites.index(name), name
        if name in BOOKKEEPING or _INTERNAL.search(name):
            return 4, 0, name
        if name.startswith(EVALUATION_PREFIX) or "num_" in name:
            return 3, 0, name
        return 1 if _INTERESTING.search(name) else 2, 0, name

    return sorted(names, key=rank)
