"""Runs one request and yields its events, in a local worker or in a Ray task."""

from __future__ import annotations

import gc
import os
import sys
from typing import TYPE_CHECKING, Any, Iterator

from . import command
from .failure import DAMAGE_ADVICE, PYTHON_ADVICE, Failed, failing_as
from .guard.loader import installed_guard
from .guard.rules import Rules
from .imports import import_users_code
from .layout import Layout, layout_of, require_same_ray
from .restored import RestoredAgents
from .script_command import ScriptCommand
from .shipping.requirements import require_exporter

if TYPE_CHECKING:
    from .agent import Agent
    from .episodes import EpisodeRunner
    from .match import Arena
    from .script_run import ScriptRun
    from .seats import Contestant


class Jobs:
    """Keeps restored checkpoints, because a race asks each for more episodes many times."""

    def __init__(self) -> None:
        self._runner: EpisodeRunner | None = None
        self._arena: Arena | None = None
        self._agents: RestoredAgents[Agent] = RestoredAgents()
        # Cross-play changes which policy plays which agent, so it shares no agent with other requests.
        self._contestants: RestoredAgents[Contestant] = RestoredAgents()
        self._rules: Rules | None = None
        self._script: ScriptRun | None = None

    def events(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        try:
            with failing_as("episode", "Playing failed", "Check the environment, or try another checkpoint."):
                yield from self._play(request)
        except Failed as failure:
            self.close()
            self._agents.clear()
            self._contestants.clear()
            last = failure.event()
        else:
            last = {"event": "done"}
        if self._rules is not None and (self._rules.skipped or self._rules.endings):
            yield {"event": "guarded", "skipped": self._rules.skipped, "endings": self._rules.endings}
            if self._rules.endings and last.get("kind") == "module":
                last["cause"] += f" Nothing after {self._rules.endings[-1]} was run."
        yield last

    def close(self) -> None:
        for holder_of_envs in (self._runner, self._arena):
            if holder_of_envs is not None:
                holder_of_envs.close()
        self._runner = self._arena = None

    def leave(self, folder: str) -> None:
        """Close, and let this folder of copies be removed. The guard took them for an experiment."""
        self.close()
        if self._rules is not None:
            self._rules.forget(folder)

    def _play(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if request["command"]:
            yield {"event": "loaded", "route": "", "scored": [], "warnings": []}
            yield from command.play(request["command"], request["path"], request["seeds"])
            return
        layout = layout_of(request["path"])
        if request.get("ship"):
            require_exporter(layout)
        _import_rllib(layout, request)
        yield {"event": "started"}
        from . import episodes, rendering

        self._rules = installed_guard().rules
        self._rules.protect([*request["protected"], os.path.dirname(request["path"])])
        if request["folder"] and request["folder"] not in sys.path:
            # As for a training script, but only now, so that a `tree.py` there cannot hide RLlib's.
            sys.path.insert(0, request["folder"])
        yield from self._run_users_code(request)
        if request.get("pair"):
            yield from self._play_pair(request)
            return
        if request.get("ship"):
            from .shipping.job import ship

            self.close()
            yield from ship(layout, request, self._script.warnings if self._script else ())
            return
        agent = self._agents.get(request)
        if agent is not None and self._runner is not None:
            self._runner.switch_to(agent)
        if self._runner is None or self._runner.agent is not agent:
            self.close()  # Only one checkpoint's envs are open, since a simulator may hold a port.
            if agent is None:
                agent = _restore(layout, request)
                if not agent.seats_keep_state:
                    self._agents.add(request, agent)
            self._runner = episodes.EpisodeRunner(agent)
        agent = self._runner.agent
        warnings = [*agent.environment.warnings, *(self._script.warnings if self._script else ())]
        about = {"route": agent.environment.route, "stage": agent.environment.stage, "warnings": warnings}
        yield {"event": "loaded", "scored": list(agent.scored), **about}
        if request["watch"]:
            yield from rendering.watch(agent, request["seeds"][0], request["max_steps"])
        else:
            yield from self._runner.play(request)

    def _play_pair(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Play the two checkpoints of `pair` against each other, in the env of the request's own."""
        from .match import Arena
        from .seats import Contestant

        contestants = []
        for own in (request, *({**request, **fields} for fields in request["pair"])):
            contestant = self._contestants.get(own)
            if contestant is None:
                self.close()
                yield from self._run_users_code(own)
                agent = _restore(layout_of(own["path"]), {**own, "policy": None})
                contestant = self._contestants.add(own, Contestant(agent, own["policy"]))
            contestants.append(contestant)
        host, *pair = contestants
        if self._arena is None or self._arena.host is not host:
            self.close()
            self._arena = Arena(host)
        about = host.about()
        about["warnings"] += self._script.warnings if self._script else ()
        yield {"event": "loaded", **about}
        yield from self._arena.play(pair, request)

    def _run_users_code(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        from .agent import keep_torch_on_one_cpu
        from .script import run_script

        keep_torch_on_one_cpu()
        for name in request["imports"]:
            import_users_code(name)
        # A script that was stopped early for one checkpoint may not have registered the next one's env.
        run = self._script
        if request["script"] and (run is None or not run.has_covered(request["needs"], request["path"])):
            yield {"event": "script"}
            self._script = run_script(
                ScriptCommand.parse(request["script"]), request["needs"], request["path"]
            )
            keep_torch_on_one_cpu()
            yield {"event": "started"}


def import_ray() -> Any:
    try:
        import ray
    except ImportError:
        advice = f"Install rltui with its `ray` extra. Or: {PYTHON_ADVICE}"
        raise Failed("python", f"Ray is not installed in {sys.executable}.", advice) from None
    return ray


def _import_rllib(layout: Layout, request: dict[str, Any]) -> None:
    first = "ray.rllib" not in sys.modules
    # These imports create a million permanent objects, and scanning them for garbage takes a second.
    gc.disable()
    try:
        ray = import_ray()
        if not request["ignore_version"]:
            require_same_ray(layout, ray.__version__, sys.executable)
        with failing_as("python", f"Importing RLlib in {sys.executable} failed", PYTHON_ADVICE):
            try:
                __import__("ray.rllib")
            except ImportError as error:
                raise RuntimeError(error) from error
        # A cluster's tasks would share one registry, in which each script would overwrite the others.
        sys.modules["ray.tune.registry"]._internal_kv_initialized = lambda: False  # type: ignore[attr-defined]
    finally:
        if first:
            gc.freeze()
        gc.enable()


def _restore(layout: Layout, request: dict[str, Any]) -> Agent:
    with failing_as("checkpoint", "Restoring failed", DAMAGE_ADVICE):
        if layout.kind == "modules":
            from .module_agent import ModuleAgent
            from .shortcut import fastest_agent

            agent = ModuleAgent(layout.path, request)
            return agent if request.get("pair") else fastest_agent(agent)
        from .policy_agent import PolicyAgent

        return PolicyAgent(layout, request)
