"""Gives the shipped policy the observations that RLlib had, and requires the same outputs and actions."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import torch
import tree

from ..failure import Failed
from ..tensor_connectors import tensor_of
from ..tensor_policy import TensorPolicy
from .reference import Trajectory, Turn
from .requirements import COPY_ADVICE

TOLERANCE = 1e-4
"""As a share of the largest value, or of 1. Rounding gives about a hundredth of this."""
_MASKED = 1e6
"""An action mask makes a logit more negative than this, and such a logit must not set the scale."""


def check(load: Callable[[Any], Any], played: Sequence[Trajectory], original: TensorPolicy) -> dict[str, Any]:
    """Return how closely they agreed, or raise `Failed`. `load` returns the shipped `Policy` of an agent."""
    policies = {agent: load(agent) for agent in {one.agent for one in played}}
    steps, output_gap, action_gap, ties = 0, 0.0, 0.0, 0
    for seed, agent, turns in played:
        policy = policies[agent]
        policy.reset()
        for step, turn in enumerate(turns, 1):
            action, steps = policy.act(turn.observation, turn.reward), steps + 1
            where = f"step {step} of seed {seed}" + ("" if agent is None else f", for the agent {agent}")
            if turn.outputs is not None:
                output_gap = max(output_gap, _gap(policy.outputs, turn.outputs))
                if output_gap > TOLERANCE:
                    raise _differs("network's outputs differ", where, policy.outputs, turn.outputs)
            gap = _gap(action, turn.action)
            if gap <= TOLERANCE:
                action_gap = max(action_gap, gap)
                continue
            if not _is_rounding(original, turn, policy.outputs, action):
                raise _differs("action differs", where, action, turn.action)
            ties += 1
            if original.uses_actions:  # From here on, they remember different actions.
                break
    return {
        "episodes": len({one.seed for one in played}),
        "steps": steps,
        "output_difference": None if played[0].turns[0].outputs is None else output_gap,
        "action_difference": action_gap,
        "ties": ties,
        "different_actions": len({_numbers(turn.action).tobytes() for one in played for turn in one.turns}),
    }


def _is_rounding(original: TensorPolicy, turn: Turn, outputs: Any, action: Any) -> bool:
    """Return whether each side's action follows from its own outputs, as when two logits all but tie."""
    if turn.outputs is None:
        return False
    pairs = ((outputs, action), (turn.outputs, turn.action))
    with torch.no_grad():
        return all(_gap(original.action_for(tensor_of([own])), taken) <= TOLERANCE for own, taken in pairs)


def _gap(ours: Any, theirs: Any) -> float:
    """Return the largest difference, as a share of the values' size."""
    first, second = _numbers(ours), _numbers(theirs)
    if first.shape != second.shape or np.isnan(first).any():
        return np.inf
    scale = np.abs(second[second > -_MASKED]).max(initial=1.0)
    unequal = first != second  # Two infinities have no difference to compute.
    gaps = np.abs(first[unequal] - second[unequal]) / np.maximum(scale, np.abs(second[unequal]))
    return float(np.nan_to_num(gaps, nan=np.inf).max(initial=0.0))


def _numbers(values: Any) -> Any:
    return np.concatenate([np.asarray(part, np.float64).ravel() for part in tree.flatten(values)])


def _differs(what: str, where: str, ours: Any, theirs: Any) -> Failed:
    first, second = (np.array2string(_numbers(one), precision=5, threshold=6) for one in (ours, theirs))
    cause = f"The exported {what} from RLlib's at {where}: {first} against {second}."
    advice = "A module that draws random numbers, or keeps values outside its state, cannot be shipped."
    return Failed("export", cause, f"{advice} {COPY_ADVICE}")
