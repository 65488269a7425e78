"""Train a checkpoint for each chain of connectors, and play it on tensors and through RLlib's pipeline.

Usage: connector_chains.py FOLDER [NAME...], with whichever Ray runs this. It writes `played.json` there.
"""

import copy
import json
import sys
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import ray
import torch
import tree
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter, PrevActionsPrevRewards
from ray.rllib.connectors.env_to_module.frame_stacking import FrameStackingEnvToModule
from ray.rllib.connectors.learner.frame_stacking import FrameStackingLearner
from ray.tune.registry import register_env

sys.path.append(str(Path(__file__).parents[2] / "src" / "rltui" / "evaluation"))
from worker import episodes, module_agent, shortcut, tensor_connectors, tensor_policy

OLD_RAY = ray.__version__.startswith("2.37")
VECTOR = Box(-3, 9, (3,), np.float32)
IMAGE = Box(-3, 9, (4, 4, 1), np.float32)
NESTED = Dict(
    {
        "z": Tuple((Discrete(3, start=-1), Box(-1, 1, (2, 2), np.float64))),
        "a": MultiDiscrete([2, 4]),
        "flags": MultiBinary(2),
    }
)
THRUST = Box(np.array([-2, 1], np.float32), np.array([6, 1.5], np.float32))
STACK = {"conv_filters": [[4, 2, 2]]}
LSTM = {"use_lstm": True, "lstm_cell_size": 8, "max_seq_len": 5}


class Doubling(FlattenObservations.func if hasattr(FlattenObservations, "func") else FlattenObservations):
    def __call__(self, *, episodes, **rest):
        batch = super().__call__(episodes=episodes, **rest)
        for episode in episodes:
            episode.set_observations(at_indices=-1, new_data=2 * episode.get_observations(-1))
        return batch


def flatten():
    return FlattenObservations()


def stack():
    return FrameStackingEnvToModule(num_frames=4)


def previous(actions=3, rewards=2):
    return lambda: PrevActionsPrevRewards(n_prev_actions=actions, n_prev_rewards=rewards)


def chain(observations, *connectors, actions=None, model=None, **environment):
    return observations, actions or Discrete(3), connectors, model or {}, environment


CHAINS = {
    "flatten-discrete": chain(Discrete(7), flatten),
    # Ray 2.37 itself cannot choose a greedy MultiDiscrete action.
    "flatten-nested": chain(NESTED, flatten, actions=None if OLD_RAY else MultiDiscrete([2, 3])),
    "filter-rescale": chain(Box(-3, 9, (3,), np.float64), MeanStdFilter, actions=THRUST),
    "clip": chain(VECTOR, actions=THRUST, normalize_actions=False, clip_actions=True),
    "nested-actions": chain(VECTOR, actions=Dict({"push": Box(2, 5, (1,)), "gear": Discrete(3)})),
    "flatten-filter": chain(NESTED, flatten, lambda: MeanStdFilter(clip_by_value=1.0)),
    "stack": chain(IMAGE, stack, model=STACK),
    "filter-stack": chain(IMAGE, MeanStdFilter, stack, model=STACK),
    "previous": chain(Discrete(7), previous(), flatten),
    "filter-previous": chain(VECTOR, MeanStdFilter, previous(1, 1), flatten),
    "previous-filter": chain(VECTOR, previous(0, 3), flatten, MeanStdFilter),
    "lstm-shared": chain(VECTOR, actions=THRUST, model={**LSTM, "vf_share_layers": True}),
    "lstm-unshared-previous": chain(NESTED, previous(), flatten, model={**LSTM, "vf_share_layers": False}),
    "subclass": chain(Discrete(7), Doubling),
}


class Noise(gym.Env):
    """It shows random observations, and pays by the exact action. Episodes have 1 to 30 steps."""

    def __init__(self, config):
        observations, self.action_space, *_ = CHAINS[config["chain"]]
        self.observation_space = copy.deepcopy(observations)
        self.actions = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        self.left = self.np_random.integers(1, 31)
        return self.observation_space.sample(), {}

    def step(self, action):
        numbers = np.concatenate([np.ravel(part) for part in tree.flatten(action)])
        self.actions.append((str(tree.map_structure(lambda part: part.dtype, action)), *numbers.tolist()))
        self.left -= 1
        reward = float(self.np_random.normal(size=len(numbers)) @ (numbers + 1))
        return self.observation_space.sample(), reward, bool(self.left == 0), False, {}


def train(name, folder):
    _, _, connectors, model, environment = CHAINS[name]
    model = {"fcnet_hiddens": [16], **model}
    config = (
        PPOConfig()
        .api_stack(enable_rl_module_and_learner=True, enable_env_runner_and_connector_v2=True)
        .environment("noise", env_config={"chain": name}, disable_env_checking=True, **environment)
        .env_runners(num_env_runners=0, env_to_module_connector=lambda *_, **__: [c() for c in connectors])
        .training(train_batch_size_per_learner=128, num_sgd_iter=1)
        .rl_module(**{"model_config_dict" if OLD_RAY else "model_config": model})
        .debugging(seed=1)
    )
    if stack in connectors:
        config.training(learner_connector=lambda *_, **__: FrameStackingLearner(num_frames=4))
    algorithm = config.build()
    algorithm.train()
    # A policy that has hardly learned always takes one action, and so would hide any fault.
    learner = algorithm.learner_group._learner
    for weights in learner.module["default_policy"].parameters():
        torch.nn.init.normal_(weights, std=0.5 if weights.ndim > 1 else 0.01)
    algorithm.save(str(folder / name))
    algorithm.stop()


def restore(path):
    options = {"env": None, "env_config": {}, "env_from": "training", "policy": None, "script": None}
    return module_agent.ModuleAgent(str(path), {**options, "explore": False, "arguments": {}})


def play(agent, seeds=range(40)):
    """Return the episodes by seed, and every action that an env was given."""
    runner = episodes.EpisodeRunner(agent)
    events = runner.play({"seeds": list(seeds), "singly": False, "max_steps": None, "step_limit": None})
    scores = {event["seed"]: event["score"] for event in events if event["event"] == "episode"}
    return [scores[seed] for seed in seeds], [one for env in runner._envs for one in env.actions]


def compare(path):
    original = restore(path)
    expected = play(original)
    fast = shortcut.fastest_agent(original)
    calls, run_network = [], original.run_network
    original.run_network = lambda inputs: calls.append(1) or run_network(inputs)
    first = play(fast)
    calls.clear()
    second = play(fast)
    return {
        "same": first == expected and second == expected,
        "different_actions": len(set(expected[1])),
        "used_pipeline": bool(calls),
    }


def with_a_wrong_oldest_frame(path):
    """The fault first shows at an episode's fourth step, when the stack is full."""
    right = tensor_connectors.FrameStack.transform

    def wrong(*arguments):
        frames = right(*arguments).clone()
        frames[..., 0] = 0
        return frames

    with patch.object(tensor_connectors.FrameStack, "transform", wrong):
        return compare(path)


def with_wrong_rescaling(path):
    with patch.object(tensor_policy, "rescaler_of", lambda *_: lambda action: action):
        return compare(path)


def across_cuts(path):
    """RLlib's episodes are cut every so many steps, and must keep the frames that they stack."""
    with patch.object(module_agent, "_STEPS_KEPT", 5):
        return compare(path)


def export_error(path):
    """Trace the policy with a batch of 2, and return how far it is off over three steps of a batch of 5."""
    agent = restore(path)
    policy, space = shortcut.fastest_agent(agent).policy, agent.observation_space
    space.seed(0)

    def inputs(size):
        rows = [space.sample() for _ in range(size)]
        observation = tensor_connectors.map_parts(lambda *parts: torch.tensor(np.array(parts)), *rows)
        return observation, torch.linspace(-1, 1, size)

    example, batch = (*inputs(2), policy.initial_state(2)), torch.export.Dim("batch")
    shapes = tensor_connectors.map_parts(lambda _: {0: batch}, example)
    with torch.no_grad():
        traced = torch.export.export(policy, example, dynamic_shapes=shapes).module()
        ours = theirs = (None, None, policy.initial_state(5))
        for _ in range(3):
            step = inputs(5)
            ours, theirs = policy(*step, ours[2]), traced(*step, theirs[2])
    pairs = zip(tree.flatten(ours), tree.flatten(theirs), strict=True)
    return max(float((a - b).abs().max()) for a, b in pairs)


def main(folder, names):
    torch.set_num_threads(1)
    ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
    register_env("noise", Noise)
    # Both sides must get the same batches under any load, or they would round differently.
    episodes._REFILL_SECONDS = episodes._CREATION_SECONDS = float("inf")
    episodes.WIDE_BATCH = episodes.BATCH
    played = {"chains": {}}
    for name in names:
        train(name, folder)
        played["chains"][name] = compare(folder / name)
    played["wrong frame"] = with_a_wrong_oldest_frame(folder / "filter-stack")
    played["wrong rescaling"] = with_wrong_rescaling(folder / "filter-rescale")
    played["across cuts"] = across_cuts(folder / "filter-stack")
    if not OLD_RAY:
        played["export"] = [
            export_error(folder / name) for name in ("filter-stack", "lstm-unshared-previous")
        ]
    (folder / "played.json").write_text(json.dumps(played))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or CHAINS)
