"""A faster agent, which plays a `TensorPolicy` once that has agreed with RLlib's pipeline on real steps.

RLlib's episode bookkeeping costs several times more than a small network and its environment together.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

import numpy as np
import torch
import tree
from ray.rllib.utils.spaces.space_utils import get_base_struct_from_space, unbatch

from . import environments
from .agent import Agent, EpisodeState, require_numbers
from .environments import Step
from .module_agent import ModuleAgent
from .tensor_connectors import PLAIN_SPACES, State, map_parts, tensor_of
from .tensor_policy import TensorPolicy

_CHECKED_STEPS = 8


def fastest_agent(agent: ModuleAgent) -> Agent:
    """Return an agent that acts as `agent` does, on tensors if all of its parts have a tensor version."""
    if agent.multi_agent or agent.explore:
        return agent
    parts = tree.flatten(get_base_struct_from_space(agent.observation_space))
    if not all(type(part).__name__ in PLAIN_SPACES for part in parts):
        return agent
    try:
        return TensorAgent(agent, TensorPolicy(agent.module, agent.to_module, agent.to_env))
    except Exception:  # `Unsupported`, or another Ray keeps a connector's settings elsewhere
        return agent


class _TensorState(EpisodeState):
    def __init__(self, observation: Any, space: Any, memory: Sequence[Any], original: Any) -> None:
        # An env may write its next observation into the same array.
        self._copy: Callable[[Any], Any] = functools.partial(environments.in_space, space=space)
        if type(space).__name__ in PLAIN_SPACES:
            self._copy = functools.partial(np.array, dtype=space.dtype)
        self.observation = self._copy(observation)
        self.reward: Any = 0.0
        self.memory = memory
        """This episode's row of each of the policy's state tensors."""
        self.original = original
        """RLlib's episode, for as long as the agent needs it."""

    def observe(self, step: Step) -> None:
        self.observation, reward = self._copy(step.observation), step.reward
        self.reward = reward.item() if isinstance(reward, np.ndarray) else reward
        if self.original is not None:
            self.original.observe(step)


class TensorAgent(Agent):
    """RLlib's pipeline chooses the first actions, while each of its steps is repeated on tensors.

    If any differs, the pipeline just plays on. Otherwise the tensors take over, in the middle of an episode.
    """

    multi_agent = False

    def __init__(self, agent: ModuleAgent, policy: TensorPolicy) -> None:
        self.environment, self.generators, self.env_key = agent.environment, agent.generators, agent.env_key
        self.original, self.policy = agent, policy
        self.agrees: bool | None = None
        """Whether the tensors gave what the pipeline did, or None during the check."""
        self._checked = 0
        first = policy.initial_state(1)
        self._names, self._first_memory = list(first), [one.detach().numpy()[0] for one in first.values()]

    def create_env(self) -> Any:
        return self.original.create_env()

    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState:
        original = None if self.agrees else self.original.begin(env, observation, info, seed)
        return _TensorState(observation, env.observation_space, self._first_memory, original)

    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        if self.agrees is None:
            return self._act_and_check(episode_states)
        if not self.agrees:
            return self.original.act([one.original for one in episode_states])
        with torch.no_grad():
            action, outputs, state = self.policy(*self._tensors(episode_states))
            if "action_dist_inputs" in outputs:
                require_numbers(outputs["action_dist_inputs"].numpy())
            self._keep(state, episode_states)
            return _for_each_env(action)

    def _act_and_check(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        """Play a step through RLlib's pipeline, and compare the network's inputs and the actions.

        The network runs only once, because one of the user's may count its calls or draw random numbers.
        """
        seen = []

        def network(inputs: dict[str, Any]) -> Any:
            seen.append(_copied(inputs))
            outputs = self.original.run_network(inputs)
            seen.append(_copied(outputs))
            return outputs

        actions = self.original.act([one.original for one in episode_states], network)
        self._checked += 1
        # Every remembered step must have been used. If the episodes are too short for that, it never is.
        filled = max(len(one.original.episode) for one in episode_states) > self.policy.history
        if not self._repeats(episode_states, seen[0], seen[1], actions):
            self.agrees = False
        elif self._checked >= _CHECKED_STEPS * (1 if filled else 1 + self.policy.history):
            self.agrees = True
            for one in episode_states:
                one.original = None
        return actions

    def _repeats(self, episode_states: Sequence[Any], inputs: Any, outputs: Any, actions: Any) -> bool:
        try:
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                observation, reward, state = self._tensors(episode_states)
                own_inputs, next_state = self.policy.before_network(observation, reward, state)
                action, _, next_state = self.policy.after_network(outputs, state, next_state)
                self._keep(next_state, episode_states)
                return _equal(own_inputs, inputs) and _equal(_for_each_env(action), actions)
        except Exception:
            return False

    def _tensors(self, episode_states: Sequence[Any]) -> tuple[Any, Any, State]:
        observation = map_parts(lambda *rows: tensor_of(rows), *[one.observation for one in episode_states])
        reward = torch.from_numpy(np.array([one.reward for one in episode_states], np.float64))
        columns = zip(*[one.memory for one in episode_states]) if self._names else ()
        return observation, reward, dict(zip(self._names, map(tensor_of, columns)))

    def _keep(self, state: State, episode_states: Sequence[Any]) -> None:
        for one, memory in zip(episode_states, zip(*[tensor.numpy() for tensor in state.values()])):
            one.memory = memory


def _for_each_env(action: Any) -> list[Any]:
    if isinstance(action, (dict, tuple)):
        return list(unbatch(map_parts(lambda part: part.numpy(), action)))
    return list(action.numpy())


def _copied(batch: Any) -> Any:
    """Copy a batch, since a module or a connector may change it in place."""
    return tree.map_structure(lambda part: part.clone() if torch.is_tensor(part) else part, batch)


def _equal(ours: Any, theirs: Any) -> bool:
    """Return whether two nests of arrays have the same keys, dtypes, shapes and values."""

    def exactly(nest: Any) -> list[Any]:
        arrays = [(path, np.asarray(part)) for path, part in tree.flatten_with_path(nest)]
        return [(path, array.dtype, array.shape, array.tobytes()) for path, array in arrays]

    return exactly(ours) == exactly(theirs)
