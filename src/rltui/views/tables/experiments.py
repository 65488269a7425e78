"""The columns of a results folder's overview, for the TUI and `ls --experiments`."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from rltui.model import Status, text
from rltui.query.overview.news import News
from rltui.query.overview.summary import ExperimentSummary
from rltui.query.overview.survey import OverviewRow
from rltui.views.glyphs import STATUS_CELLS, outcome_counts, sparkline
from rltui.views.tables.layout import ESSENTIAL, Cell, Column, plain_cell

_RECENT_SECONDS = 60
_TREND_WIDTH = 12
_KINDS = {"ray": "Ray", "di-engine": "DI-engine", "console": "a log", "notebook": "a notebook"}
_HEALTH_CELLS = {
    "running": STATUS_CELLS[Status.RUNNING],
    "interrupted": STATUS_CELLS[Status.INTERRUPTED],
    "failed": Cell("✗ crashed", "bad"),
    "done": STATUS_CELLS[Status.TERMINATED],
    "unknown": STATUS_CELLS[Status.UNKNOWN],
    "empty": Cell("○ no trials", "warning"),
    "unreadable": Cell("! unreadable", "bad"),
}


def experiment_columns(rows: Sequence[OverviewRow], width: int, *, news: bool) -> list[Column[OverviewRow]]:
    """Return the columns for a table this wide. A narrow one keeps name, status, best value and news."""
    # Ray ends a name with its date, so a long one keeps its end.
    columns: list[Column[OverviewRow]] = [
        Column("name", "experiment", _name, None, False, ESSENTIAL, max(width // 4, 24), keeps_end=True),
        _column("status", lambda s: s.health, health_cell, ESSENTIAL, unread="…"),
        Column("trials", "trials", _trials, _trials_cell, True, 80),
        _column("statuses", lambda s: _counts_cell(s).text, _counts_cell, 40, widest=70),
        _column("best", lambda s: s.leader and s.leader.value, _best_cell, ESSENTIAL, numeric=True),
        _column("metric", lambda s: s.ranking.metric and s.ranking.metric.name, _metric_cell, ESSENTIAL),
        _column("trend", _gain, _trend_cell, 70),
        Column("size", "size", lambda row: row.size, None, True, 60, shown=text.size, tone="muted"),
        Column("age", "age", lambda row: row.listed.age, _age_cell, True, 90),
    ]
    if len({row.listed.target.kind for row in rows}) > 1:
        columns.append(Column("kind", "from", _kind, priority=20, tone="muted"))
    if news:
        columns.append(_column("news", _news_text, news_cell, ESSENTIAL, widest=60))
    return columns


def health_cell(summary: ExperimentSummary) -> Cell:
    """Return how the experiment stands, in words, so that a failure shows without colour."""
    cell, failed = _HEALTH_CELLS[summary.health], summary.outcomes[Status.ERROR]
    if not failed:
        return cell
    if summary.health != "failed":
        return Cell(f"{cell.text} ✗ {failed}", "warning")
    if failed == summary.trials:
        return Cell("✗ all failed" if failed > 1 else "✗ failed", "bad")
    return Cell(f"✗ {failed} failed", "bad")


def news_cell(summary: ExperimentSummary) -> Cell:
    if (words := _news_text(summary)) is None or summary.news is None:
        return plain_cell(None)
    return Cell(words, "warning" if summary.news.failed or summary.news.interrupted else "accent")


def totals(summaries: Iterable[ExperimentSummary]) -> list[Cell]:
    """Return how many experiments are running, and how many need a look."""
    read = list(summaries)
    counts = [
        ("● {} running", "accent", sum(s.health == "running" for s in read)),
        ("✗ {} with failures", "bad", sum(bool(s.failures) for s in read)),
        ("■ {} interrupted", "warning", sum(s.health == "interrupted" for s in read)),
        ("! {} unreadable", "bad", sum(s.health == "unreadable" for s in read)),
        ("✓ {} done", "good", sum(s.health == "done" for s in read)),
    ]
    return [Cell(words.format(count), tone) for words, tone, count in counts if count]


def _column(
    key: str,
    value: Callable[[ExperimentSummary], Any],
    cell: Callable[[ExperimentSummary], Cell],
    priority: int,
    *,
    unread: str = "",
    numeric: bool = False,
    widest: int = 24,
) -> Column[OverviewRow]:
    """Return a column that waits for each experiment's summary."""
    return Column(
        key,
        key,
        lambda row: value(row.summary) if row.summary else None,
        lambda row: cell(row.summary) if row.summary else Cell(unread, "muted"),
        numeric,
        priority,
        widest,
    )


def _name(row: OverviewRow) -> str:
    return row.listed.name


def _trials(row: OverviewRow) -> int | None:
    return row.summary.trials if row.summary and row.summary.health != "unreadable" else row.listed.trials


def _trials_cell(row: OverviewRow) -> Cell:
    count, planned = _trials(row), row.summary.planned_trials if row.summary else None
    return (
        Cell(f"{count} of {planned}") if count is not None and count < (planned or 0) else plain_cell(count)
    )


def _counts_cell(summary: ExperimentSummary) -> Cell:
    return Cell("  ".join(cell.text for cell in outcome_counts(summary.outcomes)), "muted")


def _best_cell(summary: ExperimentSummary) -> Cell:
    return Cell(text.number(summary.leader.value), "bold") if summary.leader else plain_cell(None)


def _metric_cell(summary: ExperimentSummary) -> Cell:
    metric, mode = summary.ranking.metric, summary.ranking.mode
    if metric is None:
        return plain_cell(None)
    arrow = {"max": "↑ ", "min": "↓ ", None: ""}[mode]
    return Cell(arrow + text.printable(metric.label), "muted")


def _gain(summary: ExperimentSummary) -> float | None:
    return float(summary.trend.values[-1]) - float(summary.trend.values[0]) if summary.trend else None


@lru_cache(maxsize=512)
def _trend_cell(summary: ExperimentSummary) -> Cell:
    return Cell(sparkline(summary.trend.values.tolist(), _TREND_WIDTH) if summary.trend else "", "accent")


def _age_cell(row: OverviewRow) -> Cell:
    if (age := row.listed.age) is not None and age < _RECENT_SECONDS:
        return Cell("now", "accent")
    return Cell(text.duration(age), "muted")


def _kind(row: OverviewRow) -> str:
    return _KINDS.get(row.listed.target.kind, "a file")


def _news_text(summary: ExperimentSummary) -> str | None:
    return _in_words(summary.news) or None if summary.news else None


def _in_words(news: News) -> str:
    """Say what has happened. Bad news is first, since a narrow column cuts off the end."""
    if news.since is None:
        return "new"
    counts = {"failed": news.failed, "interrupted": news.interrupted, "finished": news.finished}
    parts = [f"{count} {word}" for word, count in counts.items() if count]
    if news.best and (shown := list(map(text.number, news.best)))[0] != shown[1]:
        parts.append(f"best {shown[0]} → {shown[1]}")
    if news.started:
        parts.append(f"{news.started} started")
    return ", ".join(parts) or (text.plural(news.iterations, "more iteration") if news.iterations else "")
