"""Going to the best checkpoint. The pick is made in a thread, from evaluation results read just before."""

import asyncio

from rltui.analysis.pick.picker import NoneSaved, NoneScored, Pick
from rltui.analysis.ranking.rank import Undecided
from rltui.model import Error
from rltui.query.best import stored_results_of
from rltui.tui.actions import key_for
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.messages import ShowCheckpoints
from rltui.tui.state.session import Session
from rltui.tui.state.view import View

WAITING = "Waiting until every checkpoint is read."


async def go_to_best(screen: BaseScreen, session: Session, *, trial_first: bool) -> None:
    """List the checkpoints with the cursor on the best one, of all trials or of the leading trial."""
    entry = (await screen.before_next_key(_pick(session, trial_first), WAITING)).entry
    only = entry.trial if trial_first or session.rule.trial_first else None
    await ShowCheckpoints(only, entry.path).send_from(screen)


async def catch_up(session: Session) -> None:
    """Wait for the load, since an unread checkpoint could be the best, and read the evaluation results."""
    await session.wait_for_load()
    await reread_results(session)


async def reread_results(session: Session) -> None:
    """Read the stored evaluation results, which another rltui may have added to."""
    session.set_stored(await asyncio.to_thread(stored_results_of, session.snapshot.trials))


async def update_picks(session: Session, *, reread: bool = False) -> View:
    """Compute the current view's picks in a thread, show them, and return that view."""
    if reread:
        await reread_results(session)
    view = session.view
    if view is not session.picked:
        await asyncio.to_thread(view.compute_picks)
        before, session.picked = session.picked, view
        if view.picks_on_screen != before.picks_on_screen:
            session.changed()
    return view


async def _pick(session: Session, trial_first: bool) -> Pick:
    await catch_up(session)
    view = await update_picks(session)
    try:
        return view.pick(trial_first=trial_first)
    except Error as error:
        raise Error(error.cause, _advice_as_keys(session, error)) from None


def _advice_as_keys(session: Session, error: Error) -> str:
    race = f", or {key_for('race')} to race them" if session.can_score else ""
    advice: dict[type[Error], str] = {
        Undecided: f"Press {key_for('metric')} to choose a metric and a mode.",
        NoneSaved: f"Press {key_for('copy_config')} on a trial to copy its config.",
        NoneScored: f"Press {key_for('checkpoints')} to list them{race}.",
    }
    return advice.get(type(error), error.advice)
