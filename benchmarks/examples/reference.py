"""Plays a checkpoint with RLlib's own restore and samplers, and prints each episode's returns by policy.

Usage: reference.py CHECKPOINT CUTS STAGE SCRIPT [ARGUMENT...]. CUTS is a JSON list with an item for each seed
from 0: the step at which to stop, or null. It shares only the seeding with rltui, so that the episodes match.
"""

import copy
import itertools
import json
import pickle
import sys
import types
from collections import Counter
from pathlib import Path

from gymnasium import Space
from hijack import config_of
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env import multi_agent_episode
from ray.rllib.evaluation import episode_v2

sys.path.append(str(Path(__file__).parents[2] / "src" / "rltui" / "evaluation" / "worker"))
import seeding


def restored(path, config):
    if not getattr(config, "is_offline", False):
        return Algorithm.from_checkpoint(path)
    # Ray cannot restore an offline algorithm, but can load its learner into a new one.
    algorithm = config.evaluation(evaluation_num_env_runners=0).build_algo()
    algorithm.learner_group.restore_from_path(f"{path}/learner_group")
    algorithm.eval_env_runner_group.sync_weights(from_worker_or_learner_group=algorithm.learner_group)
    return algorithm


def new_stack(algorithm, path, cuts):
    trained = algorithm.eval_env_runner if algorithm.config.is_offline else algorithm.env_runner
    config = trained.config.copy(copy_frozen=False)
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=1, gym_env_vectorize_mode="sync")
    config.callbacks_class, config.callbacks_on_episode_step, config.callbacks_on_sample_end = (
        RLlibCallback,
        None,
        None,
    )
    if config.is_multi_agent:
        # Ray's restore goes back to a league's first mapping, but its env runner saved the last.
        saved = pickle.loads(Path(path, "env_runner", "class_and_ctor_args.pkl").read_bytes())
        config.policy_mapping_fn = saved["ctor_args_and_kwargs"][1]["config"].policy_mapping_fn
    runner = type(trained)(config=config)
    runner.set_state(trained.get_state())
    for connector in runner._env_to_module.connectors:
        connector._update_stats = False
    modules = [runner.module[name] for name in sorted(runner.module.keys())] if config.is_multi_agent else []
    if not config.is_multi_agent:
        runner.sample(num_timesteps=1, explore=False)  # DreamerV3's first step draws more random numbers
    for seed, cut in enumerate(cuts):
        own_id = types.SimpleNamespace(hex=f"{seeding.episode_id(seed):032x}")
        multi_agent_episode.uuid = types.SimpleNamespace(uuid4=lambda own_id=own_id: own_id)
        spaces = seeding.spaces_of(runner.env.unwrapped.envs[0])
        seeding.seed_all(seed, seeding.generators_of(modules or [runner.module]), spaces)
        runner._seed, runner._needs_initial_reset = seed, True
        episode = runner.sample(**({"num_timesteps": cut} if cut else {"num_episodes": 1}), explore=False)[0]
        returns = Counter()
        for part in episode.agent_episodes.values() if config.is_multi_agent else [episode]:
            returns[part.module_id or "default_policy"] += float(part.get_return())
        yield returns


def old_stack(algorithm, _, cuts):
    worker, seeds, ids = algorithm.env_runner, itertools.count(), itertools.count()
    worker.foreach_policy(lambda policy, _: policy.config.update(explore=False))
    for policy in map(worker.policy_map.__getitem__, worker.policy_map):
        # Policies may share a space, and each must draw from its own stream, as a restored one does.
        own = {name: value for name, value in vars(policy).items() if isinstance(value, Space)}
        vars(policy).update(copy.deepcopy(own))
    generators = seeding.generators_of(worker.policy_map[name] for name in sorted(worker.policy_map))
    episode_v2.random = types.SimpleNamespace(randrange=lambda _: seeding.episode_id(next(ids)) % 2**62)
    env, reset = worker.env, worker.env.reset

    def seeded_reset(**_):
        # Atari's sampler resets after each life too.
        if not getattr(env, "has_wrapper_attr", lambda _: False)(
            "was_real_terminated"
        ) or env.get_wrapper_attr("was_real_terminated"):
            seeding.seed_all(seed := next(seeds), generators, seeding.spaces_of(env))
            return reset(seed=seed)
        return reset()

    env.reset, episodes = seeded_reset, []
    while len(episodes) < len(cuts):
        worker.sample()
        episodes += worker.get_metrics()
    for episode in episodes[: len(cuts)]:
        returns = Counter()
        for (_, policy), reward in (
            episode.agent_rewards or {(0, "default_policy"): episode.episode_reward}
        ).items():
            returns[policy] += float(reward)
        yield returns


if __name__ == "__main__":
    path, cuts, stage, *command = sys.argv[1:]
    algorithm = restored(path, config_of(command, int(stage))[1])
    play = new_stack if algorithm.config.enable_env_runner_and_connector_v2 else old_stack
    print("\nRETURNS", json.dumps(list(play(algorithm, path, json.loads(cuts)))))
