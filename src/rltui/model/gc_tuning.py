"""Keeps Python's cycle collector out of the way while many objects are made, and none of them in a cycle."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 10_000


@contextmanager
def collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            _promote()
            gc.enable()


def _promote() -> None:
    """Move many new objects to the oldest generation at once, where getting there would take two passes."""
    if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()


def expect_growth() -> None:
    """A full pass over a large experiment takes long, so while one loads, passes are rare."""
    gc.unfreeze()
    gc.set_threshold(10_000, 5, 50)


def settle() -> None:
    """Leave what is loaded out of later passes, which may then be frequent: Textual's lines are cycles."""
    gc.freeze()
    gc.set_threshold(2_000, 5, 5)
