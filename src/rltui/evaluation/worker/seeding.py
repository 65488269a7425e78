"""Makes every random choice of an episode follow its seed."""

from __future__ import annotations

import functools
import pickle
import random
import sys
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

_DETECTOR_SEED = 3_141_592_653
"""An env that seeded numpy with this number in its `step` would go unnoticed."""


def episode_id(seed: int) -> int:
    """Return an id for the episode of this seed. Self-play mappings assign seats by it."""
    return random.Random(f"episode {seed}").getrandbits(128)


def generators_of(holders: Iterable[Any]) -> list[Any]:
    """Return the spaces and generators that these policies hold, from which a random opponent draws."""
    return _distinct(
        one for holder in holders for value in vars(holder).values() for one in _generators(value)
    )


def spaces_of(env: Any) -> list[Any]:
    """Return the spaces that the env holds and may sample. `reset` does not seed them."""
    inner = getattr(env, "unwrapped", env)
    holders = (inner, *type(inner).__mro__[:-1])  # The last is `object`.
    values = [value for holder in holders for value in vars(holder).values()]
    spaces = []
    for value in values:
        if _is_space(value):
            spaces.append(value)
        elif isinstance(value, dict) and _is_space(_first(value)):  # It has one for each agent.
            spaces += [part for part in value.values() if _is_space(part)]
    return _distinct(one for space in spaces for one in _generators(space))


def seed_all(seed: int, of_policies: Sequence[Any] = (), of_env: Sequence[Any] = ()) -> None:
    """Seed the global generators with the seed, and give each of the others a stream of its own."""
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)
    for owner, generators in (("policies", of_policies), ("env", of_env)):
        if not generators:
            continue
        streams = random.Random(f"{owner} {seed}")
        for generator in generators:
            own = streams.getrandbits(31)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own).state
            else:
                generator.seed(own)


class DrawDetector:
    """Tells whether a global generator, or one of these, has been drawn from since this was made.

    It reseeds numpy's global generator, so an episode that does draw must be played again.
    """

    def __init__(self, generators: Sequence[Any]) -> None:
        self._generators = generators
        self._state = self._present_state()
        # Reading numpy's state takes longer than several steps. Its next number says as much.
        np.random.seed(_DETECTOR_SEED)
        self._next_number = np.random.random()
        np.random.seed(_DETECTOR_SEED)

    def has_drawn(self) -> bool:
        """It can be asked only once, because asking is a draw."""
        return bool(np.random.random() != self._next_number or self._present_state() != self._state)

    def _present_state(self) -> Any:
        torch = sys.modules.get("torch")
        torch_state = torch.get_rng_state().numpy().tobytes() if torch else None
        own = [getattr(generator, "np_random", generator) for generator in self._generators]
        states = [one.bit_generator.state if isinstance(one, np.random.Generator) else one for one in own]
        return random.getstate(), torch_state, pickle.dumps(states)


def _generators(value: Any) -> Iterator[Any]:
    if isinstance(value, (np.random.Generator, np.random.RandomState, random.Random)):
        yield value
    elif _is_space(value):
        parts = getattr(value, "spaces", None)
        if isinstance(parts, (dict, tuple)):
            for part in parts.values() if isinstance(parts, dict) else parts:
                yield from _generators(part)
        else:
            yield value


def _is_space(value: Any) -> bool:
    kind: Any = type(value)
    return _is_space_class(kind)


@functools.lru_cache(maxsize=1024)
def _is_space_class(kind: Any) -> bool:
    return any(base.__name__ == "Space" for base in kind.__mro__)


def _first(values: dict[Any, Any]) -> Any:
    return next(iter(values.values()), None)


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({id(value): value for value in values}.values())
