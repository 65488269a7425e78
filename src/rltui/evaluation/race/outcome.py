"""What either kind of race concludes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Entrant = TypeVar("Entrant", bound=Hashable)
FEWEST_FRESH = 3  # With less time than these take, a timed race scores its winner on the race's episodes.


@dataclass(frozen=True)
class RaceOutcome(Generic[Entrant]):
    winner: Entrant
    chosen_on: int
    """How many of the winner's first episodes were used to choose it."""
    tied: tuple[Entrant, ...]
    """Rivals that kept up with the winner."""
    unsettled: int
    """How many rivals could still be better by more than the tolerance."""
    decisive: bool
    """Whether every rival was shown to be worse."""
