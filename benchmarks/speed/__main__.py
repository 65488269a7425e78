"""Measure rltui beside Ray's ExperimentAnalysis and TensorBoard, and print a table of the goals."""

import argparse
import compileall
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.speed import following, interface, live, loading, report
from benchmarks.speed.agreement import disagreements
from benchmarks.speed.inputs import REPOSITORY, Data

PEERS = {"ray": loading.ray, "tensorboard": loading.tensorboard}
OWN = {
    "commands": loading.commands,
    "start": interface.start,
    "memory": interface.memory,
    "keys": interface.keys,
    "dashboard": interface.dashboard,
    "tables": interface.tables,
    "chart": interface.chart,
    "picker": interface.picker,
    "idle": interface.idle,
    "follow": following.follow,
}
GROUPS = {"peers": list(PEERS), "rltui": list(OWN), "report": []}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    names = [*PEERS, *OWN, "latency", "soak", *GROUPS]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(names)} (default: peers rltui)")
    default = Path(tempfile.gettempdir(), "rltui-speed")
    parser.add_argument("--data", type=Path, default=default, help="the folder for inputs and results")
    parser.add_argument("--minutes", type=float, default=20, help="how long the soak lasts (default: 20)")
    parser.add_argument("--only", choices=["plain", "ppo"], help="time only the inputs grown from this run")
    parser.add_argument("--write-docs", action="store_true", help="put the table in benchmarks/README.md")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in names]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(names)}")
    if options.minutes <= 0:
        parser.error("--minutes must be more than 0")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that children are stopped too
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # as pip does when it installs a wheel
    data = Data(options.data, options.only)
    parts = {**PEERS, **OWN, "latency": live.latency, "soak": partial(live.soak, minutes=options.minutes)}
    for name in [
        part for asked in options.parts or ["peers", "rltui"] for part in GROUPS.get(asked, [asked])
    ]:
        started = time.monotonic()
        print(f"Running {name}", end="", file=sys.stderr, flush=True)
        data.save(name, parts[name](data))
        print(f": {time.monotonic() - started:.0f} s", file=sys.stderr)

    table = report.markdown(data)
    print(table)
    if wrong := disagreements(data):
        print("\nThe answers disagree, so these figures do not count:", *wrong, sep="\n  ", file=sys.stderr)
        return 1
    if options.write_docs:
        report.write_docs(table, rows_only=options.only is not None)
    return 0


if __name__ == "__main__":
    sys.exit(main())
