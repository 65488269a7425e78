"""Choosing a metric, a mode and a scope; and filtering."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, cast

from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.rank import SCOPES, Criterion, choose_ranking
from rltui.model import metrics, text
from rltui.tui.screens.chooser import Choice, Chooser
from rltui.tui.screens.prompt import Prompt

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen

_SCOPE_NOTES = {
    "last": "its last value",
    "all": "its best value ever",
    "avg": "the mean of all its values",
    "last-5-avg": "the mean of its last 5",
    "last-10-avg": "the mean of its last 10",
}


async def choose_metric(main: MainScreen, *, of_checkpoints: bool) -> None:
    session, view = main.session, main.session.view
    known, trial = session.snapshot.metric_names, session.trial
    current = (view.checkpoint_ranking if of_checkpoints else view.trial_ranking).metric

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
        choices.insert(
            1, Choice(metrics.PLAYED, metrics.PLAYED, "the mean return in rltui's own evaluations")
        )
    title = f"Rank {'checkpoints' if of_checkpoints else 'trials'} by"
    await main.ask(
        Chooser(title, choices, free_text="an expression"), partial(_choose_direction, main, of_checkpoints)
    )


async def _choose_direction(main: MainScreen, of_checkpoints: bool, metric: str) -> None:
    session = main.session
    ranking = choose_ranking(session.snapshot, metric, "max")
    assert ranking.metric is not None
    usual = "max" if ranking.metric.expression else choose_ranking(session.snapshot, metric).mode
    modes = ("min", "max") if usual == "min" else ("max", "min")
    words = {"max": "higher is better", "min": "lower is better"}
    choices = [
        Choice(
            f"{mode} {scope}",
            mode if of_checkpoints else f"{mode} {scope}",
            words[mode] + ("" if of_checkpoints else f"; {_SCOPE_NOTES[scope]}"),
        )
        for scope in (SCOPES[:1] if of_checkpoints else SCOPES)
        for mode in modes
    ]

    def apply(answer: str) -> None:
        criterion = Criterion(metric, *cast("Any", answer.split()))
        if of_checkpoints:
            main.rank_checkpoints(criterion)
        else:
            main.rank_trials(criterion)

    await main.ask(Chooser(f"Rank by {ranking.metric.label}", choices), apply)


async def edit_filter(main: MainScreen) -> None:
    session, before = main.session, main.session.filter

    def preview(expression: str) -> str | None:
        if expression:
            session.view.fields.condition(expression)
        session.filter = expression
        session.changed()
        total = text.plural(len(session.snapshot.trials), "trial")
        return f"{len(session.view.trials)} of {total} match" if expression else None

    def restore() -> None:
        session.filter = before
        session.changed()

    hint = 'For example: lr < 0.01 and status == "running" and return > 100'
    await main.ask(Prompt("Filter the trials", before, hint, preview), main.set_filter, restore)
