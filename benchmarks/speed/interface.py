"""The parts that drive the TUI on finished experiments."""

import json
import statistics
from functools import partial
from pathlib import Path

from benchmarks.speed import shapes
from benchmarks.speed.inputs import Data
from benchmarks.speed.processes import Figures, middle
from benchmarks.speed.shapes import Shape
from benchmarks.speed.terminal import Terminal

SETTLE = 5.0
_IDLE = 30.0
_KEY_PAUSE = 0.05
_ROUNDS = 6
_LOADS = 2
_MOVES = 200


def start(data: Data) -> Figures:
    figures = {}
    for shape in data.chosen(shapes.TIMED):
        path = data.experiment(shape)
        figures[shape.name] = middle(partial(_first_table, path, shape))
    return figures


def memory(data: Data) -> Figures:
    figures = {}
    for shape in data.chosen(shapes.TIMED):
        with Terminal(data.experiment(shape)) as screen:
            wall, cpu = screen.wait_until_loaded() - screen.started, screen.usage.cpu
            screen.idle(SETTLE)
            figures[shape.name] = {"wall": wall, "cpu": cpu, "mb": screen.usage.peak_mb}
    return figures


def keys(data: Data) -> Figures:
    path, waits = data.experiment(shapes.WIDE), []
    for _ in range(_LOADS):
        with Terminal(path) as screen:
            screen.wait(lambda: screen.rows and screen.cursor and screen.title)
            pressed = 0
            while screen.loading:
                waits.append(_move(screen, "k" if pressed // 10 % 2 else "j"))
                pressed += 1
                screen.idle(_KEY_PAUSE)
    if not waits:
        raise RuntimeError("The title bar never said `loading`, so no key was pressed.")
    return spread(waits)


def dashboard(data: Data) -> Figures:
    with Terminal(data.experiment(shapes.WIDE)) as screen:
        screen.wait_until_loaded()
        screen.wait(partial(screen.shows, f"return · {shapes.WIDE.trials} trials"))
        screen.idle(SETTLE)
        moves, charts = [], []
        for pressed in range(_MOVES):
            moves.append(_move(screen, "k" if pressed // 10 % 2 else "j"))
            screen.idle(_KEY_PAUSE)
        for row in screen.rows[1 : _ROUNDS + 1]:
            screen.idle(0.5)
            charts.append(screen.press("j", partial(screen.shows, f"━a {row['trial']} ")))
    return {"cursor": spread(moves), "chart": spread(charts)}


def tables(data: Data) -> Figures:
    path = data.experiment(shapes.MANY)
    rates = sorted(
        (json.loads(file.read_text())["lr"], file.parent.name) for file in path.glob("*/params.json")
    )
    with Terminal(path) as screen:
        screen.wait_until_loaded()
        screen.idle(SETTLE)
        sorts = [_sort(screen, "lr") for _ in range(_ROUNDS)]
        _, first = rates[-1 if screen.shows("lr▼") else 0]
        if f"_{screen.rows[0]['trial']}_" not in first:
            raise RuntimeError(f"{first} should be first:\n{screen}")

        screen.press("/", partial(screen.shows, "Filter the trials"))
        screen.press("lr < 0.00", partial(screen.shows, "where lr < 0.00 "))
        filters = []
        for digit in range(1, _ROUNDS + 1):
            screen.idle(0.5)
            count = sum(rate < digit / 1000 for rate, _ in rates)
            filters.append(
                screen.press(str(digit), partial(screen.shows, f"─ {count} of {len(rates)} trials"))
            )
            screen.press("\x7f", partial(screen.shows, "where lr < 0.00 "))
    return {"sort": spread(sorts), "filter": spread(filters)}


def chart(data: Data) -> Figures:
    with Terminal(data.experiment(shapes.CURVES)) as screen:
        screen.wait_until_loaded()
        screen.send(" j" * shapes.CURVES.trials)
        names = [row["trial"] for row in screen.rows]
        screen.wait(lambda: all(name in "".join(screen.lines[len(names) + 6 :]) for name in names))
        screen.idle(SETTLE)
        redraws = []
        for number in range(_ROUNDS):
            redraws.append(screen.press("Y", partial(_shows_log_scale, screen, number % 2 == 0)))
            screen.idle(0.5)
    return spread(redraws)


def idle(data: Data) -> Figures:
    with Terminal(data.experiment(shapes.WIDE)) as screen:
        screen.wait_until_loaded()
        screen.idle(SETTLE)
        before = screen.usage.cpu
        screen.idle(_IDLE)
        return {"share": (screen.usage.cpu - before) / _IDLE}


def picker(data: Data) -> Figures:
    return {str(size): middle(partial(_picker, data.root(size), size)) for size in shapes.ROOT_SIZES}


def spread(seconds: list[float]) -> Figures:
    return {"median": statistics.median(seconds), "worst": max(seconds), "count": len(seconds)}


def _first_table(path: Path, shape: Shape) -> Figures:
    def is_filled() -> bool:
        rows = screen.rows
        counted = screen.shows(f"─ {shape.trials} trial") and len(rows) >= min(shape.trials, 10)
        return counted and all(row.get("value", "")[:1].isdigit() for row in rows)

    with Terminal(path) as screen:
        wall, used = screen.wait(is_filled) - screen.started, screen.usage
        return {"wall": wall, "cpu": used.cpu, "mb": used.peak_mb, "answer": screen.rows[0]["trial"]}


def _move(screen: Terminal, key: str) -> float:
    before = screen.cursor
    return screen.press(key, lambda: screen.cursor not in (before, None))


def _sort(screen: Terminal, column: str) -> float:
    screen.press("s", partial(screen.shows, "Sort by"))
    screen.send(column)
    screen.idle(0.5)
    seconds = screen.press(
        "\r",
        lambda: not screen.shows("Sort by") and (screen.shows(f"{column}▲") or screen.shows(f"{column}▼")),
    )
    screen.idle(0.5)
    return seconds


def _shows_log_scale(screen: Terminal, wanted: bool) -> bool:
    return screen.shows("log scale") == wanted


def _picker(root: Path, size: int) -> Figures:
    with Terminal(root) as screen:
        wall = screen.wait(lambda: screen.shows(f"{size} experiments") and screen.shows("sweep_"))
        cpu = screen.usage.cpu
        screen.idle(1)
        used = screen.usage
        return {"wall": wall - screen.started, "cpu": cpu, "mb": used.peak_mb, "read_mb": used.read_mb}
