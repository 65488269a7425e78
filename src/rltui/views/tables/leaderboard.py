"""An evaluation's standings as a table, and its failures in words."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import median_low

from rich.text import Text

from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.model.text import MISSING, number, printable
from rltui.userdata.played import score_text
from rltui.userdata.records import INFO, LENGTH, RETURN
from rltui.views.glyphs import meter
from rltui.views.palette import Palette
from rltui.views.tables.layout import ESSENTIAL, GAP, Cell, Column, plain_cell, table_lines

_STATES = {
    "waiting": "· waiting",
    "playing": "● playing",
    "dropped": "  behind",
    "tied": "≈ tied",
    "won": "★ winner",
    "done": "✓ done",
    "failed": "✗ failed",
}
_PLOT_WIDTHS = range(12, 41)
_RIVALS_NAMED = 3
FEWEST_FOR_INTERVAL = 5
_WIDEST_ON_SCALE = 4
"""An interval that is more than this many times as wide as the median may run off the plot."""
_SUCCESS = re.compile(r"success|solved|goal|reached|complete|(?<![a-z])w[io]n", re.IGNORECASE)


def unit_of(settings: EvaluationSettings) -> str:
    """Return the word for what gives one score: an episode, or a run of the user's command."""
    return "run" if settings.command else "episode"


def leaderboard(standings: Standings, width: int, palette: Palette, rows: int | None = None) -> list[Text]:
    """Return a header and a line for each result. With `rows`, a last line counts those left out."""
    results, names = standings.results[:rows], _distinct_names(standings)
    score = standings.settings.score
    is_timed = standings.settings.is_timed(len(standings.results))
    most = None if standings.finished or is_timed else standings.settings.fixed_episodes
    styles = {"won": f"bold {palette.good}", "dropped": palette.muted, "failed": palette.bad}

    def column(title: str, shown: Callable[[Result], str], priority: int = ESSENTIAL) -> Column[Result]:
        return Column(title, title, shown, lambda r: Cell(shown(r), styles.get(r.state, "")), True, priority)

    name = column("checkpoint", lambda result: printable(names[result.path]).replace("/checkpoint_", "/"))
    columns = [
        replace(column("", lambda result: _state(result, standings)), numeric=False),
        replace(name, numeric=False, widest=max(width // 3, 24), keeps_end=True),
        column("iter", lambda result: plain_cell(result.candidate.iteration).text, priority=10),
        column("score" if score == RETURN else title_of(score), partial(_score, score=score)),
        column("95% interval", lambda one: interval_of(one, score) if _ends(one) else MISSING, priority=30),
        *(
            column(title_of(name), partial(metric_of, name=name), rank)
            for name, rank in _beside(standings).items()
        ),
        column(f"{unit_of(standings.settings)}s", lambda result: _episodes(result, most)),
        *([column("cut", lambda result: str(result.cut), 50)] if any(one.cut for one in results) else []),
        Column(
            "training", "training", lambda r: number(r.candidate.training_value), None, True, 20, tone="muted"
        ),
    ]
    if any(result.activity for result in results):
        columns.append(replace(column("now", lambda result: result.activity, 60), numeric=False))
    lines = table_lines(columns, results, width, palette)
    spare = min(width - lines[0].cell_len - GAP, _PLOT_WIDTHS[-1])
    if standings.is_race and spare in _PLOT_WIDTHS:
        tones = [palette.muted, *(styles.get(result.state, palette.accent) for result in results)]
        for line, tone, plot in zip(lines, tones, _plots(results, spare, score), strict=True):
            line.append(" " * GAP + plot if plot else "", tone)
    if hidden := len(standings.results) - len(results):
        lines.append(Text(f"and {hidden} more", palette.muted))
    if not standings.finished and is_timed:
        lines.append(Text(_clock(standings), palette.muted))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines


def failures(standings: Standings) -> list[str]:
    """Return one line for each cause of failure, with the checkpoints it affected and the next step."""
    stopped: dict[str, list[Result]] = {}
    for result in standings.results:
        if result.failure is not None:
            stopped.setdefault(str(result.failure), []).append(result)
    return [printable(f"{names_of(results, standings)}: {cause}") for cause, results in stopped.items()]


def _distinct_names(standings: Standings) -> dict[str, str]:
    """Return a name for each path. Equal names get the first folder in which their paths differ."""
    paths_by_name: dict[str, list[str]] = {}
    for result in standings.results:
        paths_by_name.setdefault(result.candidate.name, []).append(result.path)
    names = {}
    for name, paths in paths_by_name.items():
        levels = zip(*(path.split("/") for path in paths), strict=False)
        if parting := next((level for level in levels if len(set(level)) > 1), None):
            names.update({path: f"{part}/{name}" for path, part in zip(paths, parting, strict=True)})
        else:
            names.update(dict.fromkeys(paths, name))
    return names


def names_of(results: Sequence[Result], standings: Standings) -> str:
    distinct = _distinct_names(standings)
    names = [distinct[result.path] for result in results[:_RIVALS_NAMED]]
    if unnamed := len(results) - len(names):
        names.append(f"{unnamed} more")
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _beside(standings: Standings) -> dict[str, int]:
    """Return the metrics to show beside the score, with their columns' priorities."""
    names = dict.fromkeys(name for result in standings.results for name in result.metrics)
    rates = [name for name in names if any(name in result.rates for result in standings.results)]
    successes = [name for name in rates if _SUCCESS.search(name)][:2]
    priorities = {RETURN: 45, **dict.fromkeys(successes, 40), LENGTH: 15}
    measured = [result for result in standings.results if result.metrics]
    return {
        name: rank
        for name, rank in priorities.items()
        if name in names and name != standings.settings.score
        # Where each step earns 1, the length would only be the score again.
        if name != LENGTH
        or any(metric_of(one, name) != metric_of(one, standings.settings.score) for one in measured)
    }


def title_of(name: str) -> str:
    return printable(name.removeprefix(INFO))


def metric_of(result: Result, name: str) -> str:
    return figure_of(result, name, result.metrics.get(name))


def figure_of(result: Result, name: str, value: float | None) -> str:
    return score_text(value, name in result.rates)


def interval_of(result: Result, score: str) -> str:
    return (
        MISSING
        if result.low is None
        else " to ".join(figure_of(result, score, x) for x in (result.low, result.high))
    )


def _clock(standings: Standings) -> str:
    limit = standings.settings.time_limit
    return f"{meter(standings.seconds / limit, 20)} {standings.seconds:.0f} s of at most {limit:g}"


def _state(result: Result, standings: Standings) -> str:
    if standings.cancelled and result.state == "waiting":
        return "· stopped"
    return "  no time" if result.state == "dropped" and not result.played else _STATES[result.state]


def _score(result: Result, score: str) -> str:
    return ("" if result.score == result.mean else "≈") + figure_of(result, score, result.score)


def _ends(result: Result) -> tuple[float, float] | None:
    """Return the interval to show. That of a rival's first few episodes is so wide that it only puzzles."""
    too_few = (
        result.state in ("dropped", "tied", "waiting", "playing") and result.episodes < FEWEST_FOR_INTERVAL
    )
    return None if too_few or result.low is None or result.high is None else (result.low, result.high)


def _episodes(result: Result, most: int | None) -> str:
    if result.race_returns:
        return f"{result.episodes} fresh"
    if result.state == "playing" and most is None:
        return str(result.played)
    return str(result.episodes) if most is None else f"{result.played}/{most}"


def _plots(results: Sequence[Result], width: int, score: str) -> list[str]:
    """Return the scale, and a plot of each score and interval. An arrow ends one that runs off the scale."""
    intervals = list(filter(None, map(_ends, results)))
    widest = _WIDEST_ON_SCALE * median_low([high - low for low, high in intervals] or [0])
    on_scale = [result.score for result in results if result.score is not None]
    on_scale += [end for low, high in intervals if high - low <= widest for end in (low, high)]
    start, end = min(on_scale, default=0), max(on_scale, default=0)
    if not 0 < end - start < math.inf:
        return [""] * (1 + len(results))

    def cell(value: float) -> int:
        return round(min(1.0, max(0.0, (value - start) / (end - start))) * (width - 1))

    def plot(result: Result) -> str:
        if result.score is None:
            return ""
        cells = [" "] * width
        if ends := _ends(result):
            first, last = map(cell, ends)
            cells[first:last] = "─" * (last - first)
            cells[first], cells[last] = "←" if ends[0] < start else "├", "→" if ends[1] > end else "┤"
        cells[cell(result.score)] = "●"
        return "".join(cells).rstrip()

    rated = next(result for result in results if result.score is not None)
    left, right = (figure_of(rated, score, value) for value in (start, end))
    scale = left + right.rjust(width - len(left)) if len(left + right) < width else ""
    return [scale, *map(plot, results)]
