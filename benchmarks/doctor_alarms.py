"""Measures how often the doctor raises each finding, on real runs or on simulated sweeps.

    python -m benchmarks.doctor_alarms ~/ray_results ~/logs
    python -m benchmarks.doctor_alarms --simulated

Each experiment and each console log (*.log, *.out, *.txt) under the folders is examined on its own.
Errors and warnings are listed, to be judged against their files. Notes are counted.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks import simulated_sweeps
from rltui.analysis.doctor.asha import Asha, Reports, replay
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
SWEEPS = 300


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
        with suppress(ReadError):  # a text file that is no log of Ray's
            if is_log(path) and (log := read(path)).trials:
                yield log


def main(folders: list[str]) -> None:
    alarms: dict[str, list[str]] = {code: [] for code, severity in CODES.items() if severity != "info"}
    notes: dict[str, list[int]] = {code: [] for code in CODES if code not in alarms}
    runs = trials = 0
    for folder in (Path(name).resolve() for name in folders):
        for run in runs_under(folder):
            runs, trials = runs + 1, trials + len(run.trials)
            place = os.path.relpath(run.experiments[0].path, folder.parent)
            for finding in findings_for(run):
                if finding.code in alarms:
                    alarms[finding.code].append(printable(f"  {place}: {finding.message}"))
                else:
                    notes[finding.code].append(len(finding.trials))

    totals: Counter[str] = Counter()
    for code, lines in alarms.items():
        totals[CODES[code]] += len(lines)
        print(f"{code} ({CODES[code]}): {len(lines)}", *lines, sep="\n")
    for code, counts in notes.items():
        print(f"{code} (note): {len(counts)}, on {sum(counts)} trials")
    print(f"\nexperiments and logs: {runs}, trials: {trials}")
    print(f"errors: {totals['error']}, warnings: {totals['warning']}")


def simulated() -> None:
    """Print the share of each kind of sweep that gets its finding, and how the ASHA advice fares afresh."""
    for code, kind, is_due, make in simulated_sweeps.KINDS:
        sweeps = (make(Random(seed)) for seed in range(SWEEPS))
        found = sum(any(finding.code == code for finding in findings_for(sweep)) for sweep in sweeps)
        print(f"{code:12} {'hits' if is_due else 'false alarms':13} {found / SWEEPS:6.1%}  {kind}")
    kept, saved = [], []
    for seed in range(SWEEPS):
        first, second = (simulated_sweeps.sampled(Random(f"{seed} {n}"), 0.5) for n in range(2))
        if setting := next((f.evidence["asha"] for f in findings_for(first) if "asha" in f.evidence), None):
            curves = [trial.history.series(simulated_sweeps.SCORE).values for trial in second.trials]
            lengths = replay([Reports(c, [at] * len(c)) for at, c in enumerate(curves)], Asha(**setting))
            winner = max(range(len(curves)), key=lambda at: curves[at][-1])
            kept.append(lengths[winner] == len(curves[winner]))
            saved.append(1 - sum(lengths) / sum(map(len, curves)))
    print(
        f"On a fresh sweep, {len(kept)} advised ASHA settings kept the winner in {sum(kept) / len(kept):.0%} "
        f"and saved {sum(saved) / len(saved):.0%} on average."
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        simulated() if sys.argv[1:] == ["--simulated"] else main(sys.argv[1:])
    except ReadError as error:
        sys.exit(str(error))
