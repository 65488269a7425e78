"""Runs a request to ship: plays the checkpoint, exports its policy, and checks the export."""

from __future__ import annotations

import base64
import json
import platform
import runpy
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, Sequence

import torch

from ..failure import DAMAGE_ADVICE, EMPTY_FILTER, Failed, describe, failing_as
from ..layout import Layout
from ..module_agent import ModuleAgent
from ..tensor_connectors import Unsupported
from ..tensor_policy import TensorPolicy
from .check import check
from .description import env_fields, space_fields
from .graph import Graph
from .reference import trajectories
from .requirements import COPY_ADVICE, PACKAGES, pins, pip_install

_OLDEST_TORCH = "2.6"  # The graph is written by torch's newer exporter, which older releases lack in part.


def ship(layout: Layout, request: dict[str, Any], warnings: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield the events. `shipped` has the `onnx` file in base64, policy.json's `fields`, and `warnings`."""
    if torch.__version__ < _OLDEST_TORCH:
        cause = (
            f"Shipping needs torch {_OLDEST_TORCH} or newer, and {sys.executable} has {torch.__version__}."
        )
        raise Failed(
            "export", cause, f"Install it in a copy of that environment: {pip_install('-U', 'torch')}"
        )
    with failing_as("checkpoint", "Restoring failed", DAMAGE_ADVICE):
        agent = ModuleAgent(layout.path, request)
    if agent.has_empty_filter:
        raise Failed("export", *EMPTY_FILTER)
    name = _policy_to_ship(agent)
    module = agent.module[name] if agent.multi_agent else agent.module
    _show_q_values(module)
    env = agent.create_env()
    try:
        played = list(trajectories(agent, env, name, request))
        if not played:
            cause = f"The policy {name} played no agent in {len(request['seeds'])} episodes."
            raise Failed("policy", cause, "Choose another (`rltui eval --policy`).")
        agents = sorted({one.agent for one in played}, key=str)
        spaces, about_env = _spaces_of(agent, env, agents[0]), env_fields(agent.environment, env)
    finally:
        with suppress(Exception):
            env.close()
    yield {"event": "exporting"}
    with _exporting():
        observations, actions = space_fields(spaces[0], "observation"), space_fields(spaces[1], "action")
        network = _Member(agent.module, name) if agent.multi_agent else module
        policy = TensorPolicy(network, agent.to_module, agent.to_env, agents)
        graph = Graph(policy, observations, actions, has_outputs=played[0].turns[0].outputs is not None)
        model = graph.exported()
        fields = {"observation_space": observations, "action_space": actions, "graph": graph.fields(agents)}
    running = failing_as("export", "Running the exported policy failed", COPY_ADVICE)
    with tempfile.TemporaryDirectory(prefix="rltui-") as folder, running:
        fields["check"] = check(_written(Path(folder), model, fields), played, policy)
    about = {
        "module": type(module).__name__,
        "policy": name if agent.multi_agent else None,
        "agents": [str(one) for one in agents] if agent.multi_agent else [],
    }
    yield {
        "event": "shipped",
        "onnx": base64.b64encode(model).decode(),
        "fields": {**about, "env": about_env, **fields, "versions": _versions()},
        "warnings": [*agent.environment.warnings, *warnings],
    }


def _policy_to_ship(agent: ModuleAgent) -> str:
    if len(agent.scored) > 1:
        cause = f"It has several trained policies, and a folder holds one: {', '.join(sorted(agent.scored))}."
        raise Failed("policy", cause, "Choose it (`rltui eval --policy`).")
    return agent.scored[0] if agent.scored else "default_policy"


def _spaces_of(agent: ModuleAgent, env: Any, name: Any) -> tuple[Any, Any]:
    if not agent.multi_agent:
        return env.observation_space, env.action_space
    return agent.to_module.input_observation_space[name], agent.to_module.input_action_space[name]


def _show_q_values(module: Any) -> None:
    """Make a DQN, which returns only its choice, also return the Q-values that it chose by."""
    if not hasattr(module, "compute_q_values") or not hasattr(module, "uses_dueling"):
        return
    compute, forward, seen = module.compute_q_values, module._forward_inference, []

    def compute_q_values(*arguments: Any, **keywords: Any) -> Any:
        seen.append(compute(*arguments, **keywords))
        return seen[-1]

    def forward_inference(*arguments: Any, **keywords: Any) -> Any:
        outputs = forward(*arguments, **keywords)
        shown = {"action_dist_inputs": seen[-1]["qf_preds"]} if seen else {}
        seen.clear()
        return {**shown, **outputs}

    module.compute_q_values, module._forward_inference = compute_q_values, forward_inference


class _Member(torch.nn.Module):  # type: ignore[misc]
    """One policy of a `MultiRLModule`, called through that, since it may add a shared encoder."""

    def __init__(self, team: Any, name: str) -> None:
        super().__init__()
        if not isinstance(team[name], torch.nn.Module):
            raise Unsupported(f"{type(team[name]).__name__} is not a torch module")
        members = (team[other] for other in team.keys())  # noqa: SIM118
        self.members = torch.nn.ModuleList([one for one in members if isinstance(one, torch.nn.Module)])
        self.forward_inference = lambda inputs: team.forward_inference({name: inputs})[name]
        for method in ("is_stateful", "get_initial_state", "get_inference_action_dist_cls"):
            setattr(self, method, getattr(team[name], method))


@contextmanager
def _exporting() -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise Failed("export", f"It cannot be shipped: {error}.", COPY_ADVICE) from None
    except MemoryError:
        raise
    except Exception as error:
        # The exporter wraps the real cause in a page of advice for torch's own developers.
        *_, cause = _causes(error)
        advice = "A graph cannot hold numpy code, or Python that branches on a tensor's values."
        if isinstance(cause, ImportError) and "onnx" in str(cause):
            upgrade = pip_install("--upgrade", "onnxscript", *pins())
            advice = f"This torch most likely needs a newer onnxscript. Run: {upgrade}"
            raise Failed("export", f"The exporter cannot start: {describe(cause)}.", advice) from cause
        raise Failed(
            "export", f"Exporting the module failed: {describe(cause)}.", f"{advice} {COPY_ADVICE}"
        ) from cause


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _written(folder: Path, model: bytes, fields: dict[str, Any]) -> Any:
    """Write the files that will be shipped, and return their `Policy` class."""
    (folder / "policy.onnx").write_bytes(model)
    (folder / "policy.json").write_text(json.dumps(fields))
    return runpy.run_path(shutil.copy(str(Path(__file__).with_name("policy.py")), str(folder)))["Policy"]


def _versions() -> dict[str, str]:
    names = ("ray", "torch", "gymnasium", "numpy", *PACKAGES)
    return {
        "python": platform.python_version(),
        **{name: str(__import__(name).__version__) for name in names},
    }
