"""Whether rltui and its peers gave the same answers."""

import math
from collections.abc import Iterator

from benchmarks.speed import shapes
from benchmarks.speed.inputs import Data
from benchmarks.speed.shapes import Shape

# Event files hold 32-bit floats.
_EVENT_TOLERANCE = 1e-6


def comparisons(data: Data) -> list[tuple[str, bool]]:
    return [
        (f"{shape.label}, {what}: rltui has {ours}, the peer {theirs}", same)
        for shape in shapes.BESIDE_PEERS
        for what, ours, theirs, same in _compare(data, shape)
    ]


def disagreements(data: Data) -> list[str]:
    return [text for text, same in comparisons(data) if not same]


def _compare(data: Data, shape: Shape) -> Iterator[tuple[str, object, object, bool]]:
    ray, board, own, start = (
        data.figures(part).get(shape.name) for part in ("ray", "tensorboard", "commands", "start")
    )
    if ray and start:
        yield "first trial", start["answer"], ray["leader"], ray["leader"].endswith(start["answer"])
    if ray and own:
        for rule in ("last", "best"):
            yield f"{rule} checkpoint", own[rule]["answer"], ray[rule], own[rule]["answer"] == ray[rule]
        rows, total = own["history"]["rows"], own["history"]["sums"][shape.metric]
        yield "rows", rows, ray["rows"], rows == ray["rows"] == shape.trials * shape.rows
        yield f"sum of {shape.metric}", total, ray["sum"], math.isclose(total, ray["sum"])
    if board and own:
        for name in {shape.metric, *board["sums"]}:
            ours, theirs = own["history"]["sums"].get(name, math.nan), board["sums"].get(name, math.nan)
            yield f"sum of {name}", ours, theirs, math.isclose(ours, theirs, rel_tol=_EVENT_TOLERANCE)
