"""Self-play at Nim, which is small enough to compute what any policy wins against another.

The players take one to three stones in turn from a pile of random size. Whoever takes the last one wins.
Usage: nim.py FOLDER. It writes `policies.json` there: each checkpoint's chances of each move, for each pile.
"""

import argparse
import json
import os

import gymnasium as gym
import numpy as np
from ray.rllib.env import MultiAgentEnv

SEATS = ["first", "second"]
PILES = range(1, 13)
MOST_TAKEN = 3
STARTS = PILES[MOST_TAKEN:]  # RLlib does not log the reward of a player who never had a move.


def values(own, other):
    """Return, for each pile, the exact mean return of `own` when it moves, and that of `other`."""
    found = dict.fromkeys(range(1 - MOST_TAKEN, 1), (-1.0, -1.0))
    for pile in PILES:
        ours, theirs = np.transpose([found[pile - taken] for taken in range(1, MOST_TAKEN + 1)])
        found[pile] = -np.dot(own[pile - 1], theirs), -np.dot(other[pile - 1], ours)
    return found


def exact_result(own, other, piles=STARTS):
    """Return what one policy wins from another, on average over these piles and both seats."""
    found = values(own, other)
    return np.mean([found[pile][0] - found[pile][1] for pile in piles]) / 2


def greedy(policy):
    return np.eye(MOST_TAKEN)[np.argmax(policy, axis=1)]


def pile_of(seed):
    return STARTS[np.random.default_rng(seed).integers(len(STARTS))]


class Nim(MultiAgentEnv):
    def __init__(self, config=None):
        super().__init__()
        self.agents = self.possible_agents = list(SEATS)
        self.observation_spaces = dict.fromkeys(SEATS, gym.spaces.Box(0, 1, (len(PILES),), np.float32))
        self.action_spaces = dict.fromkeys(SEATS, gym.spaces.Discrete(MOST_TAKEN))

    def reset(self, *, seed=None, options=None):
        self.pile = pile_of(np.random.randint(2**31) if seed is None else seed)
        return {"first": self.seen()}, {}

    def seen(self):
        return np.equal(PILES, self.pile).astype(np.float32)

    def step(self, actions):
        ((mover, action),) = actions.items()
        rival = SEATS[1 - SEATS.index(mover)]
        self.pile -= int(action) + 1
        if self.pile > 0:
            return {rival: self.seen()}, {}, {"__all__": False}, {}, {}
        return {seat: self.seen() for seat in SEATS}, {mover: 1.0, rival: -1.0}, {"__all__": True}, {}, {}


def policy_of(checkpoint):
    """Read a checkpoint's chances of each move with RLlib's own classes."""
    import torch
    from ray.rllib.core.rl_module import RLModule

    module = RLModule.from_checkpoint(os.path.join(checkpoint, "learner_group/learner/rl_module/shared"))
    return module.forward_inference({"obs": torch.eye(len(PILES))})["action_dist_inputs"].softmax(-1).tolist()


def main():
    import ray
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig

    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=os.path.abspath)
    parser.add_argument("--iterations", type=int, default=16)
    parser.add_argument("--batch", type=int, default=300)
    parser.add_argument("--lr", type=float, default=0.001)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tune.register_env("nim", Nim)
    config = (
        PPOConfig()
        .environment("nim", disable_env_checking=True)
        .env_runners(num_env_runners=0)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(model_config={"fcnet_hiddens": [32]})
        .training(lr=args.lr, train_batch_size_per_learner=args.batch, minibatch_size=100, num_epochs=4)
        .debugging(seed=args.seed)
    )
    ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
    run = tune.RunConfig(
        name=os.path.basename(args.folder),
        storage_path=os.path.dirname(args.folder),
        stop={"training_iteration": args.iterations},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1),
        verbose=0,
    )
    (result,) = tune.Tuner("PPO", param_space=config, run_config=run).fit()
    with open(os.path.join(args.folder, "policies.json"), "w") as file:
        json.dump({saved.path: policy_of(saved.path) for saved, _ in result.best_checkpoints}, file)


if __name__ == "__main__":
    main()
