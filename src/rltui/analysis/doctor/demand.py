"""What a trial asks Ray for, and which of RLlib's settings add up to that."""

import math
from collections import Counter
from typing import Literal, NamedTuple

from rltui.analysis.doctor import spelling
from rltui.analysis.rllib_config import EVALUATION_RUNNERS, LEARNERS, RUNNERS, positive
from rltui.model import text
from rltui.model.experiment import Trial


class Setting(NamedTuple):
    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name}={self.value:g}"


class Term(NamedTuple):
    """A group of processes that take the same amount each."""

    role: Literal["main", "runners", "evaluation", "learners"]
    processes: Setting | None
    """None for the trial's own, of which there is one."""
    each: Setting

    @property
    def total(self) -> float:
        return (self.processes.value if self.processes else 1) * self.each.value

    def __str__(self) -> str:
        return f"{self.processes} × {self.each}" if self.processes else str(self.each)


def amount(resource: str, value: float) -> str:
    if resource in ("CPU", "GPU"):
        return f"{value:g} {resource}{'' if value == 1 else 's'}"
    return f"{text.size(value)} of memory" if resource == "memory" else f"{value:g} {resource}"


def demand(trial: Trial) -> dict[str, float]:
    """As Ray recorded it, else as an RLlib config implies."""
    totals: dict[str, float] = {}
    for bundle in trial.resources:
        for resource, value in bundle.items():
            totals[resource] = totals.get(resource, 0) + value
    if not trial.resources and any(term.role == "runners" for term in _terms(trial, "CPU")):
        totals = {name: sum(term.total for term in _terms(trial, name)) for name in ("CPU", "GPU")}
    return {resource: round(value, 4) for resource, value in totals.items() if positive(value)}


def terms(trial: Trial, resource: str, asked: float) -> list[Term]:
    """Empty unless the settings really add up to what was asked."""
    found = _terms(trial, resource)
    return found if math.isclose(sum(term.total for term in found), asked, abs_tol=1e-3) else []


def breakdown(trial: Trial, resource: str, asked: float) -> str:
    if found := terms(trial, resource, asked):
        return " + ".join(map(str, found))
    sizes = Counter(bundle[resource] for bundle in trial.resources if bundle.get(resource))
    if sum(sizes.values()) < 2:
        return ""
    return "bundles of " + " + ".join(f"{count} × {amount(resource, size)}" for size, count in sizes.items())


def _terms(trial: Trial, resource: str) -> list[Term]:
    if resource not in ("CPU", "GPU") or not spelling.is_rllib(trial):
        return []
    config, unit, new = trial.config, resource.lower() + "s", spelling.has_env_runners(trial)

    def read(default: float, *names: str) -> Setting:
        """The first of these that the config has; else the default, under this Ray's name."""
        for name in names:
            if config.get(name) == 0 or positive(config.get(name)):
                return Setting(name, config[name])
        return Setting(names[0 if new else -1], default)

    usual = float(resource == "CPU")
    per_runner = read(usual, f"num_{unit}_per_env_runner", f"num_{unit}_per_worker")
    learners = read(0, *LEARNERS)
    if resource == "CPU":
        main = read(1, "num_cpus_for_main_process", "num_cpus_for_local_worker", "num_cpus_for_driver")
        on_gpu = positive(config.get("num_gpus_per_learner"))
        per_learner = read(0 if on_gpu else 1, "num_cpus_per_learner", "num_cpus_per_learner_worker")
        if not learners.value and per_learner.value > main.value:
            main = per_learner
    else:
        per_learner = read(0, "num_gpus_per_learner", "num_gpus_per_learner_worker")
        main = read(0, "num_gpus")
        if config.get("enable_rl_module_and_learner"):
            main = Setting(per_learner.name, 0 if learners.value else per_learner.value)
    found = [
        Term("main", None, main),
        Term("runners", read(0, *RUNNERS), per_runner),
        Term("evaluation", read(0, *EVALUATION_RUNNERS), per_runner),
        Term("learners", learners, per_learner),
    ]
    return [term for term in found if term.total]
