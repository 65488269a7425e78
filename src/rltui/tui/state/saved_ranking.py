"""How a remembered ranking and the directions of `config.toml` change the rule that was asked for."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

from rltui.analysis.pick.candidates import Rule
from rltui.analysis.ranking.rank import SCOPES, Criterion, Ranking
from rltui.model import Mode, Snapshot
from rltui.query.question import Question
from rltui.tui.state.defaults import configured_direction
from rltui.tui.state.view import resolve
from rltui.userdata.config import UserConfig
from rltui.userdata.settings import TuiSettings
from rltui.views.tables.trials import ranking_label


class SavedRanking(NamedTuple):
    trials: Criterion | None = None
    checkpoints: Criterion | None = None
    directions: tuple[tuple[str, Mode], ...] = ()

    def applied_to(self, asked: Rule, snapshot: Snapshot) -> Rule:
        """Return the rule with what is saved. A remembered metric counts only while some trial has it."""
        if not any(self):
            return asked
        trials, checkpoints = (_if_known(saved, snapshot) for saved in (self.trials, self.checkpoints))
        checkpoints = checkpoints or self.directed(asked.checkpoints, snapshot)
        if trials and not _ranking(checkpoints, snapshot).decided:
            checkpoints = trials._replace(scope="last")
        return asked._replace(trials=trials or self.directed(asked.trials, snapshot), checkpoints=checkpoints)

    def difference(self, asked: Rule, snapshot: Snapshot) -> str:
        """Return the ranking that decides the pick and where it comes from, unless it was asked for."""
        rule = self.applied_to(asked, snapshot)
        deciding = [(rule.trials, asked.trials)] if asked.trial_first else []
        for used, usual in (*deciding, (rule.checkpoints, asked.checkpoints)):
            if used != usual and _order(ranking := _ranking(used, snapshot)) != _order(
                _ranking(usual, snapshot)
            ):
                source = "config.toml" if used == self.directed(usual, snapshot) else "remembered"
                return f"{ranking_label(ranking, scope=False)} ({source})"
        return ""

    def directed(self, criterion: Criterion, snapshot: Snapshot) -> Criterion:
        """Return the criterion with the file's direction, unless the user or the experiment gives one."""
        ranking = _ranking(criterion, snapshot)
        if ranking.metric is None or ranking.by_play or (ranking.mode and not ranking.mode_is_implied):
            return criterion
        return criterion._replace(mode=configured_direction(self.directions, ranking.metric.name))


def saved_ranking(question: Question, settings: TuiSettings, config: UserConfig) -> SavedRanking:
    """Return what is saved. Any ranking option on the command line sets the remembered rankings aside."""
    options = question.metric, question.mode, question.scope
    if any((*options, question.trial_metric, question.trial_mode, question.trial_scope)):
        return SavedRanking(directions=config.directions)
    trials, checkpoints = map(_from_stored, (settings.trial_ranking, settings.checkpoint_ranking))
    return SavedRanking(trials, checkpoints, config.directions)


def as_stored(criterion: Criterion) -> tuple[str, ...]:
    return tuple(part or "" for part in criterion)


def _from_stored(parts: Sequence[str]) -> Criterion | None:
    if len(parts) != 3 or parts[1] not in ("max", "min", "") or parts[2] not in SCOPES:
        return None
    return Criterion(*cast("Any", [part or None for part in parts]))


def _if_known(criterion: Criterion | None, snapshot: Snapshot) -> Criterion | None:
    metric = None if criterion is None else _ranking(criterion, snapshot).metric
    if metric is None:
        return None
    known = metric.expression or metric.name in snapshot.metric_names
    return criterion if known or metric.name in snapshot.train_metric_names else None


def _order(ranking: Ranking) -> object:
    return ranking.metric and ranking.metric.name, ranking.mode


@lru_cache(maxsize=8)
def _ranking(criterion: Criterion, snapshot: Snapshot) -> Ranking:
    """Resolve a criterion once for each snapshot, since finding that a metric is unknown is slow."""
    return resolve(criterion, snapshot)[0]
