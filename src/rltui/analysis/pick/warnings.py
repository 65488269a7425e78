"""Reasons not to trust a pick or a ranking. Each function returns whole sentences, or none."""

import json
import math
import shlex
from collections.abc import Iterator, Sequence

from rltui.analysis.pick.candidates import Candidates, Rule
from rltui.analysis.ranking.environments import distinct_environments
from rltui.analysis.ranking.metric import LOGGED_EVALUATION
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking, best_by_play, scored
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.analysis.zero_sum import RETURNS, zero_sum
from rltui.model import Snapshot, Status, Trial, metrics
from rltui.model.text import listing, number, plural
from rltui.userdata.played import stage_warnings

_MOST_PROBLEMS = 10


def warnings_for(pick: RankedCheckpoint, candidates: Candidates, rule: Rule) -> list[str]:
    """Return the reasons why another checkpoint may be better than the best-scored one."""
    ranked, ranking = candidates.ranked, candidates.ranking
    found = about_checkpoint(pick)
    if ranking.by_play:
        return [*found, *_played_less(pick, ranked), *about_played(ranked)]
    found += _fixed_by_the_game(pick, ranking)
    # Someone who names checkpoints has no use for warnings about the trial's other ones.
    if not rule.given.checkpoints:
        if not rule.trial_first:
            found += _leader_differs(pick, candidates)
        found += [*missing_rows(candidates.trials), *_better_but_gone(pick, candidates)]
    return [*found, *_logged_evaluation_differs(pick, candidates), *_lost_a_race(pick, ranked)]


def about_checkpoint(entry: RankedCheckpoint) -> list[str]:
    """Return the warnings that hold for this checkpoint, whether or not it is the best."""
    checkpoint, experiment, found = entry.checkpoint, entry.trial.experiment, []
    if checkpoint.evidence == "guess" and checkpoint.row is not None:
        found.append(f"No file records the iteration of {checkpoint.name}, so its score is a guess.")
    if entry.discarded and entry.discarded.fault == "failed":
        found.append(f"It failed when it was played: {entry.discarded.reason}")
    if entry.trial.replaced_by:
        found.append(f"Its trial did not finish, and was started again as {entry.trial.replaced_by}.")
    if checkpoint.caveat:
        found.append(checkpoint.caveat)
    if experiment.num_to_keep and experiment.live and entry.trial.status.unfinished:
        found.append(
            f"The trial is still running with num_to_keep={experiment.num_to_keep}, "
            "so Ray may delete this checkpoint. Copy it to keep it."
        )
    return found


def unreadable(snapshot: Snapshot, trials: Sequence[Trial]) -> list[str]:
    """Return what could not be read, of the experiments and of these trials."""
    problems = [*snapshot.problems, *(problem for trial in trials for problem in trial.problems)]
    found = list(dict.fromkeys(map(str, problems)))
    if len(found) <= _MOST_PROBLEMS:
        return found
    shown = found[: _MOST_PROBLEMS - 1]
    return [*shown, f"{len(found) - len(shown)} more files have such problems."]


def source_notes(snapshot: Snapshot) -> list[str]:
    """Return what these sources cannot show, such as that a console log rounds its values."""
    noted = [experiment for experiment in snapshot.experiments if experiment.notes]
    # A folder without results, such as a stray checkpoint, says nothing about the runs beside it.
    reporting = {trial.experiment.path for trial in snapshot.trials if len(trial.history)} if noted else ()
    # Each log of a folder gives the same limit with advice of its own, so only the limit is kept.
    by_limit: dict[str, str] = {}
    for note in (n for e in noted if not reporting or e.path in reporting for n in e.notes):
        limit = note.partition(". ")[0]
        by_limit[limit] = note if by_limit.get(limit, note) == note else f"{limit}."
    return list(by_limit.values())


def mixed_environments(trials: Sequence[Trial], ranking: Ranking) -> list[str]:
    """Warn if the trials are ranked together although they ran on different environments."""
    envs = distinct_environments(trial for trial in trials if len(trial.history))
    if len(envs) < 2 or ranking.metric is None:
        return []
    return [
        f"These trials ran on different environments ({listing(envs, 4)}), whose values do not compare. "
        f"Choose one with --where {shlex.quote(f'env == {json.dumps(envs[0])}')}."
    ]


def about_checkpoint_table(trials: Sequence[Trial], ranking: Ranking) -> list[str]:
    """Return the warnings for a ranked list of these trials' checkpoints."""
    reporting = [trial for trial in trials if len(trial.history) or trial.experiment.metric]
    return [*mixed_environments(trials, ranking), *one_of_several(ranking), *missing_rows(reporting)]


def missing_rows(trials: Sequence[Trial]) -> list[str]:
    """Warn of checkpoints that are newer than the rows. Ray copies those at once, and rows every 10 s."""
    counts = {t: _newer_than_rows(t) for t in trials if t.experiment.producer in TUNE_PRODUCERS}
    outside = [trial for trial, count in counts.items() if count and _has_only_checkpoints(trial)]
    behind = [trial for trial, count in counts.items() if count and not _has_only_checkpoints(trial)]
    return [*_outside_trials(outside), *_ahead_of_rows(behind, sum(counts[trial] for trial in behind))]


def _has_only_checkpoints(trial: Trial) -> bool:
    return trial.status is Status.UNKNOWN and not trial.config and not len(trial.history)


def _outside_trials(holders: Sequence[Trial]) -> list[str]:
    names = [checkpoint.name for trial in holders for checkpoint in trial.checkpoints or ()]
    cause = f"A checkpoint that was saved outside a Tune trial has no score: {listing(names, 4)}."
    return [f"{cause} `rltui eval --top all` plays every checkpoint."] if names else []


def _ahead_of_rows(behind: Sequence[Trial], total: int) -> list[str]:
    if not behind:
        return []
    advice = "If the driver was killed, Ray's temporary folder may have them; see --staging."
    if any(trial.status.unfinished for trial in behind):
        advice = "Their rows are still on their way."
    return [
        f"{plural(total, 'newer checkpoint')} {'has' if total == 1 else 'have'} no rows "
        f"and may be better ({listing([trial.id for trial in behind], 4)}). {advice}"
    ]


def _newer_than_rows(trial: Trial) -> int:
    count = 0
    for checkpoint in reversed(trial.checkpoints or ()):
        within_rows = checkpoint.iteration is not None and checkpoint.iteration <= (trial.iteration or 0)
        if checkpoint.row is not None or within_rows:
            break
        count += 1
    return count


def _fixed_by_the_game(pick: RankedCheckpoint, ranking: Ranking) -> Iterator[str]:
    """Warn if the pick is ranked by the return of a zero-sum game. Only rows that are always read count."""
    trial, row = pick.trial, pick.checkpoint.row or ()
    spellings = ranking.metric.spellings if ranking.metric else ()
    name = next((name for name in spellings if name in RETURNS and name in row), None)
    rows = filter(None, [*(checkpoint.row for checkpoint in trial.checkpoints or ()), trial.history.last])
    if name is not None and (game := zero_sum(rows, name, trial.config)):
        yield f"{game.cause('at every checkpoint of this trial')} {game.advice}"


def _leader_differs(pick: RankedCheckpoint, candidates: Candidates) -> Iterator[str]:
    """Warn if the trial with the best last value saved nothing that could show what it reached."""
    ranking = candidates.ranking
    if (leading := candidates.leader) is None:
        return
    own = next((entry for entry in candidates.ranked if entry.trial is leading.trial), None)
    lead = f"The leading trial, {leading.trial.id} ({number(leading.value)}),"
    if own is None:
        yield f"{lead} has no checkpoint."
    elif own.value is None:
        yield f"{lead} has no scored checkpoint."
    elif ranking.goodness(leading.value) > ranking.goodness(pick.value) and number(leading.value) != number(
        own.value
    ):
        yield f"{lead} has no checkpoint as good: its best scores {number(own.value)}."


def peaked_elsewhere(pick: RankedCheckpoint, candidates: Candidates) -> list[str]:
    """Return a note if the pick beats the leading trial, and is not one of its checkpoints."""
    leading, goodness = candidates.leader, candidates.ranking.goodness
    if leading is None or leading.trial is pick.trial or goodness(pick.value) <= goodness(leading.value):
        return []
    ending = "it was replaced" if pick.trial.replaced_by else "falling back"
    return [
        f"{leading.trial.id} leads by its last value, {number(leading.value)}, "
        f"but {pick.trial.id} peaked at {number(pick.value)} before {ending}."
    ]


def _better_but_gone(pick: RankedCheckpoint, candidates: Candidates) -> Iterator[str]:
    ranking = candidates.ranking
    lost = [scored(trial, gone, ranking) for trial in candidates.trials for gone in trial.lost_checkpoints]
    best = max(lost, key=lambda entry: ranking.goodness(entry.value), default=None)
    if best and ranking.goodness(best.value) > ranking.goodness(pick.value):
        yield f"A better checkpoint is gone or incomplete: {_name(best)} scored {number(best.value)}."


def _logged_evaluation_differs(pick: RankedCheckpoint, candidates: Candidates) -> Iterator[str]:
    ranking = candidates.ranking
    if ranking.metric is None or ranking.metric.name not in metrics.RETURN or ranking.mode != "max":
        return
    logged = Ranking(LOGGED_EVALUATION, "max")
    best = max(candidates.ranked, key=lambda one: logged.goodness(LOGGED_EVALUATION.of(one.checkpoint.row)))
    own, value = (scored(entry.trial, entry.checkpoint, logged).value for entry in (pick, best))
    already_raced = pick.played and best.played
    if logged.goodness(value) > logged.goodness(own) and not already_raced:
        against = "the pick was not evaluated" if own is None else f"the pick's is {number(own)}"
        yield (
            f"Logged evaluation prefers {_name(best)} ({number(value)}; {against}). "
            "Rank by eval_return, or race them."
        )


def _lost_a_race(pick: RankedCheckpoint, ranked: Sequence[RankedCheckpoint]) -> Iterator[str]:
    winner = best_by_play(ranked) if pick.played else None
    if not (pick.played and winner and winner.played) or _code_differs([pick, winner]):
        return
    if not math.isclose(winner.played.score, pick.played.score):
        yield (
            f"When they were played ({winner.played.label}), {_name(winner)} beat this checkpoint. "
            f"It scored {winner.played.text(winner.played.score)} "
            f"over {winner.played.amount}, "
            f"and this one {pick.played.text(pick.played.score)} over {pick.played.episodes}. "
            "To pick the winner, use -m played."
        )


def _played_less(pick: RankedCheckpoint, ranked: Sequence[RankedCheckpoint]) -> Iterator[str]:
    most = max(
        (entry.played.episodes for entry in ranked if entry.played and not entry.played.behind), default=0
    )
    if pick.played and pick.played.episodes < most:
        yield (
            f"It has played {pick.played.amount}, and another checkpoint {most}. "
            "Race them before you rely on its lead."
        )


def about_played(ranked: Sequence[RankedCheckpoint]) -> Iterator[str]:
    """Say which played results do not compare, and which rank nothing."""
    yield from stage_warnings(entry.played.stage for entry in ranked if entry.played)
    leader = best_by_play(ranked)
    if leader and leader.played and not leader.played.is_from_race and _code_differs(ranked):
        cause = "Your code or Python changed between these evaluations, so their scores may not compare."
        yield f"{cause} Race the checkpoints again."
    if any(entry.played and entry.played.hides_race for entry in ranked):
        cause = "These scores are from the settings that were used last, and your race used others."
        yield f"{cause} To rank by that race, run it again."
    results = [entry.discarded for entry in ranked if entry.discarded]
    if outdated := [result.reason for result in results if result.fault == "outdated"]:
        count = plural(len(outdated), "checkpoint")
        yield f"The played score of {count} is outdated, since {outdated[0]}. Play again to rank by it."
    if failed := len(results) - len(outdated):
        yield f"{plural(failed, 'checkpoint')} failed part of the way, and so got no played score."


def _code_differs(entries: Sequence[RankedCheckpoint]) -> bool:
    """Return whether checkpoints of one experiment were played with different code.

    Different experiments often have different scripts, so those are not compared.
    """
    setups = {(entry.trial.experiment.path, entry.played.setup) for entry in entries if entry.played}
    return len(setups) > len({path for path, _ in setups})


def _name(entry: RankedCheckpoint) -> str:
    return f"{entry.checkpoint.name} of {entry.trial.id}"
