"""CartPoles with a quirk chosen by `env_config`, so that one checkpoint and one worker serve many tests."""

import os
import signal
import sys
import time

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from ray import tune


class Quirky(gym.Wrapper):
    copies = 0
    last_reset = None

    def __init__(self, config):
        super().__init__(gym.wrappers.TimeLimit(CartPoleEnv(), 500))
        self.config = config
        self.quirk = config.get("quirk")
        if self.quirk == "one copy" and Quirky.copies:
            raise OSError("port in use")
        Quirky.copies += self.quirk == "one copy"

    def close(self):
        Quirky.copies -= self.quirk == "one copy"

    def reset(self, *, seed=None, options=None):
        self.seed, self.steps, Quirky.last_reset = seed, 0, id(self)
        return self.env.reset(seed=seed)

    def step(self, action):
        self.steps += 1
        if self.quirk == "endless":
            return np.zeros(4, np.float32), 1.0, False, False, {}
        if self.quirk == "seed long":
            return np.zeros(4, np.float32), 1.0, self.steps > self.seed, False, {}
        if self.quirk == "first ends":
            time.sleep(600 if self.steps > 1 else 0)
            return np.zeros(4, np.float32), 1.0, self.seed == 0, False, {}
        self._misbehave()
        observation, reward, *rest = self.env.step(action)
        if self.quirk == "global noise":
            reward += np.random.random()
        return observation, np.nan if self.quirk == "nan reward" else reward, *rest

    def _misbehave(self):
        if self.quirk == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        elif self.quirk == "plays alone" and Quirky.last_reset != id(self):
            raise RuntimeError("another copy has the simulator")
        elif self.quirk == "fails at seed 2" and self.seed == 2 and os.path.exists(self.config["while"]):
            raise RuntimeError("seed 2 is bad")
        elif self.quirk == "memory":
            bytearray(1 << 60)
        elif self.quirk == "flood":
            os.write(1, b'{"id": 0, "event": "done"}\n' * 2000)
            print("x" * 50_000, file=sys.stderr)
        elif self.quirk == "dies once" and self.steps == 5:
            self._die_once()

    def _die_once(self):
        import ray

        with open(self.config["log"], "a") as log:
            first = log.tell() == 0
            print(ray.get_runtime_context().get_node_id(), os.path.exists(self.config["hidden"]), file=log)
        if first:
            os.kill(os.getpid(), signal.SIGKILL)


class Blind(gym.Env):
    observation_space, action_space = CartPoleEnv().observation_space, gym.spaces.Discrete(2)

    def __init__(self, config):
        self.poisoned = config.get("poisoned", False)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.full(4, np.nan if self.poisoned else 0, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(4, np.float32), 2.0, self.steps == 3, False, {}


class Endless(Blind):
    def step(self, action):
        time.sleep(0.001)
        return np.zeros(4, np.float32), 1.0, False, False, {}


class Printing(Blind):
    def render(self):
        print("." * self.steps + "\x1b[41mA\x1b[0m")


tune.register_env("quirky", Quirky)
