"""Keeps the played curve's results current."""

import asyncio

from rltui.tui.state.session import Session
from rltui.userdata.followed import past_results


async def reread_past_results(session: Session) -> None:
    """Read the results of followed checkpoints, which the played curve shows even if they are gone."""
    past = await asyncio.to_thread(past_results, session.snapshot.experiments)
    if past != session.past:
        session.past = past
        session.changed()
