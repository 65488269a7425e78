"""Asking how to evaluate: from the menu, or because a setting could fix a failure."""

import os
import shlex
from collections.abc import Callable, Sequence

from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import UsageError
from rltui.model.text import is_count
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session

FIXED_BY = {"module": "imports", "python": "python", "command": "command"}
"""The setting to ask for, by the kind of failure."""
_MODES = [Choice("max", "max", "a higher score is better"), Choice("min", "min", "a lower score is better")]


def evaluation_settings(session: Session, episodes: int) -> EvaluationSettings:
    """Return the evaluator's settings from those that the TUI remembers."""
    saved = session.settings
    return EvaluationSettings(
        episodes=episodes,
        explore=saved.explore and not saved.command,
        python=saved.python or None,
        imports=saved.imports,
        command=saved.command or None,
        mode="min" if saved.command_mode == "min" else "max",
    )


async def edit_settings(screen: BaseScreen, session: Session) -> None:
    """Show the menu of settings again after each change, until the user cancels."""
    while True:
        saved = session.settings
        choices = [
            Choice("episodes", "episodes", str(saved.episodes)),
            Choice("explore", "actions", "sampled, as in training" if saved.explore else "greedy"),
            Choice("python", "python", saved.python or "the one that runs rltui"),
            Choice("imports", "imports", shlex.join(saved.imports) or "none"),
            Choice("command", "command", saved.command or "none: RLlib restores and plays"),
        ]
        name = await screen.ask(Chooser("How to evaluate", choices))
        if name == "explore":
            session.remember(explore=not saved.explore)
        elif name is None or not await _ask_for(screen, session, name):
            return


async def ask_for_fix(
    screen: BaseScreen, session: Session, failure: PlayFailure, warnings: Sequence[str] = ()
) -> bool:
    """Ask for the setting that could fix this failure, and return whether the user gave one."""
    name = FIXED_BY[failure.kind]
    tried = ["This setting did not help."] if getattr(session.settings, name) else []
    return await _ask_for(screen, session, name, *tried, failure.cause, *warnings)


async def _ask_for(screen: BaseScreen, session: Session, name: str, *reasons: str) -> bool:
    title, hint, parse = _QUESTIONS[name]
    saved = getattr(session.settings, name)

    def check(typed: str) -> None:
        parse(typed)

    shown = shlex.join(saved) if isinstance(saved, tuple) else str(saved)
    prompt = Prompt(title, shown, " ".join([*reasons, hint]), check, suggestion=name == "episodes")
    if (typed := await screen.ask(prompt)) is None:
        return False
    session.remember(**{name: parse(typed)})
    if name == "command" and typed:
        if not (mode := await screen.ask(Chooser("The command's score", _MODES))):
            return False
        session.remember(command_mode=mode)
    return True


def _episodes(typed: str) -> int:
    if not is_count(typed):
        raise UsageError("Give a whole number from 1 up.")
    return int(typed)


def parse_imports(typed: str, *, windows: bool = os.name == "nt") -> tuple[str, ...]:
    """Split a line into module names and paths, as a shell would. On Windows a backslash escapes nothing."""
    words = shlex.shlex(typed, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", "" if windows else "\\"
    try:
        return tuple(map(_absolute_if_path, words))
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def _command(typed: str) -> str:
    EvaluationSettings(command=typed or None)  # raises an error for a command that cannot run
    return typed


def _absolute_if_path(name: str) -> str:
    """Return an existing path as an absolute one, since rltui may next be started in another folder."""
    for path in (os.path.expanduser(name), f"{name}.py"):
        if name and os.path.exists(path):
            return os.path.abspath(path)
    return name


_PYTHON_HINT = "The interpreter or virtual environment that trained it."
_IMPORTS_HINT = "Name what registers your env or defines your classes, such as train.py."
_COMMAND_HINT = "As in: python test.py {path} {seed}. Its last line is the score."
_QUESTIONS: dict[str, tuple[str, str, Callable[[str], object]]] = {
    "episodes": ("Episodes", "In a race, the most that one checkpoint plays.", _episodes),
    "python": ("Python to evaluate with", _PYTHON_HINT, _absolute_if_path),
    "imports": ("Modules or files to import first", _IMPORTS_HINT, parse_imports),
    "command": ("Command that scores a checkpoint", _COMMAND_HINT, _command),
}
"""Each setting's title, hint and parser. The parser raises `UsageError` to refuse the text."""
