"""Trains one run, plays it with `rltui eval`, runs its snippet, and compares the returns with RLlib's."""

import json
import math
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.examples.catalog import SECOND_STAGE, command_of

EPISODES = 4
_HERE = Path(__file__).parent
_SECONDS = 600


@dataclass
class Outcome:
    needs_script: bool = False
    ours: list = field(default_factory=list)
    theirs: list = field(default_factory=list)
    singly: bool = False
    fault: str | None = None


class StepFailed(Exception):
    pass


def check(name, folder):
    outcome = Outcome()
    try:
        _check(name, Path(folder).absolute(), outcome)
    except StepFailed as failure:
        outcome.fault = str(failure)
    return outcome


def trained(name, folder):
    """Return the run's checkpoint, an empty home for rltui, and a function that runs Python there."""
    run, home = folder / "runs" / name, folder / "homes" / name
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    variables = {
        "RLTUI_HOME": str(home),
        "PYTHONHASHSEED": "0",
        "OMP_NUM_THREADS": "1",
        "SDL_VIDEODRIVER": "dummy",
    }

    def python(step, *words):
        command = [sys.executable, *map(str, words)]
        options = {"capture_output": True, "text": True, "cwd": home, "timeout": _SECONDS}
        done = subprocess.run(command, env={**os.environ, **variables}, **options)
        (home / f"{step}.log").write_text(done.stdout + done.stderr)
        if done.returncode:
            raise StepFailed(f"{step} failed: {(done.stderr.strip().splitlines() or [''])[-1][:400]}")
        return done.stdout

    if not any(run.glob("*/checkpoint_*")):
        shutil.rmtree(run, ignore_errors=True)
        python("training", _HERE / "train.py", run, 2 if name in SECOND_STAGE else 1, *command_of(name))
    return max(run.glob("*/checkpoint_*")), home, python


def _check(name, folder, outcome):
    checkpoint, home, python = trained(name, folder)
    script, stage = command_of(name), 2 if name in SECOND_STAGE else 1
    play = ["-m", "rltui", "eval", checkpoint, "--episodes", EPISODES]
    try:
        answer = python("eval", *play, "--json")
    except StepFailed:
        outcome.needs_script, play = True, [*play, "--script", shlex.join(script)]
        answer = python("eval", *play, "--json")
    (result,) = json.loads(answer)["results"]
    outcome.ours = result["returns"]

    (home / "snippet.py").write_text(
        python("printing", "-m", "rltui", "best", checkpoint, "--latest", "--format", "python")
    )
    if "steps" not in python("snippet", "snippet.py"):
        raise StepFailed("the snippet played no episode")

    (stored,) = (
        json.loads(file.read_text())["results"] for file in home.glob("evaluations/*/results/*.json")
    )
    cuts = [episode["steps"] if episode["cut"] else None for episode in stored[0]["episodes"]]
    printed = python("RLlib", _HERE / "reference.py", checkpoint, json.dumps(cuts), stage, *script)
    episodes = json.loads(printed.partition("\nRETURNS")[2].splitlines()[0])
    scored = result["scored_policies"] or ["default_policy"]
    outcome.theirs = [sum(one.get(policy, 0) for policy in scored) for one in episodes if one.keys() & scored]
    if not _agree(outcome.ours, outcome.theirs):
        # A batch rounds differently from one observation, and a chaotic env can magnify that.
        singly = (
            [*play, "--no-cache", "--episodes", 1, "--seed", seed, "--json"] for seed in range(EPISODES)
        )
        outcome.ours = [json.loads(python("singly", *words))["results"][0]["mean"] for words in singly]
        outcome.singly = True
    if not _agree(outcome.ours, outcome.theirs):
        raise StepFailed(f"differs: {outcome.ours} and {outcome.theirs}")


def _agree(ours, theirs):
    close = (math.isclose(*pair, rel_tol=1e-3, abs_tol=1e-4) for pair in zip(ours, theirs, strict=False))
    return len(ours) == len(theirs) and all(close)
