"""An evaluation's standings as a table, and its verdict in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from rltui.evaluation import Result, Standings
from rltui.evaluation.race import statistics
from rltui.model.numbers import mean
from rltui.model.text import MISSING, number, plural, printable
from rltui.views.palette import DARK, Palette

_STATES = {
    "waiting": "· waiting",
    "playing": "● playing",
    "dropped": "  dropped",
    "tied": "≈ tied",
    "won": "★ winner",
    "done": "✓ done",
    "failed": "✗ failed",
}
_GAP = "  "
_OPTIONAL_COLUMNS = ("iter", "training", "95% interval")
"""Dropped in this order on a narrow screen."""
_LEFT_ALIGNED = ("", "checkpoint")
_SHORTEST_NAME = 12
_PLOT_WIDTHS = range(12, 41)
_RIVALS_NAMED = 3


@dataclass(frozen=True)
class Leaderboard:
    """A header and one line for each result, fitted to any width."""

    standings: Standings
    palette: Palette = DARK
    rows: int | None = None
    """The most results to show; a last line then counts the rest."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from self.lines(options.max_width)

    def lines(self, width: int) -> list[Text]:
        results = self.standings.results[: self.rows]
        columns = _fitted(self._columns(results), width)
        lines = [Text(no_wrap=True) for _ in range(len(results) + 1)]
        for heading, (cells, size) in columns.items():
            for line, cell in zip(lines, [Text(heading, self.palette.muted), *cells], strict=True):
                cell.truncate(size, overflow="ellipsis")
                cell.align("left" if heading in _LEFT_ALIGNED else "right", size)
                line.append(cell).append(_GAP)
        spare = min(width - lines[0].cell_len, _PLOT_WIDTHS[-1])
        if self.standings.is_race and spare in _PLOT_WIDTHS:
            for line, result, plot in zip(lines[1:], results, _plots(results, spare), strict=True):
                line.append(plot, self._style(result) or self.palette.accent)
        if hidden := len(self.standings.results) - len(results):
            lines.append(Text(f"and {hidden} more", self.palette.muted))
        for line in lines:
            line.rstrip()
            line.truncate(width, overflow="ellipsis")
        return lines

    def _columns(self, results: Sequence[Result]) -> dict[str, list[Text]]:
        most, names = self.standings.settings.episodes, _distinct_names(self.standings)
        cells = {
            "": [self._state(one) for one in results],
            "checkpoint": [printable(names[one.path]).replace("/checkpoint_", "/") for one in results],
            "iter": [
                MISSING if one.candidate.iteration is None else str(one.candidate.iteration)
                for one in results
            ],
            "mean": [number(one.mean) for one in results],
            "95% interval": [_interval(one) for one in results],
            "episodes": [_episodes(one, None if self.standings.finished else most) for one in results],
            "training": [number(one.candidate.training_value) for one in results],
        }
        return {
            heading: [Text(text, self._style(one)) for text, one in zip(texts, results, strict=True)]
            for heading, texts in cells.items()
        }

    def _state(self, result: Result) -> str:
        if self.standings.cancelled and result.state == "waiting":
            return "· stopped"
        return _STATES[result.state]

    def _style(self, result: Result) -> str:
        colours = {
            "won": f"bold {self.palette.good}",
            "dropped": self.palette.muted,
            "failed": self.palette.bad,
        }
        return colours.get(result.state, "")


def verdict(standings: Standings) -> list[str]:
    """Return sentences that sum up a finished evaluation, without its failures and warnings."""
    if standings.cancelled:
        return ["Cancelled. Finished episodes are kept, and the next run continues from them."]
    best = standings.best
    if best is None:
        return []
    lines = [_score_sentence(best, standings), *_cap_sentences(best), *_race_sentences(best, standings)]
    if best.by_policy:
        lines.append(
            "By policy: " + ", ".join(f"{name} {number(x)}" for name, x in best.by_policy.items()) + "."
        )
    if best.route:
        lines.append(f"Environment: {best.route}.")
    return [printable(line) for line in lines]


def failures(standings: Standings) -> list[str]:
    """Return one line for each cause of failure, with the checkpoints it affected and the next step."""
    stopped: dict[str, list[Result]] = {}
    for result in standings.results:
        if result.failure is not None:
            stopped.setdefault(str(result.failure), []).append(result)
    return [printable(f"{_names(results, standings)}: {cause}") for cause, results in stopped.items()]


def _score_sentence(best: Result, standings: Standings) -> str:
    settings = standings.settings
    manner = "" if settings.command is not None else f" ({settings.label})"
    spread = "" if best.low is None else f", 95% interval {_interval(best)},"
    episodes = plural(best.episodes, "fresh episode" if best.race_returns else "episode")
    return f"{_names([best], standings)} scores {number(best.mean)}{spread} over {episodes}{manner}."


def _cap_sentences(best: Result) -> list[str]:
    """Explain why the interval has a width although the returns are equal."""
    if best.low is None or not statistics.capped(best.returns):
        return []
    who = "All" if len(set(best.returns)) == 1 else "Most"
    unseen = statistics.unseen_share(best.episodes)
    return [f"{who} scored the same; the interval allows for an unseen {unseen:.0%} of episodes scoring 0."]


def _race_sentences(best: Result, standings: Standings) -> list[str]:
    rivals = [result for result in standings.results[1:] if result.failure is None]
    if not rivals:
        return ["It is the only one that could be played."] if standings.is_race else []
    lines = []
    if best.race_returns:
        chosen = number(mean(best.race_returns))
        earlier = plural(len(best.race_returns), "earlier episode")
        lines.append(f"It won with {chosen} over {earlier}; its score leaves those out, to avoid bias.")
    if standings.decisive:
        beaten = _names(rivals, standings) if len(rivals) == 1 else "all the others"
        lines.append(f"It is shown to be better than {beaten}.")
    if standings.tied:
        lines.append(f"It is tied with {_names(standings.tied, standings)}; more episodes may separate them.")
    if standings.unsettled:
        others = plural(standings.unsettled, "checkpoint")
        lines.append(f"{others} scored less and stopped early, with too few episodes to be sure.")
    return lines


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


def _names(results: Sequence[Result], standings: Standings) -> str:
    distinct = _distinct_names(standings)
    names = [distinct[result.path] for result in results[:_RIVALS_NAMED]]
    if unnamed := len(results) - len(names):
        names.append(f"{unnamed} more")
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _interval(result: Result) -> str:
    return MISSING if result.low is None else f"{number(result.low)} to {number(result.high)}"


def _episodes(result: Result, most: int | None) -> str:
    if result.race_returns:
        return f"{len(result.race_returns)} + {result.episodes}"
    return str(result.episodes) if most is None else f"{result.played}/{most}"


def _fitted(columns: dict[str, list[Text]], width: int) -> dict[str, tuple[list[Text], int]]:
    sizes = {
        heading: max(len(heading), *(cell.cell_len for cell in cells)) for heading, cells in columns.items()
    }

    def room_for_name() -> int:
        return width - sum(size + len(_GAP) for heading, size in sizes.items() if heading != "checkpoint")

    for heading in _OPTIONAL_COLUMNS:
        if room_for_name() < min(sizes["checkpoint"], 2 * _SHORTEST_NAME):
            del sizes[heading]
    sizes["checkpoint"] = min(sizes["checkpoint"], max(room_for_name(), _SHORTEST_NAME))
    for name in columns["checkpoint"]:
        if len(name) > sizes["checkpoint"]:  # names differ at their ends
            name.plain = "…" + name.plain[1 - sizes["checkpoint"] :]
    return {heading: (columns[heading], size) for heading, size in sizes.items()}


def _plots(results: Sequence[Result], width: int) -> list[str]:
    """Plot each mean and interval. The means set the scale, because a few episodes give a huge interval."""
    means = [result.mean for result in results if result.mean is not None]
    margin = (max(means, default=0) - min(means, default=0)) / 8 or 1.0
    start, end = min(means, default=0) - margin, max(means, default=0) + margin

    def cell(value: float) -> int:
        share = (value - start) / (end - start) if end > start else 0.5
        return round(min(1.0, max(0.0, share)) * (width - 1))

    def plot(result: Result) -> str:
        if result.mean is None:
            return ""
        low, centre, high = (
            cell(result.mean if x is None else x) for x in (result.low, result.mean, result.high)
        )
        return " " * low + "─" * (centre - low) + "●" + "─" * (high - centre)

    return [plot(result) for result in results]
