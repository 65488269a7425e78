"""Failures in the use of Tune, and in the code that it runs."""

from rltui.analysis.doctor.known_failures.entry import IN_RLLIB, IN_TRIAL, KnownFailure
from rltui.analysis.doctor.resources import requested
from rltui.model import Trial

_NO_GPU = (
    r"No CUDA GPUs are available|no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|"
    r"deserialize object on a CUDA device but torch\.cuda\.is_available\(\) is False|"
    r"No supported gpu backend|Found 0 GPUs on your machine|is not a valid GPU id|your machine only has: \[\]"
)


def _has_no_gpu(trial: Trial) -> bool:
    return bool(trial.resources) and not requested(trial).get("GPU")


TUNE = (
    KnownFailure(
        "missing-metric",
        r"did not include the specified metric\(s\) `(?P<metric>[^`]+)` that `(?P<user>[^`]+)` expects",
        "$user needs the metric $metric, and a trial's result did not have it. $reported",
        "Use the same name in both places, with slashes for nested keys. If only some results have the "
        "metric, set `TUNE_DISABLE_STRICT_METRIC_CHECKING=1`.",
    ),
    KnownFailure(
        "missing-stop-metric",
        r"Stopping criteria (?P<metric>\S+) not provided in result",
        "`stop` names $metric, and a trial's result did not have it. $reported",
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
    KnownFailure(
        "no-best-trial",
        r"No best trial found for the given metric",
        "No trial has a value for that metric, so there is no best result.",
        "If the trials failed, fix that first. Otherwise check the name: `rltui show --all` lists the "
        "metrics.",
    ),
    KnownFailure(
        "report-call",
        r"^TypeError: report\(\) (got an unexpected keyword|missing 1 required)|"
        r"module 'ray\.tune' has no attribute 'report'|^DeprecationWarning: .{0,5}`?(ray\.)?t(une|"
        r"rain)\.report|`ray\.train\.\w+` (is deprecated when running|cannot be used outside)",
        "The trainable reports in the way of another Ray version. The call changed in 2.7, and again in "
        "2.43.",
        "In a Tune function, call $report. Take `get_checkpoint` and `Checkpoint` from the same module.",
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
        "missing-parameter",
        r"^KeyError: (?P<key>'\w+')",
        "The trial reads $key from its config, which has no such key.",
        "Check the spelling, and that the search space is passed to Tune.",
        context=r"""function_(?:trainable|runner)\.py[\s\S]*[ (=]config\[['"](\w+)['"]\].*\n"""
        r"(?: +[~^]+\n)?KeyError: '\1'",
    ),
    KnownFailure(
        "trainable-arguments",
        r"Unknown argument found in the Trainable function",
        "Tune calls a trainable with one argument, its config, and this function needs others.",
        "Make `config` its first argument, and pass the rest with `tune.with_parameters(trainable, "
        "data=data)`.",
    ),
    KnownFailure(
        "local-dir",
        r"^DeprecationWarning: .{0,40}`(RunConfig\()?local_dir",
        "This version of Ray no longer takes `local_dir`.",
        "Pass an absolute path as `storage_path` instead.",
    ),
    KnownFailure(
        "searcher-library",
        r"^AttributeError: '(?!\w*Search)|^(AssertionError|ImportError): .*must be installed",
        "The library behind this searcher is most likely missing, or is a version that this Ray does not "
        "support.",
        "Install it, in a version from about the time of your Ray's release.",
        context=r"tune[/\\](suggest|search)[/\\]"
        r"(optuna|hyperopt|skopt|bayesopt|ax|bohb|nevergrad|hebo|zoopt)\b.*\n( {4}.*\n)*\w+Error",
    ),
    KnownFailure(
        "pbt-with-searcher",
        r"Search algorithms cannot be used with",
        "This scheduler chooses the parameters itself, so it cannot have a searcher.",
        "Remove `search_alg`, or use a scheduler that only stops trials, such as ASHA.",
    ),
    KnownFailure(
        "trials-failed",
        r"^TuneError: .*Trials did not complete",
        "Some trials failed or were stopped. This exception does not say why.",
        "Run `rltui doctor` on the experiment's folder, which has each trial's own error.",
    ),
    KnownFailure(
        "grid-with-searcher",
        r"Grid search parameters cannot be automatically converted",
        "This searcher cannot use `tune.grid_search`.",
        "Use `tune.choice` for those values, or remove the searcher.",
    ),
    KnownFailure(
        "unknown-trainable",
        r"Unknown trainable: ",
        "Ray has no trainable of that name. RLlib has dropped many algorithms, such as A2C, DDPG and TD3.",
        "Check the spelling and that RLlib imports, or pass the function or class itself.",
    ),
)

CODE = (
    KnownFailure(
        "too-large",
        r"is too large \(\d+ MiB > FUNCTION_SIZE_ERROR_THRESHOLD",
        "The trainable refers to a large object, such as a data set, which Ray would have to send with its "
        "code.",
        "Load it inside the trainable, or pass it with `tune.with_parameters(trainable, data=data)`.",
    ),
    KnownFailure(
        "not-serializable",
        r"^(TypeError|PicklingError|AttributeError): .*([Cc]an(not|'t) pickle|not serializable, which|"
        r"Could not (serialize|pickle))",
        "Ray pickles the trainable, its config and all that they refer to, and one object cannot be pickled.",
        "Create that object inside the trainable. `ray.util.inspect_serializability(trainable)` finds it.",
        context=r"ray[/\\]cloudpickle[/\\]|inspect_serializability|trainable is not serializable",
    ),
    KnownFailure(
        "moved-module",
        r"^ModuleNotFoundError: No module named 'ray\.|^ImportError: cannot import name .* from 'ray[.']|"
        r"^AttributeError: module 'ray(\.\w+)*' has no attribute '(?!report')",
        "The code was written for another version of Ray, which has this name.",
        "Install the Ray that the code was written for, or look up the name in the docs of your version.",
    ),
    KnownFailure(
        "worker-import",
        r"^ModuleNotFoundError: No module named '(?P<module>[\w.]+)'",
        "The trial's process cannot import $module. It may have another working directory, `sys.path` or "
        "set of packages than your script.",
        "Install it on every node. If it is your own code, add its folder to `PYTHONPATH` before Ray starts, "
        'or send it with `ray.init(runtime_env={"working_dir": "."})`.',
        context=rf"{IN_TRIAL}|function_manager\.py",
    ),
    KnownFailure(
        "worker-import",
        r"The actor with name \w+ failed to (be imported|import on the worker)",
        "Ray's worker could not import the trainable, or something that it uses.",
        "The console shows the import's own error. Install what it misses on every node, or add your code's "
        "folder to `PYTHONPATH` before Ray starts.",
    ),
    KnownFailure(
        "missing-extra",
        r"^(ModuleNotFoundError: No module named '(tree|gymnasium|lz4|tensorboardX|pyarrow|fsspec|pandas)'|"
        r"ImportError: Can't import ray\.tune as some dependencies are missing)",
        "A package that Tune or RLlib needs is not installed.",
        'Install them with `pip install "ray[tune]"`, or `pip install "ray[rllib]"` for RLlib.',
        context=r"ray[/\\](tune|rllib|train)[/\\]",
    ),
    KnownFailure(
        "no-framework",
        r"Could not import (TensorFlow|PyTorch|tensorflow)|(TensorFlow|PyTorch) was specified as the",
        "RLlib is set to use a deep learning framework that is not installed.",
        "Install it, or set the config's `framework` to the one that you have.",
    ),
    KnownFailure(
        "numpy-version",
        r"module 'numpy' has no attribute '(bool8?|int|float|object|product)'|was removed in the NumPy 2",
        "The code uses a name that the installed NumPy has removed.",
        "Upgrade the package in which it failed, or install an older NumPy: 1.23 has all of these names.",
    ),
    KnownFailure(
        "lightning-packages",
        r"^ValueError: Expected a parent|must be a `LightningModule`",
        "This usually means that `lightning.pytorch` and `pytorch_lightning` are mixed. Their classes "
        "differ.",
        "Import the trainer, the module and the callbacks from the same one. Recent Rays build their "
        "callbacks on `lightning.pytorch` if that is installed.",
    ),
    KnownFailure(
        "stale-pickle",
        r"^AttributeError: Can't get attribute '(?P<name>\w+)' on <module",
        "A pickle refers to $name, which the code that loads it does not have.",
        "Use the same versions of Ray and of your code on every node, and for saving and restoring.",
    ),
    KnownFailure(
        "weights-only",
        r"Weights only load failed",
        "`torch.load` refused a file that holds more than tensors, as it does by default since PyTorch 2.6.",
        "If you trust the file, pass `weights_only=False`.",
    ),
    KnownFailure(
        "checkpoint-shapes",
        r"(?s)Error\(s\) in loading state_dict.*size mismatch",
        "The checkpoint is of a model with other layer sizes.",
        "Build the model with the config that the checkpoint was trained with. Under PBT, which copies "
        "checkpoints between trials, do not search over the model's shape.",
    ),
    KnownFailure(
        "mixed-devices",
        r"tensors (to|must) be on the same device|can't convert cuda:\d+ device type tensor to numpy",
        "One tensor is on the GPU, where the code needs it on the CPU, or the other way round.",
        "Move it with `.to(device)` or `.cpu()`, and keep a model's layers in `nn.Module` attributes so that "
        "they move with it. If only Ray's own code is involved, try a newer Ray.",
    ),
    KnownFailure(
        "nccl",
        r"NCCL error|Watchdog caught collective operation timeout",
        "The training workers could not exchange data. One of them may have failed, or the network did.",
        "Look for an earlier error in `rltui logs`. `NCCL_DEBUG=INFO` prints more, and "
        "`NCCL_SOCKET_IFNAME` chooses the network interface.",
    ),
    KnownFailure(
        "uneven-reports",
        r"Some workers returned results while others didn't",
        "Ray Train's workers did not all report the same number of times.",
        "Report from every worker, not only from rank 0.",
    ),
    KnownFailure(
        "no-gpu",
        _NO_GPU,
        "The trial asks for no GPU, so Ray hides the GPUs from it.",
        "Ask for one with $ask_for_gpu. A fraction lets trials share a GPU.",
        when=_has_no_gpu,
    ),
    KnownFailure(
        "no-gpu",
        _NO_GPU,
        "The process sees no GPU. Either it did not ask Ray for one, or CUDA does not work on its node.",
        "Check that it asks for one, as with $ask_for_gpu, and that `torch.cuda.is_available()` is true on "
        "that node outside Ray.",
        context=rf"{IN_TRIAL}|{IN_RLLIB}",
    ),
)
