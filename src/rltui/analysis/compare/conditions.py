"""Finds the trials that each parameter applies to, since a search space can hold `beta2` for Adam alone."""

from collections import Counter
from collections.abc import Hashable, Sequence

from rltui.analysis.compare.seeds import Seed
from rltui.analysis.ranking.parameters import has_setting, identity

_MOST_BRANCHES = 8


def applicable(seeds: Sequence[Seed]) -> dict[str, list[bool]]:
    """Map each setting to whether it applies to each of these seeds."""
    names = seeds[0].settings if seeds else ()
    columns = {name: [identity(seed.settings[name]) for seed in seeds] for name in names}
    sizes = {name: len(set(column)) for name, column in columns.items()}
    found = {}
    for name, column in columns.items():
        found[name] = [seed.settings[name] is not None or has_setting(seed.trial, name) for seed in seeds]
        # `sample_from` cannot leave a key out, so it gives one filler, such as None or 0, on other branches.
        filler, uses = Counter(column).most_common(1)[0]
        if all(found[name]) and uses > 1 and sizes[name] > 2:
            used = [value != filler for value in column]
            branches = (columns[n] for n in names if 1 < sizes[n] <= min(_MOST_BRANCHES, sizes[name] - 1))
            if any(_decides(branch, used) for branch in branches):
                found[name] = used
    return found


def _decides(branch: Sequence[Hashable], used: Sequence[bool]) -> bool:
    seen: dict[Hashable, bool] = {}
    return all(
        seen.setdefault(value, is_used) == is_used for value, is_used in zip(branch, used, strict=True)
    )
