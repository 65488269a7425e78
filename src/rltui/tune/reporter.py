"""Prints short lines from inside a Tuner. Ray ignores a custom `CLIReporter`, so this is a callback."""

import contextlib
import functools
import importlib
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar, cast

from ray.tune import Callback

from rltui.analysis.activity.events import Kind
from rltui.analysis.ranking.metric import Metric, implied_mode, obvious, resolve
from rltui.analysis.ranking.rank import Ranking
from rltui.console import lines
from rltui.console.narration import Narrator
from rltui.model import Mode, Row, UsageError, flattened, metrics
from rltui.userdata.debug_log import report_fault

Hook = TypeVar("Hook", bound=Callable[..., None])
_CHATTER = re.compile(
    r"Checkpoint successfully created at: |"
    r"You are running \w+ on the new API stack! This is the new default|"
    r"Install gputil for GPU system monitoring|"
    # RLlib's own default modules trigger this warning.
    r"`RLModule\(config=\[RLModuleConfig object\]\)` has been deprecated"
)
_DRIVER_LOGGER = "ray.rllib.algorithms.algorithm_config"


def _never_raises(hook: Hook) -> Hook:
    """Catch a hook's exceptions, which would otherwise end `fit()`, and print the first one."""

    @functools.wraps(hook)
    def guarded(self: "CompactReporter", *args: Any, **kwargs: Any) -> None:
        try:
            hook(self, *args, **kwargs)
        except Exception as error:
            if not self._warned:
                self._warned = True
                with contextlib.suppress(Exception):  # stderr may be closed too
                    fault = report_fault(error, "printing a line")
                    print(f"CompactReporter skipped a line, and training goes on. {fault}", file=sys.stderr)

    return cast(Hook, guarded)


class CompactReporter(Callback):  # type: ignore[misc]
    """Prints a line for each result, checkpoint and failure.

        tune.RunConfig(verbose=0, callbacks=[CompactReporter()])

    `metric` comes first in each line, and a result that beats all earlier ones by `mode` is marked. Both
    default as in `rltui best`. With `every`, a summary of that many iterations replaces their lines.
    """

    def __init__(self, metric: str | None = None, mode: Mode | None = None, every: int | None = None) -> None:
        if mode not in ("max", "min", None):
            raise UsageError(f"{mode!r} is not a mode.", 'Pass mode="max" or mode="min".')
        if every is not None and every < 1:
            raise UsageError(f"every={every} is not a number of iterations.", "Pass 1 or more.")
        self._metric_name, self._mode, self._every = metric, mode, every
        self._narrator = Narrator(every=every)
        self._metric: Metric | None = None
        self._metric_error: UsageError | None = None
        self._reported_done: set[str] = set()
        self._warned = False
        self._quiet = contextlib.ExitStack()

    def __reduce__(self) -> tuple[Any, ...]:
        # Ray pickles callbacks into tuner.pkl. A local function is pickled by value, so that
        # `Tuner.restore` also works where rltui is not installed.
        def restore(*settings: Any) -> Any:
            try:
                # The pickle outlives this release, so it names the public module and not this one.
                return importlib.import_module("rltui.tune").CompactReporter(*settings)
            except ImportError:
                return importlib.import_module("ray.tune").Callback()

        return restore, (self._metric_name, self._mode, self._every)

    @_never_raises
    def setup(self, *args: Any, **info: Any) -> None:
        self._quiet.enter_context(without_chatter())

    @_never_raises
    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        row = _row(result)
        if self._metric is None:
            self._choose_metric(list(row))
        env = str(trial.config.get("env"))
        output = self._narrator.result(trial.trial_id, row, env, trial.evaluated_params)
        if output and result.get("done") and self._every is None:
            self._reported_done.add(trial.trial_id)
            output[-1] += "  done"
        _print_lines(*output)

    @_never_raises
    def on_checkpoint(self, iteration: int, trials: Any, trial: Any, checkpoint: Any, **info: Any) -> None:
        if Kind.CHECKPOINT in self._narrator.kinds:
            _print_lines(lines.checkpoint_line(trial.trial_id, _iteration(trial), checkpoint.path))

    @_never_raises
    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if trial.trial_id not in self._reported_done:
            _print_lines(*self._narrator.final_summaries(trial.trial_id))
            _print_lines(lines.done_line(trial.trial_id, _iteration(trial)))

    @_never_raises
    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        _print_lines(*self._narrator.final_summaries(trial.trial_id))
        _print_lines(lines.error_line(trial.trial_id, _iteration(trial), _error(trial)))

    @_never_raises
    def on_trial_recover(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        _print_lines(lines.error_line(trial.trial_id, None, _error(trial), retried=True))

    @_never_raises
    def on_experiment_end(self, trials: list[Any], **info: Any) -> None:
        self._quiet.close()
        _print_lines(*self._narrator.final_summaries(), lines.end_line(trial.status for trial in trials))
        if self._metric is None and self._metric_error is not None:
            print(f"CompactReporter: {self._metric_error}", file=sys.stderr)

    def _choose_metric(self, known: list[str]) -> None:
        try:
            self._metric = resolve(self._metric_name, known) if self._metric_name else obvious(known)
        except UsageError as error:
            self._metric_error = error  # a later result may have it
        if self._metric is not None:
            self._narrator.rank_by(Ranking(self._metric, self._mode or implied_mode(self._metric.name)))


def _print_lines(*output: str) -> None:
    for line in output:
        print(line, flush=True)


def _row(result: Mapping[str, Any]) -> Row:
    values = flattened({name: value for name, value in result.items() if name != "config"})
    return Row.of({name: float(value) for name, value in values if isinstance(value, Real)})


def _error(trial: Any) -> str | None:
    # `trial.get_error()` reads the copy in storage, which does not exist yet.
    try:
        return Path(trial.error_file or "").read_text(errors="replace")
    except OSError:
        return None


def _iteration(trial: Any) -> int | None:
    return cast("int | None", trial.last_result.get(metrics.ITERATION))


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
