"""The doctor's errors and warnings on real runs, to be judged against their files.

    python benchmarks/doctor_alarms.py ~/ray_results ~/logs

Each experiment and each console log (*.log, *.out, *.txt) under the folders is examined on its own.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rltui.analysis.doctor.finding import CODES
from rltui.model.errors import ReadError
from rltui.model.experiment import Snapshot
from rltui.model.text import printable
from rltui.query.diagnosis import findings_for
from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import Detail
from rltui.sources.discovery import Discovery

LOG_ENDINGS = (".log", ".out", ".txt")


def read(path: Path) -> Snapshot:
    sources = open_sources(Question((str(path),)), follow=False)
    sources.refresh()
    sources.load(Detail.ALL)
    return sources.snapshot()


def is_log(path: Path) -> bool:
    """An experiment's own text files, such as error.txt, stand for the experiment."""
    named_so = path.suffix in LOG_ENDINGS and path.is_file()
    return named_so and Discovery().targets(str(path))[0].kind == "console"


def runs_under(folder: Path) -> Iterator[Snapshot]:
    """A snapshot of each experiment and of each log, if it has trials."""
    whole = read(folder) if Discovery().targets(str(folder)) else Snapshot()
    for experiment in whole.experiments:
        if trials := tuple(trial for trial in whole.trials if trial.experiment.path == experiment.path):
            yield Snapshot((experiment,), trials)
    for path in sorted(folder.rglob("*")):
        if is_log(path) and (log := read(path)).trials:
            yield log


def main(folders: list[str]) -> None:
    alarms: dict[str, list[str]] = {code: [] for code, severity in CODES.items() if severity != "info"}
    runs = trials = 0
    for folder in (Path(name).resolve() for name in folders):
        for run in runs_under(folder):
            runs, trials = runs + 1, trials + len(run.trials)
            place = os.path.relpath(run.experiments[0].path, folder.parent)
            for finding in findings_for(run):
                if finding.code in alarms:
                    alarms[finding.code].append(printable(f"  {place}: {finding.message}"))

    totals: Counter[str] = Counter()
    for code, lines in alarms.items():
        totals[CODES[code]] += len(lines)
        print(f"{code} ({CODES[code]}): {len(lines)}", *lines, sep="\n")
    print(f"\nexperiments and logs: {runs}, trials: {trials}")
    print(f"errors: {totals['error']}, warnings: {totals['warning']}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1:])
    except ReadError as error:
        sys.exit(str(error))
