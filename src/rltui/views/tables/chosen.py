"""Applies the user's choices to the trial table: added columns, pinned metrics and notes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from rltui.analysis.ranking.key_metrics import metric_labels
from rltui.analysis.ranking.metric import LOGGED_EVALUATION, Metric, resolve
from rltui.analysis.ranking.rank import Ranking
from rltui.analysis.ranking.selection import Fields
from rltui.model import Error, metrics, text
from rltui.views.tables.layout import Cell, Column
from rltui.views.tables.trials import METRIC, PARAMETER, TrialColumn, added_column, metric_column, prioritised

_ASKED_FOR = 90
_COME_AND_GO = ("trend", "progress", "note", "pareto", "value", "name", "env")
"""The keys of columns that a table does not always have."""


def chosen_columns(
    usual: Sequence[TrialColumn],
    ranking: Ranking,
    fields: Fields,
    *,
    added: Sequence[str],
    pinned: Sequence[str],
    notes: Mapping[str, str],
    telling: Sequence[str],
) -> list[TrialColumn]:
    """Return the usual columns with the user's. One of the usual that is `added` too is kept in sight.

    `telling` lists the parameters that matter most.
    """
    columns = {column.key: column for column in prioritised(usual, telling)}
    ranked = ranking.metric.spellings if ranking.metric else ()
    shown = {key: key.removeprefix(METRIC) for key in columns if key.startswith(METRIC)}
    for name in (*pinned, *(key.removeprefix(METRIC) for key in added if key.startswith(METRIC))):
        if (metric := _metric(name, fields)) and metric.name not in ranked:
            key = METRIC + _usual_name(metric)
            columns[key], shown[key] = metric_column(metric, "", _ASKED_FOR - 1, key), _usual_name(metric)
    if notes:
        columns["note"] = _note_column(notes)
    for at, name in enumerate(added):
        if name not in columns and not name.startswith(METRIC):
            try:
                columns[name] = added_column(name, fields.expression(name), added)
            except Error:  # no row with this metric has been read yet
                if name not in _COME_AND_GO:
                    columns[name] = Column(name, text.printable(name), lambda _: None, priority=5)
                continue
            if not name.startswith(PARAMETER) and (metric := _metric(name, fields)):
                if columns.pop(METRIC + _usual_name(metric), None):
                    del shown[METRIC + _usual_name(metric)]
                if name == metric.name:
                    shown[name] = name
        if name in columns:  # of those that the user asked for, the latest go out of sight last
            priority = max(columns[name].priority, _ASKED_FOR + max(at + 5 - len(added), 0))
            columns[name] = replace(columns[name], priority=priority)
    if ranking.metric is not None and ranking.metric.expression is None:
        shown["value"] = ranking.metric.name
    labels = metric_labels(shown.values())
    if LOGGED_EVALUATION.name in labels and "eval" not in labels.values():
        labels[LOGGED_EVALUATION.name] = "eval_return" if LOGGED_EVALUATION.name in ranked else "eval"
    columns |= {key: replace(columns[key], title=labels[name]) for key, name in shown.items()}
    return _in_order(columns, [column.key for column in usual])


def _in_order(columns: Mapping[str, TrialColumn], usual: Sequence[str]) -> list[TrialColumn]:
    """Put the user's columns after the other metrics, and the note before the error."""
    own = [key for key in columns if key not in usual and key != "note"]
    place = usual.index("checkpoints")
    facts = [key for key in usual[place:] if key != "error"]
    return [columns[key] for key in (*usual[:place], *own, *facts, "note", "error") if key in columns]


def _metric(name: str, fields: Fields) -> Metric | None:
    """Return the single metric that a name stands for, if it does."""
    known = fields.snapshot.metric_names
    if name in known or name in metrics.ALIASES or any(one.endswith(f"/{name}") for one in known):
        with suppress(Error):
            return resolve(name, known)
    return None


def _usual_name(metric: Metric) -> str:
    return LOGGED_EVALUATION.name if metric.name in LOGGED_EVALUATION.spellings else metric.name


def _note_column(notes: Mapping[str, str]) -> TrialColumn:
    column: TrialColumn = Column("note", "note", lambda entry: notes.get(entry.trial.key), priority=70)
    return replace(column, cell=lambda e: Cell(text.printable(column.value(e) or "")), widest=60, fills=True)
