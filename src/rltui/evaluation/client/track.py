"""Plays the episodes that a race asks for on the workers, and keeps the race's clock."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count, takewhile

from rltui.evaluation.client.player import EvaluationContext
from rltui.evaluation.client.process import worker_count
from rltui.evaluation.client.scoreboard import Scoreboard
from rltui.evaluation.failure import Cancelled
from rltui.evaluation.race.standings import Standings
from rltui.userdata.records import RETURN

_PROGRESS_SECONDS = 0.1


class WorkerTrack:
    """The `Track` of real players, who are numbered as on the scoreboard."""

    def __init__(
        self,
        board: Scoreboard,
        context: EvaluationContext,
        on_progress: Callable[[Standings], None] | None,
    ) -> None:
        self._board, self._players, self._on_progress = board, board.players, on_progress
        self._context, self._settings = context, context.settings
        self._workers = worker_count(self._settings)
        self._threads = ThreadPoolExecutor(self._workers, thread_name_prefix="rltui-evaluation")
        self._scores: dict[tuple[int, bool], list[float | None]] = {}
        self._began = time.monotonic()
        self._reported = -math.inf

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def open_stored(self) -> None:
        """Count each player's stored episodes, so that the race goes on where an earlier one stopped."""
        self.play(dict.fromkeys(range(len(self._players)), 0))
        for entrant, player in enumerate(self._players):
            self._board.ask(player, len(self.scores(entrant)))
        self._began = time.monotonic()

    def play_round(self, field: Sequence[int], episodes: int) -> dict[int, list[float | None]]:
        """Play a round of a race of fixed length, and return the scores of those who could play."""
        self._board.field = {self._players[one] for one in field}
        self.play(dict.fromkeys(field, episodes))
        if episodes == self._settings.fixed_episodes:
            self._board.fail_unscored(self._players[one] for one in field)
        return {one: self.scores(one)[:episodes] for one in field if not self.has_failed(one)}

    def play(self, counts: Mapping[int, int], *, fresh: bool = False) -> None:
        players = {self._players[one]: episodes for one, episodes in counts.items()}
        # A short evaluation does not start more workers for one player, because one batch is nearly as fast.
        workers = self._workers if self._board.is_timed else self._settings.workers or 1
        parts = max(workers // len(players), 1)
        waited, flags = sum(player.waited for player in players), self._board.flags()
        pending = set()
        self._report()
        for player, episodes in players.items():
            self._board.ask(player, episodes, fresh=fresh)
            missing = [seed for seed in self._settings.seeds(episodes, fresh) if seed not in player.episodes]
            # With none missing, playing an empty part still checks that the checkpoint is unchanged.
            size = math.ceil(max(len(missing), 1) / parts)
            starts = range(0, max(len(missing), 1), size)
            pending |= {self._threads.submit(player.play, missing[at : at + size]) for at in starts}
        began, at_once = self._began, min(len(pending), self._workers)
        while pending:
            self._report()
            done, pending = wait(pending, _PROGRESS_SECONDS)
            for future in done:
                future.result()
            self._began = began + (sum(player.waited for player in players) - waited) / at_once
        if self._context.cancelled():
            raise Cancelled
        # A flag that shows for the first time makes the episodes without it count as false.
        changed = counts if flags == self._board.flags() else range(len(self._players))
        self._scores = {key: own for key, own in self._scores.items() if key[0] not in changed}

    def scores(self, entrant: int, *, fresh: bool = False) -> list[float | None]:
        if (entrant, fresh) not in self._scores:
            player, sign = self._players[entrant], 1 if self._settings.mode == "max" else -1
            seeds = takewhile(
                player.episodes.__contains__, (self._settings.seed_of(n, fresh) for n in count())
            )
            own = self._board.scores(player, seeds)
            self._scores[entrant, fresh] = [None if score is None else sign * score for score in own]
        return self._scores[entrant, fresh]

    def has_failed(self, entrant: int) -> bool:
        return self._players[entrant].failure is not None

    def seconds_each(self, entrant: int) -> float | None:
        seconds = self._players[entrant].seconds_each
        return None if seconds is None else seconds / self._workers

    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def ceiling(self) -> float | None:
        """Return the best possible rate, or the time limit of an env whose return is the episode's length."""
        if self._settings.score in self._board.flags():
            return 1.0 if self._settings.mode == "max" else 0.0
        if self._settings.score != RETURN or self._settings.mode != "max":
            return None
        players = [player for player in self._players if player.episodes]
        if not players or any(one.score != one.steps for own in players for one in own.episodes.values()):
            return None
        longest = sorted(max(one.steps or 0 for one in own.episodes.values()) for own in players)
        # If two checkpoints share the longest episode's length, that is the env's time limit.
        return float(longest[-1]) if longest[-2:] == [longest[-1]] * 2 else None

    def _report(self) -> None:
        if self._on_progress is not None and time.monotonic() > self._reported + _PROGRESS_SECONDS:
            self._on_progress(self._board.current(self.elapsed()))
            self._reported = time.monotonic()
