"""Grow a real experiment: `python -m benchmarks.speed.grow SEEDS FOLDER SHAPE...`.

The state's pickles are made with Ray's own classes, so this imports Ray, in a process of its own.
"""

import json
import os
import pickle
import random
import shutil
import sys
import time
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.train._internal.session import _TrainingResult
from ray.tune import Checkpoint

from benchmarks.speed import shapes
from benchmarks.speed.events import write_events
from benchmarks.speed.rows import SECONDS_PER_ROW, Json, next_row, numbers, read_rows
from benchmarks.speed.shapes import Shape

_AGE = 3600
_MOST_CHECKPOINTS = 50


class Seed:
    """One real trial."""

    def __init__(self, experiment: Path, entry: list[str]) -> None:
        self.state, self.metadata = map(json.loads, entry)
        folder = experiment / self.state["relative_logdir"]
        self.rows = read_rows(folder)
        saved = sorted(folder.glob("checkpoint_*"))[:1]
        self.checkpoint_files = {f.name: f.read_bytes() for path in saved for f in path.glob("*.json")}


def grow(source: Path, out: Path, shape: Shape) -> None:
    state_file = max(source.glob("experiment_state-*.json"))
    snapshot = json.loads(state_file.read_bytes())
    seeds = [Seed(source, entry) for entry in snapshot["trial_data"]]
    out.mkdir(parents=True)
    shutil.copy(source / "tuner.pkl", out)
    snapshot["trial_data"] = [_write_trial(seeds[n % len(seeds)], n, out, shape) for n in range(shape.trials)]
    with (out / state_file.name).open("w") as file:
        json.dump(snapshot, file)
    # Files written a moment ago would pass for a live run's.
    ended = time.time() - _AGE
    for path in [*out.rglob("*"), out]:
        os.utime(path, (ended, ended))


def _write_trial(seed: Seed, index: int, out: Path, shape: Shape) -> list[str]:
    rng = random.Random(index)
    trial_id, params = f"{seed.state['trial_id'][:5]}_{index:05}", {"lr": 10 ** rng.uniform(-5, -2)}
    tag = f"{index}_lr={params['lr']:.4f}"
    folder = out / f"{seed.state['trainable_name']}_{trial_id}_{tag}_{seed.state['relative_logdir'][-19:]}"
    folder.mkdir()

    config = seed.rows[0]["config"] | params
    rows = _rows(seed, shape, {"trial_id": trial_id, "config": config}, rng)
    checkpoints = _write_checkpoints(seed, folder, rows)
    config_text = json.dumps(config)
    with (folder / "result.json").open("w") as file:
        for row in rows:
            file.write(json.dumps(row | {"config": "@"}).replace('"@"', config_text, 1) + "\n")
    (folder / "params.json").write_text(json.dumps(config, indent=2, sort_keys=True))
    flat_rows = [numbers(row) for row in rows]
    if shape in shapes.BESIDE_PEERS:
        write_events(folder, flat_rows)

    storage = _unpickled(seed.state["storage"])
    storage.storage_fs_path, storage.experiment_dir_name = str(out.parent), out.name
    storage.trial_dir_name = folder.name
    stop = {"training_iteration": shape.rows * (10 if shape.running else 1)}
    state = seed.state | {
        "trial_id": trial_id,
        "status": "RUNNING" if shape.running else "TERMINATED",
        "experiment_tag": tag,
        "relative_logdir": folder.name,
        "storage": _blob(storage),
        "config": seed.state["config"] | params,
        "evaluated_params": params,
        "stopping_criterion": stop,
    }
    manager = _unpickled(seed.metadata["checkpoint_manager"])
    manager._checkpoint_results, manager._latest_checkpoint_result = checkpoints, checkpoints[-1]
    metadata = seed.metadata | _statistics(flat_rows)
    metadata.update(
        last_result=rows[-1] | {"experiment_tag": tag},
        last_result_time=float(rows[-1]["timestamp"]),
        checkpoint_manager=_blob(manager),
    )
    return [json.dumps(state, indent=2), json.dumps(metadata, indent=2)]


def _rows(seed: Seed, shape: Shape, own: Json, rng: random.Random) -> list[Json]:
    """The real first row has keys of its own, so it comes once. The second is the model of all others."""
    started, talent = time.time() - _AGE - shape.rows * SECONDS_PER_ROW, rng.uniform(0.5, 10)
    rows = []
    for n in range(1, shape.rows + 1):
        learnt = 1 + talent * min(2 * n / shape.rows, 1)
        level = learnt if shape.mode == "max" else 1 / learnt
        rows.append(next_row(seed.rows[n > 1], n, level, started + n * SECONDS_PER_ROW, rng) | own)
    rows[-1]["done"] = not shape.running
    return rows


def _write_checkpoints(seed: Seed, trial: Path, rows: list[Json]) -> list[Any]:
    """They hold the real ones' small files and their iteration, but no weights."""
    every = max(10, len(rows) // _MOST_CHECKPOINTS)
    results = []
    for number, row in enumerate(rows[every - 1 :: every]):
        folder = trial / f"checkpoint_{number:06}"
        folder.mkdir()
        saved = {"training_iteration": row["training_iteration"]}
        if seed.checkpoint_files:
            files = seed.checkpoint_files | {"algorithm_state.pkl": pickle.dumps(saved)}
        else:
            files = {"state.json": json.dumps(saved).encode()}
            row["checkpoint_dir_name"] = folder.name
        for name, content in files.items():
            (folder / name).write_bytes(content)
        # Through JSON, so that results share no objects: Ray gets each from another process.
        results.append(_TrainingResult(Checkpoint(str(folder)), json.loads(json.dumps(row))))
    return results


def _statistics(rows: list[dict[str, float]]) -> Json:
    columns: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    analysis, windows = {}, {}
    for name, values in columns.items():
        recent = {n: deque(values[-n:], n) for n in (5, 10)}
        analysis[name] = {"max": max(values), "min": min(values), "avg": sum(values) / len(values)}
        analysis[name] |= {"last": values[-1]} | {f"last-{n}-avg": sum(v) / len(v) for n, v in recent.items()}
        windows[name] = {str(n): _blob(last, pickle) for n, last in recent.items()}
    return {"metric_analysis": analysis, "metric_n_steps": windows}


def _unpickled(blob: Json) -> Any:
    return pickle.loads(bytes.fromhex(blob["value"]))


def _blob(value: object, pickler: Any = cloudpickle) -> Json:
    return {"_type": "CLOUDPICKLE_FALLBACK", "value": pickler.dumps(value, protocol=5).hex()}


if __name__ == "__main__":
    for wanted in map(shapes.ALL.__getitem__, sys.argv[3:]):
        print(f"Growing {wanted.name}", file=sys.stderr)
        target = Path(sys.argv[2], wanted.name)
        shutil.rmtree(target, ignore_errors=True)
        grow(Path(sys.argv[1], wanted.seed), target, wanted)
        target.with_suffix(".built").touch()
