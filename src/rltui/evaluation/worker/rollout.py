"""One episode in progress, and what is kept of it."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Iterator, Mapping

import numpy as np

from . import environments, seeding
from .agent import Agent
from .environments import Step
from .failure import DIVERGED_ADVICE, Failed

_MOST_INFO_KEYS = 64
_COMMON_INFO = "__common__"


class Rollout:
    """`max_steps` always cuts the episode, and `step_limit` only if the env has no time limit of its own."""

    def __init__(
        self, agent: Agent, env: Any, seed: int, max_steps: int | None, step_limit: int | None
    ) -> None:
        self.agent, self.env, self.seed = agent, env, seed
        limited = agent.horizon or environments.has_time_limit(env)
        self._last_step = max_steps or (None if limited else step_limit)
        self.steps = 0
        self.over = self.cut = False
        self._returns: dict[Any, float] = defaultdict(float)  # By agent; None is the sole agent.
        self._infos: dict[Any, Any] = {}
        seeding.seed_all(seed, agent.generators, seeding.spaces_of(env))
        self.state = agent.begin(env, *environments.reset(env, seed), seed)

    @property
    def score(self) -> float | None:
        """Return the return of the scored policies so far, or None if none of them has played."""
        scored = self._scored_agents()
        return sum(self._returns[one] for one in scored) if scored else None

    def advance(self, action: Any) -> None:
        if not _is_finite(action):
            cause = f"The policy chose a NaN or infinite action at step {self.steps + 1} of seed {self.seed}."
            raise Failed("episode", cause, DIVERGED_ADVICE)
        step = environments.step(self.env, action)
        self.state.observe(step)
        self.steps += 1
        if self.agent.multi_agent:
            self._count_agents(action, step)
        else:
            self._count(None, step.reward)
            self._infos[None], self.over = step.info, bool(step.terminated or step.truncated)
        self.over = self.over or self.steps == self.agent.horizon
        if not self.over and self.steps == self._last_step:
            self.over = self.cut = True

    def event(self) -> dict[str, Any]:
        by_policy: dict[str, float] = defaultdict(float)
        for agent_id in self._returns if self.agent.multi_agent else ():
            by_policy[self.state.policy_of(agent_id)] += self._returns[agent_id]
        fields = {"seed": self.seed, "score": self.score, "steps": self.steps, "cut": self.cut}
        return {"event": "episode", "by_policy": dict(by_policy), "info": self._last_info(), **fields}

    def _count_agents(self, actions: Mapping[Any, Any], step: Step) -> None:
        for agent_id in {**actions, **step.reward}:
            self._count(agent_id, step.reward.get(agent_id, 0.0))
        self._infos.update(step.info or {})
        self.over = bool(
            step.terminated.get("__all__") or step.truncated.get("__all__") or self.state.all_done
        )

    def _count(self, agent_id: Any, reward: Any) -> None:
        self._returns[agent_id] += float(reward.item() if isinstance(reward, np.ndarray) else reward)
        if not math.isfinite(self._returns[agent_id]):
            cause = f"The environment gave a NaN or infinite reward at step {self.steps} of seed {self.seed}."
            raise Failed("episode", cause, "Check the environment's reward.")

    def _scored_agents(self) -> list[Any]:
        if not self.agent.multi_agent:
            return [None]
        return [one for one in self._returns if self.state.policy_of(one) in self.agent.scored]

    def _last_info(self) -> dict[str, float]:
        """Return the numbers and flags of the last info. Those of several scored agents are averaged."""
        shared = {key: value for key, value in self._infos.items() if not isinstance(value, Mapping)}
        sources = [shared, self._infos.get(_COMMON_INFO), *map(self._infos.get, self._scored_agents())]
        values = defaultdict(list)
        for key, value in (pair for source in sources for pair in _figures(source)):
            values[key].append(value)
        kept = list(values.items())[:_MOST_INFO_KEYS]
        return {key: own[0] if len(set(own)) == 1 else sum(x / len(own) for x in own) for key, own in kept}


def _figures(info: Any, prefix: str = "", depth: int = 3) -> Iterator[tuple[str, float]]:
    for key, value in info.items() if isinstance(info, Mapping) and depth else ():
        if getattr(value, "shape", None) in ((), (1,)) and hasattr(value, "item"):
            value = value.item()
        if isinstance(value, bool):
            yield f"{prefix}{key}", value
        elif isinstance(value, (int, float)) and abs(value) < 1e300:  # not NaN either
            yield f"{prefix}{key}", float(value)
        else:
            yield from _figures(value, f"{prefix}{key}.", depth - 1)


def _is_finite(action: Any) -> bool:
    if isinstance(action, (int, np.integer)):
        return True
    if isinstance(action, (dict, tuple, list)):
        return all(map(_is_finite, action.values() if isinstance(action, dict) else action))
    values = np.asarray(action)
    if values.dtype.kind != "f":
        return True
    # For the few numbers of a usual action, Python is faster than numpy.
    return all(map(math.isfinite, values.flat)) if values.size < 16 else bool(np.isfinite(values).all())
