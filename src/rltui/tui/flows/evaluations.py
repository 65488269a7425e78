"""Evaluating, racing and watching. If a setting could fix a failure, the flow asks for it and tries again."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rltui.analysis.ranking.rank import Criterion, RankedCheckpoint
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.candidates import (
    FIELD_SIZE,
    across_training,
    warning_of_mixed_envs,
)
from rltui.evaluation.race.promise import most_promising, with_promise
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import NothingQualifies, metrics
from rltui.tui.dialogs.evaluation import EvaluationDialog, WatchDialog
from rltui.tui.dialogs.prompt import name_prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.evaluation_settings import (
    FIXED_BY,
    ask_for_fix,
    evaluation_settings,
    manner,
    offer_a_command,
)
from rltui.tui.flows.evaluator import candidate_of, evaluator_of
from rltui.tui.flows.exports import export
from rltui.tui.flows.messages import ShowCheckpoints
from rltui.tui.flows.picking import WAITING, reread_results
from rltui.tui.state.session import Session


async def evaluate(screen: BaseScreen, session: Session, *entries: RankedCheckpoint) -> None:
    """Play one checkpoint or race several, then offer to export the best, watch it, or play more."""
    factor = 1
    while True:
        settings = evaluation_settings(session)
        if settings.episodes or len(entries) == 1:
            settings = replace(settings, episodes=factor * settings.fixed_episodes)
        if settings.time_limit < math.inf:
            settings = replace(settings, seconds=factor * settings.time_limit)
        dialog, standings = await _play(screen, session, entries, settings)
        if dialog.is_open and standings.failure is not None and standings.failure.kind in FIXED_BY:
            if not await ask_for_fix(screen, session, standings.failure, standings.warnings):
                return
        elif (key := await screen.answer_of(dialog)) == "m":
            factor *= 2
        else:
            break
    if key is not None and standings.best is not None:
        # The entry is the one from before the play, so that an export notices a later overwrite.
        winner = next(entry for entry in entries if entry.path == standings.best.path)
        await (watch if key == "w" else export)(screen, session, winner)


async def race(
    screen: BaseScreen, session: Session, among: Sequence[RankedCheckpoint], *, versus: bool = False
) -> None:
    """Race the marked checkpoints, or else the most promising of the marked trials, or of all trials."""
    entrants = [entry for entry in among if entry.path in session.settings.marked_checkpoints]
    if len(entrants) < 2:
        of_marked_trials = [entry for entry in among if entry.trial.key in session.settings.marks]
        pool = of_marked_trials if len(of_marked_trials) > 1 else among
        others = [entry for entry in pool if entry not in entrants]
        places, ranking = FIELD_SIZE - len(entrants), session.view.curve_ranking
        if versus:
            entrants += across_training(others, places)
        else:
            choose = partial(most_promising, others, places, ranking, evaluation_settings(session))
            entrants += await screen.before_next_key(asyncio.to_thread(choose), WAITING)
    if not entrants:
        raise NothingQualifies("There is no complete checkpoint to race.")
    if versus:
        from rltui.tui.flows.versus import cross_play

        await cross_play(screen, session, entrants)
    else:
        await evaluate(screen, session, *entrants)


async def watch(screen: BaseScreen, session: Session, entry: RankedCheckpoint) -> None:
    """Show one episode as it plays, and offer to save it as a GIF."""
    dialog, settings = WatchDialog(session.view.checkpoint_name(entry)), evaluation_settings(session, 1)
    await screen.show(dialog)
    play = partial(evaluator_of(session).watch, candidate_of(session, entry), settings)
    try:
        recording = await screen.in_thread(play, dialog.frames.append, dialog.cancel)
    except Exception as error:
        if isinstance(error, PlayFailure) and not dialog.is_open:
            return  # the user closed it, which stops the episode
        await dialog.close()
        if isinstance(error, PlayFailure) and error.kind == "command" and not session.can_score:
            await offer_a_command(screen, session, error, "There is nothing to watch.")
            return
        # A command could score the checkpoint, but would give nothing to watch.
        if not isinstance(error, PlayFailure) or error.kind not in ("module", "python"):
            raise
        if await ask_for_fix(screen, session, error):
            await watch(screen, session, entry)
        return
    dialog.finish()
    if await screen.answer_of(dialog) and (name := await screen.ask(name_prompt("Save to", "episode.gif"))):
        await screen.write(lambda: recording.save_gif(name), "Saved")


async def _play(
    screen: BaseScreen, session: Session, entries: Sequence[RankedCheckpoint], settings: EvaluationSettings
) -> tuple[EvaluationDialog, Standings]:
    """Run an evaluation behind a dialog, which stays open to show the result."""
    mixed = warning_of_mixed_envs(entries, settings)
    if len(entries) > 1:
        title = f"{'Race' if session.can_score else 'Evaluation'} of {len(entries)} checkpoints"
    else:
        title = f"Evaluation of {session.view.checkpoint_name(entries[0])}"
    dialog = EvaluationDialog(
        title + manner(session, settings), [mixed] if mixed else [], unsure=not session.can_score
    )
    candidates = with_promise(entries, session.view.curve_ranking)
    play = partial(evaluator_of(session).evaluate, candidates, settings)
    await screen.show(dialog)
    try:
        standings = await screen.in_thread(play, dialog.report, dialog.cancel)
        dialog.finish(standings)
        await reread_results(session)
    except Exception:
        await dialog.close()
        raise
    if standings.is_race and standings.best is not None:
        session.rank_checkpoints(Criterion(metrics.PLAYED, standings.settings.mode))
        await ShowCheckpoints(None, standings.best.path).send_from(screen)
    return dialog, standings
