"""The memory that each off-policy trial needs, and how many of them fit at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rltui.analysis.cluster import Supply
from rltui.analysis.memory.buffer import PROCESS_BYTES, SHORT_EPISODE, Buffer, buffer_bytes, buffer_of
from rltui.analysis.memory.trend import Trend, filling_spans, is_shared, stored_steps, trend_of
from rltui.analysis.rllib_config import TUNE_PRODUCERS, process_count
from rltui.model import Trial, cached_per_trial, lookup, metrics, text


@dataclass(frozen=True)
class Observation:
    size: int
    """The bytes of one env step, over all agents."""
    origin: str
    agents: int = 1


class ReplayUsage(NamedTuple):
    """A trial's replay buffer, and what its results show about it."""

    buffer: Buffer
    stored: int | None
    episode_length: float | None
    processes: int
    trend: Trend


@dataclass(frozen=True)
class Need:
    trial: Trial
    replay: ReplayUsage
    observation: Observation | None
    buffer_bytes: int | None
    """The size of the full buffer, or None if the observation size is unknown."""
    trend: Trend
    """`replay.trend`, corrected for the buffers of other trials that were filling at the same time."""

    @property
    def total_bytes(self) -> int | None:
        if self.buffer_bytes is None:
            return None
        return self.buffer_bytes + self.replay.processes * PROCESS_BYTES

    @property
    def basis(self) -> str:
        buffer, length = self.replay.buffer, self.replay.episode_length
        if self.observation is None:
            return "unknown: no checkpoint records the observation size; pass --observation-bytes"
        kind = "prioritised" if buffer.prioritised else "uniform"
        parts = [
            f"{buffer.capacity:,} steps in a {kind} {'episode' if buffer.episodic else 'old-stack'} buffer",
            f"{self.observation.size:,} B per observation, from {self.observation.origin}",
        ]
        if buffer.episodic:
            assumed = f"episodes assumed to last {SHORT_EPISODE} steps"
            parts.append(f"episodes of {length:.0f} steps" if length else assumed)
        parts.append(f"{self.replay.processes} × {text.size(PROCESS_BYTES)} for processes")
        return "; ".join([*parts, *buffer.caveats])


@dataclass(frozen=True)
class Plan:
    needs: tuple[Need, ...]
    available: Supply | None
    room: int | None = None
    """How many trials fit in the CPUs and GPUs that the user gave."""

    @property
    def max_concurrent_trials(self) -> int | None:
        """None if any size is unknown, and 0 if the largest trial does not fit by itself."""
        totals = [total for need in self.needs if (total := need.total_bytes) is not None]
        if self.available is None or not totals or len(totals) < len(self.needs):
            return None
        fitting = fitting_at_once(totals, self.available.amount)
        return fitting if self.room is None else min(fitting, self.room)

    @property
    def warnings(self) -> list[str]:
        if not self.needs:
            return ["No trial has an RLlib replay buffer, so there is nothing to plan."]
        found = []
        if unknown := sum(need.observation is None for need in self.needs):
            found.append(
                f"No checkpoint records the observation size for {text.plural(unknown, 'trial')}. "
                "Pass --observation-bytes N; an 84×84×4 uint8 image is 28224."
            )
        if self.available is None:
            found.append("The memory of the machine that ran these trials is unknown. Pass --memory 64GiB.")
        if self.max_concurrent_trials == 0:
            remedy = "`rltui doctor` says what to lower" if self.room == 0 else "use a smaller buffer"
            found.append(
                f"The largest trial does not fit even by itself: {remedy}. "
                "Do not pass max_concurrent_trials=0 to Tune, because it means no limit."
            )
        return found


@cached_per_trial
def replay_of(trial: Trial) -> ReplayUsage | None:
    """Return the trial's RLlib replay buffer and its use, or None if it has none."""
    buffer = buffer_of(trial.config, trial.algorithm)
    if buffer is None or trial.experiment.producer not in TUNE_PRODUCERS:
        return None
    stored, trend = stored_steps(trial, buffer.capacity), trend_of(trial, buffer.capacity)
    return ReplayUsage(buffer, stored, trial.latest(*metrics.LENGTH), process_count(trial.config), trend)


def _lacks_defaults(trial: Trial) -> bool:
    """Return whether the config is only what the user wrote. RLlib's defaults come with the first result."""
    kinds = ("replay_buffer_config/type", "prioritized_replay")
    stated = any(lookup(trial.config, name) is not None for name in kinds)
    return not (len(trial.history) or stated or "enable_rl_module_and_learner" in trial.params)


def needs_of(trials: Sequence[Trial], observations: Mapping[str, Observation]) -> list[Need]:
    """Return the memory that each trial with a replay buffer needs. `observations` is by `Trial.key`."""
    replays = [(trial, replay) for trial in trials if (replay := replay_of(trial))]
    spans = filling_spans([replay.trend for _, replay in replays])
    started = {(t.experiment.path, t.algorithm): replay.buffer for t, replay in replays if len(t.history)}
    needs = []
    for trial, replay in replays:
        if (usual := started.get((trial.experiment.path, trial.algorithm))) and _lacks_defaults(trial):
            buffer = replace(replay.buffer, episodic=usual.episodic, prioritised=usual.prioritised)
            replay = replay._replace(buffer=buffer)
        seen, trend = observations.get(trial.key), replay.trend
        if trend.verdict == "leak" and is_shared(trend, spans):
            trend = replace(trend, verdict="shared")
        size = buffer_bytes(replay.buffer, seen.size, replay.episode_length, seen.agents) if seen else None
        needs.append(Need(trial, replay, seen, size, trend))
    return needs


def fitting_at_once(needs: Sequence[int], available: float) -> int:
    """Return how many trials fit in any combination. Trials beyond these count as large as the largest."""
    largest_first = sorted(needs, reverse=True)
    for fitted, need in enumerate(largest_first):
        if need > available:
            return fitted
        available -= need
    return len(needs) + int(available // largest_first[0])
