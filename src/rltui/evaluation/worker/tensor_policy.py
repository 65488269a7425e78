"""A greedy policy as one pure torch module, from the env's observation to the action that the env takes.

It holds no episodes and never branches on a tensor's values, so `torch.export` can trace it.
"""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import torch
import tree

from .tensor_connectors import (
    SOLE_AGENT,
    Flatten,
    FrameStack,
    MeanStd,
    PreviousSteps,
    State,
    TensorConnector,
    Unsupported,
    map_parts,
    rescaler_of,
    tensor_of,
)

_CONNECTORS = {
    "FlattenObservations": Flatten,
    "MeanStdFilter": MeanStd,
    "PrevActionsPrevRewards": PreviousSteps,
    "FrameStacking": FrameStack,
    "_FrameStacking": FrameStack,
}
_FILL_THE_BATCH = ("AddObservationsFromEpisodesToBatch", "FrameStacking", "_FrameStacking")
"""After one of these, a change to an episode's observation no longer reaches the network."""
_ONLY_MOVE_DATA = """
    AddObservationsFromEpisodesToBatch AddStatesFromEpisodesToBatch AddTimeDimToBatchAndZeroPad
    AgentToModuleMapping BatchIndividualItems GetActions ListifyDataForVectorEnv ModuleToAgentUnmapping
    NumpyToTensor RemoveSingleTsTimeRankFromBatch TensorToNumpy UnBatchToIndividualItems
"""
_SWITCHES_MODE = "ray.rllib.core.rl_module.torch.torch_rl_module"


class TensorPolicy(torch.nn.Module):  # type: ignore[misc]
    """Takes a restored RLModule and its pipelines. Raises `Unsupported` if a part has no tensor version.

    In a multi-agent run, `agents` are those that the module plays.
    """

    def __init__(self, module: Any, to_module: Any, to_env: Any, agents: Sequence[Any] = SOLE_AGENT) -> None:
        super().__init__()
        if not isinstance(module, torch.nn.Module):
            raise Unsupported(f"{type(module).__name__} is not a torch module")
        self.module = module.eval()
        self._connectors = _tensor_connectors(to_module, agents)
        self._rescale = _rescaler(to_env, agents)
        self._recurrent = module.is_stateful()
        self._first_memory = module.get_initial_state() if self._recurrent else {}
        paths = [path for path, _ in tree.flatten_with_path(self._first_memory)]
        self._memory_names = ["_".join(map(str, ("memory", *path))) for path in paths]
        self._memory_layout = tree.unflatten_as(self._first_memory, self._memory_names)
        self.history = max([int(self._recurrent), *(one.history for one in self._connectors)])
        """The number of steps after which every part of the state has been used."""
        self.uses_actions = any(one.uses_actions for one in self._connectors)
        self.uses_rewards = any(one.uses_rewards for one in self._connectors)

    def initial_state(self, batch_size: int) -> State:
        """Return the state of this many new episodes."""
        state = dict(zip(self._memory_names, map(_as_input, tree.flatten(self._first_memory))))
        for connector in self._connectors:
            state.update(connector.initial_state())
        return {name: torch.stack([one] * batch_size) for name, one in state.items()}

    def forward(self, observation: Any, reward: Any, state: State) -> tuple[Any, dict[str, Any], State]:
        """Return the env's action, the network's outputs and the next state.

        The observation has the nesting and dtypes of the env's space. The reward is that of the step before,
        or 0 at an episode's start. The first axis of every tensor is the batch.
        """
        inputs, next_state = self.before_network(observation, reward, state)
        # This version of `forward_inference` only adds a slow switch to eval mode, which the module is in.
        switches = self.module.forward_inference.__module__ == _SWITCHES_MODE
        outputs = (self.module._forward_inference if switches else self.module.forward_inference)(inputs)
        return self.after_network(outputs, state, next_state)

    def before_network(self, observation: Any, reward: Any, state: State) -> tuple[dict[str, Any], State]:
        """Return the network's inputs, and the part of the next state that is known by then."""
        next_state: State = {}
        for connector in self._connectors:
            observation = connector.transform(observation, reward, state, next_state)
        observation = map_parts(_as_input, observation)
        if not self._recurrent:
            return {"obs": observation}, next_state
        with_time = map_parts(lambda part: part.unsqueeze(1), observation)
        return {"obs": with_time, "state_in": map_parts(state.get, self._memory_layout)}, next_state

    def after_network(
        self, outputs: dict[str, Any], state: State, next_state: State
    ) -> tuple[Any, dict[str, Any], State]:
        """Return what `forward` does, given the network's raw outputs."""
        action = outputs["actions"] if "actions" in outputs else self._greedy(outputs["action_dist_inputs"])
        shown = {name: part for name, part in outputs.items() if name in ("action_dist_inputs", "actions")}
        next_state = dict(next_state)
        if self._recurrent:
            action, shown = map_parts(lambda part: part.squeeze(1), (action, shown))
            next_state.update(zip(self._memory_names, map(_reduced, tree.flatten(outputs["state_out"]))))
        action = map_parts(_reduced, action)
        for connector in self._connectors:
            connector.remember(action, state, next_state)
        return self._rescale(action), shown, {name: next_state[name] for name in state}

    def action_for(self, distribution_inputs: Any) -> Any:
        """Return the env's action for these outputs of the network."""
        return self._rescale(map_parts(_reduced, self._greedy(distribution_inputs)))

    def _greedy(self, inputs: Any) -> Any:
        distribution = self.module.get_inference_action_dist_cls()
        # Building a distribution takes longer than a small network, so the two common ones are spelled out.
        name = distribution.__name__ if distribution.__module__.startswith("ray.rllib.") else None
        if name == "TorchCategorical":
            return inputs.argmax(-1)
        if name == "TorchDiagGaussian":
            return inputs.chunk(2, -1)[0]
        return distribution.from_logits(inputs).to_deterministic().sample()


def _tensor_connectors(pipeline: Any, agents: Sequence[Any]) -> list[TensorConnector]:
    connectors: list[TensorConnector] = []
    filler = None
    for connector in pipeline.connectors:
        name = _standard_name(connector, *_CONNECTORS)
        if name in _CONNECTORS:
            if filler:
                raise Unsupported(f"the connector {name} comes after {filler}")
            connectors.append(_CONNECTORS[name](connector, f"connector_{len(connectors)}_", agents))
        filler = name if name in _FILL_THE_BATCH else filler
    return connectors


def _rescaler(pipeline: Any, agents: Sequence[Any]) -> Callable[[Any], Any]:
    rescaling = "NormalizeAndClipActions"
    found = [one for one in pipeline.connectors if _standard_name(one, rescaling) == rescaling]
    # Each starts from the network's action, so the last one that does anything decides.
    active = [one for one in found if one.normalize_actions or one.clip_actions]
    return rescaler_of(active[-1], agents) if active else lambda action: action


def _standard_name(connector: Any, *supported: str) -> str:
    kind = type(connector)
    known = kind.__name__ in (*supported, *_ONLY_MOVE_DATA.split())
    if not known or not kind.__module__.startswith("ray.rllib.connectors."):
        raise Unsupported(f"the connector {kind.__module__}.{kind.__name__} has no tensor version")
    return kind.__name__


def _as_input(values: Any) -> Any:
    """Convert as RLlib's `NumpyToTensor` does."""
    values = tensor_of(values) if isinstance(values, (np.ndarray, np.generic)) else values
    return values.float() if values.dtype == torch.float64 else values


def _reduced(values: Any) -> Any:
    """Convert as RLlib's `TensorToNumpy` does."""
    if values.is_floating_point():
        return values.float()
    return values.int() if values.dtype == torch.int64 else values
