"""What a user of each library would run: `python -m benchmarks.speed.readers ray|rltui PATH METRIC MODE`."""

import json
import os
import sys
from typing import Any


def with_ray(path: str, metric: str, mode: str) -> dict[str, Any]:
    from ray.tune import ExperimentAnalysis
    from ray.tune.utils import unflattened_lookup

    analysis = ExperimentAnalysis(path)
    leader = analysis.get_best_trial(metric, mode)
    last = analysis.get_best_checkpoint(leader, metric, mode)
    # Ray has no call for the best of all trials. This and the sum add a few milliseconds.
    records = [r for t in analysis.trials for r in t.run_metadata.checkpoint_manager.best_checkpoint_results]
    best = (max if mode == "max" else min)(records, key=lambda r: unflattened_lookup(metric, r.metrics))
    frames = analysis.trial_dataframes.values()
    return {
        "leader": leader.trial_id,
        "last": os.path.relpath(last.path, path),
        "best": os.path.relpath(best.checkpoint.path, path),
        "rows": sum(map(len, frames)),
        "sum": sum(float(frame[metric].sum()) for frame in frames),
    }


def with_rltui(path: str) -> dict[str, Any]:
    import rltui

    frame = rltui.load(path).history()
    numeric = [name for name, kind in frame.dtypes.items() if kind.kind in "fiub"]
    return {"rows": len(frame), "sums": {name: float(frame[name].sum()) for name in numeric}}


if __name__ == "__main__":
    print(json.dumps(with_ray(*sys.argv[2:]) if sys.argv[1] == "ray" else with_rltui(sys.argv[2])))
