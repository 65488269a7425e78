"""The settings of an evaluation, and the keys under which its results are stored."""

import hashlib
import importlib.util
import json
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rltui.evaluation.race.tolerance import Tolerance
from rltui.evaluation.worker.script_command import ScriptCommand
from rltui.model import Mode, UsageError
from rltui.userdata.evaluations import scored_by
from rltui.userdata.files import digest
from rltui.userdata.records import RETURN, Conditions

CODE_NOTICE = "Restoring a checkpoint runs code from it: evaluate only checkpoints that you trust."
ENV_CONFIG_ADVICE = """Write it as '{"length": 8}'."""
ENV_SOURCES = ("training", "evaluation")
DEFAULT_EPISODES = 20
DEFAULT_SECONDS = 60.0
DEFAULT_TOLERANCE = "5%"
_FRESH_SEEDS = 1_000_000
SEED_LIMIT = 2**32  # numpy rejects larger seeds.
_SCRIPT_SUFFIXES = (".py", ".sh", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")
"""Other files that a command names may be its output, which changes with every run."""


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings:
    episodes: int | None = None
    """In a race, the most that one checkpoint plays. Without it, a race plays until it is settled."""
    seconds: float | None = None
    """A race's time for playing. See `time_limit` for the default."""
    tolerance: str | float = DEFAULT_TOLERANCE
    """How close to the best is good enough: a percentage, or a number in the score's units."""
    seed: int = 0
    """The seed of the first episode. Later episodes count up from it."""
    explore: bool = False
    max_steps: int | None = None
    """Cut an episode here and count its return so far."""
    timeout: float = 600.0
    """How many seconds a checkpoint may play without finishing an episode."""
    python: str | None = None
    """The interpreter, or virtual environment, to play in."""
    imports: Sequence[str] = ()
    """Modules or files to import first."""
    script: str | None = None
    """The training script with its flags, to run until it has registered the env and models."""
    env_from: Literal["training", "evaluation"] = "training"
    policy: str | None = None
    """The policy to score in a multi-agent run. By default, all that were trained."""
    score: str = RETURN
    """What an episode scores: `return`, `length` or `info.KEY`."""
    env: str | None = None
    env_config: Mapping[str, Any] | None = None
    """Overrides keys of the saved config. With a different `env` it is the whole config."""
    command: str | None = None
    """A command that prints the score of `{path}` for `{seed}`, used instead of RLlib."""
    mode: Mode = "max"
    """Whether a higher or a lower score is better."""
    workers: int | None = None
    address: str | None = None
    """A Ray cluster to play on."""
    cache: bool = True
    """False plays every episode again."""
    store: bool = True
    """False leaves the stored results, and so what `-m played` picks, as they are."""
    ignore_version: bool = False
    low_priority: bool = False
    """Play only with the CPU time that training leaves free."""

    def __post_init__(self) -> None:
        for name in ("episodes", "max_steps", "workers"):
            amount = getattr(self, name)
            if amount is not None and (not isinstance(amount, int) or amount < 1):
                flag = f"--{name.replace('_', '-')}"
                raise UsageError(f"{flag} is {amount!r}.", "Give a whole number from 1 up.")
        if not isinstance(self.seed, int) or not 0 <= self.seed <= SEED_LIMIT - self.fixed_episodes:
            advice = f"Every episode's seed must be from 0 to {SEED_LIMIT - 1}."
            raise UsageError(f"--seed is {self.seed!r}.", advice)
        if not self.timeout > 0:
            raise UsageError(f"--timeout is {self.timeout!r}.", "Give a number of seconds above 0.")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise UsageError(f"--seconds is {self.seconds!r}.", "Give a number of seconds above 0.")
        Tolerance.parse(self.tolerance)
        if self.mode not in ("max", "min"):
            raise UsageError(f"--mode is {self.mode!r}.", "Give max or min.")
        imports = (self.imports,) if isinstance(self.imports, str) else tuple(self.imports)
        object.__setattr__(self, "imports", imports)
        try:
            json.dumps({**(self.env_config if self.env_config is not None else {})}, sort_keys=True)
        except (TypeError, ValueError):
            raise UsageError("--env-config is not a JSON object.", ENV_CONFIG_ADVICE) from None
        if self.env_from not in ENV_SOURCES:
            raise UsageError(f"--env-from is {self.env_from!r}.", "Give training or evaluation.")
        if not re.fullmatch(r"return|length|info\..+", str(self.score)):
            raise UsageError(
                f"--score is {self.score!r}.", "Give return, length or info.KEY, such as info.is_success."
            )
        if (self.address or "").startswith("ray://"):
            cause = "Ray Client (ray://) cannot stream a task's results, so rltui cannot play through it."
            raise UsageError(cause, "Run rltui on a node of the cluster, with --address auto.")
        if self.script is not None:
            parse_script(self.script)
        if self.command is not None:
            self._check_command()

    def _check_command(self) -> None:
        example = "Write it as 'python test.py {path} {seed}'."
        try:
            words = self.command_words
        except ValueError as error:
            raise UsageError(f"The command cannot be split into words: {error}.", example) from None
        if not any("{path}" in word for word in words):
            raise UsageError("The command has no {path}, so every checkpoint would score the same.", example)
        if self.explore or self.max_steps or self.env or self.env_config:
            raise UsageError(
                "--explore, --max-steps, --env and --env-config do not apply to a --command.",
                "Pass them to your script inside the command.",
            )
        if self.script or self.policy or self.env_from != "training" or self.score != RETURN:
            cause = "--script, --env-from, --policy and --score do not apply to a --command."
            raise UsageError(cause, "The command's last line is the score.")

    @property
    def fixed_episodes(self) -> int:
        """Return how many episodes a checkpoint plays where no race decides that."""
        return self.episodes or DEFAULT_EPISODES

    def seed_of(self, episode: int, fresh: bool = False) -> int:
        """Return an episode's seed. The `fresh` ones, which score a timed race's winner, lie far off."""
        return (self.seed + fresh * _FRESH_SEEDS + episode) % SEED_LIMIT

    def seeds(self, count: int, fresh: bool = False) -> list[int]:
        return [self.seed_of(episode, fresh) for episode in range(count)]

    @property
    def time_limit(self) -> float:
        """Return a race's seconds for playing. With `episodes` there is no limit unless one is given."""
        return self.seconds or (math.inf if self.episodes else DEFAULT_SECONDS)

    def is_timed(self, entrants: int) -> bool:
        """Return whether this many checkpoints race against the clock, and not for a number of episodes."""
        return entrants > 1 and self.time_limit < math.inf

    @property
    def has_own_direction(self) -> bool:
        """Return whether `mode` is the score's, which need not be that of the experiment's metric."""
        return self.command is not None or self.score != RETURN or self.mode == "min"

    @property
    def command_words(self) -> list[str]:
        return [os.path.expanduser(word) for word in shlex.split(self.command or "", posix=os.name != "nt")]

    @property
    def label(self) -> str:
        if self.command is not None:
            return self.command
        parts = ["exploring" if self.explore else "greedy"]
        if self.score != RETURN:
            parts.insert(0, self.score)
        if self.policy:
            parts.append(f"policy {self.policy}")
        if self.env_from == "evaluation":
            parts.append("evaluation env")
        if self.env:
            parts.append(f"on {self.env}")
        if self.env_config:
            parts.append(json.dumps({**self.env_config}))
        if self.max_steps:
            parts.append(f"up to {self.max_steps} steps")
        return ", ".join(parts)


@dataclass(frozen=True)
class WorkerSetup:
    """The interpreter and code that a worker runs. A worker is reused only for an equal setup."""

    python: str
    imports: tuple[str, ...]
    """Absolute paths where they are the user's own files, else module names."""
    code: str
    """A digest of those files, and of the user's module that holds `EvaluationSettings.env`."""
    folder: str
    address: str | None
    for_command: bool
    script: str | None = None
    """The script's command, with absolute paths."""
    low_priority: bool = False

    @classmethod
    def of(cls, settings: EvaluationSettings) -> "WorkerSetup":
        imports = tuple(map(_resolve_import, settings.imports))
        sources: list[object] = [
            _source_digest(Path(name)) if os.path.isabs(name) else [name, _module_digest(name)]
            for name in imports
        ]
        if settings.env and (env_source := _module_digest(settings.env)):
            sources.append(env_source)
        script = None if settings.script is None else parse_script(settings.script)
        if script is not None:
            sources += [script.text(), *(_source_digest(Path(file)) for file in script.setting_files())]
        python = _interpreter(settings.python or (script and _scripts_python(script)))
        for_command, text = settings.command is not None, script and script.text()
        code, folder = digest(sources), os.getcwd()
        return cls(python, imports, code, folder, settings.address, for_command, text, settings.low_priority)


def direction(
    mode: Mode | None, *, command: str | None, score: str | None, metric: str | None = None
) -> Mode:
    """Return whether a higher or a lower score wins.

    `--mode min` may be meant for `--metric`, as in `-m loss --mode min`. So it makes the lowest return win
    only with `--score return` and no metric.
    """
    scores_return = command is None and score in (None, RETURN)
    if mode == "min" and scores_return and (score is None or metric is not None):
        return "max"
    return mode or "max"


def parse_env_config(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (RecursionError, ValueError) as error:
        raise UsageError(f"--env-config is not JSON: {error}.", ENV_CONFIG_ADVICE) from None


def parse_script(text: str) -> ScriptCommand:
    """Return the command that `--script` names, or raise `UsageError`."""
    example = "Write it as 'train.py --flag 3'."
    try:
        script = ScriptCommand.parse(text)
    except ValueError as error:
        raise UsageError(f"The script's command cannot be used: {str(error).lower()}.", example) from None
    if not os.path.isdir(script.folder):
        raise UsageError(f"The script's folder {script.folder} does not exist.", "Check the path after `cd`.")
    if script.file and not os.path.isfile(script.file):
        raise UsageError(
            f"There is no script {script.file}.", "Check the path, and quote one that has spaces."
        )
    if script.file and script.file.endswith((".ipynb", ".sh", ".sbatch", ".slurm")):
        advice = "Name the Python file that it runs; `jupyter nbconvert --to script` makes one of a notebook."
        raise UsageError(f"{script.file} is not a Python script.", advice)
    return script


def _scripts_python(script: ScriptCommand) -> str | None:
    """Return the interpreter in the command. A plain `python` means this one, if it has Ray."""
    is_plain = script.python is not None and not os.path.isabs(script.python)
    return None if is_plain and importlib.util.find_spec("ray") else script.python


def conditions_of(settings: EvaluationSettings, setup: WorkerSetup) -> Conditions:
    """Return the keys under which episodes played with these settings are stored."""
    words = settings.command_words
    command = (words, _script_digests(words), setup.folder) if words else None
    env_config = {**(settings.env_config or {})}
    flags = list(ScriptCommand.parse(setup.script).arguments) if setup.script else []
    # Settings that 1.0 lacks count only when they are used, so that its results keep their keys.
    newer = [settings.env_from == "evaluation", settings.policy, flags]
    group = digest(
        [
            settings.explore,
            settings.max_steps,
            settings.env,
            env_config,
            command,
            *(newer if any(newer) else ()),
        ]
    )
    conditions = Conditions(digest([group, setup.python, setup.code]), group, settings.label, settings.mode)
    return scored_by(settings.score, conditions)


def _interpreter(given: str | None) -> str:
    if not given:
        return sys.executable
    path = os.path.expanduser(given)
    if os.path.isdir(path):
        path = os.path.join(path, "Scripts" if os.name == "nt" else "bin", "python")
    # Do not resolve links: a virtual environment's python links to the base interpreter.
    return os.path.abspath(shutil.which(path) or path)


def _resolve_import(name: str) -> str:
    path = os.path.expanduser(name)
    if path.endswith(".py") or os.sep in path or os.path.isfile(os.path.join(path, "__init__.py")):
        return os.path.abspath(path)
    return os.path.abspath(f"{path}.py") if os.path.isfile(f"{path}.py") else name


def _script_digests(words: list[str]) -> list[list[str]]:
    """Return digests of a command's program, its script or `-m` module, and its config files."""
    digests = []
    for place, (before, word) in enumerate(zip(["", *words], words, strict=False)):
        file = word.partition("=")[2] if word.startswith("-") else word
        is_run = (place == 0 and os.sep in word) or (place == 1 and file == word)
        if before == "-m":
            digests.append(_module_digest(word))
        elif file.endswith(_SCRIPT_SUFFIXES) or (is_run and os.path.isfile(file)):
            digests.append(_source_digest(Path(file)))
    return digests


def _module_digest(name: str) -> list[str]:
    """Return digests of the module or package in the working folder that a dotted name refers to."""
    top, *rest = re.split("[.:]", name)
    if not top.isidentifier():
        return []
    if os.path.isfile(os.path.join(top, "__init__.py")):
        return _source_digest(Path(top))
    # A folder without __init__.py may hold anything, so only the named module is hashed.
    files = (Path(*[top, *rest][: depth + 1]) for depth in range(len(rest) + 1))
    return [found for file in files for found in _source_digest(Path(f"{file}.py"))]


def _source_digest(path: Path) -> list[str]:
    """Return digests of a file or a folder's Python files, so that an edit invalidates stored scores."""
    try:
        files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
        return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    except (OSError, ValueError):
        return []
