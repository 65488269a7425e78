"""Read TensorBoard's event files, for a trial that has no other file of rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rltui.formats.tfevents import GrowingEvents
from rltui.model import Problem, Row, metrics
from rltui.sources.base import Progress, no_progress
from rltui.sources.ray_tune.rows.base import Feed
from rltui.storage import Storage, join

_SINCE_RESTORE = "iterations_since_restore"
# Tune's step is `timesteps_total` where a result has it, as on RLlib's old API stack, else the iteration.
_SIGNS_OF_TIMESTEPS = ("agent_timesteps_total", "episode_reward_mean", "info/num_steps_sampled")

Step = tuple[int, dict[str, float]]


class EventFeed(Feed):
    limitation = "Event files hold 32-bit values, and no config, trial id or NaN."

    def __init__(self, storage: Storage, folder: str) -> None:
        super().__init__(storage, folder)
        self._files: dict[str, tuple[GrowingEvents, list[Step]]] = {}

    def include(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self._files:
                self._files[name] = GrowingEvents(self.storage, join(self.path, name)), []

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(problem for events, _ in self._files.values() for problem in events.problems)

    def update(self, *, whole: bool, progress: Progress = no_progress) -> None:
        changed = False
        for events, steps in self._files.values():
            if not events.poll():
                continue
            changed = True
            if events.restarted:
                steps.clear()
            for tag, step, wall_time, value in events.scalars():
                name = tag.removeprefix("ray/tune/")
                if not steps or steps[-1][0] != step or name in steps[-1][1]:
                    steps.append((step, {metrics.TIMESTAMP: wall_time}))
                    self.modified = max(self.modified, wall_time)
                steps[-1][1][name] = value
        if changed:
            self._start_over()
            for row in _rows([step for name in sorted(self._files) for step in self._files[name][1]]):
                self._append(row)
            self._publish()


def _rows(steps: list[Step]) -> Iterator[Row]:
    # When a trial ends, Tune logs its last values again for the hyperparameter view, at step 0.
    if any(_SINCE_RESTORE in values for _, values in steps):
        steps = [(step, values) for step, values in steps if _SINCE_RESTORE in values or step]
    counts = [values.get(_SINCE_RESTORE) for _, values in steps]
    by_timesteps = any(name in values for _, values in steps[:3] for name in _SIGNS_OF_TIMESTEPS) or any(
        count is not None and next_count == count + 1 and after[0] - before[0] != 1
        for (before, after), (count, next_count) in zip(pairwise(steps), pairwise(counts), strict=True)
    )
    # Iterations since a restore are the iterations only if the run began here and never restarted.
    never_restored = counts == list(range(1, len(counts) + 1)) and (
        len(steps) < 2 or steps[0][0] <= 1.5 * (steps[1][0] - steps[0][0])
    )
    for (step, values), count in zip(steps, counts, strict=True):
        known = {"timesteps_total" if by_timesteps else metrics.ITERATION: float(step)}
        if by_timesteps and never_restored and count is not None:
            known[metrics.ITERATION] = count
        yield Row.of({**values, **known})
