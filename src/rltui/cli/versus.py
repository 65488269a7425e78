"""What `rltui eval --versus` shows while it plays, and when it has ended."""

from rich.console import Console, RenderableType
from rich.text import Text

from rltui.cli import output
from rltui.cli.playing import all_warnings, cancel_on_interrupt, showing_progress, stderr_console
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.entrants import Entrants
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus import CrossStandings, cross_play
from rltui.model.text import printable
from rltui.views.tables.cross_play import details, heat_map, progress, verdict


def play_versus(
    evaluator: Evaluator, found: Entrants, settings: EvaluationSettings, *, as_json: bool, to_stdout: bool
) -> Standings:
    """Play the entrants against each other, print the result, and return it."""
    stderr = stderr_console()
    with cancel_on_interrupt() as cancel, showing_progress(_draw, progress) as show:
        standings = cross_play(evaluator, found.candidates, settings, show, cancel)
    warnings = all_warnings(standings, found.warnings)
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


def _draw(standings: CrossStandings, console: Console) -> list[Text]:
    lines = heat_map(standings, console.width, output.PALETTE, rows=max(console.height - 6, 1))
    return [*lines, Text(progress(standings), output.PALETTE.muted)]
