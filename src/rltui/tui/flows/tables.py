"""Changing what a table shows: its ranking, filter, search, order and columns."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.rank import SCOPES, Criterion, choose_ranking
from rltui.analysis.ranking.selection import config_names
from rltui.model import metrics, text
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session, toggled
from rltui.tui.widgets.table import RowTable
from rltui.views.tables.trials import TrialColumn

_MODE_NOTES = {"max": "higher is better", "min": "lower is better"}
_SCOPE_NOTES = {
    "last": "its last value",
    "all": "its best value ever",
    "avg": "the mean of all its values",
    "last-5-avg": "the mean of its last 5",
    "last-10-avg": "the mean of its last 10",
}


async def choose_ranking_of(screen: BaseScreen, session: Session, *, checkpoints: bool) -> None:
    """Ask for a metric, then for a mode and a scope, and rank the trials or the checkpoints that way."""
    title, choices = f"Rank {'checkpoints' if checkpoints else 'trials'} by", _metrics(session, checkpoints)
    if not (name := await screen.ask(Chooser(title, choices, free_text="an expression"))):
        return
    metric = choose_ranking(session.snapshot, name, "max").metric
    assert metric is not None
    usual = "max" if metric.expression else choose_ranking(session.snapshot, name).mode
    modes = ("min", "max") if usual == "min" else ("max", "min")
    if checkpoints:
        choices = [Choice(mode, mode, _MODE_NOTES[mode]) for mode in modes]
    else:
        choices = [
            Choice(f"{mode} {scope}", f"{mode} {scope}", f"{_MODE_NOTES[mode]}; {_SCOPE_NOTES[scope]}")
            for scope in SCOPES
            for mode in modes
        ]
    if answer := await screen.ask(Chooser(f"Rank by {metric.label}", choices)):
        rank = session.rank_checkpoints if checkpoints else session.rank_trials
        rank(Criterion(name, *cast("Any", answer.split())))


def _metrics(session: Session, of_checkpoints: bool) -> list[Choice]:
    """Return the metrics to rank by, the current one first, each with the current trial's last value."""
    view = session.view
    known, trial = session.snapshot.metric_names, session.trial
    current = (view.checkpoint_ranking if of_checkpoints else view.table.ranking).metric

    def choice(name: str) -> Choice:
        value = named(name).of(trial.history.last) if trial else None
        shown = "" if value is None else text.number(value)
        alias = next((alias for alias, names in metrics.ALIASES.items() if name in names), None)
        if alias and name == next(spelling for spelling in metrics.ALIASES[alias] if spelling in known):
            return Choice(alias, alias, shown)
        return Choice(name, name, shown)

    choices = [choice(name) for name in metrics.by_interest(known)]
    choices.sort(key=lambda one: current is None or one.value not in (current.name, current.label))
    if of_checkpoints and session.stored:
        note = "the mean return in rltui's own evaluations"
        choices.insert(1, Choice(metrics.PLAYED, metrics.PLAYED, note))
    return choices


async def edit_filter(screen: BaseScreen, session: Session) -> None:
    """Ask for a filter, and apply it to the table while it is typed."""
    before = session.filter

    def preview(condition: str) -> str | None:
        if condition:
            session.view.fields.condition(condition)
        session.filter = condition
        session.changed()
        total = text.plural(len(session.snapshot.trials), "trial")
        return f"{len(session.view.trials)} of {total} match" if condition else None

    hint = 'For example: lr < 0.01 and status == "running" and return > 100'
    if (condition := await screen.ask(Prompt("Filter the trials", before, hint, preview))) is None:
        session.filter = before
        session.changed()
    else:
        session.set_filter(condition)


async def search(screen: BaseScreen, title: str, before: str, find: Callable[[str], None]) -> None:
    """Call `find` with the text as it is typed, and with the earlier text if the user cancels."""
    if await screen.ask(Prompt(title, before, "Any parts of the name, in any order.", find)) is None:
        find(before)


async def sort(screen: BaseScreen, table: RowTable[Any]) -> None:
    columns = {column.key: column for column in table.columns if column.title}
    if key := await screen.ask(Chooser("Sort by", [Choice(key, c.title) for key, c in columns.items()])):
        table.sort_by(columns[key])


async def toggle_column(screen: BaseScreen, session: Session, columns: Sequence[TrialColumn]) -> None:
    """Ask for a column of the trial table to hide or show, or for a metric, setting or expression to add."""
    added, dropped = session.settings.added_columns, session.settings.dropped_columns
    titles = {column.key: column.title for column in columns if column.key != "trial"}
    choices = [
        Choice(key, f"+ {title}", "hidden") if key in dropped else Choice(key, f"− {title}", "shown")
        for key, title in titles.items()
    ]
    kinds = dict.fromkeys(metrics.by_interest(session.snapshot.metric_names), "metric")
    kinds |= {f"config/{name}": "config" for name in config_names(session.snapshot)}
    choices += [Choice(name, f"+ {name}", kind) for name, kind in kinds.items() if name not in titles]
    chooser = Chooser("Add or drop a column", choices, free_text="add this expression")
    if not (key := await screen.ask(chooser)):
        return
    if key not in added and (key in titles or key in dropped):
        session.remember(dropped_columns=toggled(dropped, key))
        return
    if key not in added:
        session.view.fields.expression(key)  # raises an error if it is invalid
    session.remember(added_columns=toggled(added, key))


async def choose_trial(screen: BaseScreen, session: Session) -> None:
    trials = (entry.trial for entry in session.view.ranked_trials)
    if key := await screen.ask(Chooser("Trial", [Choice(t.key, t.id, str(dict(t.params))) for t in trials])):
        session.trial_key = key
        session.changed()
