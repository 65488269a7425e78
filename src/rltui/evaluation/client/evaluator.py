"""Evaluates one checkpoint, races several, or records an episode."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace

from rltui.evaluation.client.player import EvaluationContext, Player
from rltui.evaluation.client.process import Pool
from rltui.evaluation.client.recording import WATCHED_STEPS, EpisodeRecording, Frame
from rltui.evaluation.client.scoreboard import Scoreboard
from rltui.evaluation.client.script_advice import remember_if_played, script_warnings, with_script
from rltui.evaluation.client.track import WorkerTrack
from rltui.evaluation.client.training_runs import step_limit, trials_of
from rltui.evaluation.failure import Cancelled, PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.fixed import FixedRace
from rltui.evaluation.race.outcome import RaceOutcome
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.race.timed import TimedRace
from rltui.evaluation.race.tolerance import Tolerance
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of, parse_script
from rltui.evaluation.worker.guard.rules import results_folders
from rltui.model import UsageError
from rltui.storage import is_url
from rltui.userdata.evaluations import stored_results
from rltui.userdata.played import played_among
from rltui.userdata.records import RaceResult

_DEFAULTS = EvaluationSettings()


class Evaluator(AbstractContextManager["Evaluator"]):
    """Runs evaluations in worker processes, which it reuses until `close` and which exit with rltui.

    The methods block, and run their callbacks on the calling thread. Any thread may set `cancel` or call
    `close`.
    """

    def __init__(self) -> None:
        self._pool = Pool()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def evaluate(
        self,
        candidates: Iterable[Candidate],
        settings: EvaluationSettings = _DEFAULTS,
        on_progress: Callable[[Standings], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Standings:
        """Play one candidate, or race several. An exact tie goes to the earlier candidate.

        A candidate that cannot be played raises nothing: its result has a `failure`.
        """
        unique = {candidate.path: candidate for candidate in candidates}
        if not unique:
            raise UsageError("There is no checkpoint to evaluate.", "Name at least one.")
        stop = threading.Event()
        originals = {path: one.original for path, one in unique.items() if one.original}
        context = self.context_for(unique, settings, stop, cancel, originals=originals)
        players = [Player(candidate, context) for candidate in unique.values()]
        earlier = played_among(stored_results(unique), unique, context.conditions.group).values()
        board = Scoreboard(settings, players, any(one.mode != settings.mode for one in earlier))
        track = WorkerTrack(board, context, on_progress)
        try:
            outcome = _race(board, track, settings)
            for player in players:
                player.failure = player.failure and with_script(player.failure, player, context)
            standings = board.final(outcome, track.elapsed())
            warnings = (*_save(standings, players), *standings.warnings, *script_warnings(players, context))
            standings = replace(standings, warnings=warnings)
            remember_if_played(players, context)
        except Cancelled:
            standings = board.cancelled()
            standings = replace(standings, warnings=(*_save(standings, players), *standings.warnings))
        finally:
            stop.set()
            track.close()
            for player in players:
                player.close()
        # The user may install or fix something next, which a running worker would not see.
        if any(player.failure and player.failure.kind != "checkpoint" for player in players):
            self._pool.retire_idle()
        if on_progress is not None:
            on_progress(standings)
        return standings

    def watch(
        self,
        candidate: Candidate,
        settings: EvaluationSettings = _DEFAULTS,
        on_frame: Callable[[Frame], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> EpisodeRecording:
        """Render the episode of `settings.seed`, or raise `PlayFailure`.

        Frames arrive as fast as they are drawn, so show each for `Frame.seconds`. Cancelling returns the
        frames so far.
        """
        if settings.command is not None:
            cause = "A command gives only a score, so there is nothing to watch."
            raise UsageError(cause, "Evaluate without one.")
        frames: list[Frame] = []
        complete, steps = False, settings.max_steps or WATCHED_STEPS
        with suppress(Cancelled), self.playing(candidate, settings, cancel) as player:
            for event in player.events([settings.seed], watch=True, max_steps=steps):
                if event["event"] == "episode":
                    complete = not event["cut"]
                elif event["event"] == "frame":
                    frames.append(Frame.from_event(event))
                    if on_frame is not None:
                        on_frame(frames[-1])
        return EpisodeRecording(tuple(frames), complete)

    @contextmanager
    def playing(
        self, candidate: Candidate, settings: EvaluationSettings, cancel: threading.Event | None
    ) -> Iterator[Player]:
        """Yield a player for requests of the caller's own. A failure gains the script that could fix it."""
        context = self.context_for([candidate.path], settings, cancel)
        player = Player(candidate, context)
        try:
            yield player
        except PlayFailure as failure:
            if failure.kind == "export":  # The user may install something next, which a worker would not see.
                self._pool.retire_idle()
            raise with_script(failure, player, context) from None
        finally:
            player.close()

    def context_for(
        self,
        paths: Collection[str],
        settings: EvaluationSettings,
        *signals: threading.Event | None,
        originals: Mapping[str, str] | None = None,
    ) -> EvaluationContext:
        """Return what the players of these checkpoints share. Setting any of `signals` cancels their play."""

        def cancelled() -> bool:
            return self._pool.closed or any(signal is not None and signal.is_set() for signal in signals)

        setup = WorkerSetup.of(settings)
        # A cluster's nodes import copies of the files, but may share a disk with the originals.
        protected = {setup.folder, *(os.path.dirname(name) for name in setup.imports if os.path.isabs(name))}
        local = (path for path in (*paths, *(originals or {}).values()) if not is_url(path))
        protected.update(folder for path in local for folder in results_folders(path))
        if setup.script is not None and (project := parse_script(setup.script).project):
            protected.add(project)
        trials = {} if setup.for_command else trials_of(paths, originals)
        limit = None if setup.for_command or settings.max_steps else step_limit(paths, trials.values())
        conditions = conditions_of(settings, setup)
        return EvaluationContext(
            settings, setup, conditions, self._pool, cancelled, sorted(protected), trials, limit
        )


def _race(board: Scoreboard, track: WorkerTrack, settings: EvaluationSettings) -> RaceOutcome[int] | None:
    tolerance = Tolerance.parse(settings.tolerance)
    if not board.is_timed:
        return FixedRace(
            range(len(board.players)), settings.fixed_episodes, track.play_round, tolerance
        ).run()
    track.open_stored()
    promise = [player.candidate.promise for player in board.players]
    outcome = TimedRace(track, promise, tolerance, settings.time_limit, settings.episodes).run()
    if outcome is not None:
        board.ask(board.players[outcome.winner], len(track.scores(outcome.winner, fresh=True)), fresh=True)
    board.fail_unscored(board.players, fewest=1 if outcome is None else settings.fixed_episodes)
    return outcome


def _save(standings: Standings, players: Sequence[Player]) -> list[str]:
    """Store the new episodes, and a race's scores, which the picker then shows. Return any warnings."""
    by_path = {player.candidate.path: player for player in players}
    winner = standings.best if standings.is_race else None
    warnings, most = [], max(len(player.episodes) for player in players)
    if winner is not None and most > 2 * (standings.settings.episodes or most):
        winner = None
        warnings.append(
            f"Up to {most:,} episodes each are stored, so `-m played` goes by those, not by this race."
        )
    # Identical checkpoints share one stored result, so store the winner's last to make it the one that stays.
    for result in reversed(standings.results):
        race = None
        if winner is not None and result.mean is not None:
            figures = result.mean, result.episodes, result.low, result.high
            race = RaceResult(*figures, by_path[winner.path].result_id)
        by_path[result.path].save(race)
    return [*[player.warning for player in players if player.warning][:1], *warnings]
