"""Sorts trials into a grid by two of their parameters, and gives each cell a value."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rltui.analysis.compare.importance import has_log_axis, in_axis_order
from rltui.analysis.compare.seed_statistics import interquartile_mean
from rltui.analysis.compare.seeds import Seed, furthest_of
from rltui.analysis.ranking.parameters import identity, is_number
from rltui.model import text

_BIN_COUNTS = (3, 8)
_TRIALS_PER_CELL = 2


class Bins(NamedTuple):
    labels: Sequence[tuple[str, ...]]
    """Each bin's one value, or the two ends of its range."""
    places: Sequence[int | None]
    """Each trial's bin. None is for a rare choice that there was no room for."""


class GridCell(NamedTuple):
    value: float
    """The interquartile mean of the trials that got furthest, as for a group."""
    trials: int
    counted: int
    """How many of the trials got that far."""
    reached: float
    stopped: bool
    """Whether a scheduler stopped all of its trials early."""


class ParameterGrid(NamedTuple):
    across: Bins
    down: Bins
    cells: dict[tuple[int, int], GridCell]
    """By column and row. A cell without a trial is missing."""


def parameter_grid(seeds: Sequence[Seed], names: tuple[str, str], most: tuple[int, int]) -> ParameterGrid:
    """Return the grid of seeds that have values, with at most this many columns and rows."""
    across, down = (_bins(seeds, name, limit) for name, limit in zip(names, most, strict=True))
    members: dict[tuple[int, int], list[Seed]] = {}
    for seed, column, row in zip(seeds, across.places, down.places, strict=True):
        if column is not None and row is not None:
            members.setdefault((column, row), []).append(seed)
    return ParameterGrid(across, down, {place: _cell(own) for place, own in members.items()})


def _cell(seeds: Sequence[Seed]) -> GridCell:
    furthest = furthest_of(seeds)
    value = interquartile_mean([seed.value for seed in furthest if seed.value is not None])
    return GridCell(value, len(seeds), len(furthest), furthest[0].reached, furthest[0].outcome == "stopped")


def _bins(seeds: Sequence[Seed], name: str, most: int) -> Bins:
    values = [seed.settings[name] for seed in seeds]
    keys = list(map(identity, values))
    choices: dict[Any, Any] = dict(zip(keys, values, strict=True))
    fewest, usual_most = _BIN_COUNTS
    count = min(max(round(math.sqrt(len(values) / _TRIALS_PER_CELL)), fewest), usual_most, most)
    repeats = 2 * len(choices) <= len(values)
    if all(map(is_number, values)) and len(choices) > (most if repeats else count):
        return _ranges(values, count, has_log_axis(values, seeds[0].trial.experiment.ranges.get(name)))
    kept = in_axis_order({key: choices[key] for key, _ in Counter(keys).most_common(most)})
    places = {key: at for at, key in enumerate(kept)}
    return Bins([(text.setting(choices[key]),) for key in kept], list(map(places.get, keys)))


def _ranges(values: Sequence[float], count: int, log: bool) -> Bins:
    low, high = (math.log(end) if log else end for end in (min(values), max(values)))
    inner = [low + (high - low) * at / count for at in range(1, count)]
    inner = [math.exp(edge) if log else edge for edge in inner]
    if all(isinstance(value, int) for value in values):
        edges = sorted({min(values), *map(math.ceil, inner), max(values) + 1})
        labels = [tuple(dict.fromkeys((str(start), str(end - 1)))) for start, end in pairwise(edges)]
    else:
        edges = [min(values), *inner, max(values)]
        rounded = ([float(f"{edge:.{digits}g}") for edge in edges] for digits in range(2, 18))
        shown = next((own for own in rounded if len(set(own)) == len(own)), edges)
        labels = list(pairwise(f"{edge:.15g}" for edge in shown))
    return Bins(labels, [bisect_right(edges[1:-1], value) for value in values])
