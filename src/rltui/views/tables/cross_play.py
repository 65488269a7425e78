"""The results of cross-play as a heat map, and its verdict in words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from rich.text import Text

from rltui.evaluation.race.standings import Result
from rltui.evaluation.versus import CrossStandings
from rltui.model import mean
from rltui.model.text import MISSING, listing, number, plural, printable
from rltui.views.palette import Palette
from rltui.views.tables.layout import ESSENTIAL, Cell, Column, plain_cell, table_lines

_MARKS = {"won": "★", "tied": "≈", "failed": "✗"}
_SIGNS = ("--", "-", "·", "+", "++")
"""These stand for the numbers where there is no room for them."""
_NARROWEST_NAMES = 26  # With the place and the rating.
_MOST_NAMED = 3


def heat_map(standings: CrossStandings, width: int, palette: Palette, rows: int | None = None) -> list[Text]:
    """Return a header, a line for each checkpoint and a legend. `rows` limits the checkpoints."""
    places = range(len(standings.results))[:rows]
    columns = [at for at, result in enumerate(standings.results) if result.failure is None]
    values = [value for row in standings.matrix for value in row if value is not None]
    centre = mean(values) if values else 0.0
    reach = max((abs(value - centre) for value in values), default=0.0)
    shown = _formatter(values)
    size = 1 + max(len(shown(value)) for value in values or [0.0])
    room = max(width - _NARROWEST_NAMES, 0)
    has_numbers = size * len(columns) <= room
    size = min(size + 1, room // max(len(columns), 1)) if has_numbers else 3
    columns = columns[: room // size] if values else []

    def cell(row: int, column: int) -> Text:
        if (value := standings.matrix[row][column]) is None:
            return Text(" " * size)
        heat = (value - centre) / reach if reach > 1e-9 * abs(centre) else 0.0
        words = shown(value) if has_numbers else _SIGNS[2 + _level(heat)]
        return Text(words.rjust(size - 1) + " ", _style(heat, palette))

    lines = _names_and_ratings(standings, places, width - size * len(columns) - 1, palette)
    start = max(line.cell_len for line in lines) + 1
    for line in lines:
        line.pad_right(start - line.cell_len)
    lines[0].append("".join(f"{column + 1} ".rjust(size) for column in columns), "bold")
    for line, row in zip(lines[1:], places, strict=True):
        for column in columns:
            line.append_text(cell(row, column))
    if hidden := len(standings.results) - len(places):
        lines.append(Text(f"and {hidden} more", palette.muted))
    if values:
        lines.append(_legend(shown(centre - reach), shown(centre + reach), has_numbers, palette))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines


def progress(standings: CrossStandings) -> str:
    """Return one line on what is being restored, or on how much has been played."""
    if busy := next((one for one in standings.results if one.activity), None):
        return printable(f"{busy.candidate.name}: {busy.activity}")
    goal = f" of {standings.settings.episodes}" if standings.settings.episodes else ""
    return f"{plural(standings.played, 'game')} played, {standings.seeds}{goal} for each pair and seat"


def verdict(standings: CrossStandings) -> list[str]:
    """Return who won a finished cross-play, and how sure that is."""
    if standings.cancelled:
        return [f"Stopped with {progress(standings)}. No winner is named."]
    if standings.best is None:
        return []
    games = f"{plural(standings.seeds, 'game')} for each pair and seat ({standings.settings.label})"
    return [printable(f"{_names(standings)[0]} is rated highest after {games}."), *_certainty(standings)]


def details(standings: CrossStandings) -> list[str]:
    """Return what the ratings leave out: cycles, the winner's defeats, and how the seats differ."""
    if (best := standings.best) is None:
        return []
    lines = []
    for cycle in standings.cycles[:_MOST_NAMED]:
        chain = ", which beats ".join(f"#{place + 1}" for place in (*cycle[1:], cycle[0]))
        lines.append(f"A cycle, which ratings cannot show: #{cycle[0] + 1} beats {chain}.")
    if unnamed := standings.cycles[_MOST_NAMED:]:
        lines.append(f"The results hold {plural(len(unnamed), 'more cycle')}.")
    if standings.upsets:
        lines.append(f"#1 does best against the field, but loses to {_places(standings.upsets)}.")
    if not standings.zero_sum:
        lines.append("The game is not zero-sum, so each is rated by its own return, not by its lead.")
    policies = best.scored * 2 if len(best.scored) == 1 else best.scored
    seats = zip(standings.seats, policies, standings.seat_returns, strict=False)
    if by_seat := [f"{seat} {number(value)} (policy {policy})" for seat, policy, value in seats]:
        lines.append(f"By seat: {', '.join(by_seat)}.")
    return [printable(line) for line in lines]


def _certainty(standings: CrossStandings) -> Iterator[str]:
    tied = [place for place, result in enumerate(standings.results) if result.state == "tied"]
    if standings.decisive:
        yield "It is shown to do better than all the others, at 95%."
    elif standings.settled:
        yield f"No other does better by more than {standings.settings.tolerance}, at 95%."
    elif tied and standings.repeated:
        yield f"It is level with {_places(tied)}."
    elif tied:
        yield f"That is not settled: the games so far do not rule out {_places(tied)}."
    elif not standings.repeated:
        yield "It leads clearly, but these are too few games to rule out a rare heavy loss."


def _places(places: Sequence[int]) -> str:
    return listing([f"#{place + 1}" for place in places], 7)


def _names(standings: CrossStandings) -> list[str]:
    """Return a name for each result, or the part of its path that differs if two have the same name."""
    names = [result.candidate.name for result in standings.results]
    if len(set(names)) < len(names):
        paths = [result.path.split("/") for result in standings.results]
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))
        names = ["/".join(path[shared:]) for path in paths]
    return names


def _names_and_ratings(
    standings: CrossStandings, places: Sequence[int], width: int, palette: Palette
) -> list[Text]:
    results, names = standings.results, _names(standings)
    styles = {"won": f"bold {palette.good}", "failed": palette.bad}
    rating = _formatter([result.rating for result in results if result.rating is not None], signed=True)
    digits = len(str(len(results)))

    def column(title: str, shown: Callable[[int], str], priority: int = ESSENTIAL) -> Column[int]:
        def cell(place: int) -> Cell:
            return Cell(shown(place), styles.get(results[place].state, ""))

        return Column(title, title, shown, cell, True, priority)

    def of_result(shown: Callable[[Result], str]) -> Callable[[int], str]:
        return lambda place: shown(results[place])

    name = column("checkpoint", lambda place: printable(names[place]).replace("/checkpoint_", "/"))
    columns = [
        column("", lambda place: f"{_MARKS.get(results[place].state, ' ')} {place + 1:{digits}}"),
        replace(name, numeric=False, widest=48, keeps_end=True),
        column("iter", of_result(lambda one: plain_cell(one.candidate.iteration).text), 20),
        column("rating", of_result(lambda one: MISSING if one.rating is None else rating(one.rating))),
    ]
    return table_lines(columns, places, width, palette)


def _formatter(values: Sequence[float], *, signed: bool = False) -> Callable[[float], str]:
    """Return a function that formats these values briefly, all with the same decimals."""
    largest = max(map(abs, values), default=0.0)
    if largest >= 1e6 or 0 < largest < 1e-3:
        return number
    decimals = next((n for n, limit in ((3, 0.1), (2, 10), (1, 100)) if 0 < largest < limit), 0)
    return partial(_figure, decimals, "+" if signed or min(values, default=0) < 0 else "")


def _figure(decimals: int, sign: str, value: float) -> str:
    figure = f"{value:{sign}.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"
    return figure.replace("0.", ".") if decimals == 3 else figure  # so that eight fit in 80 columns


def _level(heat: float) -> int:
    """Return -2 to 2 for a heat from -1 to 1."""
    return ((abs(heat) > 0.1) + (abs(heat) > 0.5)) * (1 if heat > 0 else -1)


def _style(heat: float, palette: Palette) -> str:
    """Return blue above the middle and red below it, which colour-blind readers can tell apart."""
    colour = palette.accent if heat > 0 else palette.bad
    if palette.shades and palette.blends(colour):
        return f"on {palette.shades[3 + round(3 * heat)]}"
    return ("", colour, f"reverse {colour}")[abs(_level(heat))]


def _legend(low: str, high: str, has_numbers: bool, palette: Palette) -> Text:
    words = (low, "", "", "", high) if has_numbers else (f"-- {low}", "-", "·", "+", f"++ {high}")
    if has_numbers and not palette.blends(palette.accent):
        scale = [
            (f" {low} ", _style(-1, palette)),
            (" to ", palette.muted),
            (f" {high} ", _style(1, palette)),
        ]
    else:
        scale = [(f" {word} ", _style(at / 2 - 1, palette)) for at, word in enumerate(words)]
    return Text.assemble(("The row's mean return against the column: ", palette.muted), *scale)
