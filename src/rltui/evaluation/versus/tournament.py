"""Plays rounds in which every pair of checkpoints meets in both seats, on the same seeds."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import combinations

from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.client.player import Player
from rltui.evaluation.client.process import worker_count
from rltui.evaluation.client.script_advice import remember_if_played, script_warnings, with_script
from rltui.evaluation.failure import Cancelled
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.standings import Result, State
from rltui.evaluation.settings import SEED_LIMIT, EvaluationSettings
from rltui.evaluation.versus.ratings import FEWEST_SEEDS
from rltui.evaluation.versus.referee import Referee
from rltui.evaluation.versus.standings import CrossStandings, judged, standings_of
from rltui.model import UsageError
from rltui.model.text import plural
from rltui.userdata.records import RETURN

_PROGRESS_SECONDS = 0.2
_BATCH = 32  # As many games as a worker plays side by side.


def cross_play(
    evaluator: Evaluator,
    candidates: Iterable[Candidate],
    settings: EvaluationSettings,
    on_progress: Callable[[CrossStandings], None] | None = None,
    cancel: threading.Event | None = None,
    *,
    earlier: CrossStandings | None = None,
) -> CrossStandings:
    """Play the candidates against each other, and return them best first. Nothing is stored.

    A candidate that cannot be played raises nothing: its result has a `failure`. The games of `earlier` count
    if they were played by the same checkpoints with the same settings, apart from how long to play.
    """
    unique = {candidate.path: candidate for candidate in candidates}
    check_can_meet(len(unique), settings)
    stop = threading.Event()
    context = evaluator.context_for(unique, settings, stop, cancel)
    players = [Player(candidate, context) for candidate in unique.values()]
    threads = ThreadPoolExecutor(worker_count(settings), thread_name_prefix="rltui-evaluation")
    tournament = _Tournament(Referee(players), settings, threads, context.cancelled, on_progress)
    try:
        tournament.admit(earlier)
        tournament.play()
        for player in players:
            player.failure = player.failure and with_script(player.failure, player, context)
        standings = tournament.final(script_warnings(players, context))
        remember_if_played(players, context)
    except Cancelled:
        standings = tournament.stopped()
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)
        for player in players:
            player.close()
    # The user may install or fix something next, which a running worker would not see.
    if any(player.failure and player.failure.kind not in ("checkpoint", "setting") for player in players):
        context.pool.retire_idle()
    if on_progress is not None:
        on_progress(standings)
    return standings


def check_can_meet(checkpoints: int, settings: EvaluationSettings) -> None:
    """Raise `UsageError` if this many checkpoints cannot play each other with these settings."""
    if settings.command is not None:
        cause = "A command scores one checkpoint alone, so it cannot play two against each other."
        raise UsageError(cause, "Leave the command out, or race the checkpoints instead.")
    if settings.address is not None:
        raise UsageError(
            "Cross-play runs on this machine only.", "Leave out --address; --workers uses more cores."
        )
    if settings.score != RETURN or settings.mode != "max":
        cause = "Cross-play rates checkpoints by their return, and a higher one wins."
        raise UsageError(cause, "Leave out --score and its --mode.")
    if checkpoints < 2:
        cause = f"Cross-play needs two or more checkpoints, but got {checkpoints}."
        raise UsageError(cause, "Name several, or an experiment that has several.")


class _Tournament:
    def __init__(
        self,
        referee: Referee,
        settings: EvaluationSettings,
        threads: ThreadPoolExecutor,
        cancelled: Callable[[], bool],
        on_progress: Callable[[CrossStandings], None] | None,
    ) -> None:
        self._referee, self._settings, self._threads = referee, settings, threads
        self._cancelled, self._on_progress = cancelled, on_progress
        self._next_report = 0.0

    def admit(self, earlier: CrossStandings | None) -> None:
        referee, settings = self._referee, self._settings
        self._run(partial(referee.admit, player, [settings.seed]) for player in referee.players)
        referee.turn_away_other_games()
        if earlier is None or earlier.contents != referee.contents:
            return
        if replace(earlier.settings, episodes=settings.episodes, seconds=settings.seconds) == settings:
            referee.games.update(
                {pair: tuple(own[: settings.episodes]) for pair, own in earlier.games.items()}
            )

    def play(self) -> None:
        """Play until the seeds or the time are used up. Without a number of seeds, stop once it is clear."""
        settings = self._settings
        most = settings.episodes or SEED_LIMIT - settings.seed
        deadline = time.monotonic() + settings.time_limit
        seeds, pace = self._current().seeds, 0.0
        while len(self._referee.sound) > 1 and seeds < most:
            started = time.monotonic()
            affordable = (deadline - started) / pace if pace else math.inf
            goal = int(min(_next_goal(seeds), most, seeds + affordable))
            if goal <= seeds:
                return
            # There is no result without one whole seed, so the first round ignores the time.
            self._play_round(goal, deadline if seeds else math.inf)
            standings = self._current()
            if standings.seeds < goal:
                return
            seeds, pace = goal, (time.monotonic() - started) / (goal - seeds)
            if settings.episodes is None and seeds >= FEWEST_SEEDS:
                standings = judged(standings)
                if standings.settled or standings.repeated:
                    return

    def final(self, warnings: Iterable[str]) -> CrossStandings:
        seeds = self._current().seeds
        self._referee.games = {pair: own[:seeds] for pair, own in self._referee.games.items()}
        standings = judged(self._current()) if seeds else self._current()
        every = (*_about_games(standings), *self._referee.warnings(), *warnings)
        return replace(standings, finished=True, warnings=every)

    def stopped(self) -> CrossStandings:
        warnings = tuple(self._referee.warnings())
        return replace(self._current(busy=False), finished=True, cancelled=True, warnings=warnings)

    def _play_round(self, goal: int, deadline: float) -> None:
        referee, first = self._referee, self._settings.seed

        def play(*pair: Player) -> None:
            have = len(referee.games.get((pair[0].candidate.path, pair[1].candidate.path), ()))
            if have < goal and time.monotonic() < deadline:
                referee.play(pair, range(first + have, first + goal))

        pairs = combinations(referee.sound, 2)
        self._run(partial(play, *seated) for pair in pairs for seated in (pair, pair[::-1]))

    def _run(self, jobs: Iterable[Callable[[], None]]) -> None:
        pending = {self._threads.submit(job) for job in jobs}
        while pending and not self._cancelled():
            if self._on_progress is not None and (now := time.monotonic()) >= self._next_report:
                self._on_progress(self._current())
                # With many games, rating them takes time that the workers need.
                self._next_report = now + 10 * (time.monotonic() - now)
            done, pending = wait(pending, _PROGRESS_SECONDS, "FIRST_EXCEPTION")
            for future in done:
                future.result()
        if self._cancelled():
            raise Cancelled

    def _current(self, *, busy: bool = True) -> CrossStandings:
        referee, entrants = self._referee, []
        for player in referee.players:
            about, failure = player.circumstances, player.failure
            activity = referee.activities.get(player, "") if busy else ""
            state: State = (
                "failed" if failure else "playing" if busy and (activity or about.route) else "waiting"
            )
            scored = tuple(dict.fromkeys(about.scored))
            entrants.append(
                Result(
                    player.candidate,
                    state,
                    scored=scored,
                    route=about.route,
                    activity=activity,
                    failure=failure,
                )
            )
        standings = standings_of(self._settings, entrants, dict(referee.games))
        return replace(standings, seats=referee.seats, contents=dict(referee.contents))


def _next_goal(seeds: int) -> int:
    """Return the seeds to have after the next round. The first rounds are short, since a game may be slow."""
    small = next((goal for goal in (1, 4, FEWEST_SEEDS, _BATCH) if goal > seeds), None)
    return small or seeds + _BATCH * max(seeds // (4 * _BATCH), 1)


def _about_games(standings: CrossStandings) -> Iterable[str]:
    games = [game for own in standings.games.values() for game in own]
    if standings.repeated:
        yield (
            "Greedy play repeated the same games on every seed, which is no evidence of strength. "
            "Sample the actions to vary them (`rltui eval --versus --explore`)."
        )
    elif games and len({value for game in games for value in game.returns}) == 1:
        yield "Both players had the same return in every game, so nothing tells the checkpoints apart."
    if cut := [game.steps for game in games if game.cut]:
        yield (
            f"{len(cut)} of {plural(len(games), 'game')} were cut at {cut[0]:,} steps, and their returns "
            "so far count (`rltui eval --max-steps`)."
        )
