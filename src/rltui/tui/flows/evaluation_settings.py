"""Asking how to evaluate: from the menu, or because a setting could fix a failure."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace

from rltui.analysis.ranking.key_metrics import is_rl
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.tolerance import Tolerance
from rltui.evaluation.settings import (
    DEFAULT_EPISODES,
    DEFAULT_SECONDS,
    DEFAULT_TOLERANCE,
    EvaluationSettings,
    parse_env_config,
    parse_script,
)
from rltui.model import UsageError
from rltui.model.text import is_count, printable
from rltui.tui.actions import key_for
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session
from rltui.userdata.records import RETURN
from rltui.userdata.settings import TuiSettings

_Question = tuple[str, str, Callable[[str], object]]
"""A setting's title, hint and parser. The parser raises `UsageError` to refuse the text."""

FIXED_BY = {"module": "script", "python": "python", "command": "command", "policy": "policy"}
"""The setting to ask for, by the kind of failure."""
_BETTER = {"max": "higher", "min": "lower"}
_USUAL_EPISODES = f"{DEFAULT_EPISODES}; in a race, as many as it needs"
_USUAL_SECONDS = f"{DEFAULT_SECONDS:g}"
_RUN_HINT = "It runs only until it has registered the env, and neither trains nor changes your files."


def evaluation_settings(
    session: Session, episodes: int | None = None, *, for_rllib: bool = False
) -> EvaluationSettings:
    """Return the evaluator's settings from those that the TUI remembers. `for_rllib` ignores a command."""
    saved = session.settings
    settings = EvaluationSettings(
        episodes=episodes or saved.episodes or None,
        seconds=_seconds(saved.seconds) if saved.seconds else None,
        tolerance=saved.tolerance or DEFAULT_TOLERANCE,
        python=saved.python or None,
        imports=saved.imports,
    )
    if saved.command and not for_rllib:
        return replace(settings, command=saved.command, mode="min" if saved.command_mode == "min" else "max")
    return replace(
        settings,
        explore=saved.explore,
        # If the script has gone since, the evaluation fails for want of it, and asks again.
        script=saved.script if _can_run(saved.script) else None,
        env_from="evaluation" if saved.env_from == "evaluation" else "training",
        policy=saved.policy or None,
        score=saved.score or RETURN,
        mode="min" if saved.score_mode == "min" and saved.score not in ("", RETURN) else "max",
        max_steps=_count(saved.max_steps) if saved.max_steps else None,
        env=saved.env or None,
        env_config=parse_env_config(saved.env_config or None),
    )


def manner(session: Session, settings: EvaluationSettings) -> str:
    """Return the end of a dialog's title, which says how it evaluates."""
    return f" · {printable(settings.label)}" if session.can_score else ""


async def edit_settings(screen: BaseScreen, session: Session) -> None:
    """Show the menu of settings again after each change, until the user cancels."""
    plays = is_rl(session.snapshot)
    while True:
        saved = session.settings
        name = await screen.ask(Chooser("How to evaluate", _choices(session, plays)))
        if name == "rllib":
            plays = True
        elif name == "explore":
            session.remember(explore=not saved.explore)
        elif name == "command_mode":
            session.remember(command_mode="max" if saved.command_mode == "min" else "min")
        elif name == "env_from":
            session.remember(env_from="training" if saved.env_from == "evaluation" else "evaluation")
        elif name is None or not await _ask_for(screen, session, name):
            return


def _choices(session: Session, plays: bool) -> list[Choice]:
    """Return the settings that apply: those of a command, or else those of RLlib if it `plays`."""
    saved = session.settings
    if saved.command:
        better = f"a {_BETTER.get(saved.command_mode, 'higher')} one"
        command = Choice("command", "command", saved.command)
        return [command, Choice("command_mode", "better score", better), *_shared_choices(saved, "runs")]
    if not plays:
        return [
            Choice("command", "command", f"none yet: give one that prints {_what_it_prints(session)}"),
            Choice("rllib", "more", "settings for a run that saves RLlib checkpoints"),
        ]
    direction = (
        f" ({_BETTER.get(saved.score_mode, 'higher')} is better)" if saved.score not in ("", RETURN) else ""
    )
    shared = _shared_choices(saved, "episodes")
    return [
        *shared[:3],
        Choice("explore", "actions", "sampled, as in training" if saved.explore else "greedy"),
        *shared[3:],
        Choice("command", "command", "none: RLlib restores and plays"),
        Choice("script", "script", saved.script or "none"),
        Choice("score", "score", (saved.score or RETURN) + direction),
        Choice("policy", "policy", saved.policy or "the trained ones"),
        Choice("env_from", "env from", f"the config for {saved.env_from}"),
        Choice("env", "env", saved.env or "the checkpoint's"),
        Choice("env_config", "env config", saved.env_config or "the checkpoint's"),
        Choice("max_steps", "max steps", saved.max_steps or "far past the longest in training"),
    ]


def _shared_choices(saved: TuiSettings, units: str) -> list[Choice]:
    return [
        Choice("episodes", units, str(saved.episodes or _USUAL_EPISODES)),
        Choice(
            "seconds", "race seconds", saved.seconds or ("no limit" if saved.episodes else _USUAL_SECONDS)
        ),
        Choice("tolerance", "race tolerance", saved.tolerance or DEFAULT_TOLERANCE),
        Choice("python", "python", saved.python or "the one that runs rltui"),
        Choice("imports", "imports", shlex.join(saved.imports) or "none"),
    ]


def _what_it_prints(session: Session) -> str:
    metric = session.view.curve_ranking.metric
    return "a score" + (f", such as {printable(metric.label)}" if metric else "")


async def offer_a_command(screen: BaseScreen, session: Session, failure: PlayFailure, cannot: str) -> None:
    """Say what these checkpoints `cannot` do, and ask for a command that scores them instead."""
    if await _ask_for(screen, session, "command", failure.cause, cannot):
        screen.notify(f"{key_for('evaluate')} now scores a checkpoint, and {key_for('race')} races several.")


async def ask_for_fix(
    screen: BaseScreen, session: Session, failure: PlayFailure, warnings: Sequence[str] = ()
) -> bool:
    """Ask for the setting that could fix this failure, and return whether the user gave one."""
    if (found := failure.script) is not None:
        question = "Run the training script?", f"{found.explanation} {_RUN_HINT}", _script
        return await _ask(screen, session, "script", question, found.text, failure.cause)
    name = FIXED_BY[failure.kind]
    tried = ["This setting did not help."] if getattr(session.settings, name) else []
    return await _ask_for(screen, session, name, *tried, failure.cause, *warnings)


async def _ask_for(screen: BaseScreen, session: Session, name: str, *reasons: str) -> bool:
    saved = getattr(session.settings, name)
    shown = shlex.join(saved) if isinstance(saved, tuple) else str(saved or "")
    return await _ask(screen, session, name, _question(session, name), shown, *reasons)


def _question(session: Session, name: str) -> _Question:
    """Return the question for a setting, in the words of this run."""
    title, hint, parse = _QUESTIONS[name]
    if name == "command":
        seed = " {seed}" if is_rl(session.snapshot) else ""
        hint = f"Name a command, as in: python test.py {{path}}{seed}. {hint} {_what_it_prints(session)}."
    elif name == "episodes" and session.settings.command:
        title, hint = "Runs of the command", _RUNS_HINT
    return title, hint, parse


async def _ask(
    screen: BaseScreen, session: Session, name: str, question: _Question, shown: str, *reasons: str
) -> bool:
    title, hint, parse = question

    def check(typed: str) -> None:
        parse(typed)

    note = " ".join([*reasons, hint])
    # The line scrolls, and nobody should agree to a command that they cannot see whole.
    prompt = Prompt(title, shown, note, check, suggestion=name == "episodes", show_whole=name == "script")
    if (typed := await screen.ask(prompt)) is None:
        return False
    session.remember(**{name: parse(typed)})
    if name in ("command", "score") and typed not in ("", RETURN):
        if not (mode := await screen.ask(Chooser("Which score is better", _modes(session)))):
            return False
        session.remember(**{f"{name}_mode": mode})
    return True


def _modes(session: Session) -> list[Choice]:
    ranking = session.view.curve_ranking
    example = f", as for {printable(ranking.metric.label)}" if ranking.metric else ""
    return [
        Choice(mode, mode, f"a {word} score is better{example if mode == ranking.mode else ''}")
        for mode, word in _BETTER.items()
    ]


def _count(typed: str) -> int:
    if not is_count(typed):
        raise UsageError("Give a whole number from 1 up.")
    return int(typed)


def _seconds(typed: str) -> float:
    try:
        return EvaluationSettings(seconds=float(typed)).time_limit
    except (UsageError, ValueError):
        raise UsageError("Give a number of seconds above 0.") from None


def _script(typed: str) -> str:
    """Return the command with absolute paths, since rltui may next be started in another folder."""
    return typed and parse_script(typed).text()


def _can_run(script: str) -> bool:
    try:
        return bool(_script(script))
    except UsageError:
        return False


def _as_typed(check: Callable[[str], object]) -> Callable[[str], str]:
    """Return a parser that keeps the text if `check` raises no error for it. Empty text means the default."""

    def parse(typed: str) -> str:
        if typed:
            check(typed)
        return typed

    return parse


def parse_imports(typed: str, *, windows: bool = os.name == "nt") -> tuple[str, ...]:
    """Split a line into module names and paths, as a shell would. On Windows a backslash escapes nothing."""
    words = shlex.shlex(typed, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", "" if windows else "\\"
    try:
        return tuple(map(_absolute_if_path, words))
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def _absolute_if_path(name: str) -> str:
    """Return an existing path as an absolute one, since rltui may next be started in another folder."""
    for path in (os.path.expanduser(name), f"{name}.py"):
        if name and os.path.exists(path):
            return os.path.abspath(path)
    return name


_EPISODES_HINT = "In a race, the most that one checkpoint plays. Leave it empty to race until it is settled."
_PYTHON_HINT = "The interpreter or virtual environment that trained it."
_IMPORTS_HINT = "Name what registers your env or defines your classes, such as train.py."
_RUNS_HINT = "How often it scores a checkpoint. Give 1 if it always prints the same score."
_COMMAND_HINT = "The last line that it prints must be"
_SCRIPT_HINT = f"Name the training script with its flags, as in: train.py --size 8. {_RUN_HINT}"
_QUESTIONS: dict[str, _Question] = {
    "episodes": ("Episodes", _EPISODES_HINT, lambda typed: _count(typed) if typed else 0),
    "seconds": ("Seconds that a race may take", "It ends sooner if it is settled.", _as_typed(_seconds)),
    "tolerance": (
        "How close to the best is good enough",
        "A percentage such as 5%, or a number in the score's units.",
        _as_typed(Tolerance.parse),
    ),
    "python": ("Python to evaluate with", _PYTHON_HINT, _absolute_if_path),
    "imports": ("Modules or files to import first", _IMPORTS_HINT, parse_imports),
    "command": (
        "Command that scores a checkpoint",
        _COMMAND_HINT,
        _as_typed(lambda text: EvaluationSettings(command=text)),
    ),
    "script": ("Training script", _SCRIPT_HINT, _script),
    "score": (
        "What an episode scores",
        "return, length or info.KEY, such as info.is_success.",
        _as_typed(lambda text: EvaluationSettings(score=text)),
    ),
    "policy": ("Policy to score", "Its id in a multi-agent run. Leave it empty for the trained ones.", str),
    "env": ("Env to play in", "A registered name, module.Class or gymnasium id.", str),
    "env_config": (
        "Env config",
        'JSON that overrides its keys, as in: {"length": 8}',
        _as_typed(lambda text: EvaluationSettings(env_config=parse_env_config(text))),
    ),
    "max_steps": ("Steps at which to cut an episode", "Its score so far then counts.", _as_typed(_count)),
}
