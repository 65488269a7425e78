"""Drops the notices that Ray repeats in every healthy run, and nothing else."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_CHATTER = re.compile(
    r"Checkpoint successfully created at: |"
    r"You are running \w+ on the new API stack! This is the new default|"
    r"Install gputil for GPU system monitoring|"
    # RLlib says this of its own default modules.
    r"`RLModule\(config=\[RLModuleConfig object\]\)` has been deprecated"
)
_DRIVER_LOGGER = "ray.rllib.algorithms.algorithm_config"


@contextmanager
def without_chatter() -> Iterator[None]:
    def matters(record: logging.LogRecord) -> bool:
        return _CHATTER.search(str(record.msg)) is None

    with ExitStack() as undo:
        logger = logging.getLogger(_DRIVER_LOGGER)
        logger.addFilter(matters)
        undo.callback(logger.removeFilter, matters)
        _skip_in_workers(undo)
        yield


def _skip_in_workers(undo: ExitStack) -> None:
    """As RAY_DEDUP_LOGS_SKIP_REGEX would, which Ray reads only on import. The workers' log files keep all."""
    try:
        from ray._private.ray_logging import stderr_deduplicator as printer

        own = printer.skip_re
    except (ImportError, AttributeError):  # private, so another Ray may only be noisier
        return
    printer.skip_re = re.compile(f"{own.pattern}|{_CHATTER.pattern}") if own else _CHATTER
    undo.callback(setattr, printer, "skip_re", own)
