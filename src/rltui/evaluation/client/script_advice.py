"""Tells the user about the training script when an evaluation needs it, and remembers one that worked."""

import shlex
from collections.abc import Sequence

from rltui.evaluation.client.player import EvaluationContext, Player
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.scripts import FoundScript, find_script, remember_given
from rltui.evaluation.settings import parse_script
from rltui.sources.ray_tune.checkpoints.training import Training


def with_script(failure: PlayFailure, player: Player, context: EvaluationContext) -> PlayFailure:
    """Return the failure with the script that could fix it, if one is found and was not tried."""
    if failure.kind not in ("module", "python") or context.setup.for_command:
        return failure
    found, given = _found(player), context.setup.script
    if found is None:
        named = player.training.script_files() if failure.kind == "module" and given is None else []
        where = f" It was trained by {named[0]}, which is not on this machine." if named else ""
        return PlayFailure(failure.kind, failure.cause + where, failure.advice)
    tried = given is not None and (found.origin == "pickles" or _flags(given) == _flags(found.text))
    if tried or (failure.kind == "python" and found.command.python in (None, context.setup.python)):
        return failure
    cause = failure.cause + (" The run was trained with another Python." if failure.kind == "python" else "")
    offered = PlayFailure(
        failure.kind, cause, f"Try the training script ({_option(found)}). {found.explanation}"
    )
    offered.script = found
    return offered


def script_warnings(players: Sequence[Player], context: EvaluationContext) -> list[str]:
    """Return a warning if what is known of the training script suggests that another env was played."""
    return (
        _unregistered(players, context)
        if context.setup.script is None
        else _other_flags(players, context.setup.script)
    )


def _other_flags(players: Sequence[Player], script: str) -> list[str]:
    given = parse_script(script).arguments
    played = {one.trial.experiment.path: one for one in players if one.trial and not one.failure}
    for found in map(_found, played.values()):
        if found is not None and found.origin == "driver" and found.command.arguments != given:
            return [f"The run was started with other flags, so the score may differ ({_option(found)})."]
    return []


def _unregistered(players: Sequence[Player], context: EvaluationContext) -> list[str]:
    """Return a warning if gym's env was played, although the script registers its own under that name."""
    settings = context.settings
    of_gym = (one for one in players if not one.failure and " id)" in one.circumstances.route)
    player = None if settings.env else next(of_gym, None)
    if player is None or (found := _found(player)) is None or not any(map(found.registers, player.needs)):
        return []
    cause = f"The training script registers its own {player.needs[0]}, but gym's was played."
    return [f"{cause} The score may differ, so give the script ({_option(found)})."]


def remember_if_played(players: Sequence[Player], context: EvaluationContext) -> None:
    if context.setup.script is None:
        return
    command = parse_script(context.setup.script)._replace(python=context.setup.python)
    sound = (one for one in players if one.trial and not one.failure and not one.circumstances.warnings)
    for experiment in {
        one.trial.experiment.path: one.trial.experiment for one in sound if one.trial
    }.values():
        remember_given(experiment, command)


def _found(player: Player) -> FoundScript | None:
    original, experiment = player.candidate.original, player.trial.experiment if player.trial else None
    training = Training(original) if original else player.training
    return find_script(original or player.candidate.path, training, experiment)


def _flags(text: str) -> tuple[object, ...]:
    command = parse_script(text)
    return command.target, command.arguments, command.folder, command.variables


def _option(found: FoundScript) -> str:
    return f"`rltui eval --script {shlex.quote(found.text)}`"
