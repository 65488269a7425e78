"""The interface between the episode loop and a restored checkpoint, for both of RLlib's API stacks."""

from __future__ import annotations

import io
import pickle
import sys
from abc import ABC, abstractmethod
from typing import Any, Mapping, Sequence

from .environments import Environment, Step
from .failure import (
    DAMAGE_ADVICE,
    DIVERGED_ADVICE,
    PYTHON_ADVICE,
    SCRIPT_ADVICE,
    Failed,
    describe,
    failing_as,
)


class EpisodeState(ABC):
    """What an agent remembers of one episode."""

    all_done = False
    """Whether every agent has ended, even if the env's `__all__` does not say so."""

    @abstractmethod
    def observe(self, step: Step) -> None: ...

    def policy_of(self, agent_id: Any) -> str:
        return "default_policy"


class Agent(ABC):
    environment: Environment
    multi_agent: bool
    batches = True
    """Whether episodes may run side by side. False if the agent has random generators of its own."""
    seats_keep_state = False
    """Whether its mapping of agents to policies remembers earlier episodes. Each request then starts anew."""
    horizon: int | None = None
    """The length at which training cut its episodes."""
    scored: Sequence[str] = ()
    """The policies whose rewards make up a multi-agent episode's score."""
    generators: Sequence[Any] = ()
    """The random generators that its policies hold."""
    shares_generators = False
    """Set once its episodes have drawn from a shared generator, so that later ones play singly."""
    env_key: str | None = None
    """Agents with the same key create the same env, so one may play in the other's copies."""

    def create_env(self) -> Any:
        return self.environment.create()

    @abstractmethod
    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState: ...

    @abstractmethod
    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        """Return an action for each episode. It is called once for each observation."""


def scored_policies(policies: Mapping[Any, bool], to_train: Any, chosen: str | None) -> list[str]:
    """Return the chosen policy, or else the trained ones. `policies` says which have weights to train."""
    names = list(map(str, policies))
    if chosen is not None:
        if chosen not in names:
            cause = f"The checkpoint has no policy {chosen!r}."
            raise Failed(
                "setting", cause, f"Choose one of {', '.join(sorted(names))} (`rltui eval --policy`)."
            )
        return [chosen]

    def is_trained(name: Any) -> bool:
        if callable(to_train):
            try:
                return bool(to_train(name, None))
            except (AttributeError, TypeError):  # it decides by the batch
                return True
        return to_train is None or name in to_train

    return [str(name) for name, has_weights in policies.items() if has_weights and is_trained(name)] or names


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
        except AttributeError as error:
            if "Can't get attribute" not in str(error) or "<module 'ray." in str(error):
                raise
            raise Failed(
                "module", f"The checkpoint needs your code: {describe(error)}.", SCRIPT_ADVICE
            ) from error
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
