"""Wraps an Atari game as RLlib's old API stack does by itself."""

from __future__ import annotations

import inspect
from typing import Any, Mapping

from . import environments


def as_in_training(env: Any, model: Mapping[str, Any], env_config: Mapping[str, Any]) -> Any:
    from ray.rllib.env.wrappers.atari_wrappers import wrap_deepmind

    if len(env.observation_space.shape or ()) <= 2:  # it observes the RAM
        return env
    knows_frameskip = "noframeskip" in inspect.signature(wrap_deepmind).parameters
    skipping = {"noframeskip": env_config.get("frameskip") == 1} if knows_frameskip else {}
    return _AllLives(wrap_deepmind(env, model["dim"], model["framestack"] is True, **skipping))


class _AllLives:
    """Training resets after each life but reports the whole game's return, so an episode is a game."""

    def __init__(self, env: Any) -> None:
        self.env = self._lives = env
        while type(self._lives).__name__ != "EpisodicLifeEnv":
            self._lives = self._lives.env
        self._game_over = next(name for name in vars(self._lives) if name.startswith("was_real_"))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def step(self, action: Any) -> environments.Step:
        step = environments.step(self.env, action)
        if not step.terminated or getattr(self._lives, self._game_over):
            return step
        start = self.env.reset()
        return step._replace(observation=start[0] if isinstance(start, tuple) else start, terminated=False)

    def reset(self, **arguments: Any) -> Any:
        setattr(self._lives, self._game_over, True)  # also after a game that was cut
        return self.env.reset(**arguments)
