"""Plays a shipped folder in a process that cannot import Ray, torch, onnx or rltui, and prints the returns.

Usage: without_ray.py FOLDER EPISODES
"""

import json
import sys
from collections import Counter

sys.modules.update(dict.fromkeys(("ray", "torch", "onnx", "onnxscript", "tree", "rltui")))
sys.path.insert(0, sys.argv[1])

import noise  # noqa: E402
from policy import Policy  # noqa: E402

with open(f"{sys.argv[1]}/policy.json") as file:
    about = json.load(file)
taken = set()


def alone(policy, seed):
    env, total, reward, over = noise.Noise(about["env"]["config"]), 0.0, None, False
    policy.reset()
    observation, _ = env.reset(seed=seed)
    while not over:
        action = (
            policy.act(observation, reward) if about["graph"]["needs_reward"] else policy.act(observation)
        )
        assert env.action_space.contains(action), action
        taken.add(str(action))
        observation, reward, over, _, _ = env.step(action)
        total += reward
    return total


def in_a_pair(policies, seed):
    """Another policy's agent always takes action 0, which changes nothing for these."""
    env, total, earned, over = noise.Pair(about["env"]["config"]), 0.0, Counter(), False
    for policy in policies.values():
        policy.reset()
    observations, _ = env.reset(seed=seed)
    while not over:
        actions = dict.fromkeys(observations, 0)
        for agent in policies.keys() & actions:
            actions[agent] = policies[agent].act(observations[agent], earned.pop(agent, 0.0))
            taken.add(str(actions[agent]))
        observations, rewards, ends, _, _ = env.step(actions)
        earned.update(rewards)
        total, over = total + sum(rewards[agent] for agent in policies), ends["__all__"]
    return total


play, players = (
    (in_a_pair, {one: Policy(one) for one in about["agents"]}) if about["agents"] else (alone, Policy())
)
returns = [play(players, seed) for seed in range(int(sys.argv[2]))]
print(json.dumps({"returns": returns, "different_actions": len(taken)}))
