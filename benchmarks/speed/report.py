"""The stored figures as Markdown, each beside its goal. Parts that have not been run are left out."""

import os
import platform
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.speed import shapes
from benchmarks.speed.agreement import comparisons
from benchmarks.speed.inputs import REPOSITORY, Data
from benchmarks.speed.processes import Figures
from benchmarks.speed.shapes import DEEP, WIDE, Shape

Row = tuple[str, ...]

_TASKS = {
    "start": "TUI start to a ranked table",
    "last": "`best --trial-scope last`",
    "best": "`best`",
    "history": "`history()`",
    "memory": "TUI until everything is loaded",
}
_SPEEDUPS = {
    DEEP: {"start": 100, "last": 200, "best": 25, "history": 12},
    WIDE: {"start": 100, "last": 100, "best": 25, "history": 12},
}
_MEMORY_SHARES = {"history": 4, "memory": 8}
_SAME_WORK = 1.5
_LEAK_MB = 5


def markdown(data: Data) -> str:
    checked = comparisons(data)
    blocks = [
        _table(
            ("Trials x rows", "Task", "Wall", "CPU", "Peak RSS", "Beside the peer", "Goal", "Met"),
            _loads(data),
        ),
        _table(("In the TUI", "Measured", "Goal", "Met"), [*_responses(data), *_costs(data), *_live(data)]),
        _table(("From a tenth of the size", "Task", "Wall", "Peak RSS", "Goal", "Met"), _growth(data)),
        f"{sum(same for _, same in checked)} of {len(checked)} checks agree with the peers' answers."
        if checked
        else "",
        _machine(),
    ]
    return "\n\n".join(filter(None, blocks))


def write_docs(table: str, *, rows_only: bool) -> None:
    """Put the figures on the page. With `rows_only`, the rows that were not measured stay as they are."""
    path = REPOSITORY / "benchmarks" / "README.md"
    start, end = "<!-- figures -->", "<!-- /figures -->"
    before, rest = path.read_text().split(start)
    old, after = rest.split(end)
    if rows_only:
        rows = {_labels(line): line for line in table.splitlines() if line.startswith("| ")}
        table = "\n".join(rows.get(_labels(line), line) for line in old.strip().splitlines())
    path.write_text(f"{before}{start}\n{table}\n{end}{after}")


def _labels(line: str) -> tuple[str, ...]:
    """Return the shape and the task of a table's row, without any figure in brackets."""
    return tuple(cell.partition("(")[0] for cell in line.split("|")[1:3])


def _own_runs(data: Data, shape: Shape) -> dict[str, Figures]:
    runs = {part: data.figures(part).get(shape.name) for part in ("start", "memory")}
    runs |= data.figures("commands").get(shape.name, {})
    return {task: run for task in _TASKS if (run := runs.get(task))}


def _loads(data: Data) -> Iterator[Row]:
    for shape in shapes.BESIDE_PEERS:
        ray, board = (data.figures(peer).get(shape.name) for peer in ("ray", "tensorboard"))
        if ray:
            yield shape.label, "*`ExperimentAnalysis`*", *_used(ray), "", "", ""
        if board:
            yield (
                shape.label,
                f"*TensorBoard (loaded in {_time(board['loaded'])})*",
                *_used(board),
                "",
                "",
                "",
            )
        for task, run in _own_runs(data, shape).items():
            verdicts = list(_verdicts(task, run, ray, board, _SPEEDUPS.get(shape, {}).get(task)))
            # Plain Tune's only goal is to be quicker than TensorBoard.
            goals = [verdict for verdict in verdicts if shape in _SPEEDUPS or "TensorBoard" in verdict[0]]
            yield (
                shape.label,
                _TASKS[task],
                *_used(run),
                "; ".join(found for found, _, _ in verdicts),
                "; ".join(goal for _, goal, _ in goals),
                ", ".join(_met(met) for _, _, met in goals),
            )


def _verdicts(
    task: str, run: Figures, ray: Figures | None, board: Figures | None, speedup: int | None
) -> Iterator[tuple[str, str, bool]]:
    if ray and task != "memory":
        ratio = ray["wall"] / run["wall"]
        yield f"{_times(ratio)} Ray's speed", f"{speedup}x", ratio >= (speedup or 0)
    if board and task == "history":
        ratio = board["wall"] / run["wall"]
        yield f"{_times(ratio)} TensorBoard's", "1x", ratio > 1
    if ray and (share := _MEMORY_SHARES.get(task)):
        ratio = ray["mb"] / run["mb"]
        yield f"1/{ratio:.1f} of Ray's memory", f"1/{share}", ratio >= share


def _responses(data: Data) -> Iterator[Row]:
    if keys := data.figures("keys"):
        met = keys["median"] < 0.016 and keys["worst"] < 0.1
        yield "Key to repaint while 1,000 trials load", _spread(keys), "median 16 ms, worst 100 ms", _met(met)
    if keys := data.figures("dashboard").get("cursor"):
        label = "Key to repaint with the dashboard on 1,000 trials"
        yield label, _spread(keys), "median 16 ms", _met(keys["median"] < 0.016)
    tables = data.figures("tables")
    for label, waits in (
        ("Key to the new trial's panel and main chart", data.figures("dashboard").get("chart")),
        ("Sort 10,000 trials", tables.get("sort")),
        ("Filter 10,000 trials", tables.get("filter")),
        ("Redraw 8 curves of 100,000 points", data.figures("chart")),
    ):
        if waits:
            yield label, _spread(waits), "median 50 ms", _met(waits["median"] < 0.05)
    if picker := data.figures("picker"):
        few, many = (picker[str(size)] for size in shapes.ROOT_SIZES)
        each = (many["read_mb"] - few["read_mb"]) * 1000 / (shapes.ROOT_SIZES[1] - shapes.ROOT_SIZES[0])
        found = f"{_time(many['wall'])}, {many['mb']:.0f} MB; {max(each, 0):.1f} kB read for each"
        yield "Picker on 500 experiments", found, "less than a row (19 kB) of each", _met(each < 19)


def _costs(data: Data) -> Iterator[Row]:
    if idle := data.figures("idle"):
        yield "Idle on 1,000 trials", f"{idle['share']:.1%} of a core", "1%", _met(idle["share"] < 0.01)
    if follow := data.figures("follow"):
        for shape in shapes.FOLLOWED:
            run = follow[shape.name]
            found = (
                f"{run['share']:.1%} of a core; {run['read_mb']:.0f} MB read for {run['new_mb']:.0f} MB new"
            )
            yield f"Follow 50 trials from {shape.rows} rows each", found, "15%", _met(run["share"] < 0.15)
        small, large = (follow[shape.name] for shape in shapes.FOLLOWED)
        cpu, read = (large[name] / small[name] for name in ("share", "read_mb"))
        found = f"{_times(cpu)} the CPU, {_times(read)} the bytes"
        yield "Follow files ten times as large", found, f"{_SAME_WORK}x", _met(max(cpu, read) < _SAME_WORK)


def _live(data: Data) -> Iterator[Row]:
    if lags := data.figures("latency"):
        found = f"{_spread(lags['screen'])}; to storage, median {_time(lags['storage']['median'])}"
        yield "Report to screen, real run", found, "median 250 ms", _met(lags["screen"]["median"] < 0.25)
    if soak := data.figures("soak"):
        early, late = soak["early"], soak["late"]
        units = {"mb": "MB", "threads": "threads", "files": "open files", "rows": "rows"}
        found = ", ".join(f"{early[n]:,.0f} to {late[n]:,.0f} {unit}" for n, unit in units.items())
        met = late["mb"] - early["mb"] < _LEAK_MB and all(late[n] <= early[n] for n in ("threads", "files"))
        goal = f"{_LEAK_MB} MB more, no more threads or files"
        yield f"{soak['minutes']:g}-minute soak, real run", found, goal, _met(met)


def _growth(data: Data) -> Iterator[Row]:
    for shape, tenth in shapes.TENTHS.items():
        smaller = _own_runs(data, tenth)
        for task, run in _own_runs(data, shape).items():
            if small := smaller.get(task):
                time, memory = run["wall"] / small["wall"], run["mb"] / small["mb"]
                yield (
                    f"{tenth.label.removesuffix(' plain')} to {shape.label}",
                    _TASKS[task],
                    f"{_times(time)}, to {_time(run['wall'])}",
                    f"{_times(memory)}, to {run['mb']:,.0f} MB",
                    "10x",
                    _met(max(time, memory) <= 10),
                )


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    hardware = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    versions = ", ".join(map(_version, ("rltui", "Ray", "TensorBoard", "Textual", "pandas")))
    return f"Linux, {hardware}, {gigabytes:.0f} GB. Python {platform.python_version()}, {versions}."


def _version(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return f"no {package}"


def _table(titles: Row, rows: Iterable[Row]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(titles)} |", "|---" * len(titles) + "|", *lines]) if lines else ""


def _used(run: Figures) -> Row:
    return _time(run["wall"]), _time(run["cpu"]), f"{run['mb']:,.0f} MB"


def _spread(waits: Figures) -> str:
    return f"median {_time(waits['median'])}, worst {_time(waits['worst'])} of {waits['count']}"


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 20 else f"{ratio:.0f}x"


def _met(met: bool) -> str:
    return "yes" if met else "**no**"
