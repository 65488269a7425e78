import gc
import weakref

from rltui.model.gc_tuning import collector_paused


class Knot:
    def __init__(self):
        self.itself = self


def test_cycles_made_during_a_pause_are_still_freed_later():
    with collector_paused():
        knots = [Knot() for _ in range(20_000)]
        first = weakref.ref(knots[0])
        del knots
    gc.collect()
    assert gc.isenabled()
    assert first() is None


def test_what_the_caller_froze_stays_frozen():
    gc.freeze()
    try:
        with collector_paused():
            knots = [Knot() for _ in range(20_000)]
        assert gc.get_freeze_count() > len(knots)
    finally:
        gc.unfreeze()
