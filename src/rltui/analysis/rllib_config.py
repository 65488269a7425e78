"""Reads settings from an RLlib config. Each tuple holds one setting's names, the newest first."""

from typing import Any

from rltui.analysis.ranking.parameters import is_number
from rltui.model import Config

RUNNERS = ("num_env_runners", "num_rollout_workers", "num_workers")
EVALUATION_RUNNERS = ("evaluation_num_env_runners", "evaluation_num_workers")
LEARNERS = ("num_learners", "num_learner_workers")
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


def process_count(config: Config) -> int:
    """Count the trial's main process, env runners and learners."""
    return 1 + sum(count_of(config, names) for names in (RUNNERS, EVALUATION_RUNNERS, LEARNERS))
