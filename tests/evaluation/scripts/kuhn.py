"""Self-play at Kuhn poker, which is small enough to compute what any policy wins against another.

Usage: kuhn.py FOLDER. It writes `bets.json` there: each checkpoint's chance to bet in each situation.
"""

import argparse
import itertools
import json
import os

import gymnasium as gym
import numpy as np
from ray.rllib.env import MultiAgentEnv

SEATS = ["first", "second"]
DEALS = list(itertools.permutations(range(3), 2))
SITUATIONS = [f"{card}{moves}" for card in range(3) for moves in ("", "p", "b", "pb")]
"""A player's card and the moves so far: p is a pass or a fold, and b a bet or a call."""


def payoff(deal, moves):
    """Return what the first player wins, or None if the hand goes on."""
    showdown = 1 if deal[0] > deal[1] else -1
    return {"pp": showdown, "bb": 2 * showdown, "pbb": 2 * showdown, "bp": 1, "pbp": -1}.get(moves)


def expected(bets, deal, moves=""):
    """Return the first player's exact mean payoff. `bets` has each player's chances to bet."""
    if payoff(deal, moves) is not None:
        return payoff(deal, moves)
    chance = bets[len(moves) % 2][f"{deal[len(moves) % 2]}{moves}"]
    return chance * expected(bets, deal, moves + "b") + (1 - chance) * expected(bets, deal, moves + "p")


def exact_result(own, other, deals=DEALS):
    """Return what one policy wins from another, on average over these deals and both seats."""
    return np.mean([expected((own, other), deal) - expected((other, own), deal) for deal in deals]) / 2


def greedy(bets):
    return {situation: float(chance > 0.5) for situation, chance in bets.items()}


def deal_of(seed):
    return DEALS[np.random.default_rng(seed).integers(len(DEALS))]


class Kuhn(MultiAgentEnv):
    def __init__(self, config=None):
        super().__init__()
        self.agents = self.possible_agents = list(SEATS)
        self.observation_spaces = dict.fromkeys(SEATS, gym.spaces.Box(0, 1, (len(SITUATIONS),), np.float32))
        self.action_spaces = dict.fromkeys(SEATS, gym.spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        self.deal, self.moves = deal_of(np.random.randint(2**31) if seed is None else seed), ""
        return self.seen(), {}

    def seen(self):
        turn = len(self.moves) % 2
        situation = SITUATIONS.index(f"{self.deal[turn]}{self.moves}")
        return {SEATS[turn]: np.eye(len(SITUATIONS), dtype=np.float32)[situation]}

    def step(self, actions):
        (action,) = actions.values()
        self.moves += "pb"[action]
        won = payoff(self.deal, self.moves)
        if won is None:
            return self.seen(), {}, {"__all__": False}, {}, {}
        nothing = {seat: np.zeros(len(SITUATIONS), np.float32) for seat in SEATS}
        return nothing, {"first": float(won), "second": -float(won)}, {"__all__": True}, {}, {}


def bets_of(checkpoint):
    """Read a checkpoint's chances to bet with RLlib's own classes."""
    import torch
    from ray.rllib.core.rl_module import RLModule

    module = RLModule.from_checkpoint(os.path.join(checkpoint, "learner_group/learner/rl_module/shared"))
    logits = module.forward_inference({"obs": torch.eye(len(SITUATIONS))})["action_dist_inputs"]
    return dict(zip(SITUATIONS, logits.softmax(-1)[:, 1].tolist(), strict=True))


def main():
    import ray
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig

    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=os.path.abspath)
    parser.add_argument("--iterations", type=int, default=16)
    parser.add_argument("--batch", type=int, default=500)
    parser.add_argument("--lr", type=float, default=0.0005)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tune.register_env("kuhn", Kuhn)
    config = (
        PPOConfig()
        .environment("kuhn", disable_env_checking=True)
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
    with open(os.path.join(args.folder, "bets.json"), "w") as file:
        json.dump({saved.path: bets_of(saved.path) for saved, _ in result.best_checkpoints}, file)


if __name__ == "__main__":
    main()
