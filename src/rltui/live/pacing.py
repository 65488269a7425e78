"""How long the follower waits between polls. The waits grow with a poll's cost, to bound the use of CPU."""

from dataclasses import dataclass
from typing import NamedTuple

_SHORTEST_REST = 0.03
_LONGEST_REST = 2.0


class Wait(NamedTuple):
    """Seconds until the next poll."""

    at_least: float
    """Even if a file changes."""
    at_most: float
    """Even if nothing seems to change."""


@dataclass(frozen=True)
class Pacing:
    """The intervals are in seconds. Each `rest` is a multiple of the CPU time that the work took."""

    live_poll: float = 0.25
    idle_poll: float = 1.0
    remote_poll: float = 5.0
    thorough_poll: float = 2.0
    progress_interval: float = 0.2
    live_rest: float = 80
    idle_rest: float = 400
    loading_rest: float = 8

    def until_next_poll(self, cost: float, *, thorough: bool, live: bool, remote: bool) -> Wait:
        """Return the wait after a poll that took `cost` seconds of CPU."""
        rest = min(max(cost * self.live_rest, _SHORTEST_REST), _LONGEST_REST)
        if thorough and live:
            rest = min(rest, self.live_poll)  # a rare, costly poll must not delay the next rows
        if remote:
            interval = self.remote_poll
        elif live:
            interval = self.live_poll
        else:
            interval = max(self.idle_poll, 0 if thorough else cost * self.idle_rest)
        return Wait(rest, max(rest, interval))

    def until_next_thorough_poll(self, cost: float) -> float:
        """Return the wait after a thorough poll that took `cost` seconds of CPU."""
        return max(self.thorough_poll, cost * self.idle_rest)
