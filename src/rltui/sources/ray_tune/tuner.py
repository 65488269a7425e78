"""Read how the experiment was set up: its metric, mode and scheduler, and how it keeps checkpoints."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from rltui.formats.pickles import Inert, field, load_inert, unpickled
from rltui.model import Mode, Range
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.cached_file import CachedFile
from rltui.sources.ray_tune.search import Search, objectives_of, ranges_in, read_search
from rltui.sources.ray_tune.state.experiment import State
from rltui.storage import join

_ADVICE = "It records the metric and mode, so check those; copy the file again if you can."


class Setup(NamedTuple):
    metric: str | None = None
    mode: Mode | None = None
    objectives: tuple[tuple[str, Mode], ...] = ()
    scheduler: str | None = None
    max_t: tuple[str, float] | None = None
    rungs: tuple[float, ...] = ()
    has_stopper: bool = False
    ranges: Mapping[str, Range] = {}
    planned_trials: int | None = None
    num_to_keep: int | None = None
    kept_by: tuple[str, Mode] | None = None
    frequency: int = 0
    """Iterations between a class trainable's checkpoints; 0 if none or unknown."""


class SetupReader:
    """Reads the setup from `tuner.pkl`, the search state and the experiment's state."""

    def __init__(self, folder: str) -> None:
        self.value = Setup()
        self.tuner = CachedFile(join(folder, layout.TUNER), load_inert, _ADVICE)
        self._folder = folder
        self._searches: dict[tuple[str, ...], CachedFile[Search]] = {}

    def read(self, names: Collection[str], state: State | None) -> None:
        tuner = self.tuner.read()
        runner = state.runner if state else {}
        tuning = field(tuner, "_tune_config")
        scheduler = field(tuning, "scheduler")
        keeping = unpickled(runner.get("_trial_checkpoint_config"))
        keeping = keeping or field(tuner, "_run_config", "checkpoint_config")
        kept_by = _goal(*(field(keeping, f"checkpoint_score_{name}") for name in ("attribute", "order")))
        goals = [
            _goal(field(tuning, "metric"), field(tuning, "mode")),
            _goal(field(scheduler, "_metric"), field(scheduler, "_mode")),
            _goal(field(tuning, "search_alg", "_metric"), field(tuning, "search_alg", "_mode")),
            kept_by,
            *_old_goals(state),
        ]
        known = [goal for goal in goals if goal is not None]
        recorded = (runner.get("_metric"), field(tuning, "metric"), *(name for name, _ in known))
        # Keeping checkpoints by `training_iteration` means keeping the newest, so that is not the metric.
        metric = next((n for n in recorded if isinstance(n, str) and n != "training_iteration"), None)
        search = self._search(names, (layout.SEARCH_STATE_PREFIX, "search_gen_state"))
        searcher = field(tuning, "search_alg")
        objectives = objectives_of(searcher)
        if tuner is None and metric is None:
            # The searcher's own state grows with every trial, so it is read only if nothing else can tell.
            objectives = self._search(names, ("searcher-state",)).objectives
        space = field(field(searcher, "searcher") or searcher, "_space")  # `ConcurrencyLimiter` wraps one
        self.value = Setup(
            metric=metric,
            mode=next((mode for name, mode in known if name == metric), None)
            or _mode(field(tuning, "mode") if field(tuning, "metric") is None else None),
            objectives=objectives,
            scheduler=type(scheduler).__name__ if isinstance(scheduler, Inert) else None,
            max_t=_max_t(scheduler),
            rungs=_rungs(scheduler),
            has_stopper=_ends_single_trials(unpickled(runner.get("_stopper"))),
            ranges=search.ranges or ranges_in(space),
            planned_trials=_count(search.total_samples)
            or _count(field(tuning, "num_samples") if searcher is not None else None),
            num_to_keep=_count(field(keeping, "num_to_keep")),
            kept_by=kept_by,
            frequency=_count(field(keeping, "checkpoint_frequency")) or 0,
        )

    def _search(self, names: Collection[str], prefixes: tuple[str, ...]) -> Search:
        """Read the newest file with one of these prefixes. Its name ends with the time that its run began."""
        name = max((n for n in names if n.startswith(prefixes)), key=lambda n: n[-24:], default=None)
        if name is None:
            return Search()
        path = join(self._folder, name)
        if prefixes not in self._searches or self._searches[prefixes].path != path:
            self._searches[prefixes] = CachedFile(path, read_search)
        return self._searches[prefixes].read() or Search()


def _max_t(scheduler: Any) -> tuple[str, float] | None:
    name, limit = (
        field(scheduler, "_time_attr"),
        field(scheduler, "_max_t") or field(scheduler, "_max_t_attr"),
    )
    return (name, limit) if isinstance(name, str) and isinstance(limit, (int, float)) else None


def _rungs(scheduler: Any) -> tuple[float, ...]:
    brackets = field(scheduler, "_brackets")
    ladders = [field(bracket, "_rungs") for bracket in brackets] if isinstance(brackets, list) else []
    steps = (step for ladder in ladders if isinstance(ladder, list) for step in ladder)
    rungs = (step[0] for step in steps if isinstance(step, tuple) and step)
    return tuple(rung for rung in rungs if isinstance(rung, (int, float)) and 0 < rung < 1e18)


def _ends_single_trials(stopper: Any) -> bool:
    if isinstance(parts := field(stopper, "_stoppers"), (list, tuple)):
        return any(map(_ends_single_trials, parts))
    harmless = ("NoopStopper", "TimeoutStopper", "MaximumIterationStopper")
    return isinstance(stopper, Inert) and type(stopper).__name__ not in harmless


def _old_goals(state: State | None) -> list[tuple[str, Mode] | None]:
    """Return the goal in a name such as `min-loss`, by which Ray 1 keeps checkpoints. It has no tuner."""
    first = next(iter(state.trials.values()), None) if state else None
    name = first.facts.kept_by if first else None
    return [_goal(name.removeprefix("min-"), "min" if name.startswith("min-") else "max")] if name else []


def _mode(value: Any) -> Mode | None:
    return "max" if value == "max" else "min" if value == "min" else None


def _goal(metric: Any, mode: Any) -> tuple[str, Mode] | None:
    direction = _mode(mode)
    return (metric, direction) if isinstance(metric, str) and direction else None


def _count(value: Any) -> int | None:
    # Tune writes "unlimited" as -1 or sys.maxsize.
    return value if isinstance(value, int) and 0 < value < 10**9 else None
