"""What is wrong with an experiment, and what to change. docs/doctor.md lists the rules."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from rltui.analysis.doctor import failures, learning, progress, replay, scheduling, scores, speed
from rltui.analysis.doctor.finding import CODES, Context, Finding, Severity, Symptom
from rltui.model.experiment import Experiment, Snapshot, Trial

__all__ = ["Context", "Finding", "Severity", "diagnose"]

TrialRule = Callable[[Trial], Symptom | None]
"""Depends on the trial alone, so it runs once for each `Trial` object."""
ExperimentRule = Callable[[Experiment, Sequence[Trial], Context], Iterable[tuple[Symptom, Sequence[Trial]]]]
"""Runs at every call, so it reads no history."""

TRIAL_RULES: tuple[TrialRule, ...] = (
    failures.failed,
    learning.diverged,
    learning.entropy_collapse,
    learning.kl_spike,
    learning.value_function,
    scores.collapsed_or_flat,
    scores.best_not_saved,
    scores.few_episodes,
    speed.framework,
    speed.idle_gpu,
    speed.time_split,
)
EXPERIMENT_RULES: tuple[ExperimentRule, ...] = (
    progress.interrupted,
    progress.stalled,
    scheduling.waiting,
    replay.memory,
    scores.mixed_envs,
    speed.verbose_output,
)

_symptoms: WeakKeyDictionary[Trial, list[Symptom]] = WeakKeyDictionary()


def diagnose(snapshot: Snapshot, context: Context, only: Container[str] | None = None) -> list[Finding]:
    """The gravest first. Equal symptoms fold into one finding.

    `only` holds the keys of the trials to report on; the others still count as their neighbours.
    """
    alike: dict[tuple[str, str], list[tuple[Symptom, Sequence[Trial]]]] = {}
    for symptom, trials in _examine(snapshot, context):
        chosen = trials if only is None else [trial for trial in trials if trial.key in only]
        if chosen or not trials:
            alike.setdefault((symptom.code, symptom.kind), []).append((symptom, chosen))
    order = list(CODES)
    return sorted(map(_fold, alike.values()), key=lambda found: (order.index(found.code), -len(found.keys)))


def _examine(snapshot: Snapshot, context: Context) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    members: dict[str, list[Trial]] = {}
    for trial in snapshot.trials:
        members.setdefault(trial.experiment.path, []).append(trial)
        if (symptoms := _symptoms.get(trial)) is None:
            symptoms = _symptoms[trial] = [found for rule in TRIAL_RULES if (found := rule(trial))]
        for symptom in symptoms:
            yield symptom, (trial,)
    for experiment in snapshot.experiments:
        for rule in EXPERIMENT_RULES:
            yield from rule(experiment, members.get(experiment.path, ()), context)


def _fold(alike: list[tuple[Symptom, Sequence[Trial]]]) -> Finding:
    shown, its_trials = max(alike, key=lambda pair: pair[0].weight)
    trials = dict(sorted({trial.key: trial.id for _, concerned in alike for trial in concerned}.items()))
    message, evidence = shown.message, shown.evidence
    if its_trials and any(symptom.message != message for symptom, _ in alike):
        message, evidence = f"In {its_trials[0].id}: {message}", {"trial": its_trials[0].id, **evidence}
    return Finding(
        shown.code, CODES[shown.code], tuple(trials.values()), message, evidence, shown.advice, tuple(trials)
    )
