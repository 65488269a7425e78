"""The resources that a trial requests from Ray, and the RLlib settings that add up to them."""

import math
from collections import Counter
from typing import Literal, NamedTuple

from rltui.analysis.doctor import ray_versions
from rltui.analysis.rllib_config import EVALUATION_RUNNERS, LEARNERS, RUNNERS, positive
from rltui.model import Trial, text


class Setting(NamedTuple):
    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name}={self.value:g}"


class ProcessGroup(NamedTuple):
    """A group of processes that each request the same amount."""

    role: Literal["main", "runners", "evaluation", "learners"]
    processes: Setting | None
    """How many there are. None for the trial's single main process."""
    each: Setting

    @property
    def total(self) -> float:
        return (self.processes.value if self.processes else 1) * self.each.value

    def __str__(self) -> str:
        return f"{self.processes} × {self.each}" if self.processes else str(self.each)


def how_many_fit(asked: float, amount: float) -> int:
    """Return how many such requests the amount covers. It rounds first, since 0.3 / 0.1 is just under 3."""
    return math.floor(round(amount / asked, 6))


def amount_text(resource: str, value: float) -> str:
    if resource in ("CPU", "GPU"):
        return f"{value:g} {resource}{'' if value == 1 else 's'}"
    is_bytes = resource in ("memory", "object_store_memory")
    return f"{text.size(value)} of {resource}" if is_bytes else f"{value:g} {resource}"


def requested(trial: Trial) -> dict[str, float]:
    """Return the total of each resource as Ray recorded it, or else as the RLlib config implies."""
    totals: dict[str, float] = {}
    for bundle in trial.resources:
        totals |= {resource: totals.get(resource, 0) + value for resource, value in bundle.items()}
    if not trial.resources and any(group.role == "runners" for group in _groups_in_config(trial, "CPU")):
        totals = {name: sum(g.total for g in _groups_in_config(trial, name)) for name in ("CPU", "GPU")}
    return {resource: round(value, 4) for resource, value in totals.items() if positive(value)}


def process_groups(trial: Trial, resource: str, asked: float) -> list[ProcessGroup]:
    """Return the groups that request this resource, or none if they do not add up to `asked`."""
    found = _groups_in_config(trial, resource)
    return found if math.isclose(sum(group.total for group in found), asked, abs_tol=1e-3) else []


def breakdown(trial: Trial, resource: str, asked: float) -> str:
    if found := process_groups(trial, resource, asked):
        return " + ".join(map(str, found))
    sizes = Counter(bundle[resource] for bundle in trial.resources if bundle.get(resource))
    if sum(sizes.values()) < 2:
        return ""
    return "bundles of " + " + ".join(f"{n} × {amount_text(resource, size)}" for size, n in sizes.items())


def _groups_in_config(trial: Trial, resource: str) -> list[ProcessGroup]:
    if resource not in ("CPU", "GPU") or not ray_versions.is_rllib(trial):
        return []
    config, unit, new = trial.config, resource.lower() + "s", ray_versions.has_env_runners(trial)

    def read(default: float, *names: str) -> Setting:
        """Return the first of these settings in the config, or the default under this Ray's name for it."""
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
        ProcessGroup("main", None, main),
        ProcessGroup("runners", read(0, *RUNNERS), per_runner),
        ProcessGroup("evaluation", read(0, *EVALUATION_RUNNERS), per_runner),
        ProcessGroup("learners", learners, per_learner),
    ]
    return [group for group in found if group.total]
