"""Plain data with no I/O: experiments, trials, rows, checkpoints and errors."""

# ruff: noqa: F401, I001

from rltui.model.config import Config, differing, flattened, lookup
from rltui.model.errors import Error, EvaluationError, NothingQualifies, ReadError, UsageError, WriteError
from rltui.model.experiment import Checkpoint, Evidence, Experiment, Exploit, Mode, Problem, Snapshot
from rltui.model.experiment import Parent, Range, Status, Trial, cached_per_trial
from rltui.model.history import NO_ROWS, History, HistoryBuilder, Series, history_of
from rltui.model.numbers import Floats, mean
from rltui.model.row import Row, Shape, shape_of
