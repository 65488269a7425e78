"""Keeps Python's cycle collector out of the way while many objects are made, and none of them in a cycle."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def expect_growth() -> None:
    """A full pass over a large experiment takes long, so while one loads, passes are rare."""
    gc.unfreeze()
    gc.set_threshold(10_000, 5, 50)


def settle() -> None:
    """Leave what is loaded out of later passes, which may then be frequent: Textual's lines are cycles."""
    gc.freeze()
    gc.set_threshold(2_000, 5, 5)
