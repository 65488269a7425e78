"""Feeds one policy of RLlib's old API stack and converts its actions, as RLlib's sampler does."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import tree
from ray.rllib.models import ModelCatalog
from ray.rllib.utils.spaces import space_utils

from .agent import require_numbers
from .failure import COMMAND_ADVICE, Failed


class AgentInputs:
    """One agent's inputs for its next action."""

    observation: Any = None
    reward = 0.0
    memory: Any = None
    """By column, the latest values: one, or several for an attention net."""


class Actor:
    def __init__(self, policy: Any, observation_filter: Any) -> None:
        config = policy.config
        with_modules = ("_enable_rl_module_api", "_enable_new_api_stack")
        if any(config.get(name) is True for name in with_modules) and policy.is_recurrent():
            cause = "It is a recurrent RLModule inside a Policy, a mix that rltui cannot restore."
            raise Failed("command", cause, COMMAND_ADVICE)
        self.policy = policy
        self.filter = observation_filter
        self.preprocessor = None
        original = getattr(policy.observation_space, "original_space", None)
        if original is not None:
            self.preprocessor = ModelCatalog.get_preprocessor_for_space(original, config.get("model"))
        self.observation_space = policy.observation_space if original is None else original
        self.action_space = policy.action_space
        self._actions = space_utils.get_base_struct_from_space(policy.action_space)

    def act(self, inputs: Sequence[AgentInputs], explore: bool) -> list[Any]:
        for one in inputs:
            one.memory = one.memory or self._first_memory()
            self._remember(one, "prev_rewards", np.float32(one.reward))
        columns = {name: _stack([one.memory[name] for one in inputs]) for name in inputs[0].memory}
        batch, states, outputs = self.policy.compute_actions(
            _stack([self._prepared(one.observation) for one in inputs]),
            state_batches=[values for name, values in columns.items() if name.startswith("state_in_")],
            prev_action_batch=self._as_sampled("prev_actions", columns),
            prev_reward_batch=self._as_sampled("prev_rewards", columns),
            explore=explore,
        )
        require_numbers(outputs.get("action_dist_inputs"))
        # A hand-written policy may return a plain list of actions.
        actions = batch if isinstance(batch, list) else space_utils.unbatch(batch)
        for index, (one, action) in enumerate(zip(inputs, actions)):
            one.reward = 0.0
            self._remember(one, "prev_actions", self._as_previous_action(action))
            for number, part in enumerate(states):
                self._remember(one, f"state_in_{number}", np.asarray(part[index]))
        return [self._for_env(action) for action in actions]

    def _first_memory(self) -> dict[str, Any]:
        no_action = tree.map_structure(lambda space: np.zeros(space.shape, space.dtype), self._actions)
        first = {"prev_actions": self._as_previous_action(no_action), "prev_rewards": np.float32(0)}
        views = self.policy.view_requirements
        states = [np.asarray(part) for part in self.policy.get_initial_state()]
        while self._window(f"state_in_{len(states)}"):  # an attention net may declare only its views
            states.append(np.zeros(views[f"state_in_{len(states)}"].space.shape, np.float32))
        first.update({f"state_in_{number}": part for number, part in enumerate(states)})
        return {
            name: _stack([one] * self._window(name)) if self._window(name) else one
            for name, one in first.items()
        }

    def _window(self, column: str) -> int:
        """Return how many past values of this column to keep, or 0 if the model wants the last alone."""
        view = self.policy.view_requirements.get(column)
        if getattr(view, "shift_from", None) is None:
            return 0
        return int(view.shift_to - view.shift_from) + 1 + column.startswith("prev_")

    def _as_sampled(self, column: str, columns: dict[str, Any]) -> Any:
        """Leave the newest out of several past actions or rewards, as RLlib's sampler does."""
        if not self._window(column):
            return columns[column]
        return tree.map_structure(lambda values: values[:, :-1], columns[column])

    def _remember(self, inputs: AgentInputs, column: str, value: Any) -> None:
        if self._window(column):
            value = tree.map_structure(
                lambda old, new: np.stack([*old[1:], new]), inputs.memory[column], value
            )
        inputs.memory[column] = value

    def _prepared(self, observation: Any) -> Any:
        if self.preprocessor is not None:
            observation = self.preprocessor.transform(observation)
        return observation if self.filter is None else self.filter(observation, update=False)

    def _as_previous_action(self, action: Any) -> Any:
        if isinstance(action, (dict, tuple)) and not self.policy.config.get("_disable_action_flattening"):
            return space_utils.flatten_to_single_ndarray(action)
        return action

    def _for_env(self, action: Any) -> Any:
        if self.policy.config.get("normalize_actions"):
            return space_utils.unsquash_action(action, self._actions)
        if self.policy.config.get("clip_actions"):
            return space_utils.clip_action(action, self._actions)
        return action


def _stack(items: Sequence[Any]) -> Any:
    return tree.map_structure(lambda *parts: np.stack(parts), *items)
