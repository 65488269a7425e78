"""The doctor's input, the symptoms that its rules return, and the findings that the user sees."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rltui.analysis.cluster import Cluster
from rltui.analysis.memory.plan import Observation
from rltui.analysis.ranking.rank import Criterion
from rltui.model import Checkpoint, Error, Experiment, Trial
from rltui.userdata.played import StoredResults

Severity = Literal["error", "warning", "info"]

_KINDS: dict[str, tuple[Severity, str]] = {
    "unschedulable": ("error", "The trial cannot be scheduled"),
    "out-of-memory": ("error", "The trial ran out of memory"),
    "env-not-found": ("error", "RLlib cannot find the env"),
    "driver-error": ("error", "The script failed"),
    "trial-error": ("error", "The trial failed"),
    "diverged": ("error", "Training diverged"),
    "check-failed": ("error", "One of the doctor's checks failed"),
    "stalled": ("warning", "The trial has stopped reporting"),
    "interrupted": ("warning", "The run was interrupted"),
    "replay-memory": ("warning", "Memory may run out"),
    "disk-space": ("warning", "The disk is filling up"),
    "no-episodes": ("warning", "No episode has ended"),
    "collapsed": ("warning", "The return collapsed"),
    "zero-sum": ("warning", "The return cannot rank this game"),
    "mixed-envs": ("warning", "The trials use different envs"),
    "hopeless": ("info", "Some trials are clearly behind"),
    "overfitting": ("info", "The model is overfitting"),
    "range-edge": ("info", "The best value is at the end of its range"),
    "pending": ("info", "The trial has not started"),
    "retried": ("info", "The trial failed and was retried"),
    "memory-growth": ("info", "RAM use is still growing slowly"),
    "best-not-saved": ("info", "The best iteration was not saved"),
    "few-episodes": ("info", "The score comes from few episodes"),
    "kl-spike": ("info", "KL divergence spiked"),
    "entropy-collapse": ("info", "The policy has stopped exploring"),
    "value-function": ("info", "The value function explains little"),
    "plateau": ("info", "The return has stopped improving"),
    "idle-gpu": ("info", "A GPU is idle"),
    "eager-tracing": ("info", "TensorFlow runs without tracing"),
    "static-graph": ("info", "TensorFlow runs as a static graph"),
    "time-split": ("info", "Sampling and learning times are uneven"),
    "verbose-output": ("info", "The console log is very verbose"),
}
"""Each code's severity and title, in the order that findings are shown."""
CODES: dict[str, Severity] = {code: severity for code, (severity, _) in _KINDS.items()}


class Disk(NamedTuple):
    """Lookups about the disk that holds an experiment."""

    free: Callable[[Experiment, Sequence[Trial]], int | None]
    """The free bytes, or None unless the experiment is being written to a disk of this machine now."""
    size: Callable[[Checkpoint], int]
    stored_results: Callable[[Sequence[Trial]], StoredResults]


@dataclass(frozen=True)
class Context:
    """What the rules need from outside a snapshot. Lookups are callbacks, so a bug in one fails one rule."""

    now: float
    report_fault: Callable[[Exception, str], Error]
    """Called with a rule's exception and what was being done. It returns the error to show."""
    clusters: Callable[[], Mapping[str, Cluster]]
    """By `Experiment.path`."""
    observations: Callable[[], Mapping[str, Observation]]
    """By `Trial.key`."""
    criterion: Criterion = field(default_factory=Criterion)
    """How the user ranks the trials."""
    disk: Disk | None = None


@dataclass(frozen=True)
class Symptom:
    """One rule's result. Those with the same code and `kind` are merged, and the highest `weight` shows."""

    code: str
    message: str
    advice: str
    evidence: Mapping[str, Any]
    kind: str = ""
    weight: float = 0.0


Symptoms = Iterator[tuple[Symptom, Sequence[Trial]]]  # Symptoms, each with the trials that it is about.


@dataclass(frozen=True)
class Finding:
    """A problem and its advice. The texts may quote user data, and have code in backticks."""

    code: str
    severity: Severity
    trials: tuple[str, ...]
    message: str
    evidence: Mapping[str, Any]
    advice: str
    keys: tuple[str, ...]
    """The `Trial.key` of each of `trials`."""

    @property
    def title(self) -> str:
        return _KINDS[self.code][1]

    def as_json(self) -> dict[str, Any]:
        about = {"code": self.code, "severity": self.severity, "trials": list(self.trials)}
        return {**about, "message": self.message, "evidence": dict(self.evidence), "advice": self.advice}
