"""The rule that says when checkpoints will fill the disk, and which of them can go."""

import json
import math
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rltui.analysis.activity.progress import progress
from rltui.analysis.activity.tracebacks import last_failure
from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Disk, Symptom, Symptoms
from rltui.analysis.doctor.known_failures.machine import NO_SPACE
from rltui.analysis.doctor.sweep import Sweep
from rltui.analysis.pick.candidates import Rule, find_candidates
from rltui.analysis.pick.spare import spare_checkpoints
from rltui.analysis.rllib_config import TUNE_PRODUCERS
from rltui.model import Status, Trial, mean, metrics, text

KEEP = 3
"""How many checkpoints of each trial the advice keeps. Ray warns that PBT needs more than two."""
HORIZON = 86_400
"""A run whose end is unknown is warned about if it fills the disk within this many seconds."""

_NO_SPACE = re.compile(NO_SPACE)
_SHARED_MEMORY = re.compile(r"/dev/shm|</torch_|shared memory")  # It fails with the same words.


class _Growth(NamedTuple):
    rate: float
    """In bytes per second."""
    remaining: float
    """The bytes still to be written, which are infinite if the run's end is unknown."""


def disk_space(sweep: Sweep, context: Context) -> Symptoms:
    disk = context.disk
    if disk is None or not any(trial.checkpoints for trial in sweep.all_trials):
        return
    unfinished = (trial for trial in sweep.all_trials if trial.may_be_resumed)
    failed = [trial for trial in unfinished if _is_out_of_space(last_failure(trial.error or ""))]
    if failed or _is_out_of_space(sweep.experiment.driver_error or ""):
        who = text.plural(len(failed), "trial") if failed else "the script"
        yield _symptom(sweep, disk, f"The disk is full, or was when {who} failed to write.", {}), failed
    elif (free := disk.free(sweep.experiment, sweep.all_trials)) is not None:
        rate, remaining = _growth(sweep, disk)
        if rate and remaining > free and (remaining < math.inf or free / rate < HORIZON):
            message = (
                f"The disk will be full in about {text.duration(free / rate)}: {text.size(free)} is free, "
                f"and checkpoints add {text.size(rate * 3600)} an hour."
            )
            evidence = {"free_bytes": free, "full_in_seconds": round(free / rate)}
            yield _symptom(sweep, disk, message, evidence), ()


def _is_out_of_space(error: str) -> bool:
    return any(_NO_SPACE.search(line) and not _SHARED_MEMORY.search(line) for line in error.splitlines())


def _growth(sweep: Sweep, disk: Disk) -> _Growth:
    """Forecast the checkpoints of the running trials, and of those to come as if they were like them."""
    trials, keep = sweep.all_trials, sweep.experiment.num_to_keep or math.inf
    times = [t.latest(metrics.TIME_TOTAL) for t in trials if t.status is Status.TERMINATED]
    usual_time = mean(known) if (known := [seconds for seconds in times if seconds]) else math.inf
    rate, remaining, wholes = 0.0, 0.0, []
    for trial in (trial for trial in trials if trial.status in (Status.RUNNING, Status.PAUSED)):
        elapsed, saved = trial.latest(metrics.TIME_TOTAL), trial.checkpoints
        if not saved or not elapsed or not (interval := _seconds_between_saves(trial)):
            continue
        size, share = disk.size(saved[-1]), progress(trial)
        whole_time = max(elapsed / share if share else usual_time, elapsed)
        count = min(whole_time / interval, keep)
        # Ray writes the new checkpoint before it deletes an old one, so there must be room for one more.
        more = max(min((whole_time - elapsed) / interval, keep - len(saved)), 1)
        remaining += size * more if size else 0
        wholes.append(size * count if size else 0)
        if trial.status is Status.RUNNING:
            rate += (
                size / interval if len(saved) < keep or whole_time == math.inf else wholes[-1] / whole_time
            )
    started = sum(bool(trial.checkpoints) or not trial.status.unfinished for trial in trials)
    if wholes and (waiting := max(sweep.experiment.planned_trials or 0, len(trials)) - started):
        remaining += waiting * sum(wholes) / len(wholes)
    return _Growth(rate, remaining)


def _seconds_between_saves(trial: Trial) -> float | None:
    """Return the training time between the two closest checkpoints, since Ray may have deleted others."""
    saved = (*(trial.checkpoints or ()), *trial.lost_checkpoints)
    times = sorted({at for c in saved if c.row and (at := c.row.finite(metrics.TIME_TOTAL)) and at > 0})
    if not times:
        return None
    if trial.experiment.num_to_keep and len(times) > 1:
        return min(after - before for before, after in pairwise(times))
    return times[-1] / len(times)


def _symptom(sweep: Sweep, disk: Disk, message: str, evidence: dict[str, Any]) -> Symptom:
    sizes = [disk.size(checkpoint) for trial in sweep.all_trials for checkpoint in trial.checkpoints or ()]
    message += f" The run has {text.plural(len(sizes), 'checkpoint')}, with {text.size(sum(sizes))} in all."
    evidence = {**evidence, "checkpoints": len(sizes), "checkpoint_bytes": sum(sizes)}
    metric, mode, _ = sweep.criterion
    options = [*(["-m", metric] if metric else []), *(["--mode", mode] if mode else [])]
    command = shlex.join(["rltui", "checkpoints", "--beyond", str(KEEP), *options, sweep.experiment.path])
    if not sweep.ranking.decided:
        advice = f"With `-m` and `--mode`, `{command}` lists the checkpoints that can go."
    elif spare := _spare_sizes(sweep, disk):
        evidence["spare_bytes"] = sum(spare)
        advice = (
            f"`{command}` lists {len(spare)} that can safely go, which would free {text.size(sum(spare))}. "
            "rltui deletes nothing."
        )
    else:
        advice = f"`{command}` finds none that can safely go, so free other space or use a larger disk."
    return Symptom(
        "disk-space", message, advice + _advice_to_keep_fewer(sweep), evidence, sweep.experiment.path
    )


def _spare_sizes(sweep: Sweep, disk: Disk) -> Sequence[int]:
    stored, rule = disk.stored_results(sweep.all_trials), Rule(sweep.criterion._replace(scope="last"))
    ranked = find_candidates(sweep.snapshot, sweep.all_trials, rule, stored).ranked
    return [disk.size(one.checkpoint) for one in spare_checkpoints(sweep.snapshot, ranked, KEEP, stored)[0]]


def _advice_to_keep_fewer(sweep: Sweep) -> str:
    experiment, metric, mode = sweep.experiment, sweep.ranking.metric, sweep.ranking.mode
    if experiment.producer not in (*TUNE_PRODUCERS, "ray-train") or 0 < (experiment.num_to_keep or 0) <= KEEP:
        return ""
    name = metric.name if metric and mode and not metric.expression else None
    if ray_versions.before_ray_2(sweep.all_trials[0]):
        by = f", checkpoint_score_attr={json.dumps(f'min-{name}' if mode == 'min' else name)}"
        change = f"tune.run(..., keep_checkpoints_num={KEEP}{by if name else ''})"
    else:
        by = f', checkpoint_score_attribute={json.dumps(name)}, checkpoint_score_order="{mode}"'
        change = f"CheckpointConfig(num_to_keep={KEEP}{by if name else ''})"
    return f" For the next run, consider `{change}`."
