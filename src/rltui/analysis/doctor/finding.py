"""What the doctor is given, what a rule sees, and what the user is told."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rltui.analysis.cluster import Cluster
from rltui.analysis.memory.buffer import Observation

Severity = Literal["error", "warning", "info"]

CODES: dict[str, Severity] = {
    "unschedulable": "error",
    "out-of-memory": "error",
    "env-not-found": "error",
    "trial-error": "error",
    "diverged": "error",
    "stalled": "warning",
    "interrupted": "warning",
    "replay-memory": "warning",
    "collapsed": "warning",
    "mixed-envs": "warning",
    "pending": "info",
    "retried": "info",
    "memory-growth": "info",
    "best-not-saved": "info",
    "few-episodes": "info",
    "kl-spike": "info",
    "entropy-collapse": "info",
    "value-function": "info",
    "plateau": "info",
    "idle-gpu": "info",
    "eager-tracing": "info",
    "static-graph": "info",
    "time-split": "info",
    "verbose-output": "info",
}
"""In the order shown."""


@dataclass(frozen=True)
class Context:
    """All that the doctor needs from outside a snapshot."""

    now: float
    clusters: Mapping[str, Cluster] = field(default_factory=dict)
    """By `Experiment.path`."""
    observations: Mapping[str, Observation] = field(default_factory=dict)
    """By `Trial.key`."""


@dataclass(frozen=True)
class Symptom:
    """What one rule saw. Symptoms of one code and `kind` fold, and the one of most `weight` is shown."""

    code: str
    message: str
    advice: str
    evidence: Mapping[str, Any]
    kind: str = ""
    weight: float = 0.0


@dataclass(frozen=True)
class Finding:
    """Its texts may hold the user's own, such as an exception's message. Code in them is in backticks."""

    code: str
    severity: Severity
    trials: tuple[str, ...]
    message: str
    evidence: Mapping[str, Any]
    advice: str
    keys: tuple[str, ...]
    """The `Trial.key` of each of `trials`."""

    def as_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": self.severity,
            "trials": list(self.trials),
            "message": self.message,
            "evidence": {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in self.evidence.items()
            },
            "advice": self.advice,
        }
