"""Plays seeded episodes side by side. Each runs to its end, so short episodes are not favoured."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any, Iterator, Sequence

from . import seeding
from .agent import Agent
from .failure import Failed
from .rollout import Rollout

BATCH = 32
_CREATION_SECONDS = 2.0
"""The time allowed for creating copies of the environment, since some simulators start slowly."""
_PROGRESS_SECONDS = 0.5


class EpisodeRunner:
    """A restored agent with its copies of the environment."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._envs: list[Any] = []
        self._capacity = BATCH if agent.batches and not agent.seats_keep_state else 1
        self._next_progress = 0.0

    def play(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        waiting = list(request["seeds"])
        while waiting:
            wanted = 1 if request["singly"] else min(len(waiting), self._capacity)
            yield {"event": "batch", "size": wanted}
            batch = waiting[: self._create_envs(wanted)]
            for event in self._play_batch(batch, request):
                if event["event"] == "episode":
                    waiting.remove(event["seed"])
                    event["more"] = any(seed in waiting for seed in batch)
                yield event

    def close(self) -> None:
        for env in self._envs:
            with suppress(Exception):
                env.close()

    def _create_envs(self, wanted: int) -> int:
        """Create up to `wanted` copies of the environment, and return how many can be used."""
        deadline = time.monotonic() + _CREATION_SECONDS
        while len(self._envs) < min(wanted, self._capacity):
            seeding.seed_all(0)
            try:
                env = self.agent.create_env()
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

    def _play_batch(self, seeds: Sequence[int], request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield episodes as they end. Stop if they share a random generator; they are then played singly."""
        limits = request["max_steps"], request["step_limit"]
        rollouts = [Rollout(self.agent, env, seed, *limits) for env, seed in zip(self._envs, seeds)]
        shared = self._shared_generators()
        state = seeding.state_of(shared) if len(seeds) > 1 else None
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS
        while rollouts:
            for rollout, action in zip(rollouts, self.agent.act([rollout.state for rollout in rollouts])):
                rollout.advance(action)
            ended = [rollout for rollout in rollouts if rollout.over]
            # A draw changes the generator for good, so check only after the first step and before a result.
            if state and (ended or rollouts[0].steps == 1) and state != seeding.state_of(shared):
                self._capacity = 1
                return
            if time.monotonic() > self._next_progress:
                self._next_progress = time.monotonic() + _PROGRESS_SECONDS
                yield {"event": "progress", "step": rollouts[0].steps}
            yield from (rollout.event() for rollout in ended)
            rollouts = [rollout for rollout in rollouts if not rollout.over]

    def _shared_generators(self) -> list[Any]:
        """Return the agent's generators, and the spaces that the envs share, as those of a class."""
        first, last = (seeding.spaces_of(env) for env in (self._envs[0], self._envs[-1]))
        return [*self.agent.generators, *(space for space, other in zip(first, last) if space is other)]


def _innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)
