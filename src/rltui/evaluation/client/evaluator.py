"""Evaluates one checkpoint, races several, or records an episode."""

import functools
import math
import os
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from rltui.evaluation.client.player import EvaluationContext, Player
from rltui.evaluation.client.process import Pool, worker_count
from rltui.evaluation.client.recording import WATCHED_STEPS, EpisodeRecording, Frame
from rltui.evaluation.client.scoreboard import Scoreboard
from rltui.evaluation.client.script_advice import remember_if_played, script_warnings, with_script
from rltui.evaluation.client.training_runs import step_limit, trials_of
from rltui.evaluation.failure import Cancelled, PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.rounds import Race
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of, parse_script
from rltui.evaluation.worker.guard.rules import results_folders
from rltui.model import UsageError
from rltui.storage import is_url
from rltui.userdata.evaluations import stored_results
from rltui.userdata.played import played_among

_PROGRESS_SECONDS = 0.05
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
        context = self.context_for(unique, settings, stop, cancel)
        players = [Player(candidate, context) for candidate in unique.values()]
        earlier = played_among(stored_results(unique), unique, context.conditions.group).values()
        board = Scoreboard(settings, players, any(one.mode != settings.mode for one in earlier))
        threads = ThreadPoolExecutor(worker_count(settings), thread_name_prefix="rltui-evaluation")
        reported = None

        def report() -> None:
            nonlocal reported
            if on_progress is not None and (current := board.current()) != reported:
                on_progress(reported := current)

        try:
            play = functools.partial(_play_round, board, threads, context, report)
            outcome = Race(players, settings.fixed_episodes, play).run()
            for player in players:
                player.failure = player.failure and with_script(player.failure, player, context)
            standings = board.final(outcome)
            standings = replace(standings, warnings=(*standings.warnings, *script_warnings(players, context)))
            remember_if_played(players, context)
        except Cancelled:
            standings = board.cancelled()
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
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
        context = self.context_for([candidate.path], settings, cancel)
        player = Player(candidate, context)
        frames: list[Frame] = []
        complete = False
        events = player.events([settings.seed], watch=True, max_steps=settings.max_steps or WATCHED_STEPS)
        try:
            with suppress(Cancelled):
                for event in events:
                    if event["event"] == "episode":
                        complete = not event["cut"]
                    elif event["event"] == "frame":
                        frames.append(Frame.from_event(event))
                        if on_frame is not None:
                            on_frame(frames[-1])
        except PlayFailure as failure:
            raise with_script(failure, player, context) from None
        finally:
            player.close()
        return EpisodeRecording(tuple(frames), complete)

    def context_for(
        self, paths: Collection[str], settings: EvaluationSettings, *signals: threading.Event | None
    ) -> EvaluationContext:
        """Return what the players of these checkpoints share. Setting any of `signals` cancels their play."""

        def cancelled() -> bool:
            return self._pool.closed or any(signal is not None and signal.is_set() for signal in signals)

        setup = WorkerSetup.of(settings)
        # A cluster's nodes import copies of the files, but may share a disk with the originals.
        protected = {setup.folder, *(os.path.dirname(name) for name in setup.imports if os.path.isabs(name))}
        protected.update(folder for path in paths if not is_url(path) for folder in results_folders(path))
        if setup.script is not None and (project := parse_script(setup.script).project):
            protected.add(project)
        trials = {} if setup.for_command else trials_of(paths)
        limit = None if setup.for_command or settings.max_steps else step_limit(paths, trials.values())
        conditions = conditions_of(settings, setup)
        return EvaluationContext(
            settings, setup, conditions, self._pool, cancelled, sorted(protected), trials, limit
        )


def _play_round(
    board: Scoreboard,
    threads: ThreadPoolExecutor,
    context: EvaluationContext,
    report: Callable[[], None],
    field: Sequence[Player],
    episodes: int,
) -> dict[Player, list[float | None]]:
    """Play one round of a race on all workers, and call `report` until it ends."""
    settings = context.settings
    seeds = range(settings.seed, settings.seed + episodes)
    board.begin_round(field, episodes)
    # A player's seeds are split over workers only with `--workers`, because one batch is nearly as fast.
    workers_each = max((settings.workers or 1) // len(field), 1)
    pending = set()
    for player in field:
        missing = [seed for seed in seeds if seed not in player.episodes]
        # With none missing, playing an empty part still checks that the checkpoint is unchanged.
        count = max(len(missing), 1)
        size = math.ceil(count / workers_each)
        pending |= {threads.submit(player.play, missing[at : at + size]) for at in range(0, count, size)}
    while pending:
        report()
        done, pending = wait(pending, _PROGRESS_SECONDS)
        for future in done:
            future.result()
    if context.cancelled():
        raise Cancelled
    sign = 1 if settings.mode == "max" else -1
    if episodes == settings.fixed_episodes:
        board.fail_unscored(field)
    scores = {one: board.scores(one, seeds) for one in field if not one.failure}
    return {one: [None if x is None else sign * x for x in own] for one, own in scores.items()}
