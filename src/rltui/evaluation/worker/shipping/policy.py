"""A trained policy that needs only numpy and onnxruntime. See README.md in this folder."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


class Policy:
    """Plays one episode of one agent at a time, and always takes the action that it thinks best.

    `agent` is needed only if policy.json lists `graph.agents`, whose observations are filtered differently.
    """

    def __init__(self, agent: Any = None, *, threads: int = 1) -> None:
        folder = Path(__file__).resolve().parent
        self.about = json.loads((folder / "policy.json").read_text(encoding="utf-8"))
        self._graph = self.about["graph"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            str(folder / "policy.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self._output_names = [one.name for one in self._session.get_outputs()]
        self._agent = {}
        if self._graph["agents"]:
            if str(agent) not in self._graph["agents"]:
                raise ValueError(
                    f"Say which agent this plays: Policy(agent), with one of {self._graph['agents']}."
                )
            self._agent["agent"] = np.array([self._graph["agents"].index(str(agent))], np.int64)
        self.reset()

    def reset(self) -> None:
        """Forget the last episode. Call it before each new one."""
        self._state = {
            part["name"]: np.full([1, *part["shape"]], part["initial"], part["dtype"])
            for part in self._graph["state"]
        }
        self._is_first_step = True
        self.outputs: Any = None
        """The network's logits, Q-values, or means and log deviations, behind the last action."""

    def act(self, observation: Any, reward: float | None = None) -> Any:
        """Return the action for `env.step`, given the env's observation.

        `reward` is what the agent has earned since its last action. Only some policies need it.
        """
        inputs = {**self._state, **self._agent, **_inputs(self.about["observation_space"], observation)}
        if self._graph["needs_reward"]:
            if reward is None and not self._is_first_step:
                raise TypeError("This policy also sees the last reward. Call act(observation, reward).")
            inputs["reward"] = np.array(0.0 if self._is_first_step else reward, np.float64).reshape(1)
        # The runtime may turn NaN into a number, and so into an action that looks valid.
        for name, values in inputs.items():
            if values.dtype.kind == "f" and np.isnan(values).any():
                raise ValueError(f"{name} holds NaN, so the policy has no action to give.")
        outputs = dict(zip(self._output_names, self._session.run(None, inputs)))
        self._state = {name: outputs[f"next_{name}"] for name in self._state}
        self._is_first_step = False
        self.outputs = outputs["outputs"][0] if "outputs" in outputs else None
        return _action(self.about["action_space"], outputs)


def _inputs(space: dict[str, Any], observation: Any) -> dict[str, Any]:
    """Return the graph's input for each array in an observation."""
    inputs = {}
    for part in space.get("parts", ()):
        try:
            value = observation[part["key"]]
        except (LookupError, TypeError):
            raise ValueError(f"The observation lacks the part {part['key']!r}. See README.md.") from None
        inputs.update(_inputs(part, value))
    if "parts" in space:
        return inputs
    array = np.asarray(observation, space["dtype"])
    if list(array.shape) != space["shape"]:
        raise ValueError(
            f"{space['name']} has the shape {array.shape}, but the policy takes {tuple(space['shape'])}. "
            "Give one observation, from an env with the wrappers that README.md lists."
        )
    return {space["name"]: array[np.newaxis]}


def _action(space: dict[str, Any], outputs: dict[str, Any]) -> Any:
    if "parts" not in space:
        return outputs[space["name"]][0]
    parts = {part["key"]: _action(part, outputs) for part in space["parts"]}
    return parts if space["type"] == "Dict" else tuple(parts.values())
