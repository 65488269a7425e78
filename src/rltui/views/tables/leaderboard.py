"""An evaluation's standings as a table, and its verdict in words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rich.text import Text

from rltui.evaluation.race import statistics
from rltui.evaluation.race.standings import Result, Standings
from rltui.model import mean
from rltui.model.text import MISSING, listing, number, plural, printable
from rltui.userdata.records import INFO, LENGTH, RETURN
from rltui.views.palette import Palette
from rltui.views.tables.layout import ESSENTIAL, GAP, Cell, Column, plain_cell, table_lines

_STATES = {
    "waiting": "· waiting",
    "playing": "● playing",
    "dropped": "  dropped",
    "tied": "≈ tied",
    "won": "★ winner",
    "done": "✓ done",
    "failed": "✗ failed",
}
_PLOT_WIDTHS = range(12, 41)
_RIVALS_NAMED = 3
_METRICS_NAMED = 8
_SUCCESS = re.compile(r"success|solved|goal|reached|complete|(?<![a-z])w[io]n", re.IGNORECASE)


def leaderboard(standings: Standings, width: int, palette: Palette, rows: int | None = None) -> list[Text]:
    """Return a header and a line for each result. With `rows`, a last line counts those left out."""
    results, names = standings.results[:rows], _distinct_names(standings)
    score = standings.settings.score
    most = None if standings.finished else standings.settings.fixed_episodes
    states = {**_STATES, "waiting": "· stopped"} if standings.cancelled else _STATES
    styles = {"won": f"bold {palette.good}", "dropped": palette.muted, "failed": palette.bad}

    def column(title: str, shown: Callable[[Result], str], priority: int = ESSENTIAL) -> Column[Result]:
        return Column(title, title, shown, lambda r: Cell(shown(r), styles.get(r.state, "")), True, priority)

    name = column("checkpoint", lambda result: printable(names[result.path]).replace("/checkpoint_", "/"))
    columns = [
        replace(column("", lambda result: states[result.state]), numeric=False),
        replace(name, numeric=False, widest=max(width // 3, 24), keeps_end=True),
        column("iter", lambda result: plain_cell(result.candidate.iteration).text, priority=10),
        column(
            "mean" if score == RETURN else _title(score), lambda result: _figure(result, score, result.mean)
        ),
        column("95% interval", partial(_interval, score=score), priority=30),
        *(
            column(_title(name), partial(_metric, name=name), rank)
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
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines


def verdict(standings: Standings) -> list[str]:
    """Return sentences that sum up a finished evaluation, without its failures and warnings."""
    if standings.cancelled:
        return ["Cancelled. Finished episodes are kept, and the next run continues from them."]
    best = standings.best
    if best is None:
        return []
    lines = [_score_sentence(best, standings), *_cap_sentences(best), *_race_sentences(best, standings)]
    others = [name for name in best.metrics if name != standings.settings.score]
    if others := sorted(others, key=lambda name: name.startswith(INFO) and name not in best.rates):
        parts = [f"{_title(name)} {_metric(best, name)}{_share(best, name)}" for name in others]
        lines.append(f"On average: {listing(parts, _METRICS_NAMED)}.")
    if best.by_policy:
        by_policy = ", ".join(f"{name} {number(score)}" for name, score in best.by_policy.items())
        scored = [name for name in best.scored if name in best.by_policy]
        only = f" The score counts only {listing(scored, _METRICS_NAMED)}."
        lines.append(f"By policy: {by_policy}.{only if len(scored) < len(best.by_policy) else ''}")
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
    spread = "" if best.low is None else f", 95% interval {_interval(best, settings.score)},"
    episodes = plural(best.episodes, "fresh episode" if best.race_returns else "episode")
    score = _figure(best, settings.score, best.mean)
    return f"{_names([best], standings)} scores {score}{spread} over {episodes}{manner}."


def _cap_sentences(best: Result) -> list[str]:
    """Explain why the interval has a width although the returns are equal."""
    is_rate = best.is_rate or set(best.returns) == {0, 1}
    if best.low is None or is_rate or not statistics.capped(best.returns):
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
        chosen = _figure(best, standings.settings.score, mean(best.race_returns))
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


def _beside(standings: Standings) -> dict[str, int]:
    """Return the metrics to show beside the score, with their columns' priorities."""
    names = dict.fromkeys(name for result in standings.results for name in result.metrics)
    rates = [name for name in names if any(name in result.rates for result in standings.results)]
    successes = [name for name in rates if _SUCCESS.search(name)][:2]
    priorities = {RETURN: 45, **dict.fromkeys(successes, 40), LENGTH: 15}
    return {
        name: rank for name, rank in priorities.items() if name in names and name != standings.settings.score
    }


def _title(name: str) -> str:
    return printable(name.removeprefix(INFO))


def _metric(result: Result, name: str) -> str:
    return _figure(result, name, result.metrics.get(name))


def _share(result: Result, name: str) -> str:
    count, whole = result.counts[name], result.counts[RETURN]
    return f" (in {count} of {whole})" if count < whole else ""


def _figure(result: Result, name: str, value: float | None) -> str:
    return f"{value:.0%}" if value is not None and name in result.rates else number(value)


def _interval(result: Result, score: str) -> str:
    return (
        MISSING
        if result.low is None
        else " to ".join(_figure(result, score, x) for x in (result.low, result.high))
    )


def _episodes(result: Result, most: int | None) -> str:
    if result.race_returns:
        return f"{len(result.race_returns)} + {result.episodes}"
    return str(result.episodes) if most is None else f"{result.played}/{most}"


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
        low, high = (cell(result.mean if end is None else end) for end in (result.low, result.high))
        centre = cell(result.mean)
        return " " * low + "─" * (centre - low) + "●" + "─" * (high - centre)

    return [plot(result) for result in results]
