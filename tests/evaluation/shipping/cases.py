"""Trains a checkpoint for each algorithm, connector and kind of module that `rltui ship` must handle.

Usage: cases.py FOLDER [NAME...]
"""

import sys
from pathlib import Path

import noise
import pandas as pd
import ray
import torch
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter, PrevActionsPrevRewards
from ray.rllib.connectors.env_to_module.frame_stacking import FrameStackingEnvToModule
from ray.rllib.connectors.env_to_module.observation_preprocessor import SingleAgentObservationPreprocessor
from ray.rllib.connectors.learner.frame_stacking import FrameStackingLearner
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune.registry import get_trainable_cls

CONV = {"conv_filters": [[4, 2, 2]]}
LSTM = {"use_lstm": True, "lstm_cell_size": 8, "max_seq_len": 5}
QUICK = {"num_steps_sampled_before_learning_starts": 32, "train_batch_size_per_learner": 16}


class Pair(noise.Pair, MultiAgentEnv):
    def __init__(self, config):
        noise.Pair.__init__(self, config)
        MultiAgentEnv.__init__(self)


class Doubling(SingleAgentObservationPreprocessor):
    def preprocess(self, observation, episode):
        return 2 * observation


class Own(TorchRLModule, ValueFunctionAPI):
    """A module of the user's, with a memory that does not start at zero."""

    def setup(self):
        self.inner, self.head = torch.nn.Linear(3, 4), torch.nn.Linear(4, 5)

    def get_initial_state(self):
        return {"trace": torch.full((4,), 0.5)}

    def _forward(self, batch, **_):
        traces = [batch["state_in"]["trace"]]
        for step in range(batch["obs"].shape[1]):
            traces.append(0.5 * traces[-1] + torch.sin(self.inner(batch["obs"][:, step])))
        outputs = self.quirk(self.head(torch.stack(traces[1:], 1)))
        return {
            "action_dist_inputs": outputs[..., :4],
            "values": outputs[..., 4],
            "state_out": {"trace": traces[-1]},
        }

    def quirk(self, outputs):
        return outputs

    def compute_values(self, batch, embeddings=None):
        return self._forward(batch)["values"]


class Sized(Own):
    """Needs the batch's size as a number."""

    def quirk(self, outputs):
        return torch.stack([outputs[row] for row in range(len(outputs))])


class Counting(Own):
    """Shifts every logit by a count that is no part of its state, so its actions alone look right."""

    calls = 0

    def quirk(self, outputs):
        self.calls += 1
        return outputs + self.calls % 2


class Branching(Own):
    def quirk(self, outputs):
        return outputs if outputs.sum() > 0 else -outputs


def base(algorithm, sees, does, *connectors, model=None, module=None, **training):
    config = get_trainable_cls(algorithm).get_default_config()
    config.environment(noise.Noise, env_config={"sees": sees, "does": does}, disable_env_checking=True)
    config.env_runners(num_env_runners=0, env_to_module_connector=lambda *_: [make() for make in connectors])
    config.rl_module(model_config={"fcnet_hiddens": [16], "head_fcnet_hiddens": [8], **(model or {})})
    if module:
        config.rl_module(rl_module_spec=RLModuleSpec(module_class=module))
    config.reporting(min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=64).debugging(seed=1)
    config.learners(num_learners=0).training(**{"train_batch_size_per_learner": 100, **training})
    return config.training(num_epochs=1, minibatch_size=50) if algorithm == "PPO" else config


def pair(does, mapping, *connectors, in_turns=False, model=None):
    config = base("PPO", "vector", does, *connectors, model=model)
    config.environment(Pair, env_config={"does": does, "in_turns": in_turns})
    return config.multi_agent(
        policies=set(mapping.values()), policy_mapping_fn=lambda one, *_, **__: mapping[one]
    )


def previous(**options):
    return lambda: PrevActionsPrevRewards(n_prev_actions=3, n_prev_rewards=2, **options)


def cloning(folder):
    env, rows = noise.Noise({"sees": "vector", "does": "choice"}), []
    for _ in range(200):
        seen = env.observation_space.sample().tolist()
        step = {"obs": seen, "new_obs": seen, "actions": int(seen[0] + 3) // 3, "rewards": 0.0}
        rows.append({**step, "terminateds": True, "truncateds": False})
    pd.DataFrame(rows).to_parquet(folder / "steps.parquet")
    one_actor = {"concurrency": 1, "num_cpus": 1}
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    return (
        base("BC", "vector", "choice")
        .environment(**spaces)
        .reporting(min_sample_timesteps_per_iteration=0)
        .offline_data(
            input_=[str(folder / "steps.parquet")],
            dataset_num_iters_per_learner=1,
            map_batches_kwargs=one_actor,
        )
    )


def configs(folder):
    stacking = base(
        "PPO", "frame", "choice", MeanStdFilter, lambda: FrameStackingEnvToModule(num_frames=4), model=CONV
    )
    for_agents = {"multi_agent": True}
    return {
        "ppo-filter-rescaling": base("PPO", "far", "thrust", MeanStdFilter),
        "ppo-frame-stacking": stacking.training(
            learner_connector=lambda *_: FrameStackingLearner(num_frames=4)
        ),
        "ppo-dict-previous-lstm": base(
            "PPO", "nested", "choice", previous(), FlattenObservations, model=LSTM
        ),
        "ppo-dict-actions": base("PPO", "vector", "mixed"),
        "ppo-action-mask": base("PPO", "masked", "choice", module=ActionMaskingTorchRLModule),
        "ppo-own-module": base("PPO", "vector", "choice", model={"max_seq_len": 5}, module=Own),
        "ppo-one-at-a-time": base("PPO", "vector", "choice", model={"max_seq_len": 5}, module=Sized),
        "appo-pixels": base("APPO", "pixels", "choices", model=CONV),
        "impala-lstm": base("IMPALA", "vector", "thrust", model=LSTM),
        "dqn-dueling": base("DQN", "nested", "choice", FlattenObservations, **QUICK),
        "dqn-rainbow": base("DQN", "vector", "choice", num_atoms=5, noisy=True, **QUICK),
        "sac": base("SAC", "vector", "thrust", **QUICK),
        "bc": cloning(folder),
        "shared-policy": pair("thrust", {"a": "both", "b": "both"}, lambda: MeanStdFilter(**for_agents)),
        "two-policies": pair(
            "choice",
            {"a": "first", "b": "second"},
            previous(**for_agents),
            lambda: FlattenObservations(**for_agents),
            in_turns=True,
            model=LSTM,
        ),
        "lost-filter": base("PPO", "nested", "choice", FlattenObservations, MeanStdFilter).env_runners(
            num_env_runners=1
        ),
        "own-connector": base("PPO", "vector", "choice", Doubling),
        "counting": base("PPO", "vector", "choice", model={"max_seq_len": 5}, module=Counting),
        "branching": base("PPO", "vector", "choice", model={"max_seq_len": 5}, module=Branching),
    }


def train(config, path):
    algorithm = config.build_algo()
    algorithm.train()
    # A policy that has hardly learned always takes one action, and so would hide any fault.
    torch.manual_seed(0)
    modules = algorithm.learner_group._learner.module
    for name in sorted(modules.keys()):
        for weights in modules[name].parameters():
            torch.nn.init.normal_(weights, std=1.2 / weights[0].numel() ** 0.5 if weights.ndim > 1 else 0.01)
    algorithm.save(str(path))
    algorithm.stop()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    torch.set_num_threads(1)
    ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=200_000_000)
    for name, config in configs(folder).items():
        if name in sys.argv[2:] or not sys.argv[2:]:
            train(config, folder / name)
