"""Reading and writing the user's notes on trials."""

import asyncio
from functools import partial

from rltui.model import Trial, UsageError
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session
from rltui.userdata.notes import read_notes, write_note

_LONGEST = 200


async def reread_notes(session: Session) -> list[str]:
    """Put the stored notes into the session, and return a warning for each file that could not be read."""
    while True:
        before, paths = session.notes, [experiment.path for experiment in session.snapshot.experiments]
        notes, warnings = await asyncio.to_thread(read_notes, paths)
        if session.notes is before:  # otherwise a newer reading has overtaken this one
            break
    if notes != before:
        session.notes = notes
        session.changed()
    return warnings


async def edit_note(screen: BaseScreen, session: Session, trial: Trial) -> None:
    """Ask for the trial's note and store it. Later keys wait, so that a search for it finds it."""

    def check(note: str) -> None:
        if len(note) > _LONGEST:
            raise UsageError(
                f"A note can have {_LONGEST} characters, and this has {len(note)}.", "Shorten it."
            )

    await reread_notes(session)  # another rltui may have changed it
    before = session.notes.get(trial.key, "")
    hint = "It shows in the table, and the filter finds its words. An empty note removes it."
    note = await screen.ask(Prompt(f"Note on {session.view.table.name(trial)}", before, hint, check))
    if note is not None and note != before:
        await screen.writes.run(partial(write_note, trial, note))
        await reread_notes(session)
