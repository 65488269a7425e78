"""Turns stored episodes into one comparable result for each checkpoint. It reads no file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from rltui.model import numbers
from rltui.model.text import number, plural
from rltui.userdata.records import RETURN, Conditions, StoredResult, flags_in

StoredResults = Mapping[str, Sequence[StoredResult]]
"""By a checkpoint's path, a record for each kind of settings that it was played with."""


class Played(NamedTuple):
    mean: float
    episodes: int
    low: float | None
    high: float | None
    score: float
    """What is shown and ranked by: `mean`, but no better than the score of a checkpoint that beat it."""
    mode: str
    """`min` where the user's command reports a loss."""
    label: str
    """The settings in a few words, such as "greedy"."""
    route: str = ""
    """The env that was played."""
    stage: str = ""
    """The settings of that env that a curriculum had changed."""
    score_name: str = RETURN
    fault: Literal["failed", "outdated"] | None = None
    """A result with a fault is shown, but ranks nothing."""
    reason: str = ""
    behind: int = 0
    """0 if nothing beat it, and otherwise one more than for the checkpoint that did. It breaks ties."""
    is_rate: bool = False
    by_command: bool = False
    setup: str = ""
    """See `Conditions.setup`."""
    is_from_race: bool = False
    """Whether it comes from a finished race, with the code that was used last."""
    hides_race: bool = False
    """Whether a race was finished only under other settings, and so does not count."""

    @property
    def amount(self) -> str:
        """How much was played, such as "20 episodes"."""
        return plural(self.episodes, "run" if self.by_command else "episode")

    def text(self, value: float | None) -> str:
        return score_text(value, self.is_rate)


def score_text(value: float | None, is_rate: bool) -> str:
    return f"{100 * value:.3g}%" if is_rate and value is not None else number(value)


def no_better_than(winners: float, own: float, mode: str) -> float:
    """Return the score of a checkpoint that lost.

    Its few episodes can average more than the winner's fresh ones by luck, which must not reverse the result.
    """
    return max(own, winners) if mode == "min" else min(own, winners)


def stage_warnings(stages: Iterable[str]) -> list[str]:
    """Return a warning if these results come from different stages of a curriculum."""
    distinct = [stage or "the first" for stage in dict.fromkeys(stages)]
    cause = f"The checkpoints played different stages of the curriculum ({'; '.join(distinct[:4])}),"
    advice = "so their scores do not compare. Give them one (`rltui eval --env-config`)."
    return [f"{cause} {advice}"] if len(distinct) > 1 else []


def played_among(stored: StoredResults, paths: Iterable[str], group: str | None = None) -> dict[str, Played]:
    """Return the result of each of these checkpoints that has one under the same settings.

    Those are the settings last used on any of them, unless `group` names others.
    """
    listed = [path for path in (paths if stored else ()) if path in stored]
    used = [record for path in listed for record in stored[path] if group in (None, record.conditions.group)]
    if not used:
        return {}
    latest = sorted(used, key=_updated)[-1].conditions
    # Checkpoints that are not listed count too, so that a filter changes no score.
    records = {
        path: record
        for path, own in stored.items()
        for record in sorted(own, key=_updated)
        if record.conditions.group == latest.group
    }
    flags = flags_in(episode for record in records.values() for episode in record.episodes.values())
    scores = {path: own for path, record in records.items() if (own := record.scores(flags))}
    played = {path: _summary(records[path], own, latest) for path, own in scores.items()}
    sound = {path: records[path] for path, result in played.items() if not result.fault}
    beaten_by = _beaten_by(sound, scores, latest.mode)
    raced = {record.conditions.group for record in used if record.race is not None}
    hides_race = bool(raced) and latest.group not in raced

    def placed(path: str) -> Played:
        result, chain = played[path], [path]
        while (winner := beaten_by.get(chain[-1])) is not None and winner not in chain:
            chain.append(winner)
            result = result._replace(score=no_better_than(played[winner].mean, result.score, latest.mode))
        return result._replace(behind=len(chain) - 1, is_rate=latest.score in flags, hides_race=hides_race)

    return {path: placed(path) for path in listed if path in played}


def _beaten_by(
    records: Mapping[str, StoredResult], scores: Mapping[str, Mapping[int, float]], mode: str
) -> dict[str, str]:
    """Return, by path, the checkpoint that won its last race.

    Without a race, it is the one that played most, if that did no worse on the seeds that both played.
    If they share no seed, it wins against half as many episodes or fewer, unless those are clearly better.
    """
    by_id = {record.id: path for path, record in records.items()}
    anchor = max(records, key=lambda path: (len(scores[path]), records[path].updated), default="")
    winners = {}
    for path, record in records.items():
        if record.race is not None and record.conditions.mode == mode:
            if record.race.winner in by_id and record.race.winner != record.id:
                winners[path] = by_id[record.race.winner]
        elif path != anchor and (shared := scores[path].keys() & scores[anchor].keys()):
            own, other = (numbers.mean([scores[one][seed] for seed in shared]) for one in (path, anchor))
            if len(scores[path]) < len(scores[anchor]) and no_better_than(other, own, mode) == own:
                winners[path] = anchor
        elif 2 * len(scores[path]) <= len(scores[anchor]) and not _is_clear(record, records[anchor], mode):
            winners[path] = anchor
    return winners


def _is_clear(record: StoredResult, other: StoredResult, mode: str) -> bool:
    """Return whether the first result's whole interval is better than the other's."""
    lower, upper = (record, other) if mode == "min" else (other, record)
    return lower.high is not None and upper.low is not None and lower.high < upper.low


def _summary(record: StoredResult, scores: Mapping[int, float], latest: Conditions) -> Played:
    if (race := record.race) is not None:
        figures = race.mean, race.episodes, race.low, race.high
    else:
        figures = numbers.mean(list(scores.values())), len(scores), record.low, record.high
    about = record.circumstances
    played = Played(*figures, figures[0], latest.mode, latest.label, about.route, about.stage, latest.score)
    by_command = all(one.steps is None for one in record.episodes.values())
    setup = record.conditions.setup
    played = played._replace(
        by_command=by_command, setup=setup, is_from_race=bool(race) and setup == latest.setup
    )
    if record.failure is not None:
        return played._replace(fault="failed", reason=record.failure.cause)
    return played._replace(fault="outdated", reason=record.outdated) if record.outdated else played


def _updated(record: StoredResult) -> float:
    return record.updated
