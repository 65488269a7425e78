"""What a training script imports. Unlike the rest of rltui, it needs Ray."""

from rltui.tune.memory import with_memory
from rltui.tune.reporter import CompactReporter

__all__ = ["CompactReporter", "with_memory"]
