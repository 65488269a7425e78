"""Hides four notices that Ray repeats in every healthy run."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_CHATTER = re.compile(
    r"Checkpoint successfully created at: |"
    r"You are running \w+ on the new API stack! This is the new default|"
    r"Install gputil for GPU system monitoring|"
    # RLlib's own default modules trigger this warning.
    r"`RLModule\(config=\[RLModuleConfig object\]\)` has been deprecated"
)
_DRIVER_LOGGER = "ray.rllib.algorithms.algorithm_config"


@contextmanager
def without_chatter() -> Iterator[None]:
    def should_keep(record: logging.LogRecord) -> bool:
        return _CHATTER.search(str(record.msg)) is None

    with ExitStack() as undo:
        logger = logging.getLogger(_DRIVER_LOGGER)
        logger.addFilter(should_keep)
        undo.callback(logger.removeFilter, should_keep)
        _skip_in_workers(undo)
        yield


def _skip_in_workers(undo: ExitStack) -> None:
    """Hide the notices that workers forward to the driver. The workers' log files still have them."""
    # RAY_DEDUP_LOGS_SKIP_REGEX does the same, but Ray reads it only on import.
    try:
        from ray._private.ray_logging import stderr_deduplicator as printer

        original = printer.skip_re
    except (ImportError, AttributeError):  # a private API; without it, the notices stay
        return
    printer.skip_re = re.compile(f"{original.pattern}|{_CHATTER.pattern}") if original else _CHATTER
    undo.callback(setattr, printer, "skip_re", original)
