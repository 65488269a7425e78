"""Which checkpoints to play."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from rltui.model.errors import ReadError
from rltui.model.experiment import Checkpoint, Trial
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.storage import name_of, parent_of


@dataclass(frozen=True)
class Candidate:
    path: str
    """Absolute, or a URL."""
    trial: str | None = None
    iteration: int | None = None
    training_value: float | None = None
    algorithm: str | None = None
    """A checkpoint from before Ray 2.2 does not name its own."""

    @classmethod
    def of(cls, trial: Trial, checkpoint: Checkpoint, value: float | None) -> "Candidate":
        return cls(checkpoint.path, trial.id or None, checkpoint.iteration, value, trial.algorithm)

    @property
    def name(self) -> str:
        return f"{self.trial}/{name_of(self.path)}" if self.trial else name_of(self.path)


def recorded_algorithm(path: str) -> str | None:
    """That of the trial which holds this checkpoint, if any does."""
    try:
        trials = Reader(Question(paths=(path,))).snapshot.trials
    except ReadError:
        return None
    return next((trial.algorithm for trial in trials), None)


def spread(ranked: Iterable[Candidate], top: int | None) -> list[Candidate]:
    """`top` of the ranked candidates (None: all), in their order: each trial's best, then each one's second.

    Neighbours in one trial tend to play alike, so the first few of a ranking would be one bet made again.
    """
    ranked = list(ranked)
    taken: Counter[tuple[str | None, str]] = Counter()
    turns = []
    for place, candidate in enumerate(ranked):
        trial = candidate.trial, parent_of(candidate.path)
        turns.append((taken[trial], place))
        taken[trial] += 1
    return [ranked[place] for place in sorted(place for _, place in sorted(turns)[:top])]
