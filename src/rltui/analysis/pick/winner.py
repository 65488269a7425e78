"""Names the best trial. Its config is a result even when it saved no checkpoint."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rltui.analysis.pick import warnings
from rltui.analysis.pick.candidates import Rule, leading_trial
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import RankedTrial, Ranking, mode_note, value_of
from rltui.model import Config, Snapshot, Status, Trial


class Winner(NamedTuple):
    entry: RankedTrial
    config: Config
    ranking: Ranking
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def pick_trial(snapshot: Snapshot, trials: Sequence[Trial], rule: Rule) -> Winner:
    """Return the trial that leads by the rule, or raise an `Error` that says why none does."""
    ranking = rule.trials.ranking(snapshot)
    trial, notes = (trials[0], []) if len(trials) == 1 else leading_trial(snapshot, trials, rule)
    found = [*warnings.unreadable(snapshot, trials), *warnings.mixed_environments(trials, ranking)]
    if len(trials) > 1:
        found += [*one_of_several(ranking, trial.history.last, trials), *_did_not_finish(trial)]
        notes += mode_note(ranking)
    if trial.configs or trial.exploits:
        found.append("Its config changed during training. This is the last one, which did not train alone.")
    notes += warnings.source_notes(snapshot)
    return Winner(value_of(trial, ranking), trial.config, ranking, tuple(found), tuple(dict.fromkeys(notes)))


def _did_not_finish(trial: Trial) -> Iterator[str]:
    if trial.stopped_early:
        yield f"The scheduler stopped {trial.id} at iteration {trial.iteration} of {trial.stopped_before}."
    elif trial.status in (Status.ERROR, Status.INTERRUPTED):
        ending = "failed" if trial.status is Status.ERROR else "was interrupted"
        yield f"{trial.id} {ending} after iteration {trial.iteration}, so its value is not a final one."
