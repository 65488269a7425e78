"""Failures of imports, and of packages whose versions do not fit each other."""

from rltui.analysis.doctor.known_failures.entry import IN_LIBRARY, IN_RLLIB, IN_TRIAL, KnownFailure

_KNOWN = r"ray|gym|gymnasium|torch|tensorflow|keras|numpy|pandas|pyarrow|(pytorch_)?lightning|pettingzoo"
_FITTING_VERSIONS = (
    "Install the versions that the code was written for, or look up the name in the docs of yours. "
    "`pip check` lists the conflicts that packages declare."
)
_MISSING_NAME = KnownFailure(
    "missing-name",
    rf"^AttributeError: module '({_KNOWN})(\.[\w.]+)?' has no attribute|"
    rf"^ImportError: cannot import name '\w+' from '(({_KNOWN})['.]|.*{IN_LIBRARY})",
    "The installed package does not have that name. It is misspelled, or the code is for another version.",
    _FITTING_VERSIONS,
)

PACKAGES = (
    KnownFailure(
        "searcher-library",
        r"^AttributeError: '(?!\w*Search)|^(AssertionError|ImportError): .*must be installed",
        "The library behind this searcher is most likely missing, or is a version that this Ray does not "
        "support.",
        "Install it, in a version from about the time of your Ray's release.",
        frame=r"tune[/\\](suggest|search)[/\\](optuna|hyperopt|skopt|bayesopt|ax|bohb|nevergrad|hebo|zoopt)\b",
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
        "Upgrade the package in which it failed, or install a NumPy from before the name was removed.",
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
        "keras-3",
        r"A KerasTensor cannot be used as input|not (available|supported) (with|in) Keras 3",
        "RLlib's TensorFlow models need Keras 2, and TensorFlow 2.16 and later come with Keras 3.",
        'Install `"tensorflow<2.16"`, or set the config\'s `framework` to `"torch"`.',
        context=IN_RLLIB,
    ),
    KnownFailure(
        "built-for-another",
        r"Descriptors cannot (not )?be created directly|numpy\.\w+ size changed|undefined symbol: |"
        r"multiarray failed to import|version `(GLIBC|CXXABI)\w*_[\d.]+' not found",
        "A package was built for another version of a library that it uses, such as protobuf or NumPy.",
        "Upgrade the package in which it failed, or install an older version of that library. A fresh "
        "environment is often the quickest way.",
    ),
    KnownFailure(
        "stale-pickle",
        r"^AttributeError: Can't get attribute '\w+' on <module|unsupported pickle protocol|"
        r"^TypeError: (an integer is required \(got type bytes\)|code\(\) (takes|argument)|code expected at)|"
        r"Version mismatch: The cluster was started",
        "The process that wrote this data and the one that reads it have different code or versions.",
        "Use the same Python, Ray, packages and code on every node, and for saving and restoring.",
    ),
    KnownFailure(
        "missing-name",
        r"^ModuleNotFoundError: No module named '\w+\.[\w.]+'",
        "The package was found, but it has no such module. Most likely the code or a saved file is for "
        "another version of it, or another package has the same name.",
        _FITTING_VERSIONS,
    ),
    _MISSING_NAME,
    # In the user's own code, only the packages above are known not to be the user's.
    _MISSING_NAME._replace(
        pattern=r"^AttributeError: module '|^ImportError: cannot import name '\w+'(?! from partially)",
        frame=IN_LIBRARY,
    ),
    KnownFailure(
        "missing-package",
        r"^(ModuleNotFoundError: No module named '(tree|gymnasium|lz4|tensorboardX|pyarrow|fsspec|pandas)'|"
        r"ImportError: Can't import ray\.tune as some dependencies are missing)",
        "A package that Tune or RLlib needs is not installed.",
        'Install them with `pip install "ray[tune]"`, or `pip install "ray[rllib]"` for RLlib.',
        frame=r"ray[/\\](tune|rllib|train|air)[/\\].*\n +(import|from|raise) ",
    ),
    KnownFailure(
        "missing-package",
        r"^DependencyNotInstalled|Cannot find MuJoCo|missing MuJoCo|ROM is missing|Unable to find game",
        "The env needs a package, a simulator or a game's ROM that is not installed.",
        'Install it on every node, as with `pip install "gymnasium[atari]"` or `"gymnasium[mujoco]"`.',
    ),
    KnownFailure(
        "worker-import",
        r"^ModuleNotFoundError: No module named '(?P<module>\w+)'",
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
        "missing-package",
        r"^ModuleNotFoundError: No module named '(?P<module>\w+)'",
        "The Python that ran this cannot find $module.",
        "Install it in that environment, on every node. If it is your own code, add its folder to "
        "`PYTHONPATH`.",
    ),
    KnownFailure(
        "other-signature",
        r"^TypeError: (?P<function>[\w.<>]+)\(\) (got an unexpected keyword|takes .* positional argument|"
        r"missing \d+ required)",
        "A library called $function with arguments that do not fit it.",
        "If that is your function, give it the signature in the docs of the installed version. Otherwise "
        "check the options that you pass, and install versions of the packages that fit each other.",
        frame=IN_LIBRARY,
    ),
    KnownFailure(
        "other-signature",
        r"^TypeError: [\w.]+\(\) got an unexpected keyword argument (?P<name>'\w+')",
        "The installed Ray does not take $name in that call. It is misspelled, or is from another version.",
        _FITTING_VERSIONS,
        frame=r"\n[^(]*\b(ray\.init|tune\.run|Tuner|(Run|Tune|Scaling|Sync|Checkpoint|Failure)Config)\([^(]*$",
    ),
)
