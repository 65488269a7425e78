"""Envs that show random observations and pay by the exact action. They need only gymnasium and numpy."""

import copy

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

SPACES = {
    "vector": Box(-3, 9, (3,), np.float32),
    "far": Box(500, 520, (3,), np.float64),
    "frame": Box(-3, 9, (6, 6, 1), np.float32),
    "pixels": Box(-3, 3, (6, 6, 3), np.float32),
    "nested": Dict(
        {
            "z z": Tuple((Discrete(3, start=-1), Box(-1, 1, (2, 2), np.float64))),
            "z_z": MultiDiscrete([2, 4]),
            "flags": MultiBinary(2),
            "bytes": Box(0, 2, (2,), np.uint8),
        }
    ),
    "masked": Dict(
        {"action_mask": Box(0, 1, (4,), np.float32), "observations": Box(-3, 9, (3,), np.float32)}
    ),
    "choice": Discrete(4),
    "choices": MultiDiscrete([2, 3]),
    "thrust": Box(np.array([-2, 1], np.float32), np.array([6, 1.5], np.float32)),
    "mixed": Dict({"push": Box(2, 5, (1,)), "gear": Discrete(3)}),
}


def numbers_in(action):
    parts = [action[key] for key in sorted(action)] if isinstance(action, dict) else [action]
    return np.concatenate([np.ravel(part) for part in parts]).astype(float)


class Noise(gym.Env):
    """Episodes have 5 to 30 steps."""

    def __init__(self, config):
        self.observation_space = copy.deepcopy(SPACES[config["sees"]])
        self.action_space = copy.deepcopy(SPACES[config["does"]])
        self.is_masked = config["sees"] == "masked"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        self.left = self.np_random.integers(5, 31)
        return self.observe(), {}

    def observe(self):
        self.seen = self.observation_space.sample()
        if self.is_masked:
            self.seen["action_mask"] = self.np_random.permutation([0, 0, 1, 1]).astype(np.float32)
        return self.seen

    def step(self, action):
        assert not self.is_masked or self.seen["action_mask"][action], "that action is masked"
        numbers = numbers_in(action)
        self.left -= 1
        reward = float(self.np_random.normal(size=len(numbers)) @ (numbers + 1))
        return self.observe(), reward, bool(self.left == 0), False, {}


class Pair:
    """Two agents, at once or in turns. `b` sees larger numbers, so it needs a filter of its own."""

    def __init__(self, config):
        self.agents, self.possible_agents = ["a", "b"], ["a", "b"]
        self.observation_spaces = {"a": SPACES["vector"], "b": SPACES["vector"]}
        self.action_spaces = dict.fromkeys(self.agents, SPACES[config["does"]])
        self.in_turns = config.get("in_turns", False)

    def reset(self, *, seed=None, options=None):
        self.random, self.steps = np.random.default_rng(seed), 0
        return self.observe(), {}

    def observe(self):
        names = "ab"[self.steps % 2] if self.in_turns and self.steps < 20 else "ab"
        lows = {"a": -3, "b": 6}
        return {name: (lows[name] + 3 * self.random.random(3)).astype(np.float32) for name in names}

    def step(self, actions):
        self.steps += 1
        rewards = {name: self.random.normal() for name in "ab"}  # Also while it is the other's turn.
        for name, action in actions.items():
            rewards[name] *= float((numbers_in(action) + 1).sum())
        return self.observe(), rewards, {"__all__": self.steps == 20}, {"__all__": False}, {}
