"""Chooses the checkpoints to play."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rltui.analysis.ranking.environments import distinct_environments
from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import Checkpoint, Trial
from rltui.storage import name_of

FIELD_SIZE = 8  # How many checkpoints play where the user gives no number.


@dataclass(frozen=True)
class Candidate:
    path: str
    """Absolute, or a URL."""
    trial: str | None = None
    iteration: int | None = None
    training_value: float | None = None
    algorithm: str | None = None
    """Needed for a checkpoint from before Ray 2.2, which does not record its algorithm."""
    promise: float = field(default=0.0, compare=False)
    """How good training made it look beside the other candidates, on any scale. Higher is better."""
    original: str | None = None
    """If `path` is a private copy, the checkpoint that it was made from. That may be gone by now."""

    @classmethod
    def of(cls, trial: Trial, checkpoint: Checkpoint, value: float | None) -> "Candidate":
        return cls(checkpoint.path, trial.id or None, checkpoint.iteration, value, trial.algorithm)

    @property
    def name(self) -> str:
        name = name_of(self.original or self.path)
        return f"{self.trial}/{name}" if self.trial else name


def spread(ranked: Sequence[RankedCheckpoint], top: int) -> list[RankedCheckpoint]:
    """Choose `top` checkpoints: each trial's best, then each trial's second, and so on. Keep their order.

    This is for when nothing ranks them. Checkpoints of one trial tend to play alike.
    """
    taken: Counter[str] = Counter()
    turns = []
    for place, entry in enumerate(ranked):
        turns.append((taken[entry.trial.key], place))
        taken[entry.trial.key] += 1
    chosen = {place for _, place in sorted(turns)[:top]}
    return [entry for place, entry in enumerate(ranked) if place in chosen]


def across_training(entries: Sequence[RankedCheckpoint], count: int) -> list[RankedCheckpoint]:
    """Choose checkpoints for cross-play: each trial's newest, then others evenly back through its training.

    The training return of a game says little, since the opponent changes as well.
    """
    by_trial: dict[str, list[RankedCheckpoint]] = {}
    for entry in entries:
        by_trial.setdefault(entry.trial.key, []).append(entry)
    turns = sorted((turn, place) for place, own in enumerate(by_trial.values()) for turn in range(len(own)))
    places = Counter(place for _, place in turns[:count])
    chosen = []
    for place, own in enumerate(by_trial.values()):
        own.sort(key=lambda entry: (entry.checkpoint.iteration or 0, entry.checkpoint.saved), reverse=True)
        chosen += [own[turn * len(own) // places[place]] for turn in range(places[place])]
    return chosen


def warning_of_mixed_envs(entries: Iterable[RankedCheckpoint], settings: EvaluationSettings) -> str | None:
    """Return a warning if the checkpoints would play in different environments."""
    envs = sorted(distinct_environments(entry.trial for entry in entries))
    if len(envs) > 1 and settings.env is None and settings.command is None:
        return f"Returns from {', '.join(envs)} do not compare."
    return None
