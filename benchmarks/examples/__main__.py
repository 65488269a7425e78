"""python -m benchmarks.examples FOLDER [NAME...]. A run that is in the folder already is not trained again.

Some examples need the packages in `requirements.txt` beside this file.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.examples.catalog import RUNS
from benchmarks.examples.check import check

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("names", nargs="*", default=list(RUNS))
parser.add_argument("--jobs", type=int, default=1)
args = parser.parse_intermixed_args()

print("| Run | Command | Needs `--script` | rltui | RLlib | Verdict |\n|---|---|---|---|---|---|")
verdicts = []
with ThreadPoolExecutor(args.jobs) as threads:
    for name, outcome in zip(
        args.names, threads.map(lambda one: check(one, args.folder), args.names), strict=True
    ):
        means = (
            f"{sum(returns) / len(returns):.4g}" if returns else ""
            for returns in (outcome.ours, outcome.theirs)
        )
        agrees = "agrees, one episode at a time" if outcome.singly else "agrees"
        needs = "yes" if outcome.needs_script else ""
        print(
            f"| {name} | `{RUNS[name]}` | {needs} | {' | '.join(means)} | {outcome.fault or agrees} |",
            flush=True,
        )
        verdicts.append(outcome.fault)
print(f"\n{verdicts.count(None)} of {len(verdicts)} play, agree with RLlib and have a snippet that runs.")
sys.exit(any(verdicts))
