"""The interface between the episode loop and a restored checkpoint, for both of RLlib's API stacks."""

from __future__ import annotations

import io
import pickle
import sys
from abc import ABC, abstractmethod
from typing import Any, Sequence

from .environments import Environment, Step
from .failure import DAMAGE_ADVICE, DIVERGED_ADVICE, PYTHON_ADVICE, Failed, describe, failing_as


class EpisodeState(ABC):
    """What an agent remembers of one episode."""

    @abstractmethod
    def observe(self, step: Step) -> None: ...

    def policy_of(self, agent_id: Any) -> str:
        return "default_policy"


class Agent(ABC):
    environment: Environment
    multi_agent: bool
    batches = True
    """Whether episodes may run side by side. False if the agent has random generators of its own."""
    horizon: int | None = None
    """The length at which training cut its episodes."""

    @abstractmethod
    def begin(self, env: Any, observation: Any, info: Any) -> EpisodeState: ...

    @abstractmethod
    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        """Return an action for each episode. It is called once for each observation."""


def require_numbers(values: Any) -> None:
    """Fail if an array holds NaN. The argmax of NaNs looks like a valid action, so check before it."""
    if hasattr(values, "shape") and (values != values).any():
        cause = "The policy's weights or outputs hold NaN, so it has no action to give."
        raise Failed("episode", cause, DIVERGED_ADVICE)


def unpickle(path: str) -> Any:
    """Load a pickle, which runs the checkpoint's code."""
    with failing_as("python", f"Reading {path} failed", PYTHON_ADVICE):
        try:
            with open(path, "rb") as file:
                return pickle.load(file)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            cause = f"{path} is damaged or missing: {describe(error)}."
            raise Failed("checkpoint", cause, DAMAGE_ADVICE) from error


def keep_torch_on_one_cpu() -> None:
    """Load GPU tensors on the CPU, and use one thread so that training keeps the other cores."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    torch.set_num_threads(1)

    def _load_from_bytes(data: bytes) -> Any:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)

    torch.storage._load_from_bytes = _load_from_bytes
