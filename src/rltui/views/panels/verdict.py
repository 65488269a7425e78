"""What a finished evaluation found: a verdict of two lines, and the details behind it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from rich.text import Text

from rltui.evaluation.race import statistics
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.race.tolerance import Tolerance
from rltui.model import mean
from rltui.model.text import listing, plural, printable
from rltui.userdata.records import INFO, RETURN
from rltui.views.palette import Palette
from rltui.views.tables.leaderboard import (
    FEWEST_FOR_INTERVAL,
    figure_of,
    interval_of,
    metric_of,
    names_of,
    title_of,
    unit_of,
)

_METRICS_NAMED = 8
_BARS = 6
_LONGEST_BAR = 30


def verdict(standings: Standings) -> list[str]:
    """Return the winner with its score, and how sure that is. Failures and warnings are left out."""
    best, settings = standings.best, standings.settings
    if standings.cancelled:
        return [
            f"Cancelled. Finished {unit_of(settings)}s are kept, and the next evaluation continues from them."
        ]
    if best is None:
        return []
    score = figure_of(best, settings.score, best.score)
    spread = "" if best.low is None else f" (95% interval {interval_of(best, settings.score)})"
    first = f"{names_of([best], standings)} {'wins:' if standings.is_race else 'scores'} {score}{spread}."
    return [
        printable(first),
        printable(_certainty(standings) if standings.is_race else _manner(standings, best)),
    ]


def could_use_more(standings: Standings) -> bool:
    """Return whether a race has ended with rivals that more play could settle."""
    return standings.best is not None and standings.unsettled > 0 and not _all_zero(standings)


def details(standings: Standings) -> list[str]:
    """Return sentences on how the winner was chosen and scored, and what else its episodes show."""
    best = standings.best
    if best is None:
        return []
    unit = unit_of(standings.settings)
    lines = [*(_race_sentences(standings, best) if standings.is_race else ()), *_cap_sentences(best, unit)]
    others = [name for name in best.metrics if name != standings.settings.score]
    if others := sorted(others, key=lambda name: name.startswith(INFO) and name not in best.rates):
        parts = [f"{title_of(name)} {metric_of(best, name)}{_share(best, name)}" for name in others]
        lines.append(f"On average: {listing(parts, _METRICS_NAMED)}.")
    if best.by_policy:
        by_policy = ", ".join(f"{name} {figure_of(best, RETURN, x)}" for name, x in best.by_policy.items())
        scored = [name for name in best.scored if name in best.by_policy]
        only = f" The score counts only {listing(scored, _METRICS_NAMED)}."
        lines.append(f"By policy: {by_policy}.{only if len(scored) < len(best.by_policy) else ''}")
    if best.route:
        lines.append(f"Environment: {best.route}.")
    return [printable(line) for line in lines]


def histogram(standings: Standings, width: int, palette: Palette) -> list[Text]:
    """Return a title, and a bar for each range of the winner's episode scores."""
    best, score = standings.best, standings.settings.score
    if best is None or len(set(best.returns)) < 2:
        return []
    bars = _bars(best, score)
    labels, most = max(len(label) for label, _ in bars), max(count for _, count in bars)
    longest = max(min(width - labels - len(str(most)) - 4, _LONGEST_BAR), 1)
    units = f"{unit_of(standings.settings)}s"
    whose = f"The winner's {units}" if standings.is_race else units.capitalize()
    lines = [Text(f"{whose} by {'score' if standings.settings.command else title_of(score)}:")]
    for label, count in bars:
        bar = "▇" * max(round(longest * count / most), count > 0)
        lines.append(
            Text.assemble(f"  {label:>{labels}} ", (bar, palette.accent), (f" {count}", palette.muted))
        )
    return lines


def _bars(best: Result, score: str) -> list[tuple[str, int]]:
    shown, counts = partial(figure_of, best, score), Counter(best.returns)
    if len(counts) <= _BARS:
        names = {0.0: "false", 1.0: "true"} if score in best.rates else {}
        return [(names.get(value) or shown(value), counts[value]) for value in sorted(counts, reverse=True)]
    lowest, step = min(counts), max(counts) / _BARS - min(counts) / _BARS
    sizes = Counter(min(int(value / step - lowest / step), _BARS - 1) for value in best.returns)
    edges = [shown(lowest + bar * step) for bar in range(_BARS)] + [shown(max(counts))]
    return [(f"{edges[bar]} to {edges[bar + 1]}", sizes[bar]) for bar in reversed(range(_BARS))]


def _certainty(standings: Standings) -> str:
    rivals = [result for result in standings.results[1:] if result.failure is None]
    tolerance, unit = Tolerance.parse(standings.settings.tolerance), unit_of(standings.settings)
    better = f"better by more than {tolerance}" if tolerance.amount else "better"
    if not rivals:
        return f"It is the only one that could be {'scored' if standings.settings.command else 'played'}."
    beaten = names_of(rivals, standings) if len(rivals) == 1 else "all the others"
    if standings.decisive and standings.settled:
        return f"Settled: it is better than {beaten}, at 95% confidence."
    if standings.decisive:
        return f"It clearly beat {beaten}, unless rare {unit}s were missed."
    if standings.settled:
        return f"Settled: no other is {better}, at 95% confidence."
    if _all_zero(standings):
        return f"Not settled: every {unit} scored 0, so nothing tells them apart."
    return f"Not settled: {plural(standings.unsettled, 'other')} could still be {better}."


def _all_zero(standings: Standings) -> bool:
    return not any(any(result.returns) or any(result.race_returns) for result in standings.results)


def _manner(standings: Standings, best: Result) -> str:
    settings, unit = standings.settings, unit_of(standings.settings)
    episodes = plural(best.episodes, f"fresh {unit}" if best.race_returns else unit)
    return f"That is the mean of {episodes}{'' if settings.command else f' ({settings.label})'}."


def _race_sentences(standings: Standings, best: Result) -> Iterator[str]:
    unit = unit_of(standings.settings)
    yield _manner(standings, best).replace("That", "Its score", 1)
    if best.race_returns:
        chosen = figure_of(best, standings.settings.score, mean(best.race_returns))
        earlier = plural(len(best.race_returns), f"other {unit}")
        yield f"The {earlier} that chose it (mean {chosen}) do not count, since they would flatter it."
    if standings.tied:
        yield f"It is about level with {names_of(standings.tied, standings)}."
    if any(result.score != result.mean for result in standings.results):
        yield "≈ marks a checkpoint that averaged more but did not beat it, and so is given its score."
    counts = [result.played for result in standings.results if result.failure is None]
    if standings.settled and min(counts) < FEWEST_FOR_INTERVAL:
        yield f"It is so near the best possible score that the others needed no more {unit}s."
    elif unplayed := counts.count(0):
        yield f"There was no time for the {plural(unplayed, 'checkpoint')} that training made least likely."
    seconds = f" and {standings.seconds:.0f} s" if round(standings.seconds) else ""
    yield f"The race took {plural(standings.played, unit)}{seconds}."


def _cap_sentences(best: Result, unit: str) -> Iterator[str]:
    """Explain why the interval has a width although the returns are equal."""
    is_rate = best.is_rate or set(best.returns) == {0, 1}
    if best.low is not None and not is_rate and statistics.capped(best.returns):
        who = "All" if len(set(best.returns)) == 1 else "Most"
        unseen = statistics.unseen_share(best.episodes)
        share = f"{100 * unseen:.2g}%"
        yield f"{who} scored the same; the interval allows for an unseen {share} of {unit}s scoring 0."


def _share(result: Result, name: str) -> str:
    count, whole = result.counts[name], result.counts[RETURN]
    return f" (in {count} of {whole})" if count < whole else ""
