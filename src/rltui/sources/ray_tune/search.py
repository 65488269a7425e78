"""Read what the searcher saved: how many trials it plans, their ranges, and its objectives."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from rltui.formats.pickles import Inert, field, load_inert
from rltui.model import Mode, Range, flattened


class Search(NamedTuple):
    total_samples: Any = None
    ranges: Mapping[str, Range] = {}
    objectives: tuple[tuple[str, Mode], ...] = ()


def read_search(content: bytes) -> Search:
    """Read the state of Tune's own variant generator, or of the one that wraps a searcher."""
    state = load_inert(content)
    iterators = field(state, "_iterators")
    spec = field(iterators[0], "unresolved_spec") if isinstance(iterators, list) and iterators else None
    space = field(spec or field(state, "experiment", "spec"), "config")
    return Search(field(state, "_total_samples"), ranges_in(space), objectives_of(state))


def ranges_in(space: Any) -> dict[str, Range]:
    """Return the range of each sampled number in a space of Tune's domains or Optuna's distributions."""
    domains = flattened(space) if isinstance(space, dict) else ()
    return {name: found for name, domain in domains if (found := _range(domain))}


def objectives_of(searcher: Any) -> tuple[tuple[str, Mode], ...]:
    """Return the searcher's metrics and modes if it has several."""
    names, modes = field(searcher, "_metric"), field(searcher, "_mode")
    if not (isinstance(names, (list, tuple)) and isinstance(modes, (list, tuple))):
        return ()
    pairs = zip(names, modes, strict=False)
    found = tuple((name, mode) for name, mode in pairs if isinstance(name, str) and mode in ("max", "min"))
    return found if len(found) > 1 else ()


def _range(domain: Any) -> Range | None:
    if not isinstance(domain, Inert):
        return None
    is_tunes = field(domain, "lower") is not None
    low, high = (field(domain, name) for name in (("lower", "upper") if is_tunes else ("low", "high")))
    if not all(isinstance(bound, (int, float)) and -1e300 < bound < 1e300 for bound in (low, high)):
        return None
    sampler = field(domain, "sampler")
    quantized = field(sampler, "sampler")
    if type(domain).__name__ == "Integer" and quantized is None:
        high -= 1  # `randint` leaves out its upper bound
    log = field(domain, "log") is True or "Log" in type(quantized or sampler).__name__
    return Range(low, high, log and low > 0) if math.isfinite(high - low) and low < high else None
