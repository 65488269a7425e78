"""Changing what a table shows: its ranking, filter, search, order and columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from rltui.analysis.ranking.key_metrics import from_rllib, user_metrics
from rltui.analysis.ranking.metric import named
from rltui.analysis.ranking.parameters import by_relevance, is_number, short_names
from rltui.analysis.ranking.rank import SCOPES, Criterion, choose_ranking
from rltui.analysis.ranking.selection import config_names, status_word
from rltui.model import NothingQualifies, Snapshot, Trial, metrics, text
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.dialogs.prompt import Prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session, toggled
from rltui.tui.state.view import View
from rltui.tui.widgets.table import RowTable
from rltui.views.glyphs import status_kind
from rltui.views.tables.trials import METRIC, PARAMETER, TrialColumn

_RLLIB_RESULTS = re.compile(
    r"(?!.*__all_modules__)(learners|info/learner)/.*(loss|entropy|explained_var|/kl)$"
    r"|(env_runners/)?(module_episode_returns?_mean|policy_reward_mean)/"
)
"""Apart from returns and lengths, these are the few of RLlib's hundreds of metrics that people look for."""
_MODE_NOTES = {"max": "higher is better", "min": "lower is better"}
_FOLDED = "bookkeeping"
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
    if not (name := await screen.ask(Chooser(title, choices, free_text="an expression", more=_FOLDED))):
        return
    metric = choose_ranking(session.snapshot, name, "max").metric
    assert metric is not None
    default = None if metric.expression else choose_ranking(session.snapshot, name)
    recorded = default.mode if default and not default.mode_is_implied else None
    usual = recorded or session.direction_of(metric.name) or (default and default.mode)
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
    view, trial = session.view, session.trial
    current = (view.checkpoint_ranking if of_checkpoints else view.table.ranking).metric
    choices: list[Choice] = []
    for name, (label, folded) in _listed_metrics(session).items():
        metric = named(name)
        # Looking further back for each of hundreds of metrics would be slow.
        value = metric.of(trial.history.last if folded else metric.newest(trial.history)) if trial else None
        is_current = current is not None and current.name == name
        choice = Choice(label, label, "" if value is None else text.number(value), folded and not is_current)
        choices.insert(0 if is_current else len(choices), choice)
    if of_checkpoints and session.stored:
        note = "the mean return in rltui's own evaluations"
        choices.insert(1, Choice(metrics.PLAYED, metrics.PLAYED, note))
    return choices


def _listed_metrics(session: Session) -> dict[str, tuple[str, bool]]:
    """Return each metric's alias or name, and whether it is folded away. The user's own come first."""
    known, own = session.snapshot.metric_names, user_metrics(session.snapshot)
    aliases = {next((n for n in names if n in known), ""): alias for alias, names in metrics.ALIASES.items()}
    wanted = {*own, *session.settings.charted, *(name for name in aliases if name not in metrics.ENV_STEPS)}
    is_rllib = from_rllib(known)

    def is_rarely_chosen(name: str) -> bool:
        if is_rllib:
            return not _RLLIB_RESULTS.match(name)
        return name in metrics.BOOKKEEPING or name.startswith("perf/")

    names = dict.fromkeys([*own, *metrics.by_interest(known)])
    return {name: (aliases.get(name, name), name not in wanted and is_rarely_chosen(name)) for name in names}


async def edit_filter(screen: BaseScreen, session: Session) -> None:
    """Ask for a filter, and apply it to the table while it is typed."""
    before = session.filter

    def preview(condition: str) -> str | None:
        view = replace(session.view, filter=condition)
        error = view.filter_error if condition else None
        if view.filter_is_words and view.table.snapshot.trials and not (error or view.trials):
            error = NothingQualifies(f"No trial has `{condition}`.", hint)
        if error:
            if session.view.filter_is_words:  # those words were only the start of what is being typed
                session.filter = before
                session.changed()
            raise error
        session.filter = condition
        session.changed()
        total = text.plural(len(session.snapshot.trials), "trial")
        return f"{len(session.view.trials)} of {total} match" if condition else None

    hint = filter_examples(session.view)
    if (condition := await screen.ask(Prompt("Filter the trials", before, hint, preview))) is None:
        session.filter = before
        session.changed()
    else:
        session.set_filter(condition)


def filter_examples(view: View) -> str:
    """Return a hint with a word and a condition that both match one of this run's trials."""
    if not view.table.ranked:
        return 'Type words, or a condition such as status == "running".'
    trial, value, _ = view.table.ranked[0]
    ranking, params = view.table.ranking, {name: trial.params[name] for name in by_relevance([*trial.params])}
    words = [one for one in params.values() if isinstance(one, str) and re.fullmatch(r"\w{2,16}", one)]
    word = words[0] if words else view.table.name(trial)
    tests = []
    for name in [name for name, one in params.items() if is_number(one)][:1]:
        tests.append(f"{_spelt(name, view)} <= {_rounded(params[name], 1)}")
    if ranking.decided and ranking.metric and not ranking.metric.expression and value and is_number(value):
        name = _spelt(ranking.metric.name, view)
        tests.append(
            f"{name} > {_rounded(value, -1)}" if ranking.mode == "max" else f"{name} < {_rounded(value, 1)}"
        )
    condition = " and ".join(tests) or f'status == "{status_word(trial).lower()}"'
    return f"Type words, such as {word}, or a condition: {condition}"


def _rounded(value: float, direction: int) -> str:
    """Return a short number a little above or below a value."""
    return f"{float(f'{value + direction * abs(value) / 10:.2g}'):g}"


def _spelt(name: str, view: View) -> str:
    """Return the shortest way to write a metric or a parameter in a filter."""
    snapshot, short = view.table.snapshot, metrics.short_name(name)
    names = (*snapshot.metric_names, *snapshot.param_names)
    if short in metrics.ALIASES or sum(f"/{one}".endswith(f"/{short}") for one in names) == 1:
        name = short
    return name if re.fullmatch(r"[^\W\d][\w/]*", name) else f"`{name}`"


async def search(screen: BaseScreen, title: str, before: str, find: Callable[[str], None]) -> None:
    """Call `find` with the text as it is typed, and with the earlier text if the user cancels."""
    if await screen.ask(Prompt(title, before, "Any parts of the name, in any order.", find)) is None:
        find(before)


async def sort(screen: BaseScreen, table: RowTable[Any]) -> None:
    columns = {column.key: column for column in table.columns if column.title}
    if key := await screen.ask(Chooser("Sort by", [Choice(key, c.title) for key, c in columns.items()])):
        table.sort_by(columns[key])


async def toggle_column(
    screen: BaseScreen, session: Session, columns: Sequence[TrialColumn], in_sight: Callable[[str], bool]
) -> None:
    """Ask for a column of the trial table to hide or show, or for a metric, setting or expression to add."""
    added, dropped = session.settings.added_columns, session.settings.dropped_columns
    titles = {column.key: column.title for column in columns if column.key != "trial"}
    to_bring_in = {key for key in titles if not in_sight(key) and key not in added}

    def choice(key: str) -> Choice:
        if key in dropped:
            return Choice(key, f"+ {titles[key]}", "hidden")
        if key not in to_bring_in:
            return Choice(key, f"− {titles[key]}", "shown" if in_sight(key) else "out of sight")
        return Choice(key, f"+ {titles[key]}", "out of sight: choose it to keep it in view")

    choices = {key: choice(key) for key in titles}
    ranked = session.view.table.ranking.metric
    for name, (label, folded) in _listed_metrics(session).items():
        is_shown = {name, METRIC + name, label} & titles.keys() or (ranked and name == ranked.name)
        if not (is_shown or (label == "eval_return" and "eval" in titles.values())):
            choices[name] = Choice(name, f"+ {label}", "metric", folded)
    for name in (PARAMETER + name for name in config_names(session.snapshot)):
        choices.setdefault(name, Choice(name, f"+ {name}", "setting", folded=True))
    more = "settings and bookkeeping"
    chooser = Chooser("Add or drop a column", [*choices.values()], free_text="add this expression", more=more)
    if not (key := await screen.ask(chooser)):
        return
    if key in dropped:
        session.remember(dropped_columns=toggled(dropped, key))
    elif key in titles and key not in to_bring_in:
        is_usual = key in ("note", *(c.key for c in session.view.table.columns)) or key.startswith(METRIC)
        added = tuple(other for other in added if other != key)
        session.remember(added_columns=added, dropped_columns=(*dropped, key) if is_usual else dropped)
    elif key != "trial":
        if key not in titles:
            session.view.fields.expression(key)  # raises an error if it is invalid
        session.remember(added_columns=toggled(added, key))


async def choose_trial(screen: BaseScreen, session: Session) -> None:
    snapshot = session.snapshot
    titles = short_names(snapshot.param_names)
    choices = [_trial_choice(entry.trial, snapshot, titles) for entry in session.view.ranked_trials]
    if key := await screen.ask(Chooser("Trial", choices)):
        session.trial_key = key
        session.changed()


def _trial_choice(trial: Trial, snapshot: Snapshot, titles: dict[str, str]) -> Choice:
    label = f"{trial.experiment.name}/{trial.id}" if len(snapshot.experiments) > 1 else trial.id
    params = (f"{titles[name]}={text.setting(value)}" for name, value in trial.params.items())
    return Choice(trial.key, label, "  ".join([status_kind(trial).text, *params]))
