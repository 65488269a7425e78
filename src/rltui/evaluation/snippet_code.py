"""The lines of a snippet that restore a checkpoint with RLlib's own classes, and play one episode."""

import re
from typing import NamedTuple

from rltui.evaluation.client.training_runs import step_limit, trials_of
from rltui.evaluation.settings import EvaluationSettings
from rltui.export import snippets
from rltui.export.snippets import Code, literal
from rltui.model import Trial
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import join, parent_of

_NO_EVALUATION = "# Training had no evaluation workers, so this plays in its own env."


class Subject(NamedTuple):
    trial: Trial
    path: str
    names: list[str]
    """The entries of the checkpoint's folder."""
    training: Training
    settings: EvaluationSettings
    state_before_2_2: str | None
    """The name of the one file in which Ray saved everything before version 2.2."""

    @property
    def plays_evaluation(self) -> bool:
        return self.settings.env_from == "evaluation" or not self.training.has_env

    @property
    def version(self) -> tuple[int, ...]:
        """Return the version of Ray that wrote it. One that is not recorded is an old one."""
        recorded = self.trial.experiment.version or self.training.ray_version() or ""
        return tuple(map(int, re.findall(r"\d+", recorded)[:2]))

    @property
    def last_step(self) -> int:
        return self.settings.max_steps or step_limit([self.path], trials_of([self.path]).values())


def restore_and_play(subject: Subject) -> Code:
    if subject.state_before_2_2 is not None:
        return joined(_restore_before_2_2(subject, subject.state_before_2_2), _play_policies(subject))
    if subject.training.new_stack:
        return joined(_restore_modules(subject), _play_modules(subject))
    imports = ["from ray.rllib.algorithms.algorithm import Algorithm"]
    return joined((imports, ["algo = Algorithm.from_checkpoint(path)"]), _play_policies(subject))


def saved_config(subject: Subject) -> Code:
    """Load `config` as it stood at the checkpoint. `saved` also holds the algorithm's class."""
    training = subject.training
    imports = ["import pickle", "from ray.rllib.algorithms.algorithm_config import AlgorithmConfig"]
    file = "class_and_ctor_args" if training.new_stack else "algorithm_state"
    lines = [
        f'with open(f"{{path}}/{file}.pkl", "rb") as file:',
        "    saved = pickle.load(file)",
        'config = saved["ctor_args_and_kwargs"][0][0]' if training.new_stack else 'config = saved["config"]',
        "config = AlgorithmConfig.from_state(config) if isinstance(config, dict) else config.copy(False)",
    ]
    if "env_runner" in subject.names and (training.stage_changed or training.multi_agent):
        lines += [
            "# Callbacks may have changed the env runner's config, as a curriculum does.",
            'with open(f"{path}/env_runner/class_and_ctor_args.pkl", "rb") as file:',
            '    reached = pickle.load(file)["ctor_args_and_kwargs"][1]["config"]',
            "config.env_config, config.policy_mapping_fn = reached.env_config, reached.policy_mapping_fn",
            *(["config.policies_to_train = reached.policies_to_train"] if training.multi_agent else []),
        ]
    return imports, lines


def _restore_modules(subject: Subject) -> Code:
    """Restore on one CPU, since training's env runners, learners and GPUs need not exist here."""
    training, (imports, lines) = subject.training, saved_config(subject)
    if subject.plays_evaluation:
        lines += ["config = config.get_evaluation_config_object()"]
    if subject.settings.env:
        lines += [f"config.env, config.env_config = {literal(subject.settings.env)}, {{}}"]
    if subject.settings.env_config:
        lines += [f"config.env_config = {{**config.env_config, **{dict(subject.settings.env_config)!r}}}"]
    lines += ["config.env_runners(num_env_runners=0, num_envs_per_env_runner=1, num_gpus_per_env_runner=0)"]
    lines += [f"config.debugging(seed={subject.settings.seed})"]
    holder = next((name for name in ("env_runner", "eval_env_runner") if name in subject.names), "")
    if training.offline or subject.plays_evaluation or holder != "env_runner":
        return joined(
            (imports, lines),
            _runner_alone(subject, "" if "env_to_module_connector" in subject.names else holder),
        )
    lines += [
        "config.learners(num_learners=0, num_gpus_per_learner=0).evaluation(evaluation_num_env_runners=0)",
        "algo = Algorithm.from_checkpoint(path, config=config)",
        "runner = algo.env_runner",
    ]
    return [*imports, "from ray.rllib.algorithms.algorithm import Algorithm"], lines


def _runner_alone(subject: Subject, holder: str) -> Code:
    """Restore only what plays. An offline `Algorithm` would want its training data."""
    kind = "multi" if subject.training.multi_agent else "single"
    name = f"{kind.title()}AgentEnvRunner"
    module = "" if subject.training.multi_agent else "/default_policy"
    lines = [f"runner = {name}(config=config)"]
    lines += [f'runner.module.restore_from_path(f"{{path}}/learner_group/learner/rl_module{module}")']
    if holder or "env_to_module_connector" in subject.names:
        saved = f"{holder}/env_to_module_connector".lstrip("/")
        lines += [f'runner._env_to_module.restore_from_path(f"{{path}}/{saved}")']
    return [f"from ray.rllib.env.{kind}_agent_env_runner import {name}"], lines


def _play_modules(subject: Subject) -> Code:
    several = subject.training.multi_agent
    adding = [
        "    for agent in part.agent_episodes.values():",
        "        returns[agent.module_id] += float(agent.get_return())",
    ]
    return ["from collections import Counter"] if several else [], [
        "",
        "returns, steps = Counter(), 0" if several else "total = steps = 0",
        f"while steps < {subject.last_step}:  # in case the episode never ends",
        f"    part = runner.sample(num_timesteps=50, explore={subject.settings.explore})[0]",
        *(adding if several else ["    total += part.get_return()"]),
        "    steps += len(part)",
        "    if part.is_done:",
        "        break",
        'print(f"Played {steps} steps. '
        + ('Returns by policy: {dict(returns)}")' if several else 'Return: {total:g}")'),
    ]


def _restore_before_2_2(subject: Subject, state: str) -> Code:
    imports, params = snippets.local_path(
        "params", join(subject.trial.path or parent_of(subject.path), "params.pkl")
    )
    imports += ["import os", "import pickle", "import ray"]
    return [*imports, "from ray.tune.registry import get_trainable_cls"], [
        *params,
        'with open(params, "rb") as file:',
        "    config = pickle.load(file)",
        "ray.init(ignore_reinit_error=True)",
        f"algo = get_trainable_cls({literal(subject.trial.algorithm or '')})(config=config)",
        f"algo.restore(os.path.join(path, {literal(state)}))  # this Ray wants the file, not its folder",
    ]


def _play_policies(subject: Subject) -> Code:
    """Play with the algorithm's own workers, which know its filters, memories and agents."""
    group = "eval_env_runner_group" if subject.version >= (2, 32) else "evaluation_workers"
    wanted = subject.plays_evaluation or subject.training.offline
    if not (wanted and subject.training.evaluates):
        group = "env_runner_group" if subject.version >= (2, 32) else "workers"
    each = "foreach_env_runner" if subject.version >= (2, 42) else "foreach_worker"
    return [], [
        "",
        *([_NO_EVALUATION] if wanted and not subject.training.evaluates else []),
        "def play(worker):",
        f"    worker.foreach_policy(lambda one, _: one.config.update(explore={subject.settings.explore}))",
        "    steps = 0",
        f"    while worker.env is not None and steps < {subject.last_step}:",
        "        steps += worker.sample().count",
        "        for episode in worker.get_metrics():",
        '            return f"Played {episode.episode_length} steps. Return: {episode.episode_reward:g}"',
        '    return f"The episode had not ended after {steps} steps."',
        "",
        f"print(algo.{group}.{each}(play)[-1])",
    ]


def joined(*parts: Code) -> Code:
    return [line for part in parts for line in part[0]], [line for part in parts for line in part[1]]
