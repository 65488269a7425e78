"""Train tiny checkpoints with whichever Ray runs this, and note the return that RLlib's own evaluation gives.

Usage: train.py FOLDER. It writes `expected.json` there. The environments ignore their seed and pay by the
exact action, so a wrong filter, memory, rescaling or policy mapping shows in the return.
"""

import json
import os
import pickle
import sys

import numpy as np
import ray
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

VERSION = tuple(int(part) for part in ray.__version__.split(".")[:2])
OLD_GYM = VERSION < (2, 3)
gym = __import__("gym" if OLD_GYM else "gymnasium")
STEPS = 10
OBSERVATIONS = gym.spaces.Box(0.0, 1000.0, (2,), np.float32)
ACTIONS = gym.spaces.Box(-2.0, 6.0, (1,), np.float32)


def seen(step):
    return np.array([500 + step, 300 - 3 * step], np.float32)


class Ramp(gym.Env):
    def __init__(self, config):
        self.nested = config.get("nested")
        parts = {"at": OBSERVATIONS, "even": gym.spaces.Discrete(2)}
        self.observation_space = gym.spaces.Dict(parts) if self.nested else OBSERVATIONS
        self.action_space = ACTIONS

    def observe(self):
        return {"at": seen(self.steps) / 500, "even": self.steps % 2} if self.nested else seen(self.steps)

    def reset(self, *, seed=None, options=None):
        assert __name__ == "__main__" or not ray.is_initialized(), "evaluating must start no cluster"
        self.steps = 0
        return self.observe() if OLD_GYM else (self.observe(), {})

    def step(self, action):
        self.steps += 1
        outcome = self.observe(), -(float(action[0] - self.steps / 2) ** 2), self.steps == STEPS
        return (*outcome, {}) if OLD_GYM else (*outcome, False, {})


class Turns(MultiAgentEnv):
    """Two agents act in turn, and want opposite things."""

    def __init__(self, config):
        super().__init__()
        self.agents = self.possible_agents = ["a", "b"]
        self._agent_ids = {"a", "b"}
        self.observation_space = gym.spaces.Dict({"a": OBSERVATIONS, "b": OBSERVATIONS})
        self.action_space = gym.spaces.Dict({"a": ACTIONS, "b": ACTIONS})

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return {"a": seen(0) / 500} if OLD_GYM else ({"a": seen(0) / 500}, {})

    def step(self, actions):
        self.steps += 1
        rewards = {
            name: -(float(action[0] - (4 if name == "a" else 0)) ** 2) for name, action in actions.items()
        }
        over = {"__all__": self.steps == STEPS}
        observed = dict.fromkeys("ab" if over["__all__"] else "ab"[self.steps % 2], seen(self.steps) / 500)
        return (observed, rewards, over, {}) if OLD_GYM else (observed, rewards, over, {"__all__": False}, {})


register_env("ramp", Ramp)
register_env("turns", Turns)
TWO_POLICIES = {
    "policies": {name: (None, OBSERVATIONS, ACTIONS, {}) for name in ("for_a", "for_b")},
    "policy_mapping_fn": lambda agent, *args, **kwargs: f"for_{agent}",
}


def old_stack():
    small = {"fcnet_hiddens": [8]}
    memory = {
        "use_lstm": True,
        "lstm_cell_size": 8,
        "lstm_use_prev_action": True,
        "lstm_use_prev_reward": True,
    }
    base = {
        "env": "ramp",
        "framework": "tf" if OLD_GYM else "torch",
        "num_env_runners" if VERSION >= (2, 20) else "num_workers": 0,
        "minibatch_size" if VERSION >= (2, 38) else "sgd_minibatch_size": 100,
        "num_sgd_iter": 4,
        "train_batch_size": 400,
        "rollout_fragment_length": 400,
        "lr": 0.03,
        "seed": 1,
        "model": small,
        "disable_env_checking": True,
        "evaluation_interval": 1000,
        "evaluation_duration": 1,
        "evaluation_config": {"explore": False},
    }
    if VERSION >= (2, 38):
        base.update(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    yield "old-filter-lstm", {**base, "observation_filter": "MeanStdFilter", "model": {**small, **memory}}
    yield "old-nested", {**base, "env_config": {"nested": True}}
    yield (
        "old-turns",
        {**base, "env": "turns", **(TWO_POLICIES if VERSION >= (2, 3) else {"multiagent": TWO_POLICIES})},
    )


def new_stack():
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.connectors import env_to_module

    def base(env, **env_config):
        return (
            PPOConfig()
            .api_stack(enable_rl_module_and_learner=True, enable_env_runner_and_connector_v2=True)
            .environment(env, env_config=env_config, disable_env_checking=True)
            .env_runners(num_env_runners=0)
            .training(lr=0.003, train_batch_size_per_learner=400, num_sgd_iter=2)
            .evaluation(evaluation_interval=1000, evaluation_duration=1, evaluation_config={"explore": False})
            .debugging(seed=1)
        )

    def through(connector):
        return {"env_to_module_connector": lambda *args, **kwargs: connector()}

    yield "new-filter", base("ramp").env_runners(**through(env_to_module.MeanStdFilter))
    yield "new-nested", base("ramp", nested=True).env_runners(**through(env_to_module.FlattenObservations))
    yield "new-turns", base("turns").multi_agent(**TWO_POLICIES)


def evaluated(algorithm):
    result = algorithm.evaluate()
    result = result.get("evaluation") or result["env_runners"]
    return result.get("episode_return_mean", result.get("episode_reward_mean"))


def greedy_in_training(algorithm, name):
    """`evaluate()` does not give its local worker the trained filter, so training's own sampler plays."""
    if name.startswith("new"):
        return algorithm.env_runner.sample(num_episodes=1, explore=False)[0].get_return()
    policy = algorithm.get_policy()
    policy.config["explore"] = False
    workers = getattr(algorithm, "env_runner_group", None) or algorithm.workers
    worker = workers.local_env_runner if VERSION >= (2, 37) else workers.local_worker()
    batch = worker.sample()
    return getattr(batch, "policy_batches", {"default_policy": batch})["default_policy"]["rewards"][
        STEPS : 2 * STEPS
    ].sum()


def main(folder):
    if VERSION < (2, 0):
        from ray.rllib.agents.ppo import PPOTrainer as PPO
    else:
        from ray.rllib.algorithms.ppo import PPO

    own = {"address": "local"} if VERSION >= (2, 0) else {}
    ray.init(num_cpus=1, include_dashboard=False, object_store_memory=100_000_000, **own)
    expected = {}
    for name, config in [*old_stack(), *(new_stack() if VERSION >= (2, 37) else ())]:
        trial = os.path.join(folder, name)
        os.makedirs(trial)
        algorithm = PPO(config=config)
        algorithm.train()
        if VERSION < (2, 2):
            with open(os.path.join(trial, "params.pkl"), "wb") as file:
                ray.cloudpickle.dump(config, file, pickle.DEFAULT_PROTOCOL)
        path = algorithm.save(trial if VERSION < (2, 7) else os.path.join(trial, "checkpoint_000000"))
        mean = greedy_in_training(algorithm, name) if "filter" in name else evaluated(algorithm)
        expected[path if isinstance(path, str) else path.checkpoint.path] = float(mean)
    with open(os.path.join(folder, "expected.json"), "w") as file:
        json.dump(expected, file)


if __name__ == "__main__":
    main(sys.argv[1])
