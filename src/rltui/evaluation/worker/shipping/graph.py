"""Turns a `TensorPolicy` into an ONNX graph whose inputs and outputs are flat and named."""

from __future__ import annotations

import functools
import operator
from contextlib import contextmanager
from typing import Any, Iterator, Sequence

import torch

from ..tensor_connectors import AGENT
from ..tensor_policy import TensorPolicy
from .description import arrays_of

_OPSET = 18  # The oldest that torch's exporter writes without converting, so that older runtimes can load it.
_TRACED_BATCH = 2  # The exporter takes a size of 1 for a constant.


class Graph(torch.nn.Module):  # type: ignore[misc]
    """Takes the described spaces. `has_outputs` says whether the module gives a distribution's inputs."""

    def __init__(self, policy: TensorPolicy, observations: Any, actions: Any, has_outputs: bool) -> None:
        super().__init__()
        self.policy = policy
        self.takes_batches = True
        self._observations, self._actions, self._has_outputs = observations, actions, has_outputs
        self._first_state = policy.initial_state(_TRACED_BATCH)
        self._carried = [name for name in self._first_state if name != AGENT]
        self._examples = {
            part["name"]: torch.zeros([_TRACED_BATCH, *part["shape"]], dtype=getattr(torch, part["dtype"]))
            for _, part in arrays_of(observations)
        }
        if policy.uses_rewards:
            self._examples["reward"] = torch.zeros(_TRACED_BATCH, dtype=torch.float64)
        self._examples.update(self._first_state)

    def forward(self, inputs: list[Any]) -> tuple[Any, ...]:
        named = dict(zip(self._examples, inputs))
        state = {name: named[name] for name in self._first_state}
        action, shown, state = self.policy(_nested(self._observations, named), named.get("reward"), state)
        actions = [_part_of(action, path, space) for path, space in arrays_of(self._actions)]
        outputs = [shown["action_dist_inputs"]] if self._has_outputs else []
        return (*actions, *outputs, *(state[name] for name in self._carried))

    def fields(self, agents: Sequence[Any]) -> dict[str, Any]:
        """Return what policy.py must know to feed the graph."""
        first = {name: self._first_state[name][0].detach().numpy() for name in self._carried}
        return {
            "takes_batches": self.takes_batches,
            "needs_reward": self.policy.uses_rewards,
            "agents": [str(agent) for agent in agents] if AGENT in self._first_state else [],
            "state": [
                {
                    "name": name,
                    "shape": list(values.shape),
                    "dtype": str(values.dtype),
                    "initial": values.tolist() if values.any() else 0,
                }
                for name, values in first.items()
            ],
        }

    def exported(self) -> bytes:
        """Return the ONNX file, and set `takes_batches`. The first axis of each array is the batch."""
        model = self._traced(_TRACED_BATCH)
        # If the module's code needs the batch's size as a number, the exporter silently fixes it.
        self.takes_batches = not any(one.type.tensor_type.shape.dim[0].dim_value for one in model.graph.input)
        model = model if self.takes_batches else self._traced(1)
        # These hold stack traces, with the paths of this machine.
        for holder in (model.graph, *model.graph.node):
            del holder.metadata_props[:]
        return bytes(model.SerializeToString())

    def _traced(self, size: int) -> Any:
        outputs = [part["name"] for _, part in arrays_of(self._actions)]
        outputs += ["outputs"] * self._has_outputs + [f"next_{name}" for name in self._carried]
        batch = torch.export.Dim("batch")
        with torch.no_grad(), _unchecked_distributions():
            return torch.onnx.export(
                self.eval(),
                ([example[:size] for example in self._examples.values()],),
                input_names=list(self._examples),
                output_names=outputs,
                dynamic_shapes=([{0: batch} for _ in self._examples],) if size > 1 else None,
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            ).model_proto


def _part_of(action: Any, path: tuple[Any, ...], space: dict[str, Any]) -> Any:
    """Return one array of the action. A choice gets its space's dtype, where RLlib would give an int32."""
    part = functools.reduce(operator.getitem, path, action)
    return part if space["type"] == "Box" else part.to(getattr(torch, space["dtype"]))


def _nested(space: dict[str, Any], named: dict[str, Any]) -> Any:
    if "parts" not in space:
        return named[space["name"]]
    parts = {part["key"]: _nested(part, named) for part in space["parts"]}
    return parts if space["type"] == "Dict" else tuple(parts.values())


@contextmanager
def _unchecked_distributions() -> Iterator[None]:
    """Keep torch's distributions from checking their arguments, since a trace cannot branch on values."""
    distribution = torch.distributions.Distribution
    before = distribution._validate_args
    distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        distribution.set_default_validate_args(before)
