"""Recognises a game whose return cannot rank anything, because it adds up what one wins and another loses."""

import math
import re
import shlex
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rltui.model import Config, Row, Shape, metrics
from rltui.model.config import lookup
from rltui.model.text import number

RETURNS = frozenset((*metrics.RETURN, *metrics.EVAL_RETURN))
_ROUNDING = 1e-6  # Of the players' returns, which are summed as float32.
_PART = r"(?:policy_reward_(mean|min|max)|(module|agent)_episode_returns_mean)/(.+)"


class ZeroSum(NamedTuple):
    total: float
    """The return. It is not 0 if a win pays 1 and a loss nothing, for example."""
    policy_metric: str | None
    """The return of a trained policy, if it is not its own rival."""

    def cause(self, where: str) -> str:
        kind = "constant-sum" if self.total else "zero-sum"
        return (
            f"The return is {number(self.total)} {where}, so it ranks nothing. "
            f"The game is {kind}, and the return adds up both sides."
        )

    @property
    def advice(self) -> str:
        versus = "Play the checkpoints against each other with `rltui eval --versus` (V in the TUI)"
        if self.policy_metric is None:
            return f"{versus}."
        by_policy = f"`-m {shlex.quote(self.policy_metric)}`"
        return f"{versus}, or rank by one policy's return against its rivals in training with {by_policy}."


class _Part(NamedTuple):
    """A metric of the return of one policy or agent."""

    name: str
    owner: str
    of_policy: bool
    is_mean: bool


def zero_sum(rows: Iterable[Row], name: str, config: Config) -> ZeroSum | None:
    """Return the finding if the return `name` is the same in all rows, although the players' returns differ.

    A return that is stuck because no reward has come, or because all play perfectly, has no such parts.
    """
    total, contested = None, False
    first: dict[_Part, float] = {}
    for row in rows:
        if (value := row.finite(name)) is None:
            continue
        parts = {one: row[one.name] for one in _parts(row.shape, name) if math.isfinite(row[one.name])}
        rounding = _ROUNDING * max(map(abs, (value, *parts.values())))
        total = (value if abs(value) > rounding else 0.0) if total is None else total
        # The least and the greatest return of an episode, where they are logged, must equal the mean.
        extremes = (row.finite(name.removesuffix("mean") + end) for end in ("min", "max"))
        if any(one is not None and abs(one - total) > rounding for one in (value, *extremes)):
            return None
        first = parts | first
        cancel_out = total == 0 and min(parts.values(), default=0) < 0 < max(parts.values(), default=0)
        means = {one: own for one, own in parts.items() if one.is_mean}
        shifted = len(means) > 1 and any(abs(own - first[one]) > rounding for one, own in means.items())
        contested = contested or cancel_out or shifted
    return ZeroSum(total, _policy_metric(first, config)) if contested and total is not None else None


@lru_cache(maxsize=256)
def _parts(shape: Shape, name: str) -> tuple[_Part, ...]:
    """Return the metrics of single policies and agents that are logged beside the return `name`."""
    pattern = re.compile(re.escape(name[: name.rfind("/") + 1]) + _PART)
    matches = filter(None, map(pattern.fullmatch, shape.index))
    return tuple(_Part(one[0], one[3], one[2] != "agent", one[1] in (None, "mean")) for one in matches)


def _policy_metric(parts: Iterable[_Part], config: Config) -> str | None:
    policies = [part for part in parts if part.of_policy and part.is_mean]
    listed = config.get("policies_to_train") or lookup(config, "multiagent/policies_to_train")
    trained = listed if isinstance(listed, list) else []
    if len(policies) < 2:
        return None
    return min(policies, key=lambda one: (one.owner not in trained, one.owner != "main", one.owner)).name
