"""Experiments, their trials and their checkpoints, as immutable values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from rltui.model import metrics
from rltui.model.config import Config, lookup
from rltui.model.history import NO_ROWS, History
from rltui.model.row import Row

Value = TypeVar("Value")
Mode = Literal["max", "min"]
Evidence = Literal["row", "record", "metadata", "number", "guess"]
Producer = Literal["ray", "ray-train", "di-engine", "console"]


class Status(str, Enum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    TERMINATED = "TERMINATED"
    ERROR = "ERROR"
    INTERRUPTED = "INTERRUPTED"
    UNKNOWN = "UNKNOWN"

    @property
    def unfinished(self) -> bool:
        return self in (Status.PENDING, Status.RUNNING, Status.PAUSED)


Outcome = Status | Literal["stopped", "replaced"]


class Problem(NamedTuple):
    """Something that rltui could not read, as opposed to a failure of training."""

    path: str
    cause: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.path}: {self.cause} {self.advice}".strip()


class Range(NamedTuple):
    """The bounds that a numeric parameter was sampled between."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Experiment:
    """The facts that all trials of one experiment share."""

    name: str
    path: str
    producer: Producer = "ray"
    live: bool = False
    """Whether its driver is still running."""
    driver: int | None = None
    """The driver's process id, if it is running on this machine."""
    metric: str | None = None
    mode: Mode | None = None
    objectives: tuple[tuple[str, Mode], ...] = ()
    """Each metric and mode of a search that had several."""
    scheduler: str | None = None
    """The scheduler's class name."""
    max_t: tuple[str, float] | None = None
    """The metric that the scheduler counts time by, and the value at which it ends every trial."""
    rungs: tuple[float, ...] = ()
    """The values of that metric at which ASHA may stop a trial."""
    has_stopper: bool = False
    """Whether a `Stopper` may have ended trials, at any result."""
    ranges: Mapping[str, Range] = field(default_factory=dict)
    """The search space of each sampled number, by its name in `Trial.params`. A grid has none."""
    has_tuner: bool = False
    """Whether it has the `tuner.pkl` that `Tuner.restore` needs. `tune.run` writes none."""
    planned_trials: int | None = None
    num_to_keep: int | None = None
    kept_by: tuple[str, Mode] | None = None
    """The metric and mode that `num_to_keep` keeps by; None keeps the newest."""
    started: float | None = None
    version: str | None = None
    """The version of Ray, or of whatever else wrote it, if a file records that."""
    cluster: Mapping[str, float] = field(default_factory=dict)
    """The cluster's size by Ray's resource names (`CPU`, `GPU`, `memory`), where a console log gives it."""
    session: str | None = None
    """The folder of the Ray session that ran it, if that is on this machine."""
    driver_error: str | None = None
    """The traceback that ended the driver, where a console log holds it."""
    job_ending: str | None = None
    """The lines in which Slurm says why it ended the job, where a console log holds them."""
    signalled: bool = False
    """Whether its console log says that Tune got a signal to stop, such as Ctrl+C."""
    log_time: float | None = None
    """The last date that its console log printed, in the same unknown time zone as `Trial.updated`."""
    verbose_dumps: int = 0
    """How many whole results its console log holds."""
    notes: tuple[str, ...] = ()
    """What this source cannot show."""

    @property
    def clock(self) -> str:
        """The metric by which the scheduler measures a trial's length."""
        return self.max_t[0] if self.max_t else metrics.ITERATION

    @property
    def population_based(self) -> bool:
        return is_population_based(self.scheduler)


def is_population_based(scheduler: str | None) -> bool:
    return scheduler is not None and scheduler.startswith(("Population", "PB2"))


@dataclass(frozen=True)
class Checkpoint:
    """A complete checkpoint on disk."""

    path: str
    iteration: int | None
    evidence: Evidence
    """How the iteration is known."""
    row: Row | None = None
    """The result it was saved at. Without one it is unscored."""
    saved: float = 0.0
    """The time of its row, or else of its folder. It orders checkpoints that have no iteration."""
    caveat: str = ""
    """A warning to show if it is picked."""
    train_run: str | None = None
    """The folder of the Ray Train run that saved it, which its trial need not have started."""

    @property
    def name(self) -> str:
        return self.path.replace("\\", "/").rpartition("/")[2]


class Exploit(NamedTuple):
    """PBT replaced a trial's state and config with a donor's."""

    iteration: int | None
    donor: str
    """Its trial id, or Tune's tag for it if no folder gives the id."""
    config: Config


class Parent(NamedTuple):
    """The trial that another trains on from, and the iteration of the checkpoint."""

    trial: "Trial"
    iteration: int


@dataclass(frozen=True, eq=False)
class Trial:
    """A snapshot holds the same object for as long as the trial is unchanged, so cache by identity."""

    id: str
    experiment: Experiment
    path: str | None = None
    status: Status = Status.UNKNOWN
    history: History = NO_ROWS
    config: Config = field(default_factory=dict)
    """The current config."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The swept part of the config, by slash-joined name."""
    first_params: Mapping[str, Any] = field(default_factory=dict)
    """The first value of each parameter that PBT has changed since."""
    differing_code: tuple[str, ...] = ()
    """The keys that hold another function or class in other trials, although Tune did not sweep them."""
    configs: tuple[tuple[int, Config], ...] = ()
    """Each config that the rows held, with the position of its first row; empty if it never changed."""
    exploits: tuple[Exploit, ...] = ()
    checkpoints: tuple[Checkpoint, ...] | None = None
    """Oldest first; None until they are read."""
    checkpoint_count: int = 0
    lost_checkpoints: tuple[Checkpoint, ...] = ()
    """Checkpoints that were recorded, but are gone or incomplete."""
    restore_checkpoint: str | None = None
    """The path of the checkpoint that `Tuner.restore` would load: the latest that Ray's state names.

    After a crash that is not the newest on disk. It is set once the state and the checkpoints are read.
    """
    train_runs: tuple[str, ...] = ()
    """The folders of the Ray Train runs that it started. A run outside Tune has its own."""
    algorithm: str | None = None
    stop: Mapping[str, float] = field(default_factory=dict)
    resources: tuple[Mapping[str, float], ...] = ()
    """The resource bundles that it asks Ray for, starting with that of its own process."""
    error: str | None = None
    """The text of its failures, which stays after a successful retry."""
    updated: float | None = None
    """When its last result came."""
    log_folders: tuple[str, ...] = ()
    """Where its stdout and stderr files may be."""
    name: str | None = None
    """The name that the user's `trial_name_creator` gave it."""
    stopped_before: int | None = None
    """If a scheduler stopped it early, a whole trial's length on the experiment's clock."""
    replaced_by: str | None = None
    """The id of the trial that `restart_errored` started in its place."""
    parent: Parent | None = None
    """The trial that it continues, if that is open too."""
    inherited_rows: int = 0
    """How many of its first rows are its ancestors'. Only `whole_run` returns a trial that has any."""
    train_version: int | None = None
    """Ray Train's major version, if a console log shows that a Trainer ran it without a Tuner."""
    error_file: str | None = None
    """The path of its error.txt, as a console log prints it."""
    logged_checkpoint: str | None = None
    """The last checkpoint that a console log names. It may be gone, or on another machine."""
    problems: tuple[Problem, ...] = ()

    @cached_property
    def key(self) -> str:
        """An id that is unique across experiments."""
        return f"{self.experiment.path}::{self.id}"

    @property
    def ancestors(self) -> list["Trial"]:
        """The trials that it continues, the nearest first."""
        return [] if self.parent is None else [self.parent.trial, *self.parent.trial.ancestors]

    @property
    def distinct_name(self) -> str | None:
        """Its name, unless that contains its id, as the names that Tune gives do."""
        return self.name if self.name and self.id not in self.name else None

    @property
    def stopped_early(self) -> bool:
        return self.stopped_before is not None

    @property
    def outcome(self) -> Outcome:
        """Its status as users are told it, with the trials that were stopped early or replaced set apart."""
        return "replaced" if self.replaced_by else "stopped" if self.stopped_early else self.status

    @property
    def may_be_resumed(self) -> bool:
        """Whether it may train on, now or after a restore."""
        return self.status is not Status.TERMINATED and not self.replaced_by

    @property
    def is_train_run(self) -> bool:
        """Whether it is a run of Ray Train v2 that was opened on its own, and not a Tune trial."""
        return self.path in self.train_runs

    @property
    def stop_text(self) -> str:
        """Where it was stopped, out of a whole trial's length, as in `3/27`."""
        return f"{self.latest(self.experiment.clock) or 0:.0f}/{self.stopped_before}"

    @cached_property
    def iteration(self) -> int | None:
        row = self.history.newest(metrics.ITERATION, skip_nan=True)
        return None if row is None else row.iteration

    @cached_property
    def env_steps(self) -> int | None:
        steps = self.latest(*metrics.ENV_STEPS)
        return None if steps is None else int(steps)

    @cached_property
    def env(self) -> str | None:
        env = self.config.get("env")
        if isinstance(env, dict):  # DI-engine
            env = env.get("env_id")
        return env if isinstance(env, str) else None

    def config_at(self, checkpoint: Checkpoint) -> Config:
        """Return the config that the checkpoint was trained with, which under PBT may not be the last."""
        stamp = None if checkpoint.row is None else checkpoint.row.finite(metrics.TIMESTAMP)
        if stamp is None or not self.configs:
            return self.config
        wanted = (stamp, checkpoint.iteration or 0)
        starts = ((self.history.row(position), config) for position, config in self.configs)
        used = [c for row, c in starts if (row.finite(metrics.TIMESTAMP) or 0, row.iteration or 0) <= wanted]
        return used[-1] if used else self.configs[0][1]

    def param_at(self, name: str, checkpoint: Checkpoint) -> Any:
        """Return the value that a parameter had at the checkpoint, which under PBT may not be the last."""
        now = self.params.get(name)
        return lookup(self.config_at(checkpoint), name, now) if self.configs else now

    def latest(self, *names: str) -> float | None:
        """Return the newest value of the first of these metrics that has one, if it is finite."""
        for name in names:
            if self.history.has(name) and (row := self.history.newest(name, skip_nan=True)) is not None:
                return row.finite(name)
        return None


def cached_per_trial(compute: Callable[[Trial], Value]) -> Callable[[Trial], Value]:
    """Cache a function's result for as long as its trial is in use."""
    known: WeakKeyDictionary[Trial, Value] = WeakKeyDictionary()
    return lambda trial: known[trial] if trial in known else known.setdefault(trial, compute(trial))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Everything read so far from one or more experiments."""

    experiments: tuple[Experiment, ...] = ()
    trials: tuple[Trial, ...] = ()
    problems: tuple[Problem, ...] = ()
    """The problems that belong to no single trial."""
    waiting_for: tuple[Problem, ...] = ()
    """The followed paths that do not exist, at least not yet."""

    @property
    def live(self) -> bool:
        return any(experiment.live for experiment in self.experiments)

    def trials_of(self, experiment: Experiment) -> Sequence[Trial]:
        return self._by_experiment.get(experiment.path, ())

    @cached_property
    def _by_experiment(self) -> dict[str, list[Trial]]:
        found: dict[str, list[Trial]] = {}
        for trial in self.trials:
            found.setdefault(trial.experiment.path, []).append(trial)
        return found

    @cached_property
    def all_problems(self) -> list[Problem]:
        return [*self.problems, *(problem for trial in self.trials for problem in trial.problems)]

    @cached_property
    def metric_names(self) -> list[str]:
        shapes = dict.fromkeys(shape for trial in self.trials for shape in trial.history.shapes)
        return list(dict.fromkeys(name for shape in shapes for name in shape.index))

    @cached_property
    def train_metric_names(self) -> set[str]:
        """The metrics of Ray Train's checkpoints, which a Tune trial need not have passed on."""
        saved = (c for trial in self.trials if trial.train_runs for c in trial.checkpoints or ())
        return {name for checkpoint in saved for name in checkpoint.row or ()}

    @cached_property
    def objectives(self) -> tuple[tuple[str, Mode], ...]:
        """The metrics and modes of a search that had several, unless the experiments disagree on them."""
        found = {experiment.objectives for experiment in self.experiments if experiment.objectives}
        return found.pop() if len(found) == 1 else ()

    @cached_property
    def param_names(self) -> list[str]:
        return list(dict.fromkeys(name for trial in self.trials for name in trial.params))
