"""A cache of restored checkpoints. Restoring one takes longer than many of its episodes."""

from __future__ import annotations

import json
from typing import Any, Generic, Mapping, TypeVar

Kept = TypeVar("Kept")

_KEY_FIELDS = "path content algorithm ignore_version explore env env_config env_from policy"
_MOST_BYTES = 1 << 30


class RestoredAgents(Generic[Kept]):
    """Once the worker has grown by a gigabyte, each new agent replaces the one that was used longest ago."""

    def __init__(self) -> None:
        self._agents: dict[str, Kept] = {}
        self._first_size: int | None = None

    def get(self, request: Mapping[str, Any]) -> Kept | None:
        agent = self._agents.pop(_key(request), None)
        if agent is not None:
            self._agents[_key(request)] = agent
        return agent

    def add(self, request: Mapping[str, Any], agent: Kept) -> Kept:
        import psutil  # Ray brings it

        size = psutil.Process().memory_info().rss
        self._first_size = self._first_size or size
        if self._agents and size > self._first_size + _MOST_BYTES:
            del self._agents[next(iter(self._agents))]
        self._agents[_key(request)] = agent
        return agent

    def clear(self) -> None:
        self._agents.clear()


def _key(request: Mapping[str, Any]) -> str:
    return json.dumps([request[name] for name in _KEY_FIELDS.split()], sort_keys=True)
