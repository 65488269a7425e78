"""What an evaluation takes from the runs that trained its checkpoints."""

import math
from collections.abc import Collection, Iterator, Mapping

from rltui.model import Error, Trial, metrics
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import parent_of

_FAR_PAST = 10  # An episode is cut at this many times the longest in training.
_LONGEST_PER_MEAN = 3  # The old API stack logs only the mean length.
_FEWEST_STEPS = 1_000
_STEPS_IF_NONE_ENDED = 2_000
_STEPS_IF_UNKNOWN = 100_000  # Atari's limit is 27,000.


def trials_of(paths: Collection[str], originals: Mapping[str, str] | None = None) -> dict[str, Trial]:
    """Return the trial of each checkpoint that lies in one, or whose original did, with all its rows."""
    folders = {path: parent_of(original) for path, original in (originals or {}).items()}
    try:
        trials = Reader(Question(tuple(folders.get(path, path) for path in paths))).trials(Detail.HISTORY)
    except Error:  # at least one belongs to no experiment
        singly = (trials_of([one], originals) for one in paths if len(paths) > 1)
        return {path: trial for known in singly for path, trial in known.items()}
    by_folder = {trial.path: trial for trial in trials}
    only = trials[0] if len(trials) == 1 else None
    found = ((path, by_folder.get(folders.get(path, parent_of(path)), only)) for path in paths)
    return {path: trial for path, trial in found if trial is not None}


def step_limit(paths: Collection[str], trials: Collection[Trial]) -> int:
    """Return where to cut an episode that has no time limit. All checkpoints of a race share it."""
    lengths = [length for trial in set(trials) for length in _lengths(trial) if math.isfinite(length)]
    if not lengths and any(trial.env_steps and not _ended_an_episode(trial) for trial in trials):
        return _STEPS_IF_NONE_ENDED
    longest = max(lengths or (Training(path).longest_episode() for path in paths), default=0)
    return _rounded_up(max(_FAR_PAST * longest, _FEWEST_STEPS)) if longest else _STEPS_IF_UNKNOWN


def _lengths(trial: Trial) -> Iterator[float]:
    for prefix in ("", metrics.EVALUATION_PREFIX):
        if trial.history.has(longest := f"{prefix}env_runners/episode_len_max"):
            yield from trial.history.series(longest).values
            continue
        for name in filter(trial.history.has, (prefix + name for name in metrics.LENGTH)):
            yield from (_LONGEST_PER_MEAN * mean for mean in trial.history.series(name).values)


def _ended_an_episode(trial: Trial) -> bool:
    return trial.latest(*metrics.RETURN) is not None


def _rounded_up(steps: float) -> int:
    """Return 1, 2 or 5 times a power of ten, so that the limit seldom moves while training goes on."""
    power: int = 10 ** math.floor(math.log10(steps))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= steps)
