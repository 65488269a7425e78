"""Failures of RLlib's envs, models and configs."""

from rltui.analysis.doctor.known_failures.entry import IN_RLLIB, KnownFailure

_GYMNASIUM_API = (
    "Subclass `gymnasium.Env`. Have `reset(self, *, seed=None, options=None)` return `obs, info`, and "
    "have `step` return `obs, reward, terminated, truncated, info`."
)

RLLIB = (
    KnownFailure(
        "env-not-found",
        r"(?i)^(NameNotFound|NamespaceNotFound|VersionNotFound|UnregisteredEnv|DeprecatedEnv)\b|"
        r"The env string you provided|No registered env with id|malformed environment ID|"
        r"is an invalid env specifier",
        "RLlib cannot find $env.",
        'Set `env` to one of these: a Gymnasium id with its version, like `"CartPole-v1"`; '
        'a name that you gave to `tune.register_env("name", lambda config: MyEnv(config))`; '
        "or the class `MyEnv` itself, not a string. Use `register_env` for your own env, because "
        "`gymnasium.register` in your script does not reach Ray's workers. An env of another package, such "
        "as Atari's, needs that package on every node.",
        "env-not-found",
        context=rf"{IN_RLLIB}|The env string you provided|is an invalid env specifier",
    ),
    KnownFailure(
        "invalid-numbers",
        r"to satisfy the constraint (Real|IndependentConstraint\(Real|Simplex)|"
        r"invalid multinomial distribution|probability tensor contains|[Pp]robabilities contain NaN|"
        r"Tensor had NaN|normal expects all elements of std",
        "The trial failed because the model's output was NaN or otherwise invalid.",
        "$divergence",
        "diverged",
    ),
    KnownFailure(
        "invalid-numbers",
        r"label value of (\d+) which is outside the valid range of \[0, \1\)",
        "TensorFlow sampled an action past the last one, most likely because the model's output was NaN.",
        "$divergence",
        "diverged",
        context=IN_RLLIB,
    ),
    KnownFailure(
        "old-gym-api",
        r"^ValueError: (too many|not enough) values to unpack \(expected 2",
        "The env's `reset` does not return two values, as RLlib needs it to. The old Gym API returned one.",
        _GYMNASIUM_API,
        frame=r"(rllib|gymnasium)[/\\].*\n.* = .*\.reset\(",
    ),
    KnownFailure(
        "old-gym-api",
        r"does not abide to the new gymnasium-style API|reset\(\) got an unexpected keyword argument "
        r"'(seed|options)'|not enough values to unpack \(expected 5, got 4\)|"
        r"must inherit from the gymnasium\.Env|number of values returned from .*must be 5|"
        r"Env must be of one of the following supported types.*gymnasium",
        "The env follows the old Gym API, and RLlib needs Gymnasium's.",
        _GYMNASIUM_API,
        context=IN_RLLIB,
    ),
    KnownFailure(
        "env-constructor",
        r"^TypeError: .*(__init__\(\) takes 1 positional argument but 2 were|"
        r"(<lambda>|creator)\(\) takes 0 positional arguments but 1 was)",
        "RLlib passes the env's class or creator one argument, the `env_config`, and it takes none.",
        'Write `def __init__(self, config=None)`, or use `tune.register_env("name", lambda config: '
        "MyEnv())`.",
        context=r"env_creator|environment creator",
    ),
    KnownFailure(
        "observation-space",
        r"(?s)^ValueError: \(?'?Observation.*outside (given space|expected value range)|"
        r"^ValueError: The observation collected from env\.\w+.{0,40} was not contained within",
        "The env returned an observation that its `observation_space` does not contain.",
        "Compare their shapes, dtypes and bounds. Assert `self.observation_space.contains(obs)` in `reset` "
        "and `step` to find the first that differs.",
    ),
    KnownFailure(
        "observation-space",
        r"The two structures don't have the same|Output array is the wrong shape|"
        r"all input arrays must have the same shape|could not broadcast input array",
        "The env's observation does not have the shape or nesting of its `observation_space`.",
        "Assert `self.observation_space.contains(obs)` in `reset` and `step` to find the first that differs.",
        context=r"in (check_shape|convert_element_to_space_type)|self\._?observations = concatenate\(",
    ),
    KnownFailure(
        "action-space",
        r"^AttributeError: '\w+' object has no attribute 'n'",
        "DQN needs a Discrete action space, and this env has another kind.",
        "Make the actions discrete, or use an algorithm such as PPO or SAC.",
        context=r"dqn_catalog\.py",
    ),
    KnownFailure(
        "no-encoder",
        r"No default encoder config for obs space",
        "RLlib's default model takes only a flat Box or an image, and the observation is neither.",
        "Flatten it, as `gymnasium.wrappers.FlattenObservation(env)` does, or write your own RLModule.",
    ),
    KnownFailure(
        "conv-filters",
        r"No default (CNN )?configuration for obs shape",
        "RLlib takes an observation of this shape for an image, and has no filters for its size.",
        "If it is not an image, flatten it. Otherwise resize it to 84×84, or set the model's `conv_filters`.",
    ),
    KnownFailure(
        "action-space",
        r"^UnsupportedSpaceException: Action space .* is not supported for (?P<algorithm>\w+)",
        "$algorithm cannot use this kind of action space.",
        "Change the space or the algorithm: DQN needs a Discrete space, and PPO takes the most kinds. In a "
        "multi-agent env, give each policy its own agent's space, not the dict of all.",
    ),
    KnownFailure(
        "old-stack-setting",
        r"Cannot use `\w+` option with (the new API stack|RLModule API)|exploration_config can not be set|"
        r"'(Single|Multi)AgentEnvRunner' object has no attribute '(get_policy|policy_map|foreach_\w+)'",
        "The code uses a setting or a call of RLlib's old API stack, and the new stack is on.",
        "Port it to an RLModule, which `algo.get_module()` returns, or switch to the old stack with "
        "$old_stack.",
    ),
    KnownFailure(
        "unknown-setting",
        r"Unknown config parameter|^(ValueError|DeprecationWarning): `[^\n]+` has been deprecated|"
        r"^TypeError: (\w+Config\.\w+|training|rollouts|env_runners|resources)\(\) got an unexpected keyword",
        "This version of RLlib does not have that name. It is misspelled, or was renamed or removed.",
        "Use the name that the message gives, or look it up in the docs of your Ray version.",
        context=rf"{IN_RLLIB}|Unknown config parameter|\w+Config\.\w+\(\)",
    ),
    KnownFailure(
        "batch-sizes",
        r"minibatch_size` \(\d+\) must be <= |Your desired `\w*train_batch_size`.*cannot be achieved",
        "The batch sizes do not fit each other. A search that samples them separately can cause this.",
        'Keep the minibatch no larger than the train batch, and set `rollout_fragment_length` to `"auto"`.',
    ),
    KnownFailure(
        "agent-after-done",
        r"must only contain steps from a single trajectory|that is already done|agent is already done|"
        r"but still received data in a following step",
        "The env most likely returned data for an agent that it had already marked as done.",
        'Leave such an agent out of later steps, and set `"__all__"` when the episode is over.',
        context=IN_RLLIB,
    ),
    KnownFailure(
        "multi-agent-step",
        r"^KeyError: '__all__'|'__all__'.* must be included|Key set for \w+ .*must be|but did NOT receive",
        "The dicts that the multi-agent env's `step` returns lack a key, or do not fit each other.",
        'Put `"__all__"` in those of terminated and truncated. Give an agent that acted a reward and a last '
        "observation, and give infos only with an observation.",
        context=IN_RLLIB,
    ),
    KnownFailure(
        "invalid-reward",
        r"Reward should be finite scalar|must return (a )?rewards? that (is|are) integer or float",
        "The env returned a reward that is not a single finite number.",
        "Return a float. If it is NaN, check whether the action that the env got was NaN already.",
    ),
    KnownFailure(
        "learner-thread",
        r"The learner thread died|Error raised reading from queue",
        "RLlib's learner thread failed. This exception is only the effect.",
        "Look for that thread's own traceback in $output, just before this one.",
    ),
    KnownFailure(
        "unknown-policy",
        r"not in policy map|not found in this PolicyMap|returned invalid policy id|"
        r"^KeyError: 'default_policy'",
        "RLlib was asked for a policy that the config does not have.",
        "Have `policy_mapping_fn` return only ids that are in `policies`. With ids of your own, pass one to "
        "each call that takes a `policy_id`.",
        context=IN_RLLIB,
    ),
    KnownFailure(
        "mapping-arguments",
        r"^TypeError: [\w.<>]+\(\) (got an unexpected keyword|takes .* positional|missing \d+ required)",
        "`policy_mapping_fn` does not take the arguments that this RLlib passes.",
        "Define it as `lambda agent_id, *args, **kwargs: ...`, which suits every version.",
        frame=r"rllib[/\\].*\n.*_mapping_fn\(",
    ),
    KnownFailure(
        "single-or-multi-agent",
        r"is not a subclass of BaseEnv, MultiAgentEnv|if your setup is not multi-agent|"
        r"The passed env is not a MultiAgentEnv",
        "The env and the config disagree on whether there are several agents.",
        "For several, subclass `MultiAgentEnv` or use RLlib's PettingZoo wrappers, and set `policies` and "
        "`policy_mapping_fn`. For one, use a `gymnasium.Env` and set neither.",
    ),
    KnownFailure(
        "no-env",
        r"RolloutWorker has no `input_reader` object|`observation_space` not provided in PolicySpec",
        "RLlib has no env to work with in this process.",
        "Set `env` in the config, and give that env an `observation_space` and an `action_space`. "
        "With $no_runners, the main process creates one too.",
    ),
    KnownFailure(
        "no-samples",
        r"The batch for module_id \S+ is empty|No samples returned from remote workers",
        "The env runners returned no samples. They were too slow, or they failed.",
        "Look for their errors in $output. For a slow env, raise `sample_timeout_s` or lower "
        "`rollout_fragment_length`.",
    ),
    KnownFailure(
        "renamed-result",
        r"^KeyError: 'episode_(reward|return)_mean'",
        "The result has no such key at that level. RLlib's versions name and nest the return differently.",
        'Recent Rays have it in `result["env_runners"]["episode_return_mean"]`, once an episode has ended.',
    ),
    KnownFailure(
        "no-gpu",
        r"^IndexError: list index out of range",
        "RLlib was told to use a GPU, and found none in this process.",
        "Check that `torch.cuda.is_available()` is true on that node, or set `num_gpus` to 0.",
        frame=r"self\.device = self\.devices\[0\]",
    ),
    KnownFailure(
        "no-env-runner",
        r"^IndexError: list index out of range",
        "No env runner started. This IndexError is only the effect, and their own error is in the console.",
        "Look for the first traceback in $output. With $no_runners, the trial creates "
        "the env itself and fails with that error.",
        frame=r"in (get_spaces|_get_spaces_from_remote_worker)\b",
    ),
)
