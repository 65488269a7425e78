"""One trial's last results as a table, with a line for each iteration."""

from collections.abc import Sequence

from rich.text import Text

from rltui.analysis.ranking.key_metrics import metric_labels
from rltui.analysis.ranking.metric import Metric, named
from rltui.model import Row, Trial, text
from rltui.views.palette import Palette
from rltui.views.tables.layout import ESSENTIAL, Column, table_lines

_MOST_METRICS = 12


def result_lines(
    trial: Trial, ranked: Metric | None, own: Sequence[str], palette: Palette, width: int, height: int
) -> list[Text]:
    """Return a header and the newest results that fit, with the ranking's metric and the user's `own`."""
    history = trial.history
    rows = [history.row(at) for at in history.curve[-max(height - 1, 1) :]]
    columns: list[Column[Row]] = [
        Column("iteration", "iter", lambda row: row.iteration, None, True, ESSENTIAL),
        Column("time", "time", lambda row: row.finite("time_total_s"), None, True, 60, shown=text.duration),
    ]
    if ranked is not None:
        title = text.printable(ranked.label)
        columns.append(
            Column("value", title, ranked.of, None, True, ESSENTIAL, shown=text.number, tone="bold")
        )
    others = [name for name in own if not (ranked and name in ranked.spellings)][:_MOST_METRICS]
    for name, label in metric_labels(others).items():
        columns.append(Column(name, label, named(name).of, numeric=True, shown=text.number))
    filled = [column for column in columns if any(column.value(row) is not None for row in rows)]
    return table_lines(filled, rows, width, palette)
