"""Train one of the demo's sweeps with Ray, and pack it into its archive in src/rltui/demo.

Results, errors and weights are as Ray wrote them. To keep the archive small and free of the names
of the machine that made it, the CSV and TensorBoard copies of the results are left out, and the
state files keep only what does not change during a run.
"""

import argparse
import io
import json
import lzma
import os
import pickle
import pickletools
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rltui
from rltui.demo.recording import DEMOS, RL, SEARCH, STATE, Demo

HOST = "demo"
TRIAL_FILES = ("result.json", "params.json", "error.txt")
TRIAL_FIELDS = (
    *("trainable_name", "trial_id", "config", "evaluated_params", "experiment_tag", "stopping_criterion"),
    *("placement_group_factory", "max_failures", "status", "relative_logdir"),
)
SIZE_LIMIT = 1_000_000


def neutral_paths(experiment: Path) -> dict[str, str]:
    return {
        str(experiment.parent): "/data/ray_results",
        str(Path(rltui.__file__).parent): "/src/rltui",
        sys.prefix: "/venv",
        sys.base_prefix: "/python",
    }


def reworded(text: str, paths: dict[str, str]) -> str:
    for ours, neutral in paths.items():
        text = text.replace(ours, neutral)
    return re.sub(r'"hostname": "[^"]*"', f'"hostname": "{HOST}"', text)


def reworded_pickle(data: bytes, paths: dict[str, str]) -> bytes:
    """The same opcodes with other strings. Frames go, since they count bytes and are optional."""
    operations = list(pickletools.genops(data))
    ends = [*(start for _, _, start in operations[1:]), len(data)]
    parts = []
    for (opcode, argument, start), end in zip(operations, ends, strict=True):
        if isinstance(argument, str) and (changed := reworded(argument, paths).encode()) != argument.encode():
            parts.append(pickle.BINUNICODE + len(changed).to_bytes(4, "little") + changed)
        elif opcode.name != "FRAME":
            parts.append(data[start:end])
    return b"".join(parts)


def with_plain_class(data: bytes) -> bytes:
    """Tune saves its actor's subclass of PPO as bytecode, which only one version of Python can load."""
    from ray.rllib.algorithms.ppo import PPO

    return pickle.dumps({**pickle.loads(data), "class": PPO}, protocol=5)


def lasting_state(experiment: Path) -> bytes:
    state = json.loads(max(experiment.glob("experiment_state-*.json")).read_text())
    trials = [json.loads(trial) for trial, _ in state["trial_data"]]
    trials = [{name: trial[name] for name in TRIAL_FIELDS} for trial in trials]
    trials.sort(key=lambda trial: trial["trial_id"])
    return json.dumps({"version": 1, "trials": trials, "runner_data": state["runner_data"]}).encode()


def lasting_search(experiment: Path) -> bytes:
    """Keep the number of trials and the search space. The rest holds bytecode and the session's paths."""
    state = pickle.loads(max(experiment.glob("basic-variant-state-*")).read_bytes())
    iterators = [
        {"unresolved_spec": {"config": one.unresolved_spec["config"]}} for one in state["_iterators"]
    ]
    return pickle.dumps({"_total_samples": state["_total_samples"], "_iterators": iterators}, protocol=5)


def members(experiment: Path, demo: Demo) -> Iterator[tuple[str, bytes]]:
    paths = neutral_paths(experiment)
    yield STATE, lasting_state(experiment)
    yield "tuner.pkl", reworded_pickle((experiment / "tuner.pkl").read_bytes(), paths)
    if not demo.queues_all:
        yield SEARCH, lasting_search(experiment)
    for path in sorted(path for path in experiment.glob("*/**/*") if path.is_file()):
        name = path.relative_to(experiment)
        if name.parts[1] in TRIAL_FILES:
            yield name.as_posix(), reworded(path.read_text(), paths).encode()
        elif name.parts[2:] == ("class_and_ctor_args.pkl",):
            yield name.as_posix(), with_plain_class(path.read_bytes())
        elif name.parts[1].startswith("checkpoint_"):
            yield name.as_posix(), path.read_bytes()


def pack(experiment: Path, demo: Demo) -> bytes:
    private = [*neutral_paths(experiment), f"{Path.home()}/", f'"{socket.gethostname()}"']
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        # Like files side by side compress best.
        for name, data in sorted(members(experiment, demo), key=lambda member: member[0].split("/")[::-1]):
            for text in private:
                if text.encode() in data or text.encode().hex().encode() in data:
                    sys.exit(f"{name} still holds {text}")
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return lzma.compress(packed.getvalue(), preset=6 | lzma.PRESET_EXTREME)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", nargs="?", choices=DEMOS, default=RL.name)
    parser.add_argument("--trained", type=Path, help="pack this finished sweep, and train none")
    arguments = parser.parse_args()
    demo, trained = DEMOS[arguments.demo], arguments.trained
    with tempfile.TemporaryDirectory() as folder:
        if trained is None:
            trained = Path(folder, demo.name)
            environment = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0"}
            command = [sys.executable, "-m", "rltui.demo.sweep", demo.name, trained]
            subprocess.run(command, env=environment, check=True)
        packed = pack(trained.absolute(), demo)
    if len(packed) > SIZE_LIMIT:
        sys.exit(f"The archive takes {len(packed):,} bytes, and the limit is {SIZE_LIMIT:,}.")
    demo.archive.write_bytes(packed)
    print(f"{demo.archive}: {len(packed):,} bytes")


if __name__ == "__main__":
    main()
