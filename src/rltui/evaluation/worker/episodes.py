"""Plays seeded episodes side by side. Each runs to its end, so short episodes are not favoured."""

from __future__ import annotations

import math
import time
from collections import deque
from contextlib import suppress
from typing import Any, Iterator, Sequence

from . import seeding
from .agent import Agent
from .failure import Failed
from .rollout import Rollout

BATCH = 32
WIDE_BATCH = 128
"""For an env that is quick to create and has quick episodes. There, calling the network costs most."""
_QUICK_CREATION_SECONDS = 0.005
_WIDE_BATCH_SECONDS = 2.0
_CREATION_SECONDS = 2.0
"""The time allowed for creating copies of the environment, since some simulators start slowly."""
_PROGRESS_SECONDS = 0.5
_REFILL_STEPS = 20_000
_REFILL_SECONDS = 1.0
"""A batch starts no more episodes after either of these, because only whole batches count.

A fast env reaches the steps first, so its batches, and with them the rounding, seldom depend on timing.
"""


class EpisodeRunner:
    """A restored agent with its copies of the environment."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._envs: list[Any] = []
        self._capacity = BATCH if _batches(agent) else 1
        self._may_widen = False

    def play(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        waiting = deque(request["seeds"])
        unreported = deque(waiting)
        early: list[int] = []  # The seeds that have ended before one that comes before them.
        while waiting:
            wanted = 1 if request["singly"] else min(len(waiting), self._capacity)
            yield {"event": "batch", "size": wanted}
            for event in self._play_batch(self._envs[: self._create_envs(wanted)], waiting, request):
                if event["event"] == "episode":
                    early.append(event["seed"])
                    while unreported and unreported[0] in early:
                        early.remove(unreported.popleft())
                    event["more"] = event["more"] or bool(early)
                yield event

    def switch_to(self, agent: Agent) -> None:
        """Play this agent from now on if it can use these envs, which saves creating them again."""
        same_env = agent.env_key is not None and agent.env_key == self.agent.env_key
        if same_env and _batches(agent) == _batches(self.agent):
            self.agent = agent

    def close(self) -> None:
        for env in self._envs:
            with suppress(Exception):
                env.close()

    def _create_envs(self, wanted: int) -> int:
        """Create up to `wanted` copies of the environment, and return how many can be used."""
        deadline = time.monotonic() + _CREATION_SECONDS
        while len(self._envs) < min(wanted, self._capacity):
            seeding.seed_all(0)
            began = time.monotonic()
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
                self._may_widen = self._may_widen or time.monotonic() < began + _QUICK_CREATION_SECONDS
            if refused or time.monotonic() > deadline:
                self._capacity, self._may_widen = len(self._envs), False
        return min(wanted, self._capacity)

    def _play_batch(
        self, envs: Sequence[Any], waiting: deque[int], request: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """Take seeds from `waiting`, and yield their episodes as they end.

        For a while, an env whose episode ends takes the next seed, so that few steps serve only one episode.
        If the episodes share a random generator, the unfinished ones go back, to be played singly.
        """
        limits = request["max_steps"], request["step_limit"]
        rollouts = [Rollout(self.agent, env, waiting.popleft(), *limits) for env in envs]
        together, shared = len(envs) > 1, self._shared_generators()
        detector = seeding.DrawDetector(shared) if together else None
        began = now = time.monotonic()
        steps, longest, quickest_step = 0, 0, math.inf
        next_progress = began + _PROGRESS_SECONDS
        while rollouts:
            for rollout, action in zip(rollouts, self.agent.act([rollout.state for rollout in rollouts])):
                rollout.advance(action)
            steps += len(rollouts)
            before, now = now, time.monotonic()
            longest = max(longest, rollouts[0].steps)
            quickest_step = min(quickest_step, (now - before) / len(rollouts))
            if now > next_progress:
                next_progress = now + _PROGRESS_SECONDS
                yield {"event": "progress", "step": rollouts[0].steps}
            ended = [rollout for rollout in rollouts if rollout.over]
            # A draw shows until the next seeding, so check only after the first step and before a result.
            if not ended and steps > len(envs):
                continue
            if detector and detector.has_drawn():
                self._capacity, self.agent.shares_generators = 1, True
                waiting.extendleft(rollout.seed for rollout in reversed(rollouts))
                return
            rollouts = [rollout for rollout in rollouts if not rollout.over]
            refills = together and steps < _REFILL_STEPS and now < began + _REFILL_SECONDS
            for rollout in ended:
                goes_on = bool(refills and waiting)
                yield {**rollout.event(), "more": goes_on or bool(rollouts) or rollout is not ended[-1]}
                if goes_on:
                    rollouts.append(Rollout(self.agent, rollout.env, waiting.popleft(), *limits))
            detector = detector and seeding.DrawDetector(shared)
        if self._may_widen and len(envs) >= BATCH:
            # The quickest step is the one that the machine's load has slowed least.
            is_quick = WIDE_BATCH * longest * quickest_step < _WIDE_BATCH_SECONDS
            self._capacity = WIDE_BATCH if is_quick else BATCH

    def _shared_generators(self) -> list[Any]:
        """Return the agent's generators, and the spaces that the envs share, as those of a class."""
        first, last = (seeding.spaces_of(env) for env in (self._envs[0], self._envs[-1]))
        return [*self.agent.generators, *(space for space, other in zip(first, last) if space is other)]


def _batches(agent: Agent) -> bool:
    return agent.batches and not (agent.seats_keep_state or agent.shares_generators)


def _innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)
