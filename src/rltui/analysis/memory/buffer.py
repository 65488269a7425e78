"""Estimates the size of a full replay buffer.

The constants come from benchmarks/buffer_memory.py.
"""

import math
from dataclasses import dataclass

from rltui.analysis.rllib_config import positive
from rltui.model import Config

PROCESS_BYTES = 400_000_000
"""The private memory of a Ray worker that has loaded RLlib and torch, with a small model."""
SHORT_EPISODE = 20
"""The length assumed until an episode has ended. Short episodes cost the most, so this overestimates."""
WRAPPER_SUFFIX = "WithMemory"  # The suffix that `with_memory` adds to an algorithm's name.

_EPISODE_BYTES = 6800
_EPISODE_STEP_BYTES = 210
_EPISODE_PRIORITY_STEP_BYTES = 210
_EPISODE_PRIORITY_LEAF_BYTES = 144
_HEAP_SLACK = 1.08  # An episode's array is copied whenever it grows, which leaves holes in the heap.
_BATCH_STEP_BYTES = 3600
_BATCH_PRIORITY_LEAF_BYTES = 32

_DEFAULT_CAPACITIES = {"DQN": 50_000, "SAC": 1_000_000}
_OFFLINE_ALGORITHMS = ("BC", "CQL", "IQL", "MARWIL")


@dataclass(frozen=True)
class Buffer:
    capacity: int
    prioritised: bool
    episodic: bool
    """True on the new API stack, which stores episodes. The old one stores two observations per step."""
    setting: str = 'replay_buffer_config["capacity"]'
    caveats: tuple[str, ...] = ()


def buffer_of(config: Config, algorithm: str | None = None) -> Buffer | None:
    """Return the replay buffer of an RLlib config, or None if it has none."""
    algorithm = (algorithm or "").removesuffix(WRAPPER_SUFFIX)
    settings = config.get("replay_buffer_config")
    settings = settings if isinstance(settings, dict) else {}
    new_stack = config.get("enable_rl_module_and_learner")
    if new_stack and algorithm in _OFFLINE_ALGORITHMS:
        return None
    kind = str(settings.get("type", ""))
    if kind:
        episodic, prioritised = "Episode" in kind, "Prioritized" in kind
    else:
        episodic = "num_env_runners" in config if new_stack is None else bool(new_stack)
        prioritised = config.get("prioritized_replay") is not False
    caveats = []
    if config.get("compress_observations") is True:
        caveats.append("compress_observations makes it smaller")
    if settings.get("storage_unit", "timesteps") != "timesteps":
        caveats.append("the estimate assumes storage_unit=timesteps, but the config has another")
    if "env" in config and (capacity := positive(config.get("buffer_size"))):
        return Buffer(math.ceil(capacity), prioritised, False, "buffer_size", tuple(caveats))
    capacity = positive(settings.get("capacity"))
    if capacity is None and (capacity := _DEFAULT_CAPACITIES.get(algorithm)):
        caveats.append(f"the config has no capacity, so this is {algorithm}'s default")
    if capacity is None:
        return None
    return Buffer(math.ceil(capacity), prioritised, episodic, caveats=tuple(caveats))


def buffer_bytes(
    buffer: Buffer, observation_bytes: int, episode_length: float | None = None, agents: int = 1
) -> int:
    leaves = 1 << (buffer.capacity - 1).bit_length()  # priority trees round up to a power of two
    if not buffer.episodic:
        trees = buffer.prioritised * leaves * _BATCH_PRIORITY_LEAF_BYTES
        return buffer.capacity * (2 * observation_bytes + agents * _BATCH_STEP_BYTES) + agents * trees
    length = max(episode_length or SHORT_EPISODE, 1)
    # An episode holds one observation more than it has steps.
    step = observation_bytes * (1 + 1 / length) * _HEAP_SLACK
    step += agents * (_EPISODE_STEP_BYTES + _EPISODE_BYTES / length)
    priorities = buffer.capacity * _EPISODE_PRIORITY_STEP_BYTES + leaves * _EPISODE_PRIORITY_LEAF_BYTES
    return round(buffer.capacity * step) + buffer.prioritised * priorities
