"""Helpers for training scripts. Unlike the rest of rltui, they need Ray."""

from rltui.tune.memory import with_memory
from rltui.tune.reporter import CompactReporter

__all__ = ["CompactReporter", "with_memory"]
