"""Plays a checkpoint through RLlib's own pipeline, and keeps what one policy saw and did at each step."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from ..agent import Agent, EpisodeState
from ..environments import Step
from ..module_agent import ModuleAgent
from ..rollout import Rollout

_LONGEST_EPISODE = 1000
_ENOUGH_STEPS = 2000
_ENOUGH_EPISODES = 3


class Turn(NamedTuple):
    observation: Any
    reward: float
    """What the agent has earned since its last action."""
    outputs: Any
    """The inputs of the action distribution, or None if the module gives only actions."""
    action: Any


class Trajectory(NamedTuple):
    """The turns of one agent in one episode."""

    seed: int
    agent: Any
    turns: list[Turn]


def trajectories(
    agent: ModuleAgent, env: Any, policy: str, request: Mapping[str, Any]
) -> Iterator[Trajectory]:
    """Play the request's seeds until enough of the policy's turns are seen."""
    episodes = steps = 0
    longest = min(request["max_steps"] or _LONGEST_EPISODE, _LONGEST_EPISODE)
    for seed in request["seeds"]:
        recorder = _Recorder(agent, policy)
        rollout = Rollout(recorder, env, seed, longest, None)
        while not rollout.over:
            rollout.advance(recorder.act([rollout.state])[0])
        yield from (Trajectory(seed, name, turns) for name, turns in recorder.turns.items())
        episodes += bool(recorder.turns)
        steps += sum(map(len, recorder.turns.values()))
        if episodes >= _ENOUGH_EPISODES and steps >= _ENOUGH_STEPS:
            return


class _Recorder(Agent, EpisodeState):
    """Stands between one episode and the agent. A single agent has the id None."""

    def __init__(self, agent: ModuleAgent, policy: str) -> None:
        self.multi_agent, self.generators, self.scored = agent.multi_agent, agent.generators, agent.scored
        self._agent, self._policy = agent, policy
        self.turns: dict[Any, list[Turn]] = defaultdict(list)
        self._rewards: dict[Any, float] = defaultdict(float)

    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState:
        self._observations = copy.deepcopy(self._by_agent(observation))
        self._state: Any = self._agent.begin(env, observation, info, seed)
        return self

    def observe(self, step: Step) -> None:
        self._observations.update(copy.deepcopy(self._by_agent(step.observation)))
        for name, reward in self._by_agent(step.reward).items():
            self._rewards[name] += np.asarray(reward).item()
        self._state.observe(step)
        self.all_done = self._state.all_done

    def policy_of(self, agent_id: Any) -> str:
        return str(self._state.policy_of(agent_id))

    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        actions = self._agent.act([self._state])
        found = self._state.outputs.get("action_dist_inputs")
        outputs = {} if found is None else self._by_agent(found)
        for name, action in self._by_agent(actions[0]).items():
            if self.policy_of(name) == self._policy:
                reward = self._rewards.pop(name, 0.0)
                turn = Turn(self._observations[name], reward, outputs.get(name), copy.deepcopy(action))
                self.turns[name].append(turn)
        return actions

    def _by_agent(self, values: Any) -> dict[Any, Any]:
        return dict(values) if self.multi_agent else {None: values}
