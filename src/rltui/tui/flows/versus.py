"""Cross-play. If a setting could fix a failure, the flow asks for it and tries again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation import versus
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus.tournament import check_can_meet
from rltui.tui.dialogs.cross_play import CrossPlayDialog
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.evaluation_settings import ask_for_fix, evaluation_settings, manner, offer_a_command
from rltui.tui.flows.evaluator import candidate_of, evaluator_of
from rltui.tui.flows.exports import export
from rltui.tui.state.session import Session
from rltui.userdata.records import RETURN


async def cross_play(screen: BaseScreen, session: Session, entries: Sequence[RankedCheckpoint]) -> None:
    """Play the checkpoints against each other, then offer to export the winner or to play more games."""
    settings, standings = _settings(session), None
    check_can_meet(len(entries), settings)
    candidates = [candidate_of(session, entry) for entry in entries]
    while True:
        dialog = CrossPlayDialog(f"Cross-play of {len(entries)} checkpoints{manner(session, settings)}")
        play = partial(versus.cross_play, evaluator_of(session), candidates, settings, earlier=standings)
        await screen.show(dialog)
        try:
            standings = await screen.in_thread(play, dialog.report, dialog.cancel)
        except Exception:
            await dialog.close()
            raise
        dialog.finish(standings)
        failure = standings.failure
        if dialog.is_open and failure is not None and failure.kind == "command" and not session.can_score:
            await dialog.close()
            await offer_a_command(screen, session, failure, "They cannot play against each other.")
            return
        if dialog.is_open and failure is not None and failure.kind in ("module", "python"):
            if not await ask_for_fix(screen, session, failure, standings.warnings):
                return
            settings = _settings(session)
        elif (key := await screen.answer_of(dialog)) == "m":
            # After a stop it goes on as before. Otherwise it doubles the games, even if they were enough.
            if not standings.cancelled:
                settings = replace(settings, episodes=2 * standings.seeds, seconds=None)
        elif key == "x":
            settings = replace(_settings(session), explore=True)
        else:
            break
    if key is not None and standings.best is not None:
        await export(screen, session, next(entry for entry in entries if entry.path == standings.best.path))


def _settings(session: Session) -> EvaluationSettings:
    """Return the remembered settings, without the score of a race. A game is always won by its return."""
    return replace(evaluation_settings(session), score=RETURN, mode="max")
