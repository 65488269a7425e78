"""The base of the feeds. A feed follows one file of rows, and keeps its history, configs and problems."""

import time
from abc import ABC, abstractmethod
from collections import ChainMap
from typing import Any

from rltui.model.config import Config
from rltui.model.experiment import Problem
from rltui.model.history import NO_ROWS, History, HistoryBuilder
from rltui.model.metrics import EVALUATION_PREFIX
from rltui.model.row import Row
from rltui.sources.base import Progress, no_progress
from rltui.storage import Storage

# A line that has been unfinished for this long is not being written.
_ABANDONED_AFTER = 90.0


class Feed(ABC):
    limitation = ""
    """What this kind of file cannot show."""

    def __init__(self, storage: Storage, path: str) -> None:
        self.storage = storage
        self.path = path
        self.history: History = NO_ROWS
        self.config: Config = {}
        """The config in the last row. For files that hold none, the trial's folder sets it."""
        self.modified = 0.0
        self.size = 0
        self.torn = False
        """Whether the last read may have caught the file while it was being rewritten."""
        self._cut_short = False
        self._start_over()

    @abstractmethod
    def update(self, *, whole: bool, progress: Progress = no_progress) -> None:
        """Read what is new in the file. Without `whole`, the last row may be enough."""

    @property
    def problems(self) -> tuple[Problem, ...]:
        damaged = self._damaged
        if self._cut_short and time.time() - self.modified > _ABANDONED_AFTER:
            damaged = [*damaged, ("The last line", "it is cut short")]
        if not damaged:
            return ()
        place, cause = damaged[0]
        more = f", like {len(damaged) - 1} more" if len(damaged) > 1 else ""
        advice = "The other rows are shown; repair or delete what is damaged."
        return (Problem(self.path, f"{place} was skipped{more}: {cause}.", advice),)

    def _start_over(self) -> None:
        self.configs: list[tuple[int, Config]] = []
        """Each config, with the position of its first row."""
        self.naming: dict[str, int] = {}
        """The position of the last row that names each checkpoint folder."""
        self._builder = HistoryBuilder()
        self._damaged: list[tuple[str, str]] = []
        """The place and the cause of everything that was skipped."""
        self._previous: Row | None = None

    def _append(self, row: Row, config: Any = None) -> None:
        if isinstance(config, dict) and (config is not self.config or not self.configs):
            self._note_config(config)
        if name := row.text("checkpoint_dir_name"):
            self.naming[name] = len(self._builder)
        self._builder.append(hide_stale_evaluation(row, self.config, self._previous))
        self._previous = row

    def _note_config(self, config: dict[str, Any]) -> None:
        first = self.configs[0][1] if self.configs else None
        kept: Config = config
        # Only what differs from the first is kept, since a config may change with every row.
        if isinstance(first, dict) and first.keys() == config.keys():
            kept = ChainMap({key: value for key, value in config.items() if value != first[key]}, first)
        self.configs.append((len(self._builder), kept))
        self.config = config

    def _publish(self) -> None:
        """Update `history`, unless it holds only the last row and the file has been emptied since."""
        if len(self._builder) or self.history.complete or not len(self.history):
            self.history = self._builder.history()


_WEIGHTS_VERSION = "evaluation/env_runners/weights_seq_no"
_SIGNS_OF_EVALUATION = (
    "evaluation/env_runners/episode_return_mean",
    "evaluation/episode_reward_mean",
    "evaluation/env_runners/episode_reward_mean",
)


def hide_stale_evaluation(row: Row, config: Config, previous: Row | None = None) -> Row:
    """Return the row with its evaluation hidden, if RLlib only repeated the previous evaluation in it."""
    index = row.shape.index
    # A custom evaluation function can use any metric names, so RLlib's config is a sign too.
    is_rllib = "evaluation_config" in config or not index.keys().isdisjoint(_SIGNS_OF_EVALUATION)
    if not (row.shape.has_evaluation and is_rllib):
        return row
    interval, iteration = config.get("evaluation_interval"), row.iteration
    weights = row.finite(_WEIGHTS_VERSION)
    earlier_weights = previous.finite(_WEIGHTS_VERSION) if previous is not None else None
    if None not in (weights, earlier_weights) and weights != earlier_weights:
        return row
    if isinstance(interval, int) and interval > 0 and iteration is not None:
        stale = iteration % interval != 0
    elif weights is not None:
        stale = weights == earlier_weights
    else:
        # One equal value can be chance, but several exactly equal values are a copy.
        names = [name for name in index if name.startswith(EVALUATION_PREFIX)]
        same = previous is not None and all(row.finite(name) == previous.finite(name) for name in names)
        stale = same and len(names) > 4
    return row.as_stale() if stale else row
