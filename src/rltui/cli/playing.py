"""What `rltui eval` shows while it plays, and when it has ended."""

import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from rich.console import Console, Group, RenderableType
from rich.live import Live

from rltui.cli import output
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.standings import Standings
from rltui.model.text import plural, printable
from rltui.views.panels.verdict import could_use_more, details, histogram, verdict
from rltui.views.tables.leaderboard import failures, leaderboard

_PIPED_WIDTH = 120
_HEARTBEAT_SECONDS = 10
_Shown = TypeVar("_Shown", bound=Standings)


def with_rerun(standings: Standings) -> str:
    """Return why nothing could be played. If a script could fix that, end with the command that runs it."""
    failure = standings.failure
    if failure is None or failure.script is None:
        return failures(standings)[0]
    return with_script_rerun(failure)


def with_script_rerun(failure: PlayFailure) -> str:
    """Return the cause of a failure that has a `script`, and this command again with that script."""
    assert failure.script is not None
    words = sys.argv[1:]
    # Drop any earlier --script. The last one would win, but two would confuse the reader.
    pairs = zip(["", *words], words, strict=False)
    kept = [word for before, word in pairs if "--script" not in (before, word.partition("=")[0])]
    at = kept.index("--") if "--" in kept else len(kept)
    rerun = shlex.join(["rltui", *kept[:at], "--script", failure.script.text, *kept[at:]])
    advice = "rltui can run the training script until it has registered what is needed."
    advice += f" {failure.script.explanation}"
    return f"{printable(failure.cause)}\n{advice}\n\n  {printable(rerun)}"


def all_warnings(standings: Standings, about_entrants: Sequence[str]) -> list[str]:
    """Return the warnings and the failures to print."""
    causes = failures(standings)
    if standings.failure is not None:
        del causes[:1]  # it becomes the command's error
    return [*about_entrants, *standings.warnings, *causes]


def report(standings: Standings, warnings: Sequence[str], *, as_json: bool, to_stdout: bool) -> None:
    warnings = all_warnings(standings, warnings)
    if standings.reused:
        share = f"{standings.reused} of {plural(standings.played, 'episode')}"
        output.note(f"Reused {share} from earlier evaluations; --no-cache plays them again.")
    if as_json:
        output.print_json(standings.to_json(), warnings)
        return
    if standings.failure is None:
        _print_standings(standings, to_stdout=to_stdout)
    output.warn(warnings)


def offer_more(standings: Standings) -> None:
    if could_use_more(standings) and not standings.decisive:
        settings = standings.settings
        more = "without --episodes" if settings.episodes else f"with --seconds {4 * settings.time_limit:g}"
        output.note(f"To settle it, run it again {more}. It goes on from these episodes.")


def _print_standings(standings: Standings, *, to_stdout: bool) -> None:
    width = output.table_width() if sys.stdout.isatty() else _PIPED_WIDTH
    table = leaderboard(standings, width, output.PALETTE)
    parts = table, [*histogram(standings, width, output.PALETTE), *details(standings)], verdict(standings)
    lines: list[RenderableType] = [line for part in parts if part for line in ("", *part)][1:]
    if to_stdout:
        if standings.best is not None:
            lines.append(printable(standings.best.path))
        output.print_lines(lines)
    else:
        for line in lines:
            stderr_console().print(line, soft_wrap=True)


@contextmanager
def cancel_on_interrupt() -> Iterator[threading.Event]:
    """Make Ctrl-C cancel the evaluation, so that the episodes played so far are still shown."""
    cancel = threading.Event()
    earlier = signal.signal(signal.SIGINT, lambda *_: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, earlier)


def live_leaderboard() -> AbstractContextManager[Callable[[Standings], None]]:
    def draw(standings: Standings, console: Console) -> Sequence[RenderableType]:
        return leaderboard(standings, console.width, output.PALETTE, rows=max(console.height - 5, 1))

    def describe(standings: Standings) -> str:
        busy = (f"; {one.candidate.name}: {one.activity}" for one in standings.results if one.activity)
        return f"{plural(standings.played, 'episode')} played{next(busy, '')}"

    return showing_progress(draw, describe)


@contextmanager
def showing_progress(
    draw: Callable[[_Shown, Console], Sequence[RenderableType]], describe: Callable[[_Shown], str]
) -> Iterator[Callable[[_Shown], None]]:
    """Yield a callback that draws the standings on a terminal, and elsewhere writes a line now and then."""
    due = time.monotonic() + _HEARTBEAT_SECONDS

    def write(standings: _Shown) -> None:
        nonlocal due
        if time.monotonic() > due and not standings.finished:
            due = time.monotonic() + _HEARTBEAT_SECONDS
            output.note(describe(standings))

    if not sys.stderr.isatty():
        yield write
        return
    console = stderr_console()
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda standings: live.update(Group(*draw(standings, console)), refresh=True)


def stderr_console() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False)
