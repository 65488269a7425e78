"""Turns following on and off. While it is on, each new checkpoint is played in the background."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from rltui.analysis.ranking.key_metrics import is_rl
from rltui.analysis.ranking.rank import Criterion
from rltui.evaluation.follow.best_folder import BestFolder
from rltui.evaluation.follow.following import Callbacks, FollowStatus, follow
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import CODE_NOTICE
from rltui.model import Error, EvaluationError, UsageError, metrics, text
from rltui.storage import absolute, name_of
from rltui.tui.actions import key_for
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.evaluation_settings import FIXED_BY, ask_for_fix, evaluation_settings
from rltui.tui.flows.past_results import reread_past_results
from rltui.tui.flows.picking import reread_results
from rltui.tui.state.following import Following
from rltui.tui.state.session import Session
from rltui.tui.widgets.background import Job
from rltui.userdata.followed import followed_log
from rltui.userdata.played import score_text
from rltui.views.tables.leaderboard import failures

_HINT = "Name a folder for a copy that Ray will not delete, or leave it empty."
_DIALOG_POLL_SECONDS = 0.2


async def toggle_following(screen: BaseScreen, session: Session) -> None:
    """Stop following, or ask where to keep the best checkpoint and follow until the run ends."""
    if session.following is not None:
        session.following.cancel.set()
        session.following.summary = "stopping"
        session.changed()
        return
    if session.view.filter_is_words:  # the follower chooses trials as `--where` does
        advice = "Write a condition, such as lr < 0.01, or clear the filter."
        raise UsageError("Following cannot use a filter of bare words.", advice)
    if (copy := await _ask_for_folder(screen, session)) is None:
        return
    while True:
        standings = await _follow(screen, session, copy)
        if not standings.results or (failure := standings.failure) is None or standings.cancelled:
            break
        if failure.kind not in FIXED_BY:
            raise EvaluationError(f"Following has stopped. {failures(standings)[0]}")
        with screen.router.released():  # asking would close a dialog that the user is in
            while screen.router.dialog is not None:
                await asyncio.sleep(_DIALOG_POLL_SECONDS)
        if not await ask_for_fix(screen, session, failure, standings.warnings):
            screen.notify(f"Following is off. {key_for('follow')} starts it again.")
            return
    title = "Following is off" if standings.cancelled else "Following has ended with the run"
    best = next((result for result in standings.results if result.failure is None), None)
    lines = [f"The best is {_described(session, best)}." if best else f"No checkpoint was {_done(session)}."]
    lines += [f"It is in {copy}."] if best and copy else []
    message = "\n".join([*lines, *standings.warnings])
    screen.notify(message, title=title, severity="warning" if standings.warnings else "information")


async def _ask_for_folder(screen: BaseScreen, session: Session) -> str | None:
    """Return the folder for the best checkpoint, an empty string for none, or None if the user cancels."""
    remembered = (followed_log(experiment.path).copy for experiment in session.snapshot.experiments)
    hint = _HINT if session.has_followed or session.settings.command else f"{_HINT} {CODE_NOTICE}"
    suggested = next(filter(None, remembered), "")
    title = f"{'Play' if _plays(session) else 'Score'} each new checkpoint, and keep the best in"
    while typed := await screen.ask(Prompt(title, suggested, hint, suggestion=True)):
        try:
            await screen.in_thread(BestFolder, typed)
        except Error as error:
            suggested, hint = typed, str(error)
        else:
            return absolute(typed)
    return typed


async def _follow(screen: BaseScreen, session: Session, copy: str) -> Standings:
    """Follow in a thread, and show its state and its results meanwhile."""
    state = session.following = Following()
    question, settings = replace(session.question, where=session.filter or None), evaluation_settings(session)
    ranking_at_start, session.has_followed = session.rule.checkpoints, True

    async def show_results() -> None:
        await reread_results(session)
        await reread_past_results(session)
        # As after a race, the star goes to the best by play, unless the user has chosen a ranking since.
        if session.rule.checkpoints is ranking_at_start and state.best:
            session.rank_checkpoints(Criterion(metrics.PLAYED, settings.mode), keep_cursor=True)

    def show_status(status: FollowStatus) -> None:
        state.summary = "stopping" if state.cancel.is_set() else _summary(status, _done(session))
        state.best = "" if status.best is None else _described(session, status.best)
        results.request()
        session.changed()

    def show_failures(newcomers: Sequence[Result], _best: Result | None) -> None:
        for result in newcomers:
            if result.failure is not None:
                warn(f"{result.candidate.name} failed: {result.failure.cause}")

    def warn(message: str) -> None:
        screen.call_later(screen.notify, message, severity="warning")

    def run() -> Standings:
        with state.running:
            return follow(question, settings, copy or None, callbacks, state.cancel)

    results = Job(screen, "reading the evaluation results", show_results)
    callbacks = Callbacks(
        on_played=show_failures,
        on_status=lambda status: screen.call_later(show_status, status),
        on_note=lambda note: screen.call_later(screen.notify, note),
        on_warning=warn,
    )
    session.changed()
    try:
        return await screen.in_thread(run)
    except asyncio.CancelledError:  # the screen is closing, and will wait for `session.following`
        state.cancel.set()
        raise
    finally:
        if not state.running.locked():
            session.following = None
            screen.call_later(session.changed)


def _plays(session: Session) -> bool:
    return is_rl(session.snapshot) and not session.settings.command


def _done(session: Session) -> str:
    return "played" if _plays(session) else "scored"


def _summary(status: FollowStatus, done: str) -> str:
    if behind := status.playing + status.waiting:
        return f"{status.played} of {status.played + behind} {done}"
    return f"{status.played} {done}" if status.played else "no checkpoint yet"


def _described(session: Session, result: Result) -> str:
    candidate = result.candidate
    trial = next((one for one in session.snapshot.trials if one.id == candidate.trial), None)
    whose = f"{session.view.table.name(trial)} " if trial and len(session.snapshot.trials) > 1 else ""
    which = name_of(result.path) if candidate.iteration is None else f"iter {candidate.iteration}"
    return text.printable(f"{score_text(result.score, result.is_rate)} ({whose}{which})")
