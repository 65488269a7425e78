"""Reads settings from an RLlib config. Each tuple holds one setting's names, the newest first."""

import math
from typing import Any

from rltui.analysis.ranking.parameters import is_number
from rltui.model import Config, Row, lookup, metrics

RUNNERS = ("num_env_runners", "num_rollout_workers", "num_workers")
EVALUATION_RUNNERS = ("evaluation_num_env_runners", "evaluation_num_workers")
LEARNERS = ("num_learners", "num_learner_workers")
ENVS_PER_RUNNER = ("num_envs_per_env_runner", "num_envs_per_worker")
_SMOOTHING = "metrics_num_episodes_for_smoothing"
TUNE_PRODUCERS = frozenset({"ray", "console"})
"""The producers whose trials Ray Tune ran, whether they are read from its folder or from its console log."""


def positive(value: Any) -> float | None:
    """Return the value if it is a positive number. RLlib marks deprecated settings with -1."""
    return value if is_number(value) and 0 < value < 1e18 else None


def count_of(config: Config, names: tuple[str, ...]) -> int:
    return int(max(positive(config.get(name)) or 0 for name in names))


def is_offline(config: Config) -> bool:
    """Return whether the algorithm learns from recorded data, and so plays only when it evaluates."""
    source = config.get("input", config.get("input_"))
    return "evaluation_interval" in config and isinstance(source, (str, list)) and source != "sampler"


def episode_window(name: str, row: Row, config: Config) -> float:
    """Return how many episodes the new API stack's window holds for this metric, or 0 if it has no window.

    Ray 2.53, which added `stats_cls_lookup`, began to empty the window at each result.
    """
    so_far = row.finite(f"{name.rpartition('/')[0]}/num_episodes_lifetime")
    size = positive(config.get(_SMOOTHING))
    if so_far is None or size is None or "stats_cls_lookup" in config:
        return 0
    evaluating = name.startswith(metrics.EVALUATION_PREFIX)
    if evaluating:
        size = positive(lookup(config, f"evaluation_config/{_SMOOTHING}")) or size
    # Since 2.43 each runner has a share of the window, and merging them keeps only one share.
    # No setting tells 2.41 and 2.42 from 2.43, so their count can be too low.
    if "callbacks_on_train_result" in config:
        size = math.ceil(size / max(count_of(config, EVALUATION_RUNNERS if evaluating else RUNNERS), 1))
    return min(size, so_far)


def process_count(config: Config) -> int:
    """Count the trial's main process, env runners and learners."""
    return 1 + sum(count_of(config, names) for names in (RUNNERS, EVALUATION_RUNNERS, LEARNERS))
