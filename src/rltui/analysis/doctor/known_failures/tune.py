"""Failures in the use of Tune."""

from rltui.analysis.doctor.known_failures.entry import IN_TRIAL, KnownFailure

_NO_BEST_TRIAL = KnownFailure(
    "no-best-trial",
    r"No best trial found for the given metric",
    "No trial has a value for that metric, so there is no best result.",
    "If the trials failed, fix that first. Otherwise check that the metric is not always NaN, and its "
    "name: `rltui show --all PATH` lists the metrics.",
)

TUNE = (
    KnownFailure(
        "no-reset-config",
        r"reuse requires reset_config\(\)",
        "`reuse_actors=True` hands one trial's actor to the next, and this Trainable cannot be reset.",
        "Give it a `reset_config` that applies the new config and returns True, or set `reuse_actors=False`.",
    ),
    KnownFailure(
        "missing-metric",
        r"did not include the specified metric\(s\) `(?P<metric>[^`]+)` that `(?P<user>[^`]+)` expects",
        "$user needs the metric $metric, and a trial's result did not have it. $reported",
        "Use the same name in both places, with slashes for nested keys. If only some results have the "
        "metric, set `TUNE_DISABLE_STRICT_METRIC_CHECKING=1`.",
    ),
    KnownFailure(
        "missing-metric",
        r"(Stopping criteria|Cannot find (metric|time_attr)) (?P<metric>\S+) "
        r"(not provided )?in (trial )?result",
        "`stop` or the scheduler needs $metric, and a trial's result did not have it. $reported",
        "Use a name that the results have, with slashes for nested keys.",
    ),
    KnownFailure(
        "no-metric",
        r"has no attribute 'metric_op'|"
        r"has been instantiated without a valid `metric`|"
        r"but the `metric` \(.*\) or `mode` .* have not been set|To fetch the `best_\w+`, pass a `metric`|"
        r"No (metric|mode) is provided|No `(metric|mode)` has been passed",
        "Tune has not been told which metric to compare trials by, or in which direction.",
        "Pass `metric` and `mode` to $tune_options.",
    ),
    KnownFailure(
        "metric-twice",
        r"You passed a `metric` or `mode` argument to .* already instantiated",
        "The metric and mode are given twice.",
        "Pass them only to $tune_options, and not to the scheduler, the searcher or the reporter.",
    ),
    _NO_BEST_TRIAL,
    _NO_BEST_TRIAL._replace(
        pattern=r"'NoneType' object has no attribute '(config|last_result|trial_id)'",
        frame=r"\n.*best_trial\.",
    ),
    KnownFailure(
        "outside-of-training",
        r"cannot be used outside of a Ray Train|TrainFnUtils has not been initialized|^SessionMisuseError",
        "A function of `ray.train` was called outside a Ray Train worker.",
        "Call it in the function that you give to the trainer. In a Tune function, call $report, and take "
        "`get_checkpoint` and `get_context` from the same module.",
    ),
    KnownFailure(
        "report-call",
        r"^TypeError: report\(\) (got an unexpected keyword|missing 1 required)|"
        r"module 'ray\.(tune|train)' has no attribute 'report'|"
        r"^DeprecationWarning: .{0,5}`?(ray\.)?t(une|rain)\.report|"
        r"`ray\.train\.\w+` is deprecated when running",
        "The trainable reports in the way of another Ray version. The call has changed more than once.",
        "In a Tune function, call $report. From Ray 2.7 on, take `get_checkpoint` and `Checkpoint` from the "
        "same module.",
    ),
    KnownFailure(
        "no-result",
        r"Invalid return or yield value|ran until completion without reporting results",
        "The trainable did not give Tune a result that it can read.",
        "Return a dict of metrics, or call $report. Save a model in a checkpoint, and do not return it.",
    ),
    KnownFailure(
        "main-thread",
        r"signal only works in main thread|There is no current event loop in thread",
        "Tune runs a function trainable in a thread of its own, and this code needs the main thread.",
        'For Lightning under Slurm, set `os.environ["SLURM_JOB_NAME"] = "bash"` in the trainable. For '
        "asyncio, set a new event loop there. A `Trainable` class runs in the main thread.",
        context=IN_TRIAL,
    ),
    KnownFailure(
        "checkpoint-dir",
        r"^DeprecationWarning: .{0,40}`(tune\.)?checkpoint_dir`|has no attribute 'checkpoint_dir'",
        "Ray 2.7 removed the `checkpoint_dir` argument and `tune.checkpoint_dir`.",
        "Save to a folder of your own, and add `checkpoint=Checkpoint.from_directory(folder)` to $report.",
    ),
    KnownFailure(
        "checkpoint-frequency",
        r"'checkpoint_(frequency|freq|at_end)' cannot be (set|used)|You passed `checkpoint_(frequency|"
        r"at_end)=",
        "Tune cannot make a function save a checkpoint. Only the function can do that.",
        "Remove that option, and report a checkpoint from the function whenever you want one.",
    ),
    KnownFailure(
        "unresolved-space",
        r"^(TypeError|AttributeError|ValueError): .*('(Float|Integer|Categorical)'|"
        r"ray\.tune\.(search\.)?sample\.(Float|Integer|Categorical))",
        "The code got a search space, such as `tune.uniform(...)`, where it needs a sampled value.",
        "Put search spaces only in the config that you give to Tune, as values of plain dicts and lists, and "
        "read the values from the trainable's `config` argument.",
        when=lambda trial: "pandas" not in (trial.error or ""),  # It has a Categorical too.
    ),
    KnownFailure(
        "float-for-integer",
        r"'(numpy\.)?float\d*' object cannot be interpreted as an integer|"
        r"should be a positive integer value, but got \w+=\d+\.|must be tuple of ints.* (of type |got )float",
        "The code needs an integer, and got a float.",
        "If the value is a parameter, sample it with `tune.randint` or `tune.choice`, or wrap it in `int`. "
        "`tune.uniform`, `tune.quniform` and BayesOpt give floats.",
        context=IN_TRIAL,
    ),
    KnownFailure(
        "missing-parameter",
        r"^KeyError: (?P<key>'\w+')",
        "The trial reads $key from its config, which has no such key.",
        "Check the spelling, and that the search space is passed to Tune.",
        context=r"""function_(?:trainable|runner)\.py[\s\S]*[ (=]config\[['"](\w+)['"]\].*\n"""
        r"(?: +[~^]+\n)?KeyError: '\1'",
    ),
    KnownFailure(
        "trainable-arguments",
        r"Unknown argument found in the Trainable function|"
        r"^TypeError: (?!\S*__init__)[\w.<>]+\(\) "
        r"(missing \d+ required|takes \d+ positional|got (an unexpected|multiple))",
        "The trainable's arguments are not those that Tune calls it with.",
        "Make `config` its first argument, and pass each of the others by name with "
        "`tune.with_parameters(trainable, data=data)`.",
        frame=r"ray[/\\]tune[/\\](trainable[/\\](util|function_trainable)|function_runner)\.py",
    ),
    KnownFailure(
        "local-dir",
        r"^DeprecationWarning: .{0,40}`(RunConfig\()?local_dir",
        "This version of Ray no longer takes `local_dir`.",
        "Pass an absolute path as `storage_path` instead.",
    ),
    KnownFailure(
        "removed-option",
        r"^DeprecationWarning: ",
        "This version of Ray has removed that option or call.",
        "Use what the message names instead, or install the Ray that the code was written for.",
        frame=r"ray[/\\](tune|train|air)[/\\]",
    ),
    KnownFailure(
        "trials-failed",
        r"^TuneError: .*Trials did not complete",
        "Some trials failed or were stopped. This exception does not say why.",
        "Run `rltui doctor` on the experiment's folder, which has each trial's own error.",
    ),
    KnownFailure(
        "searcher-does-not-fit",
        r"Grid search parameters cannot be automatically converted|does not support parameters of type|"
        r"Search algorithms cannot be used with|was already instantiated with a search space",
        "This searcher does not work with that search space or scheduler.",
        "Give the space only to Tune, with `tune.choice` for a grid; BayesOpt takes only ranges of floats. "
        "PBT and PB2 take no searcher. Without `search_alg`, every space works.",
    ),
    KnownFailure(
        "unknown-trainable",
        r"Unknown trainable: ",
        "Ray has no trainable of that name. RLlib has dropped many algorithms, such as A2C, DDPG and TD3.",
        "Check the spelling and that RLlib imports, or pass the function or class itself.",
    ),
    KnownFailure(
        "too-large",
        r"is too large \(\d+ MiB > FUNCTION_SIZE_ERROR_THRESHOLD|too large for grpc resource limit",
        "The trainable refers to a large object, such as a data set, which Ray would have to send with its "
        "code.",
        "Load it inside the trainable, or pass it with `tune.with_parameters(trainable, data=data)`.",
    ),
    KnownFailure(
        "too-large",
        r"Broken pipe|Connection reset by peer|Protocol wrong type",
        "Redis closed the connection while Ray sent it the trainable, most likely because that refers to a "
        "large object.",
        "Load that inside the trainable, or pass it with `tune.with_parameters(trainable, data=data)`.",
        context=r"(tune[/\\]registry|function_manager)\.py[\s\S]*redis[/\\]connection\.py",
    ),
    KnownFailure(
        "not-serializable",
        r"^(Type|Pickling|Attribute|Value)Error: .*([Cc]an(not|'t) (be )?pickle|not serializable, which|"
        r"Could not (serialize|pickle))",
        "Ray pickles the trainable, its config and all that they refer to, and one object cannot be pickled.",
        "Create that object inside the trainable. `ray.util.inspect_serializability(trainable)` finds it.",
        context=r"ray[/\\]cloudpickle[/\\]|inspect_serializability|trainable is not serializable",
    ),
)
