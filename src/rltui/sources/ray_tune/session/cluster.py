"""Read the cluster's size, use and pending demand from a session's `monitor.log` or `debug_state.txt`."""

import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from rltui.formats.text import decode
from rltui.model import ReadError
from rltui.sources.ray_tune.session.folders import SessionFolder
from rltui.sources.ray_tune.session.sightings import local_date
from rltui.storage import storage_for

_STEP_BYTES = 1 << 16  # A status takes under 1 KB, and a line more for each node.
_NUMBER = r"\d{1,24}(?:\.\d+)?(?:e[+-]?\d{1,2})?"
_AMOUNT = rf"{_NUMBER}(?:[KMGT]iB|B)?"
_UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
# A status that is still being written does not match, since its demands come last.
_STATUS = re.compile(r"Autoscaler status: (\S+) (\d\d):(\d\d):(\d\d)(.*?)Demands:\n((?: .*?\n)+)", re.S)
_USAGE = re.compile(rf"^ ({_AMOUNT})/({_AMOUNT}) (\S+)(?: \(({_AMOUNT}) used of ({_AMOUNT}) reserved)?", re.M)
_DEMAND = re.compile(r"^ (\{.*): (\d{1,9})\+ pending (?:tasks|placement)\S*(?: \((\d{1,9})\+ using)?", re.M)
_BUNDLE = re.compile(r"\{(.*?)\}(?: \* (\d{1,9}))?")
_PAIR = re.compile(rf"([^\s,'{{]+)'?: ({_NUMBER})")
_NODE = re.compile(r'node id: -?\d+\{"total":\{(.*?)\}+, "available": \{(.*?)\}')
_NODES_SHOWN = 20  # Newer releases list no more nodes than this.
_FIXED_POINT = 10_000


class ClusterRecord(NamedTuple):
    """Amounts are by Ray's resource names."""

    file: Literal["monitor.log", "debug_state.txt"]
    total: Mapping[str, float]
    used: Mapping[str, float] | None = None
    """What is in use, or reserved for a trial."""
    waiting: Mapping[str, float] | None = None
    """The sum of the requests that Ray has not yet found room for."""
    autoscales: bool = False


def read_cluster(session: SessionFolder, moment: float | None) -> ClusterRecord | None:
    """Return the cluster as it was at that time, or as it was last seen. Only `monitor.log` has a history."""
    with suppress(ReadError):
        if record := _from_monitor(os.path.join(session.logs, "monitor.log"), moment):
            return record
    with suppress(ReadError):
        return _from_debug_state(_text(os.path.join(session.logs, "debug_state.txt"), 0, 16 * _STEP_BYTES))
    return None


def stages_elsewhere(session: SessionFolder) -> bool:
    """Return whether its Ray is older than 2.10, so that no staged file links it to an experiment."""
    with suppress(ReadError):
        head = _text(os.path.join(session.logs, "monitor.log"), 0, 4096)
        return re.search(r"Ray version: (1\.|2\.\d\.)", head) is not None
    return False


def _text(path: str, start: int, length: int) -> str:
    return decode(storage_for(path).read(path, start, length)).replace("\r\n", "\n")


def _from_monitor(path: str, moment: float | None) -> ClusterRecord | None:
    if (stat := storage_for(path).stat(path)) is None:
        return None

    def statuses(start: int) -> list[tuple[str, str, str]]:
        found = _STATUS.findall(_text(path, start, 3 * _STEP_BYTES))
        # A cluster that is starting or stopping has no resources.
        return [("{}_{}-{}-{}".format(*one), one[4], one[5]) for one in found if _USAGE.search(one[4])]

    # The log grows by 14 MB a day, so the wanted status is found by bisection.
    starts, date = range(0, stat.size, _STEP_BYTES), "9" if moment is None else local_date(moment)
    after = bisect_left(starts, date, key=lambda start: min(statuses(start), default=("9",))[0])
    if not (near := statuses(max(after - 1, 0) * _STEP_BYTES)):
        return None
    _, usage, demands = next((one for one in near if one[0] >= date), near[-1])
    total, used = {}, {}
    for busy, size, name, busy_in_groups, reserved in _USAGE.findall(usage):
        total[name] = _amount(size)
        used[name] = round(_amount(busy) - _amount(busy_in_groups or "0") + _amount(reserved or "0"), 4)
    autoscales = "--autoscaling-config=" in _text(path, 0, _STEP_BYTES)
    return ClusterRecord("monitor.log", total, used, _waiting(demands), autoscales)


def _amount(text: str) -> float:
    number = text.rstrip("KMGTiB")
    return float(number) * _UNITS.get(text[len(number) :], 1)


def _waiting(demands: str) -> dict[str, float]:
    """Add up lines like `{'CPU': 1.0} * 2 (PACK): 3+ pending placement groups`."""
    parts = []
    for bundles, count, inside_groups in _DEMAND.findall(demands):
        requests = int(count) - int(inside_groups or 0)  # an actor in a group asks for nothing beyond it
        parts += [_pairs(bundle, requests * int(times or 1)) for bundle, times in _BUNDLE.findall(bundles)]
    return _sum(parts)


def _from_debug_state(text: str) -> ClusterRecord | None:
    if nodes := _NODE.findall(text):
        if len(nodes) >= _NODES_SHOWN and f"at most {_NODES_SHOWN} nodes" in text:
            return None
        total, free = (_sum(_pairs(one, 1 / _FIXED_POINT) for one in of) for of in zip(*nodes, strict=True))
        used = {name: round(amount - free.get(name, 0), 4) for name, amount in total.items()}
        return ClusterRecord("debug_state.txt", total, used) if total else None
    if not (found := re.search(r"^InitialConfigResources: (.*)\n", text, re.M)):
        return None
    # Some releases multiply these by 10,000. A node has exactly one of the resource named after it.
    scale = _FIXED_POINT if re.search(rf"node:\S+: {_FIXED_POINT}\b", found[1]) else 1
    return ClusterRecord("debug_state.txt", total) if (total := _sum([_pairs(found[1], 1 / scale)])) else None


def _pairs(text: str, factor: float) -> dict[str, float]:
    """Return the amounts times a factor, without the resources that Ray makes up for placement groups."""
    return {name: float(amount) * factor for name, amount in _PAIR.findall(text) if "_group_" not in name}


def _sum(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return {name: round(amount, 4) for name, amount in total.items()}
