"""RLlib's standard observation connectors, as operations on a batch of tensors.

Each does the arithmetic of its original in the same order and precision, so that the results are equal.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Sequence

import numpy as np
import torch
import tree
from ray.rllib.utils.numpy import SMALL_NUMBER
from ray.rllib.utils.spaces.space_utils import get_base_struct_from_space
from torch.nn.functional import one_hot

State = Dict[str, Any]
"""Tensors by name. The first axis of each is the batch."""
PLAIN_SPACES = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")
"""The spaces whose values are arrays of one shape."""
SOLE_AGENT = (None,)
"""The agents of a single-agent env, as RLlib names them."""
AGENT = "agent"
"""The entry of the state that says which of a policy's agents this is, if they are treated differently."""


class Unsupported(Exception):
    """The policy has a part with no tensor version. The message names it."""


def map_parts(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to the leaves of nested dicts and tuples. `tree` takes longer than a small network."""
    if isinstance(first, dict):
        return {key: map_parts(function, first[key], *(one[key] for one in others)) for key in first}
    if isinstance(first, tuple):
        return tuple(map_parts(function, *parts) for parts in zip(first, *others))
    return function(first, *others)


def tensor_of(values: Any) -> Any:
    return torch.from_numpy(np.array(values))


def own_part(by_agent: Any, agents: Sequence[Any]) -> Any:
    """Return the agents' part of a space. Agents that share a policy are taken to have the same."""
    return by_agent if agents[0] is None else by_agent[agents[0]]


class TensorConnector:
    """Its entries of the state begin with its `name`, except `AGENT`, which all connectors share.

    `agents` are those that the policy plays.
    """

    history = 0
    """The number of earlier steps that it remembers."""
    uses_actions = uses_rewards = False

    def __init__(self, connector: Any, name: str, agents: Sequence[Any]) -> None:
        self.name = name

    def initial_state(self) -> State:
        """Return the state of one new episode, with no batch axis."""
        return {}

    def transform(self, observation: Any, reward: Any, state: State, next_state: State) -> Any:
        """Return the new observation, and add what it remembers to `next_state`."""
        raise NotImplementedError

    def remember(self, action: Any, state: State, next_state: State) -> None:
        """Add to `next_state` what it remembers of the action, which is not yet rescaled."""


class Flatten(TensorConnector):
    def __init__(self, connector: Any, name: str, agents: Sequence[Any]) -> None:
        super().__init__(connector, name, agents)
        self._spaces = tree.flatten(own_part(connector._input_obs_base_struct, agents))
        self._removed = getattr(connector, "_keys_to_remove", ())
        chosen = None if agents[0] is None else connector._agent_ids
        self._applies = chosen is None or agents[0] in chosen

    def transform(self, observation: Any, reward: Any, state: State, next_state: State) -> Any:
        if self._removed:
            observation = {key: part for key, part in observation.items() if key not in self._removed}
        if not self._applies:
            return observation
        columns: list[Any] = []
        for part, space in zip(tree.flatten(observation), self._spaces):
            if hasattr(space, "nvec"):
                starts = getattr(space, "start", np.zeros_like(space.nvec))
                columns += map(_one_hot, part.unbind(1), space.nvec, starts)
            elif space.shape == () and hasattr(space, "n"):
                columns.append(_one_hot(part, space.n, space.start))
            else:
                columns.append(part.reshape(part.shape[0], -1).float())
        return torch.cat(columns, 1)


def _one_hot(values: Any, size: Any, start: Any = 0) -> Any:
    # RLlib ignores a space's start, so a negative value counts from the end.
    return one_hot(values.long() % int(size) if start < 0 else values.long(), int(size)).float()


class MeanStd(TensorConnector):
    def __init__(self, connector: Any, name: str, agents: Sequence[Any]) -> None:
        super().__init__(connector, name, agents)
        # Each agent has statistics of its own, even if they share a policy.
        filters = [connector._filters[agent] for agent in agents]
        self._demean, self._destd, self._clip = filters[0].demean, filters[0].destd, filters[0].clip
        self._by_agent = len(filters) > 1
        self._statistics = map_parts(_statistics, filters[0].shape, *(one.running_stats for one in filters))

    def initial_state(self) -> State:
        return {AGENT: torch.tensor(0)} if self._by_agent else {}

    def transform(self, observation: Any, reward: Any, state: State, next_state: State) -> Any:
        if self._by_agent:
            next_state[AGENT] = state[AGENT]
        return map_parts(lambda part, own: self._filtered(part, own, state), observation, self._statistics)

    def _filtered(self, part: Any, statistics: Any, state: State) -> Any:
        if statistics is None:
            return part
        mean, deviation = [one[state[AGENT]] for one in statistics] if self._by_agent else statistics
        values = part.double() - mean if self._demean else part.double()
        if self._destd:
            values = values / deviation
        if self._clip:
            values = values.clamp(-self._clip, self._clip)
        return values.to(part.dtype)


def _statistics(shape: Any, *running: Any) -> list[Any] | None:
    """Return the means and deviations, a row for each agent. A filter has no shape for a discrete part."""
    if shape is None:
        return None
    return [tensor_of([one.mean for one in running]), tensor_of([one.std + SMALL_NUMBER for one in running])]


class FrameStack(TensorConnector):
    def __init__(self, connector: Any, name: str, agents: Sequence[Any]) -> None:
        super().__init__(connector, name, agents)
        self.history = connector.num_frames - 1
        self._space = own_part(connector.input_observation_space, agents)

    def initial_state(self) -> State:
        shape = (*self._space.shape[:-1], self.history)
        return {f"{self.name}frames": tensor_of(np.zeros(shape, self._space.dtype))} if self.history else {}

    def transform(self, observation: Any, reward: Any, state: State, next_state: State) -> Any:
        if not self.history:
            return observation
        frames = torch.cat([state[f"{self.name}frames"], observation], -1)
        next_state[f"{self.name}frames"] = frames[..., 1:]
        return frames


class PreviousSteps(TensorConnector):
    def __init__(self, connector: Any, name: str, agents: Sequence[Any]) -> None:
        super().__init__(connector, name, agents)
        self._keys = connector.ORIG_OBS_KEY, connector.PREV_ACTIONS_KEY, connector.PREV_REWARDS_KEY
        self._actions, self._rewards = connector.n_prev_actions, connector.n_prev_rewards
        self._choices = int(own_part(connector.input_action_space, agents).n)
        self.history = max(self._actions, self._rewards)
        self.uses_actions, self.uses_rewards = bool(self._actions), bool(self._rewards)

    def initial_state(self) -> State:
        state = {}
        if self._actions:
            state[f"{self.name}actions"] = torch.zeros(self._actions * self._choices)
        if self._rewards > 1:  # The last reward is an input.
            state[f"{self.name}rewards"] = torch.zeros(self._rewards - 1, dtype=torch.float64)
        return state

    def transform(self, observation: Any, reward: Any, state: State, next_state: State) -> Any:
        observation_key, actions_key, rewards_key = self._keys
        parts = {observation_key: observation}
        if self._actions:
            parts[actions_key] = state[f"{self.name}actions"]
        if self._rewards:
            parts[rewards_key] = reward.double().unsqueeze(1)
        if self._rewards > 1:
            parts[rewards_key] = torch.cat([state[f"{self.name}rewards"], parts[rewards_key]], 1)
            next_state[f"{self.name}rewards"] = parts[rewards_key][:, 1:]
        return parts

    def remember(self, action: Any, state: State, next_state: State) -> None:
        if self._actions:
            earlier = state[f"{self.name}actions"][:, self._choices :]
            next_state[f"{self.name}actions"] = torch.cat([earlier, _one_hot(action, self._choices)], 1)


def rescaler_of(connector: Any, agents: Sequence[Any]) -> Callable[[Any], Any]:
    """Return the tensor version of a `NormalizeAndClipActions`."""

    def for_part(space: Any) -> Callable[[Any], Any]:
        if not hasattr(space, "bounded_below"):
            return lambda action: action
        low, high = tensor_of(space.low), tensor_of(space.high)
        if connector.normalize_actions and space.is_bounded():
            if space.dtype in (np.float32, np.float64):
                width = high - low
                return lambda action: (low + (action + 1.0) * width / 2.0).clamp(low, high)
            if np.issubdtype(space.dtype, np.integer):
                return lambda action: low + action
        if connector.clip_actions and not connector.normalize_actions:
            return lambda action: torch.minimum(torch.maximum(action, low), high)
        return lambda action: action

    parts = map_parts(for_part, get_base_struct_from_space(own_part(connector.input_action_space, agents)))
    return lambda action: map_parts(lambda rescale, part: rescale(part), parts, action)
