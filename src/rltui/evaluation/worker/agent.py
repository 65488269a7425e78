"""What the episode loop needs from a restored checkpoint, on either of RLlib's API stacks."""

from __future__ import annotations

import io
import pickle
import sys
from abc import ABC, abstractmethod
from typing import Any, Sequence

from .environments import Environment, Step
from .failure import DAMAGE_ADVICE, DIVERGED_ADVICE, PYTHON_ADVICE, Failed, describe, failing_as


class Memory(ABC):
    """What an agent keeps of one episode."""

    @abstractmethod
    def observe(self, step: Step) -> None: ...

    @abstractmethod
    def policy_of(self, agent_id: Any) -> str: ...


class Agent(ABC):
    environment: Environment
    multi_agent: bool
    batches = True
    """False if it draws on randomness that the episode loop cannot see."""
    horizon: int | None = None
    """The length at which training cut its episodes."""

    @abstractmethod
    def begin(self, env: Any, observation: Any, info: Any) -> Memory: ...

    @abstractmethod
    def act(self, memories: Sequence[Any]) -> Sequence[Any]:
        """An action for each episode. Called once for each observation."""


def require_numbers(values: Any) -> None:
    """The greedy choice among NaNs is a valid-looking action, so they must be caught before it."""
    if hasattr(values, "shape") and (values != values).any():
        cause = "The policy's weights or outputs hold NaN, so it has no action to give."
        raise Failed("episode", cause, DIVERGED_ADVICE)


def unpickle(path: str) -> Any:
    """This runs the checkpoint's code."""
    with failing_as("python", f"Reading {path} failed", PYTHON_ADVICE):
        try:
            with open(path, "rb") as file:
                return pickle.load(file)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise Failed(
                "checkpoint", f"{path} is damaged or missing: {describe(error)}.", DAMAGE_ADVICE
            ) from error


def keep_torch_on_one_cpu() -> None:
    """Tensors pickled on a GPU load on the CPU, and evaluation leaves the other cores to training."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    torch.set_num_threads(1)

    def _load_from_bytes(data: bytes) -> Any:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)

    torch.storage._load_from_bytes = _load_from_bytes
