"""Train the small PPO sweep that the evaluation benchmarks play: three seeds, 12 checkpoints each.

python benchmarks/evaluation_sweep.py CartPole-v1 FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(os.environ.get("RLTUI_BENCHMARKS", Path(tempfile.gettempdir(), "rltui-benchmarks")))
ITERATIONS = 12
STEPS_PER_ITERATION = {"CartPole-v1": 1024, "Acrobot-v1": 4096}


def checkpoints(env: str) -> dict[str, float | None]:
    """Each checkpoint's training return. Trains the sweep unless an earlier run left it."""
    index = FOLDER / f"{env}.json"
    if not index.exists():
        subprocess.run([sys.executable, __file__, env, str(FOLDER)], check=True, stdout=sys.stderr)
    return json.loads(index.read_text())


def train(env: str, folder: Path) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.connectors.env_to_module import MeanStdFilter

    config = (
        PPOConfig()
        .environment(env)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=4)
        .training(
            lr=0.003,
            train_batch_size_per_learner=STEPS_PER_ITERATION[env],
            minibatch_size=128,
            num_epochs=4,
            lambda_=0.95,
            vf_loss_coeff=0.01,
            vf_clip_param=1000.0,
        )
        .rl_module(model_config={"fcnet_hiddens": [32]})
        .debugging(seed=tune.grid_search([1, 2, 3]))
    )
    if env == "Acrobot-v1":
        config.env_runners(env_to_module_connector=lambda env, spaces, device: MeanStdFilter())
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)
    run = tune.RunConfig(
        name=env,
        storage_path=str(folder),
        stop={"training_iteration": ITERATIONS},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1),
        verbose=0,
    )
    returns = {
        checkpoint.path: row["env_runners"].get("episode_return_mean")
        for result in tune.Tuner("PPO", param_space=config, run_config=run).fit()
        for checkpoint, row in result.best_checkpoints
    }
    (folder / f"{env}.json").write_text(json.dumps(dict(sorted(returns.items())), default=float))


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]).resolve())
