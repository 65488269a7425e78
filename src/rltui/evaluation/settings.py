"""How to evaluate, and which stored results that makes reusable."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rltui.model.errors import UsageError
from rltui.model.experiment import Mode
from rltui.userdata.evaluations import digest
from rltui.userdata.records import Conditions

CODE_NOTICE = "Restoring a checkpoint runs code from it: evaluate only checkpoints that you trust."
_SEED_LIMIT = 2**32
"""numpy takes no larger one."""
_SCRIPT_SUFFIXES = (".py", ".sh", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")
"""Any other file that a command names may be its output, which changes with every run."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    episodes: int = 20
    """In a race, the most that one checkpoint plays."""
    seed: int = 0
    """The first episode's seed; each next one is one more."""
    explore: bool = False
    max_steps: int | None = None
    """Cut an episode here and count its return so far."""
    timeout: float = 600.0
    """The seconds that a checkpoint may go without finishing an episode."""
    python: str | None = None
    """The interpreter, or virtual environment, to play in."""
    imports: Sequence[str] = ()
    """Modules or files to import first."""
    env: str | None = None
    env_config: Mapping[str, Any] | None = None
    """Laid over the saved one; with another `env`, used alone."""
    command: str | None = None
    """Scores `{path}` for `{seed}` in place of RLlib."""
    mode: Mode = "max"
    """Which way a command's score is better. Without a command it is `max`, as for any return."""
    workers: int | None = None
    address: str | None = None
    """A Ray cluster to play on."""
    cache: bool = True
    """False plays every episode again."""
    ignore_version: bool = False

    def __post_init__(self) -> None:
        for name in ("episodes", "max_steps", "workers"):
            amount = getattr(self, name)
            if amount is not None and (not isinstance(amount, int) or amount < 1):
                raise UsageError(
                    f"--{name.replace('_', '-')} is {amount!r}.", "Give a whole number from 1 up."
                )
        if not isinstance(self.seed, int) or not 0 <= self.seed <= _SEED_LIMIT - self.episodes:
            raise UsageError(
                f"--seed is {self.seed!r}.", f"Every episode's seed must be from 0 to {_SEED_LIMIT - 1}."
            )
        if not self.timeout > 0:
            raise UsageError(f"--timeout is {self.timeout!r}.", "Give a number of seconds above 0.")
        if self.mode not in ("max", "min"):
            raise UsageError(f"--mode is {self.mode!r}.", "Give max or min.")
        imports = (self.imports,) if isinstance(self.imports, str) else tuple(self.imports)
        object.__setattr__(self, "imports", imports)
        self._check_env_config()
        if self.command is None:
            object.__setattr__(self, "mode", "max")
        else:
            self._check_command()

    def _check_env_config(self) -> None:
        try:
            json.dumps({**(self.env_config if self.env_config is not None else {})}, sort_keys=True)
        except (TypeError, ValueError):
            raise UsageError(
                "--env-config is not a JSON object.", """Write it as '{"length": 8}'."""
            ) from None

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
                "--explore, --max-steps, --env and --env-config do not reach a --command.",
                "Pass them to your script inside the command.",
            )

    @property
    def command_words(self) -> list[str]:
        return [os.path.expanduser(word) for word in shlex.split(self.command or "", posix=os.name != "nt")]

    @property
    def label(self) -> str:
        if self.command is not None:
            return self.command
        parts = ["exploring" if self.explore else "greedy"]
        if self.env:
            parts.append(f"on {self.env}")
        if self.env_config:
            parts.append(json.dumps({**self.env_config}))
        if self.max_steps:
            parts.append(f"up to {self.max_steps} steps")
        return ", ".join(parts)


@dataclass(frozen=True)
class Setup:
    """The settings as they resolve on this machine now. Workers of an equal setup can be reused."""

    python: str
    imports: tuple[str, ...]
    """Absolute paths where they are the user's own files, else module names."""
    code: str
    """A digest of those files, and of the user's module that holds `Settings.env`."""
    folder: str
    address: str | None

    @classmethod
    def of(cls, settings: Settings) -> "Setup":
        imports = tuple(map(_located, settings.imports))
        sources: list[object] = [
            _source_digest(Path(name)) if os.path.isabs(name) else [name, _module_digest(name)]
            for name in imports
        ]
        if settings.env and (env_source := _module_digest(settings.env)):
            sources.append(env_source)
        code = digest(sources)
        return cls(_interpreter(settings.python), imports, code, os.getcwd(), settings.address)


def conditions_of(settings: Settings, setup: Setup) -> Conditions:
    words = settings.command_words
    command = (words, _script_digests(words), setup.folder) if words else None
    env_config = {**(settings.env_config or {})}
    group = digest([settings.explore, settings.max_steps, settings.env, env_config, command])
    return Conditions(digest([group, setup.python, setup.code]), group, settings.label, settings.mode)


def _interpreter(given: str | None) -> str:
    if not given:
        return sys.executable
    path = os.path.expanduser(given)
    if os.path.isdir(path):
        path = os.path.join(path, "Scripts" if os.name == "nt" else "bin", "python")
    # Links stay unresolved: a virtual environment's python is a link out of it.
    return os.path.abspath(shutil.which(path) or path)


def _located(name: str) -> str:
    path = os.path.expanduser(name)
    if path.endswith(".py") or os.sep in path or os.path.isfile(os.path.join(path, "__init__.py")):
        return os.path.abspath(path)
    return os.path.abspath(f"{path}.py") if os.path.isfile(f"{path}.py") else name


def _script_digests(words: list[str]) -> list[list[str]]:
    """Of the program, the script or `-m` module that it runs, and its configs."""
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
    """Of the module or package in the working folder that a dotted name starts with, if there is one."""
    top, *rest = re.split("[.:]", name)
    if not top.isidentifier():
        return []
    if os.path.isfile(os.path.join(top, "__init__.py")):
        return _source_digest(Path(top))
    # A folder that is no package may hold anything, so only the module that is named counts.
    files = (Path(*[top, *rest][: depth + 1]) for depth in range(len(rest) + 1))
    return [found for file in files for found in _source_digest(Path(f"{file}.py"))]


def _source_digest(path: Path) -> list[str]:
    """Editing an environment or a script must not bring back the scores of the old one."""
    try:
        files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
        return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    except (OSError, ValueError):
        return []
