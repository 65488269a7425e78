"""Ships each run of the examples benchmark: python -m benchmarks.examples.ship FOLDER [NAME...].

Where several policies were trained, it ships the first by name.
"""

import argparse
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.examples.catalog import RUNS, command_of
from benchmarks.examples.check import EPISODES, StepFailed, trained


def ship(name, folder):
    """Return the check's figures, or else the cause of the refusal."""
    try:
        checkpoint, home, python = trained(name, folder)
        words = ["-m", "rltui", "ship", checkpoint, "-o", home / "policy", "--episodes", EPISODES, "--json"]
        words += ["--script", shlex.join(command_of(name))]
        try:
            return json.loads(python("ship", *words))["check"]
        except StepFailed as failure:
            if not (several := re.search(r"holds one: ([^,]+),", str(failure))):
                raise
            return json.loads(python("ship", *words, "--policy", several[1]))["check"]
    except StepFailed as failure:
        return str(failure).removeprefix("ship failed: rltui: Nothing was written. ").partition(" `rltui")[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(RUNS))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_intermixed_args()
    print(
        "| Run | Steps | Outputs differ by | Actions differ by | Ties | Why it does not ship |\n"
        + "|---" * 6
        + "|"
    )
    shipped = 0
    with ThreadPoolExecutor(args.jobs) as threads:
        outcomes = threads.map(lambda name: ship(name, args.folder.absolute()), args.names)
        for name, found in zip(args.names, outcomes, strict=True):
            if isinstance(found, str):
                print(f"| {name} | | | | | {found} |", flush=True)
                continue
            gaps = (found["output_difference"], found["action_difference"])
            shown = " | ".join("" if gap is None else f"{gap:.0e}" for gap in gaps)
            print(f"| {name} | {found['steps']} | {shown} | {found['ties']} | |", flush=True)
            shipped += 1
    print(f"\n{shipped} of {len(args.names)} ship.")
