"""Makes every random choice of an episode follow its seed."""

from __future__ import annotations

import pickle
import random
import sys
from typing import Any, Iterable, Iterator

import numpy as np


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
    values = [value for holder in (inner, *type(inner).__mro__) for value in vars(holder).values()]
    # A dict of spaces has one for each agent.
    parts = (
        value.values() if isinstance(value, dict) and _is_space(_first(value)) else [value]
        for value in values
    )
    return _distinct(one for own in parts for part in own if _is_space(part) for one in _generators(part))


def seed_all(seed: int, of_policies: Iterable[Any] = (), of_env: Iterable[Any] = ()) -> None:
    """Seed the global generators with the seed, and give each of the others a stream of its own."""
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)
    for owner, generators in (("policies", of_policies), ("env", of_env)):
        streams = random.Random(f"{owner} {seed}")
        for generator in generators:
            own = streams.getrandbits(31)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own).state
            else:
                generator.seed(own)


def state_of(generators: Iterable[Any]) -> bytes:
    """Return bytes that change when one of these generators or a global one is drawn from."""
    torch = sys.modules.get("torch")
    torch_state = torch.get_rng_state().numpy().tobytes() if torch else None
    own = [getattr(generator, "np_random", generator) for generator in generators]
    return pickle.dumps((random.getstate(), np.random.get_state(), torch_state, own))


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
    return any(base.__name__ == "Space" for base in type(value).__mro__)


def _first(values: dict[Any, Any]) -> Any:
    return next(iter(values.values()), None)


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({id(value): value for value in values}.values())
