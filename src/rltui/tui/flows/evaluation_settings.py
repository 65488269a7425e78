"""Asking how to evaluate: from the menu, or because one setting would mend a failure."""

from __future__ import annotations

import os
import shlex
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rltui.evaluation import Failure, Settings
from rltui.model.errors import UsageError
from rltui.model.text import is_count
from rltui.tui.screens.chooser import Choice, Chooser
from rltui.tui.screens.prompt import Prompt

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen

Then = Callable[[], Awaitable[None]]

MENDED_BY = {"module": "imports", "python": "python", "command": "command"}
"""For each kind of failure, the remembered setting to ask for."""
_MODES = [Choice("max", "max", "a higher score is better"), Choice("min", "min", "a lower one is")]


def remembered(main: MainScreen, episodes: int) -> Settings:
    kept = main.session.settings
    return Settings(
        episodes=episodes,
        explore=kept.explore and not kept.command,
        python=kept.python or None,
        imports=kept.imports,
        command=kept.command or None,
        mode="min" if kept.command_mode == "min" else "max",
    )


async def edit(main: MainScreen) -> None:
    kept = main.session.settings
    choices = [
        Choice("episodes", "episodes", str(kept.episodes)),
        Choice("explore", "actions", "sampled, as in training" if kept.explore else "greedy"),
        Choice("python", "python", kept.python or "the one that runs rltui"),
        Choice("imports", "imports", shlex.join(kept.imports) or "none"),
        Choice("command", "command", kept.command or "none: RLlib restores and plays"),
    ]

    async def change(name: str) -> None:
        if name == "explore":
            main.session.remember(explore=not kept.explore)
            await edit(main)
        else:
            await _ask_for(main, name, partial(edit, main))

    await main.ask(Chooser("How to evaluate", choices), change)


async def mend(main: MainScreen, failure: Failure, retry: Then) -> None:
    name = MENDED_BY[failure.kind]
    tried = "This setting did not help. " if getattr(main.session.settings, name) else ""
    await _ask_for(main, name, retry, because=tried + failure.cause)


async def _ask_for(main: MainScreen, name: str, then: Then, because: str = "") -> None:
    title, hint, parse = _QUESTIONS[name]
    kept = getattr(main.session.settings, name)

    def check(typed: str) -> None:
        parse(typed)

    async def take(typed: str) -> None:
        main.session.remember(**{name: parse(typed)})
        if name == "command" and typed:
            await main.ask(Chooser("The command's score", _MODES), take_mode)
        else:
            await then()

    async def take_mode(mode: str) -> None:
        main.session.remember(command_mode=mode)
        await then()

    shown = shlex.join(kept) if isinstance(kept, tuple) else str(kept)
    prompt = Prompt(title, shown, f"{because} {hint}".strip(), check, suggestion=name == "episodes")
    await main.ask(prompt, take)


def _episodes(typed: str) -> int:
    if not is_count(typed):
        raise UsageError("Give a whole number from 1 up.")
    return int(typed)


def _imports(typed: str) -> tuple[str, ...]:
    try:
        return tuple(map(_anchored, shlex.split(typed)))
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def _command(typed: str) -> str:
    Settings(command=typed or None)  # refuses one that cannot run
    return typed


def _anchored(name: str) -> str:
    """A path is made absolute, since the next start may be from another folder."""
    for path in (os.path.expanduser(name), f"{name}.py"):
        if name and os.path.exists(path):
            return os.path.abspath(path)
    return name


class _Question(NamedTuple):
    title: str
    hint: str
    parse: Callable[[str], object]
    """Raises `UsageError` to refuse the text."""


_QUESTIONS = {
    "episodes": _Question("Episodes", "In a race, the most that one checkpoint plays.", _episodes),
    "python": _Question(
        "Python to evaluate with", "The interpreter or virtual environment that trained it.", _anchored
    ),
    "imports": _Question(
        "Modules or files to import first", "They register your environment or define your classes.", _imports
    ),
    "command": _Question(
        "Command that scores a checkpoint",
        "As in: python test.py {path} {seed}. Its last line is the score.",
        _command,
    ),
}
