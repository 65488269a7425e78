"""The bases of the feeds. A feed follows one file of rows, and keeps its history, configs and problems."""

import time
from abc import ABC, abstractmethod
from collections import ChainMap
from typing import Any

from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines
from rltui.model import NO_ROWS, Config, History, HistoryBuilder, Problem, Row
from rltui.model.metrics import EVAL_RETURN, EVALUATION_PREFIX
from rltui.model.row import Rows
from rltui.model.text import size
from rltui.sources.base import Progress, no_progress
from rltui.storage import Storage

# A line that has been unfinished for this long is not being written.
_ABANDONED_AFTER = 90.0
_BYTES_PER_STEP = 1 << 20
# Each line has a fixed cost, about that of this many bytes.
_LINE_COST = 2000
# More parsed lines than this would set off Python's garbage collector.
_LINES_AT_ONCE = 256
_CARRIAGE_RETURN = ord("\r")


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
        self.torn = False  # Whether the last read may have caught the file while it was being rewritten.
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
        self.configs: list[tuple[int, Config]] = []  # Each config, with the position of its first row.
        self.naming: dict[str, int] = {}  # The position of the last row that names each checkpoint folder.
        self._builder = HistoryBuilder()
        self._damaged: list[tuple[str, str]] = []  # The place and the cause of everything that was skipped.
        self._previous: Row | None = None

    def _append(self, row: Row, config: Any = None) -> None:
        if isinstance(config, dict) and (config is not self.config or not self.configs):
            self._note_config(config)
        if name := row.text("checkpoint_dir_name"):
            self.naming[name] = len(self._builder)
        self._builder.append(hide_stale_evaluation(row, self.config, self._previous))
        self._previous = row

    def _extend(self, rows: Rows, count: int, config: Any) -> None:
        """Do what `_append` does for each of these `count` rows, which have one config."""
        if rows.shape.has_evaluation:
            for at in range(count):
                self._append(rows.row(at), config)
            return
        if isinstance(config, dict) and (config is not self.config or not self.configs):
            self._note_config(config)
        if any(names := rows.text_column("checkpoint_dir_name")):
            self.naming.update((name, at) for at, name in enumerate(names, len(self._builder)) if name)
        self._builder.extend(rows, count)
        self._previous = rows.row(count - 1)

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


def hide_stale_evaluation(row: Row, config: Config, previous: Row | None = None) -> Row:
    """Return the row with its evaluation hidden, if RLlib only repeated the previous evaluation in it."""
    index = row.shape.index
    # A custom evaluation function can use any metric names, so RLlib's config is a sign too.
    is_rllib = "evaluation_config" in config or not index.keys().isdisjoint(EVAL_RETURN[:3])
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


class LineFeed(Feed):
    """A bare carriage return ends a line too, as in files saved on old Macs."""

    def __init__(self, storage: Storage, path: str, *, follow: bool) -> None:
        super().__init__(storage, path)
        self._lines = GrowingLines(storage, path, follow=follow)
        self._started_over = True

    def update(self, *, whole: bool, progress: Progress = no_progress) -> None:
        if not self._lines.poll():
            return
        assert self._lines.stat is not None
        self.modified = self._lines.stat.modified
        if self._lines.restarted:
            self._start_over()
        budget = _BYTES_PER_STEP
        for lines in self._lines.batches():
            for at in range(0, len(lines), _LINES_AT_ONCE):
                self._take_batch(lines[at : at + _LINES_AT_ONCE])
            budget -= (len(lines[0]) + _LINE_COST) * len(lines)
            if budget < 0:
                budget = _BYTES_PER_STEP
                progress(self._lines.share_read)
        self._take_unfinished()
        self.torn = self._cut_short or not self._lines.size
        # Ray rewrites finished trials' files too, and those trials must stay the same objects.
        if self._started_over or len(self._builder) != len(self.history) or not self.history.complete:
            self._publish()
            self._started_over = False

    @abstractmethod
    def _take(self, line: bytes) -> None:
        """Append the line's row, if it has one. Raises ValueError with the cause if it is damaged."""

    @abstractmethod
    def _is_whole(self, last_line: bytes) -> bool:
        """Return whether the text after the last line break is a complete line."""

    def _start_over(self) -> None:
        super()._start_over()
        self._line_number = 0
        self._started_over = True

    def _take_batch(self, lines: list[bytes]) -> None:
        for line in lines:
            self._take_lines(line)

    def _take_lines(self, text: bytes) -> None:
        for line in text.split(b"\r") if _CARRIAGE_RETURN in text else (text,):
            self._line_number += 1
            try:
                if line is TOO_LONG:
                    raise ValueError(f"it is longer than {size(LINE_LIMIT)}")
                self._take(line)
            except ValueError as error:
                if line.strip():
                    self._damaged.append((f"Line {self._line_number}", str(error)))

    def _take_unfinished(self) -> None:
        text = self._lines.unfinished
        self._cut_short = bool(text.strip())
        if self._cut_short and (_CARRIAGE_RETURN in text or self._is_whole(text)):
            self._take_lines(text)
            self._lines.keep_unfinished()
            self._cut_short = False
