"""Follows a PBT trial's weights back through the trials that it was cloned from.

It can differ from `pbt_policy_*.txt`, which may keep exploits that a later one overwrote. Without PBT's log,
the line ends at the last change of config.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rltui.analysis.ranking.parameters import real_differences
from rltui.model import Config, Trial, lookup, metrics


class Ancestor(NamedTuple):
    """A stretch of one trial's training that the descendant's weights went through."""

    trial: Trial
    rows: Sequence[int]
    """The positions of its rows, in the order of their iterations. There is at least one."""
    config: Config
    donor: str | None
    """The id of the trial that it began by copying: None if it began afresh, and empty if no log says."""

    @property
    def iterations(self) -> tuple[int, int]:
        return _iteration(self.trial, self.rows[0]), _iteration(self.trial, self.rows[-1])


def ancestry(trial: Trial, population: Sequence[Trial]) -> list[Ancestor]:
    """Return the line of descent of the trial's latest weights, oldest first. It needs whole histories.

    It goes by the rows, since PBT's log gives the iteration that the donor had reached, which can be later
    than that of the checkpoint that was copied.
    """
    by_id = {other.id: other for other in population if other.experiment.path == trial.experiment.path}
    line: list[Ancestor] = []
    end: int | None = len(trial.history) - 1 if len(trial.history) else None
    while end is not None:
        start, donor = max(((at, d) for at, d in _clonings(trial) if at <= end), default=(0, None))
        config = next((config for at, config in reversed(trial.configs) if at <= end), trial.config)
        line.append(Ancestor(trial, _not_superseded(trial, start, end), config, donor))
        if (parent := by_id.get(donor or "")) is None:
            break
        # Each step goes to an earlier iteration, so even a damaged log cannot lead in a circle.
        end = _copied_row(parent, line[-1].iterations[0] - 1, _stamp(trial, max(start - 1, 0)))
        trial = parent
    return line[::-1]


def _clonings(trial: Trial) -> list[tuple[int, str]]:
    """Return the position of the first row after each exploit that took effect, with the donor's id."""

    def swept(config: Config) -> list[object]:
        return [lookup(config, name) for name in trial.params]

    found = {at: "" for (_, old), (at, new) in pairwise(trial.configs) if real_differences([old, new])}
    position, current = 0, swept(trial.configs[0][1] if trial.configs else trial.config)
    for exploit in trial.exploits:
        if (wanted := swept(exploit.config)) != current:
            places = [at for at, config in trial.configs if at > position and swept(config) == wanted]
        else:  # the config stayed the same, so only the iteration shows where it happened
            later = (*trial.history.restarts, *range(len(trial.history)))
            places = [at for at in later if at > position and _iteration(trial, at) - 1 == exploit.iteration]
        if places:
            position, current = places[0], wanted
            found[position] = exploit.donor
    return list(found.items())


def _not_superseded(trial: Trial, start: int, end: int) -> list[int]:
    rows = [end]
    for at in range(end - 1, start - 1, -1):
        if _iteration(trial, at) < _iteration(trial, rows[-1]):
            rows.append(at)
    return rows[::-1]


def _copied_row(donor: Trial, iteration: int, when: float) -> int | None:
    """Return the position of the donor's row for this iteration, as it stood at about that time."""
    count = len(donor.history)
    now = max((at for at in range(count) if _stamp(donor, at) <= when), default=0)
    # In synchronous PBT a trial waits, and the donor may reach that iteration only afterwards.
    while now < count - 1 and _iteration(donor, now) < iteration:
        now += 1
    return next((at for at in range(min(now, count - 1), -1, -1) if _iteration(donor, at) <= iteration), None)


def _iteration(trial: Trial, position: int) -> int:
    iteration = trial.history.row(position).iteration
    return position + 1 if iteration is None else iteration


def _stamp(trial: Trial, position: int) -> float:
    return trial.history.row(position).finite(metrics.TIMESTAMP) or 0.0
