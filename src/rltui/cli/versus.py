"""What `rltui eval --versus` shows while it plays, and when it has ended."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from rltui.cli import output
from rltui.cli.playing import cancel_on_interrupt
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.entrants import Entrants
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus import CrossStandings, cross_play
from rltui.model.text import printable
from rltui.views.tables.cross_play import details, heat_map, progress, verdict
from rltui.views.tables.leaderboard import failures

_HEARTBEAT_SECONDS = 10


def play_versus(
    evaluator: Evaluator, found: Entrants, settings: EvaluationSettings, *, as_json: bool, to_stdout: bool
) -> Standings:
    """Play the entrants against each other, print the result, and return it."""
    stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with cancel_on_interrupt() as cancel, _showing_progress(stderr) as show:
        standings = cross_play(evaluator, found.candidates, settings, show, cancel)
    # If too few could be played, the first cause becomes the command's error.
    warnings = [*found.warnings, *standings.warnings, *failures(standings)[standings.failure is not None :]]
    if as_json:
        output.print_json(standings.to_json(), warnings)
        return standings
    if standings.failure is None:
        width = output.table_width() if to_stdout else stderr.width
        lines: list[RenderableType] = [*heat_map(standings, width, output.PALETTE), ""]
        lines += [*verdict(standings), *details(standings)]
        if to_stdout:
            output.print_lines([*lines, *([printable(standings.best.path)] if standings.best else [])])
        else:
            stderr.print(*lines, sep="\n", soft_wrap=True)
        if standings.best is not None and not (standings.settled or standings.repeated):
            output.note("For more games, run it again with a higher --seconds or --episodes.")
    output.warn(warnings)
    return standings


@contextmanager
def _showing_progress(stderr: Console) -> Iterator[Callable[[CrossStandings], None]]:
    """Yield a callback that draws the heat map on a terminal, and elsewhere writes a line now and then."""
    due = time.monotonic() + _HEARTBEAT_SECONDS

    def write(standings: CrossStandings) -> None:
        nonlocal due
        if time.monotonic() > due and not standings.finished:
            due = time.monotonic() + _HEARTBEAT_SECONDS
            output.note(progress(standings))

    def draw(standings: CrossStandings) -> None:
        lines = heat_map(standings, stderr.width, output.PALETTE, rows=max(stderr.height - 6, 1))
        live.update(Group(*lines, Text(progress(standings), output.PALETTE.muted)), refresh=True)

    if not sys.stderr.isatty():
        yield write
        return
    with Live(console=stderr, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield draw
