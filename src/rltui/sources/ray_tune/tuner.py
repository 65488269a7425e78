"""How the experiment was set up: its metric and mode, its scheduler, and how it keeps checkpoints."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from rltui.formats.pickles import SIZE_LIMIT, Inert, field, load_inert
from rltui.model.errors import ReadError
from rltui.model.experiment import Mode
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.state.blobs import unpickled
from rltui.sources.ray_tune.state.experiment import State
from rltui.storage import Storage, join


@dataclass(frozen=True)
class Setup:
    metric: str | None = None
    mode: Mode | None = None
    scheduler: str | None = None
    planned_trials: int | None = None
    num_to_keep: int | None = None
    kept_by: tuple[str, Mode] | None = None
    frequency: int = 0
    """Iterations between a class trainable's checkpoints; 0 if none or unknown."""


class SetupReader:
    """Reads `tuner.pkl` and the search state once for each version of them."""

    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage = storage
        self._folder = folder
        self._seen: dict[str, tuple[object, Any]] = {}

    def read(self, names: Collection[str], state: State | None) -> Setup:
        tuner = self._pickle(layout.TUNER) if layout.TUNER in names else None
        runner = state.runner if state else {}
        tuning = field(tuner, "_tune_config")
        scheduler = field(tuning, "scheduler")
        keeping = unpickled(runner.get("_trial_checkpoint_config"))
        keeping = keeping or field(tuner, "_run_config", "checkpoint_config")
        kept_by = _goal(
            field(keeping, "checkpoint_score_attribute"), field(keeping, "checkpoint_score_order")
        )
        goals = [
            _goal(field(tuning, "metric"), field(tuning, "mode")),
            *(
                _goal(field(p, "_metric"), field(p, "_mode"))
                for p in (scheduler, field(tuning, "search_alg"))
            ),
            kept_by,
            *_old_goals(state),
        ]
        known = [goal for goal in goals if goal is not None]
        recorded = (runner.get("_metric"), field(tuning, "metric"), *(name for name, _ in known))
        # `_metric` is Tune's name for a score reported without one; the iteration is no goal.
        metric = next((n for n in recorded if isinstance(n, str) and n != "training_iteration"), None)
        search = max((name for name in names if name.startswith(layout.SEARCH_STATE_PREFIX)), default=None)
        return Setup(
            metric=metric,
            mode=next((mode for name, mode in known if name == metric), None)
            or _mode(field(tuning, "mode") if field(tuning, "metric") is None else None),
            scheduler=type(scheduler).__name__ if isinstance(scheduler, Inert) else None,
            planned_trials=_count(field(self._pickle(search), "_total_samples") if search else None)
            or _count(field(tuning, "num_samples") if field(tuning, "search_alg") is not None else None),
            num_to_keep=_count(field(keeping, "num_to_keep")),
            kept_by=kept_by,
            frequency=_count(field(keeping, "checkpoint_frequency")) or 0,
        )

    def _pickle(self, name: str) -> Any:
        path = join(self._folder, name)
        version, value = self._seen.get(name, (None, None))
        try:
            stat = self._storage.stat(path)
            if stat is not None and stat.version != version and stat.size <= SIZE_LIMIT:
                self._seen[name] = stat.version, value
                value = load_inert(self._storage.read(path))
                self._seen[name] = stat.version, value
        except (ValueError, ReadError):
            pass  # it costs only the facts that it held, and may be half rewritten
        return value


def _old_goals(state: State | None) -> list[tuple[str, Mode] | None]:
    """Ray 1 wrote no `tuner.pkl`, but keeps checkpoints by a name such as `min-loss`."""
    first = next(iter(state.trials.values()), None) if state else None
    name = first.facts.kept_by if first else None
    return [_goal(name.removeprefix("min-"), "min" if name.startswith("min-") else "max")] if name else []


def _mode(value: Any) -> Mode | None:
    return "max" if value == "max" else "min" if value == "min" else None


def _goal(metric: Any, mode: Any) -> tuple[str, Mode] | None:
    direction = _mode(mode)
    return (metric, direction) if isinstance(metric, str) and direction else None


def _count(value: Any) -> int | None:
    # Tune stands for "without end" with -1 or sys.maxsize.
    return value if isinstance(value, int) and 0 < value < 10**9 else None
