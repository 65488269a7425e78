"""What the user asked the picker for."""

from dataclasses import dataclass, field
from functools import cached_property

from rltui.analysis.ranking.rank import Criterion
from rltui.storage import join, parent_of


@dataclass(frozen=True)
class GivenPaths:
    """The paths that the user opened, and those among them that are checkpoints."""

    paths: tuple[str, ...] = ()
    checkpoints: tuple[str, ...] = ()

    def include(self, path: str) -> bool:
        """Return whether this checkpoint was asked for.

        Opening a checkpoint reads its whole trial, but does not ask for the trial's other checkpoints.
        """
        if not self.checkpoints or path in self.checkpoints or path.startswith(self._folders):
            return True
        # A state file or a log also stands for trials, which do not lie under its path.
        has_other_paths = len(set(self.checkpoints)) < len(self.paths)
        return has_other_paths and parent_of(path) not in map(parent_of, self.checkpoints)

    @cached_property
    def _folders(self) -> tuple[str, ...]:
        return tuple(join(path, "") for path in self.paths)


@dataclass(frozen=True)
class Rule:
    """How to pick a checkpoint."""

    checkpoints: Criterion = field(default_factory=Criterion)
    trials: Criterion = field(default_factory=Criterion)
    trial_first: bool = False
    """Pick the best trial by `trials`, and then one of its checkpoints."""
    latest: bool = False
    """Take the best trial's newest checkpoint, scored or not."""
    given: GivenPaths = field(default_factory=GivenPaths)
