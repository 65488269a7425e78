"""Plays seeded episodes side by side. Each runs to its end, so short episodes are not favoured."""

from __future__ import annotations

import math
import pickle
import random
import sys
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any, Iterator, Sequence

import numpy as np

from . import environments
from .agent import Agent
from .failure import DIVERGED_ADVICE, Failed

BATCH = 32
ENDLESS_STEPS = 100_000
"""Without --max-steps, an episode this long is taken never to end. Atari's limit is 27,000."""
_LONG_STEPS = 5_000
"""If no episode has ended by this step, the first continues alone, to detect an endless one sooner."""
_CREATION_SECONDS = 2.0
"""The time allowed for creating copies of the environment, since some simulators start slowly."""


class Rollout:
    """One episode in progress."""

    def __init__(self, agent: Agent, env: Any, seed: int, max_steps: int | None) -> None:
        self.agent, self.env, self.seed = agent, env, seed
        self.max_steps = max_steps
        self.steps = 0
        self.score = 0.0
        self.by_policy: dict[str, float] = defaultdict(float)
        self.over = self.cut = False
        _seed_shared_generators(seed)
        self.state = agent.begin(env, *environments.reset(env, seed))

    def advance(self, action: Any) -> None:
        if not _is_finite(action):
            cause = f"The policy chose a NaN or infinite action at step {self.steps + 1} of seed {self.seed}."
            raise Failed("episode", cause, DIVERGED_ADVICE)
        step = environments.step(self.env, action)
        self.state.observe(step)
        self.steps += 1
        if self.agent.multi_agent:
            for agent_id, reward in step.reward.items():
                self.score += float(reward)
                self.by_policy[self.state.policy_of(agent_id)] += float(reward)
            self.over = bool(step.terminated.get("__all__") or step.truncated.get("__all__"))
        else:
            self.score += float(step.reward)
            self.over = bool(step.terminated or step.truncated)
        if not math.isfinite(self.score):
            cause = f"The environment gave a NaN or infinite reward at step {self.steps} of seed {self.seed}."
            raise Failed("episode", cause, "Check the environment's reward.")
        self._apply_limits()

    def _apply_limits(self) -> None:
        self.over = self.over or self.steps == self.agent.horizon
        if self.over:
            return
        if self.steps == self.max_steps:
            self.over = self.cut = True
        elif self.max_steps is None and self.steps == ENDLESS_STEPS:
            cause = f"The episode of seed {self.seed} had not ended after {ENDLESS_STEPS:,} steps."
            raise Failed("episode", cause, "Score episodes up to a length (`rltui eval --max-steps`).")

    def event(self) -> dict[str, Any]:
        fields = {"seed": self.seed, "score": self.score, "steps": self.steps, "cut": self.cut}
        return {"event": "episode", "by_policy": dict(self.by_policy), **fields}


class EpisodeRunner:
    """A restored agent with its copies of the environment."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._envs: list[Any] = []
        self._capacity = BATCH if agent.batches else 1

    def play(self, seeds: Sequence[int], max_steps: int | None) -> Iterator[dict[str, Any]]:
        waiting = list(seeds)
        while waiting:
            batch = waiting[: self._create_envs(len(waiting))]
            for count, rollout in enumerate(self._play_batch(batch, max_steps), 1):
                waiting.remove(rollout.seed)
                yield {**rollout.event(), "more": count < len(batch)}

    def close(self) -> None:
        for env in self._envs:
            with suppress(Exception):
                env.close()

    def _create_envs(self, wanted: int) -> int:
        """Create up to `wanted` copies of the environment, and return how many can be used."""
        deadline = time.monotonic() + _CREATION_SECONDS
        while len(self._envs) < min(wanted, self._capacity):
            _seed_shared_generators(0)
            try:
                env = self.agent.environment.create()
            except Failed:
                if not self._envs:
                    raise
                env = None  # a simulator that holds a port or a licence
            # A creator may hand out the same object every time.
            refused = env is None or any(_innermost(env) is _innermost(other) for other in self._envs)
            if not refused:
                self._envs.append(env)
            if refused or time.monotonic() > deadline:
                self._capacity = len(self._envs)
        return min(wanted, self._capacity)

    def _play_batch(self, seeds: Sequence[int], max_steps: int | None) -> Iterator[Rollout]:
        """Yield episodes as they end. Stop if they share a random generator; they are then played singly."""
        rollouts = [Rollout(self.agent, env, seed, max_steps) for env, seed in zip(self._envs, seeds)]
        generators = _shared_generators() if len(seeds) > 1 else None
        while rollouts:
            may_be_endless = len(rollouts) == len(seeds) and rollouts[0].steps >= _LONG_STEPS
            moving = rollouts[:1] if may_be_endless else rollouts
            for rollout, action in zip(moving, self.agent.act([rollout.state for rollout in moving])):
                rollout.advance(action)
            ended = [rollout for rollout in moving if rollout.over]
            # A draw changes the generator for good, so check only after the first step and before a result.
            if generators and (ended or rollouts[0].steps == 1) and generators != _shared_generators():
                self._capacity = 1
                return
            yield from ended
            rollouts = [rollout for rollout in rollouts if not rollout.over]


def _innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _is_finite(action: Any) -> bool:
    if isinstance(action, (int, np.integer)):
        return True
    if isinstance(action, (dict, tuple, list)):
        return all(map(_is_finite, action.values() if isinstance(action, dict) else action))
    values = np.asarray(action)
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


def _seed_shared_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)


def _shared_generators() -> bytes:
    torch = sys.modules.get("torch")
    torch_state = torch.get_rng_state().numpy().tobytes() if torch else None
    return pickle.dumps((random.getstate(), np.random.get_state(), torch_state))
