"""rltui's evaluation beside a loop of `Algorithm.from_checkpoint(...).evaluate()`.

    python benchmarks/evaluation_speed.py

Both play 20 greedy episodes of each of one CartPole trial's 12 checkpoints, on one thread, with no dropping
out and no stored results. "Whole" is a new process from start to exit. "Warm" is the same work again after
imports and `ray.init`, restoring included.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from evaluation_sweep import CHECKPOINTS, checkpoints

EPISODES = 20
REPEATS = 3


def with_ray() -> Callable[[str], float]:
    import ray
    import torch
    from ray.rllib.algorithms.algorithm import Algorithm

    torch.set_num_threads(1)
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)

    def play(path: str) -> float:
        import pickle

        from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

        with open(os.path.join(path, "class_and_ctor_args.pkl"), "rb") as file:
            config = AlgorithmConfig.from_state(pickle.load(file)["ctor_args_and_kwargs"][0][0])
        config = config.copy(copy_frozen=False).evaluation(
            evaluation_interval=1, evaluation_duration=EPISODES, evaluation_config={"explore": False}
        )
        algorithm = Algorithm.from_checkpoint(path, config=config)
        result = algorithm.evaluate()["env_runners"]
        algorithm.stop()
        return float(result["episode_return_mean"])

    return play


def with_rltui() -> Callable[[str], float]:
    from rltui.evaluation.client.evaluator import Evaluator
    from rltui.evaluation.race.candidates import Candidate
    from rltui.evaluation.settings import EvaluationSettings

    evaluator = Evaluator()
    settings = EvaluationSettings(episodes=EPISODES, workers=1, cache=False)
    return lambda path: evaluator.evaluate([Candidate(path)], settings).best.mean


def one_process(contestant: str, warm: bool) -> None:
    paths = list(checkpoints("CartPole-v1"))[:CHECKPOINTS]
    play = {"ray": with_ray, "rltui": with_rltui}[contestant]()
    if warm:
        play(paths[0])
    start = time.perf_counter()
    means = [play(path) for path in paths[::-1]]
    print(json.dumps({"seconds": time.perf_counter() - start, "mean": statistics.fmean(means)}))


def measure(contestant: str, phase: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "RLTUI_HOME": home, "OMP_NUM_THREADS": "1", "RAY_USAGE_STATS_ENABLED": "0"}
        start = time.perf_counter()
        done = subprocess.run([sys.executable, __file__, contestant, phase], env=env, capture_output=True)
        whole = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr.decode())
    report = json.loads(done.stdout.splitlines()[-1])
    return report["seconds"] if phase == "warm" else whole, report["mean"]


def main() -> None:
    checkpoints("CartPole-v1")
    for phase in ("whole", "warm"):
        ray_seconds, ray_mean = measure("ray", phase)
        runs = [measure("rltui", phase) for _ in range(REPEATS)]
        seconds = statistics.median(run[0] for run in runs)
        print(
            f"{phase:5}  Ray {ray_seconds:5.1f} s  rltui {seconds:4.1f} s  {ray_seconds / seconds:4.1f}x"
            f"  (mean return: Ray {ray_mean:.1f}, rltui {runs[0][1]:.1f})"
        )


if __name__ == "__main__":
    one_process(sys.argv[1], sys.argv[2] == "warm") if sys.argv[1:] else main()
