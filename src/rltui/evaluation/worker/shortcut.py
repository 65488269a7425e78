"""A faster agent for the common checkpoint whose connectors only batch, filter and rescale.

RLlib's episode bookkeeping costs several times more than a small network and its environment together.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import torch
from ray.rllib.utils.spaces.space_utils import clip_action, unsquash_action

from . import environments
from .agent import Agent, EpisodeState, require_numbers
from .environments import Step
from .module_agent import ModuleAgent

# RLlib's connectors that filter and rescale, and those that only reshape data for a stateless module.
_SUPPORTED = """
    MeanStdFilter NormalizeAndClipActions AddObservationsFromEpisodesToBatch AddStatesFromEpisodesToBatch
    AddTimeDimToBatchAndZeroPad BatchIndividualItems GetActions ListifyDataForVectorEnv NumpyToTensor
    RemoveSingleTsTimeRankFromBatch TensorToNumpy UnBatchToIndividualItems
"""
_PROBES = 8


def fastest_agent(agent: ModuleAgent) -> Agent:
    """Return a direct agent if it acts as `agent` does on sample observations, or else `agent`."""
    connectors = [*agent.to_module.connectors, *agent.to_env.connectors]
    plain = (
        not (agent.multi_agent or agent.explore or agent.module.is_stateful())
        and all(type(one).__module__.startswith("ray.rllib.connectors.") for one in connectors)
        and all(type(one).__name__ in _SUPPORTED.split() for one in connectors)
        and type(agent.observation_space).__name__ == "Box"
        and type(agent.action_space).__name__ in ("Box", "Discrete")
    )
    if not plain:
        return agent
    try:
        shortcut = _DirectAgent(agent, connectors)
        agent.observation_space.seed(0)
        probes = [agent.observation_space.sample() for _ in range(_PROBES)]
        slow, quick = (a.act([a.begin(agent, one, {}, 0) for one in probes]) for a in (agent, shortcut))
        return shortcut if np.array_equal(slow, quick) else agent
    except Exception:  # a model may reject a sampled observation; a real fault shows again in play
        return agent


class _LastObservation(EpisodeState):
    def __init__(self, observation: Any, space: Any) -> None:
        self._space = space
        self.observation = environments.in_space(observation, space)

    def observe(self, step: Step) -> None:
        self.observation = np.array(step.observation, self._space.dtype)


class _DirectAgent(Agent):
    multi_agent = False

    def __init__(self, agent: ModuleAgent, connectors: Sequence[Any]) -> None:
        self.environment, self.generators, self._original = agent.environment, agent.generators, agent
        self._module = agent.module
        self._space = agent.action_space
        self._filters = [one._filters[None] for one in connectors if type(one).__name__ == "MeanStdFilter"]
        self._rescale = None
        for connector in connectors:
            if type(connector).__name__ == "NormalizeAndClipActions" and type(self._space).__name__ == "Box":
                clip = clip_action if connector.clip_actions else None
                self._rescale = unsquash_action if connector.normalize_actions else clip

    def create_env(self) -> Any:
        return self._original.create_env()

    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState:
        return _LastObservation(observation, env.observation_space)

    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        observations = [state.observation for state in episode_states]
        for normalise in self._filters:
            observations = [normalise(observation, update=False) for observation in observations]
        batch = torch.from_numpy(np.array(observations))
        inputs = {"obs": batch.float() if batch.is_floating_point() else batch}
        with torch.no_grad():
            actions = self._chosen(self._module.forward_inference(inputs)).numpy()
        return list(actions if self._rescale is None else self._rescale(actions, self._space))

    def _chosen(self, output: dict[str, Any]) -> Any:
        if "actions" in output:
            return output["actions"]
        inputs = output["action_dist_inputs"]
        require_numbers(inputs)
        distribution = self._module.get_inference_action_dist_cls()
        if distribution.__name__ == "TorchCategorical":
            return inputs.argmax(-1)
        return distribution.from_logits(inputs).to_deterministic().sample()
