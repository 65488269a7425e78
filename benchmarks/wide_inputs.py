"""How the time grows with the number of metrics and of parameters.

    python benchmarks/wide_inputs.py

Prints each job's CPU seconds at two sizes, after subtracting its time on a tiny input, which is mostly
start-up. Linear growth gives the same ratio as the sizes. `export` and `history()` fill a table of
rows x metrics, so their output itself grows 16 times for 4 times the rows.
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

TRIALS = 200
REPEATS = 3
METRICS_LIST = """
import sys
from rltui.analysis.ranking.metric import named
from rltui.model.metrics import by_interest
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
history = Reader(Question((sys.argv[1],))).trials(Detail.ALL)[0].history
for name in by_interest(history.names):
    named(name).newest(history)
"""
ROW_JOBS = {
    "show --all": ["-m", "rltui", "show", "--all"],
    "ls": ["-m", "rltui", "ls"],
    "doctor": ["-m", "rltui", "doctor"],
    "metrics list": ["-c", METRICS_LIST],
    "history()": ["-c", "import sys, rltui; rltui.load(sys.argv[1]).history()"],
    "export": ["-m", "rltui", "export", "-o", "out.parquet"],
}
PARAMETER_JOBS = {"compare": ["-m", "rltui", "compare"], "ls": ["-m", "rltui", "ls"]}


def write_trial(
    experiment: Path, number: int, config: dict[str, float], rows: list[dict[str, float]]
) -> None:
    trial_id = f"abcde_{number:05}"
    folder = experiment / f"train_{trial_id}_{number}_2025-01-01_00-00-00"
    folder.mkdir(parents=True)
    (folder / "params.json").write_text(json.dumps(config))
    results = (
        {"trial_id": trial_id, "training_iteration": at, "timestamp": 1.7e9 + at, **row, "config": config}
        for at, row in enumerate(rows, 1)
    )
    (folder / "result.json").write_text("".join(json.dumps(result) + "\n" for result in results))


def new_key_in_each_row(experiment: Path, rows: int) -> None:
    write_trial(experiment, 0, {"lr": 0.1}, [{"score": at, f"task_{at}": at} for at in range(rows)])


def many_parameters(experiment: Path, parameters: int) -> None:
    numbers = random.Random(0)
    for number in range(TRIALS):
        config = {f"p{at}": numbers.random() for at in range(parameters)}
        write_trial(experiment, number, config, [{"score": config["p0"] + numbers.gauss(0, 0.1)}] * 3)


def cpu_seconds(arguments: list[str], experiment: Path) -> float:
    times = []
    for _ in range(REPEATS):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [sys.executable, *arguments, experiment], cwd=folder, check=True, capture_output=True
            )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def measure(write: Callable[[Path, int], None], small: int, large: int, jobs: dict[str, list[str]]) -> None:
    print(f"\n{write.__name__.replace('_', ' '):24}{'start-up':>9}{small:>8}{large:>8}")
    with tempfile.TemporaryDirectory() as folder:
        experiments = {size: Path(folder, f"size_{size}") for size in (1, small, large)}
        for size, experiment in experiments.items():
            write(experiment, size)
        for name, arguments in jobs.items():
            base, first, second = (cpu_seconds(arguments, experiment) for experiment in experiments.values())
            print(f"{name:24}{base:9.2f}{first - base:8.2f}{second - base:8.2f}", flush=True)


if __name__ == "__main__":
    measure(new_key_in_each_row, 1000, 4000, ROW_JOBS)
    measure(many_parameters, 10, 100, PARAMETER_JOBS)
