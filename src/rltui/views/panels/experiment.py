"""The preview of one experiment in a results folder: its statuses, failures, top trials and leader."""

import time
from collections.abc import Callable

from rich.text import Text

from rltui.analysis.ranking.parameters import short_names
from rltui.model import text
from rltui.query.overview.summary import ExperimentSummary, TopTrial
from rltui.views.chart.spec import ChartSpec, Curve
from rltui.views.glyphs import OUTCOME_CELLS, outcome_counts
from rltui.views.palette import Palette
from rltui.views.tables.experiments import news_cell
from rltui.views.tables.layout import ESSENTIAL, GAP, Cell, Column, fit, natural_widths, style_of, table_lines

_MOST_FAILURES = 3
_MOST_SETTINGS = 12

Wrap = Callable[[Text], list[Text]]


def preview_lines(
    summary: ExperimentSummary, palette: Palette, width: int, height: int, wrap: Wrap
) -> list[Text]:
    """Return at most `height` lines. `wrap` breaks a text at this width."""
    lines: list[Text] = []
    for cell in outcome_counts(summary.outcomes):
        count = Text.assemble((cell.text, style_of(cell.tone, palette)))
        if lines and lines[-1].cell_len + GAP + count.cell_len <= width:
            lines[-1].append(" " * GAP).append_text(count)
        else:
            lines.append(count)
    if summary.news and summary.news.since is not None:
        ago, (words, tone) = text.duration(time.time() - summary.news.since), news_cell(summary)
        said = ("nothing new", palette.muted) if words == text.MISSING else (words, style_of(tone, palette))
        lines += wrap(Text.assemble((f"Since you looked {ago} ago: ", palette.muted), said))
    for remark in _remarks(summary, palette):
        wrapped = wrap(remark)
        most = len(wrapped) if summary.leader is None else 2 if height >= 12 else 1
        if len(wrapped) > most:
            wrapped[most - 1].truncate(width - 1)
            wrapped[most - 1].append("…")
        lines += wrapped[:most]
    if summary.top and (rows := height - len(lines) - 1) > 0:
        lines += _trial_lines(summary, palette, width, rows)
    return lines[:height]


def _trial_lines(summary: ExperimentSummary, palette: Palette, width: int, rows: int) -> list[Text]:
    """Return a header and the top trials. The last row says what was left out, if anything was."""
    columns, shown = _trial_columns(summary), summary.top[:rows]
    fitted = fit(columns, natural_widths(columns, shown), width)
    hidden = len(shown[0].settings) - sum(column.key.startswith("config/") for column, _ in fitted)
    if hidden or len(shown) < summary.trials:
        shown = shown[: max(rows - 1, 1)]
    left_out = {"more trial": summary.trials - len(shown), "more parameter": hidden}
    lines = table_lines([column for column, _ in fitted], shown, width, palette)
    if more := ", ".join(text.plural(count, noun) for noun, count in left_out.items() if count):
        lines.append(Text.assemble((f"  {more}", palette.muted)))
    return lines


def table_width(summary: ExperimentSummary) -> int:
    """Return the width at which the top trials show all their columns."""
    widths = natural_widths(_trial_columns(summary), summary.top) if summary.top else []
    return sum(widths) + GAP * max(len(widths) - 1, 0)


def trend_chart(summary: ExperimentSummary) -> tuple[str, ChartSpec] | None:
    """Return a title and a chart, or None if the experiment has no trend."""
    trend, metric = summary.trend, summary.ranking.metric
    if trend is None or metric is None or summary.leader is None:
        return None
    label = text.printable(metric.label)
    curves = (Curve(text.printable(summary.leader.name), trend.x, trend.values),)
    if trend.over_trials:
        return f"best {label} so far", ChartSpec(curves, x_label="trials")
    return f"{label} of the best trial", ChartSpec(curves, x_label="iteration")


def _remarks(summary: ExperimentSummary, palette: Palette) -> list[Text]:
    """Return the commonest failures, and then what could not be read or ranked."""
    failures = sorted(summary.failures.items(), key=lambda pair: -(len(pair[1]) or summary.trials + 1))
    remarks = []
    for cause, ids in failures[:_MOST_FAILURES]:
        who = ids[0] if len(ids) == 1 else text.plural(len(ids), "trial") if ids else "The run"
        remarks.append(Text.assemble((text.printable(f"✗ {who}: {cause}"), palette.bad)))
    if more := len(failures[_MOST_FAILURES:]):
        remarks.append(Text.assemble((f"✗ and {text.plural(more, 'other error')}", palette.bad)))
    notes = [*([str(summary.error)] if summary.error else []), *(summary.warnings or summary.notes)[:1]]
    if summary.health == "empty":
        notes.append("No trial has been started.")
    return remarks + [Text.assemble((text.printable(f"! {note}"), palette.warning)) for note in notes]


def _trial_columns(summary: ExperimentSummary) -> list[Column[TopTrial]]:
    def name(trial: TopTrial) -> Cell:
        return Cell(("★ " if trial is summary.leader else "  ") + text.printable(trial.name))

    settings = list(summary.top[0].settings)[:_MOST_SETTINGS]
    titles = short_names(settings)
    columns: list[Column[TopTrial]] = [
        Column("trial", "  trial", lambda trial: trial.id, name, priority=ESSENTIAL, widest=34),
        Column("status", "status", lambda t: t.outcome, lambda t: OUTCOME_CELLS[t.outcome], priority=90),
        *(_setting_column(summary, key, titles[key], 80 - at) for at, key in enumerate(settings)),
        Column("iteration", "iter", lambda trial: trial.iteration, numeric=True, priority=60),
    ]
    if metric := summary.ranking.metric:
        title = text.printable(metric.label)
        columns.append(Column("value", title, lambda t: t.value, None, True, ESSENTIAL, 20, tone="bold"))
    return columns


def _setting_column(summary: ExperimentSummary, key: str, title: str, priority: int) -> Column[TopTrial]:
    numeric = all(isinstance(trial.settings[key], (int, float, type(None))) for trial in summary.top)
    return Column(f"config/{key}", title, lambda trial: trial.settings[key], None, numeric, priority, 20)
