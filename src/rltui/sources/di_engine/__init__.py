"""DI-engine runs, from its serial and its middleware pipeline. Each run's folder is one trial."""

from rltui.sources.di_engine.layout import is_run
from rltui.sources.di_engine.source import DiEngineSource

__all__ = ["DiEngineSource", "is_run"]
