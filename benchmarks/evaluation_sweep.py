"""Train the small PPO sweeps that the evaluation benchmarks play: three seeds, 12 checkpoints each.

python benchmarks/evaluation_sweep.py CartPole-v1 FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

FOLDER = Path(os.environ.get("RLTUI_BENCHMARKS", Path(tempfile.gettempdir(), "rltui-benchmarks")))
CHECKPOINTS = 12
SWEEPS = {
    "CartPole-v1": (1024, 1),
    "FrozenLake-v1": (2048, 3),
    "Acrobot-v1": (4096, 2),
    "Pendulum-v1": (4096, 3),
    "Docking": (1024, 1),
}
"""For each env, the steps in an iteration and the iterations between two checkpoints."""


class Docking(gym.Env):
    """Steer a drifting point into a small dock within 30 steps. The last info has `is_success`."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def __init__(self, config=None):
        pass

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-1, 1, 2), 0
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place = self.place + 0.1 * np.clip(action, -1, 1) + self.np_random.normal(0, 0.08, 2)
        self.steps += 1
        distance = float(np.hypot(*self.place))
        docked = distance < 0.06
        reward = docked - 0.1 * distance
        return self.place.astype(np.float32), reward, docked, self.steps == 30, {"is_success": docked}


def checkpoints(env: str) -> dict[str, float | None]:
    """Return each checkpoint's training return. Train the sweep unless an earlier run left it."""
    index = FOLDER / f"{env}.json"
    if not index.exists():
        subprocess.run([sys.executable, __file__, env, str(FOLDER)], check=True, stdout=sys.stderr)
    return json.loads(index.read_text())


def train(env: str, folder: Path) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter

    steps, between = SWEEPS[env]
    config = (
        PPOConfig()
        .environment(Docking if env == "Docking" else env)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .training(
            lr=0.003,
            train_batch_size_per_learner=steps,
            minibatch_size=256,
            num_epochs=6,
            lambda_=0.95,
            gamma=0.95 if env == "Pendulum-v1" else 0.99,
            vf_loss_coeff=0.01,
            vf_clip_param=1e6,
        )
        .rl_module(model_config={"fcnet_hiddens": [32, 32], "vf_share_layers": False})
        .debugging(seed=tune.grid_search([1, 2, 3]))
    )
    if connector := {"Acrobot-v1": MeanStdFilter, "FrozenLake-v1": FlattenObservations}.get(env):
        config.env_runners(env_to_module_connector=lambda env, spaces, device: connector())
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)
    run = tune.RunConfig(
        name=env,
        storage_path=str(folder),
        stop={"training_iteration": CHECKPOINTS * between},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=between),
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
