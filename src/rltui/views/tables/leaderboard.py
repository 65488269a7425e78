"""An evaluation's standings as a table, and its failures in words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rich.text import Text

from rltui.evaluation.race.standings import Result, Standings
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
_SUCCESS = re.compile(r"success|solved|goal|reached|complete|(?<![a-z])w[io]n", re.IGNORECASE)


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
        column("episodes", lambda result: _episodes(result, most)),
        *([column("cut", lambda result: str(result.cut), 50)] if any(one.cut for one in results) else []),
        column("training", lambda result: number(result.candidate.training_value), priority=20),
    ]
    if any(result.activity for result in results):
        columns.append(replace(column("now", lambda result: result.activity, 60), numeric=False))
    lines = table_lines(columns, results, width, palette)
    spare = min(width - lines[0].cell_len - GAP, _PLOT_WIDTHS[-1])
    if standings.is_race and spare in _PLOT_WIDTHS:
        for line, result, plot in zip(lines[1:], results, _plots(results, spare), strict=True):
            line.append(" " * GAP + plot if plot else "", styles.get(result.state, palette.accent))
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
    return {
        name: rank for name, rank in priorities.items() if name in names and name != standings.settings.score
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
        return f"{len(result.race_returns)} + {result.episodes}"
    if result.state == "playing" and most is None:
        return str(result.played)
    return str(result.episodes) if most is None else f"{result.played}/{most}"


def _plots(results: Sequence[Result], width: int) -> list[str]:
    """Plot each score and interval. The scale holds all scores and the narrowest interval."""
    scores = [result.score for result in results if result.score is not None]
    ends = filter(None, map(_ends, results))
    reach = min((high - low for low, high in ends), default=0)
    margin = max((max(scores, default=0) - min(scores, default=0)) / 8, reach) or 1.0
    start, end = min(scores, default=0) - margin, max(scores, default=0) + margin

    def cell(value: float) -> int:
        share = (value - start) / (end - start) if end > start else 0.5
        return round(min(1.0, max(0.0, share)) * (width - 1))

    def plot(result: Result) -> str:
        if result.score is None:
            return ""
        centre = cell(result.score)
        cells = [centre, *map(cell, _ends(result) or ())]
        low, high = min(cells), max(cells)
        return " " * low + "─" * (centre - low) + "●" + "─" * (high - centre)

    return [plot(result) for result in results]
