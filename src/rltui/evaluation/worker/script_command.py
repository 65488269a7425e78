"""The command line of a training script, as `--script` takes it."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from typing import Iterator, NamedTuple

from .guard.rules import holds_results, is_installed

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*(\.exe)?", re.IGNORECASE)
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_WORD = re.compile(r"""(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|\S+""")
_SHELL_WORD = re.compile(r"\d?>.*|[<|;&]|&&|\|\||&>.*")
_CD_THEN = re.compile(r"""^(\s*cd +(?:[^\s;&'"]+|'[^']*'|"[^"]*"))(?:;|&&)""")
_LAUNCHERS = ("nohup", "time", "uv", "poetry", "run")
_OPTIONS_WITH_VALUES = ("-W", "-X")
_MOST_FOLDERS = 500
_SETTING_SUFFIXES = (".py", ".yaml", ".yml", ".toml", ".cfg", ".ini", ".gin")
_DATA_SUFFIXES = (*_SETTING_SUFFIXES, ".json", ".txt", ".csv", ".npy", ".npz", ".xml")
_LARGEST_DATA_FILE = 5 << 20


class ScriptCommand(NamedTuple):
    """`[cd FOLDER &&] [NAME=VALUE...] [PYTHON] FILE|-m MODULE [ARGUMENT...]`"""

    target: str
    """The script's absolute path, or the name of a module."""
    arguments: tuple[str, ...]
    folder: str
    python: str | None = None
    variables: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> ScriptCommand:
        """Split the text as a shell would. Raises `ValueError` with the reason if it names no script."""
        folder, words = os.getcwd(), _split(text)
        if os.path.isfile(os.path.expanduser(text)):
            words = [text]  # a path with spaces, quoted only once
        if words[:1] == ["cd"] and len(words) > 2:
            words, folder = words[3:], os.path.abspath(words[1])
        return cls.of(words, folder)

    @classmethod
    def of(cls, words: list[str], folder: str) -> ScriptCommand:
        variables = tuple(itertools.takewhile(_VARIABLE.match, words))
        words, python = list(itertools.dropwhile(_LAUNCHERS.__contains__, words[len(variables) :])), None
        if words and _INTERPRETER.fullmatch(os.path.basename(words[0])):
            name, *words = words
            python = _path_from(folder, name) if os.path.dirname(name) else name
            while words and words[0].startswith("-") and words[0] not in ("-m", "-c", "-"):
                del words[: 2 if words[0] in _OPTIONS_WITH_VALUES else 1]
        if words[:1] == ["-m"] and len(words) > 1:
            return cls(words[1], tuple(words[2:]), folder, python, variables)
        if not words or words[0].startswith("-"):
            raise ValueError("it names no script")
        return cls(_path_from(folder, words[0]), tuple(words[1:]), folder, python, variables)

    @property
    def file(self) -> str | None:
        return self.target if os.path.isabs(self.target) else None

    def text(self, here: str | None = None) -> str:
        """Return the command for `parse`. It changes folder first, unless its folder is `here`."""
        settings = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        start = [] if self.folder == here else ["cd", shlex.quote(self.folder), "&&"]
        return " ".join([*start, *settings, *map(shlex.quote, self.words[len(self.variables) :])])

    @property
    def words(self) -> list[str]:
        target = [self.target] if self.file else ["-m", self.target]
        return [*self.variables, *filter(None, [self.python]), *target, *self.arguments]

    @property
    def environment(self) -> dict[str, str]:
        return {name: value for name, _, value in (one.partition("=") for one in self.variables)}

    @property
    def project(self) -> str | None:
        """Return the folder that holds the user's code, or None if the script is an installed one."""
        if self.file is None:
            return self.folder
        if is_installed(self.file):
            return None
        inside = self.file.startswith(os.path.join(self.folder, "")) and self.folder != os.path.expanduser(
            "~"
        )
        return (
            self.folder
            if inside and os.path.dirname(self.folder) != self.folder
            else os.path.dirname(self.file)
        )

    def setting_files(self) -> list[str]:
        """Return the project's code and config files, and the files that the arguments name."""
        named = (_path_from(self.folder, word.rpartition("=")[2]) for word in self.arguments)
        beside = os.path.dirname(self.target)
        # JSON elsewhere is more often output.
        own = (
            file
            for file in self.project_files()
            if (
                file.endswith(_SETTING_SUFFIXES)
                or (file.endswith(".json") and os.path.dirname(file) == beside)
            )
            and (file == self.file or not _is_shipped(file))
        )
        return [*own, *(file for file in named if os.path.isfile(file) and _may_be_used(file))]

    def project_files(self) -> Iterator[str]:
        """Yield the code and small data files that the script may use, without results and environments."""
        yield from filter(None, [self.file])
        walk = os.walk(self.project) if self.project else ()
        for folder, children, names in itertools.islice(walk, _MOST_FOLDERS):
            if "pyvenv.cfg" in names or "conda-meta" in children or is_installed(folder + os.sep):
                children.clear()
                continue
            children[:] = sorted(name for name in children if not name.startswith((".", "__pycache__")))
            if holds_results(folder):
                children.clear()
            for path in (os.path.join(folder, name) for name in sorted(names)):
                if path != self.file and os.path.isfile(path) and _may_be_used(path):
                    yield path


def _split(text: str) -> list[str]:
    """Return the words up to a pipe or a redirection. Each is looked at before its quotes are removed."""
    words: list[str] = []
    for typed in _WORD.findall(_CD_THEN.sub(r"\1 && ", text.replace("\\\n", " "))):
        if _SHELL_WORD.fullmatch(typed) and not (len(words) == 2 and words[0] == "cd"):
            break
        word = typed.strip("'\"") if os.name == "nt" else shlex.split(typed)[0]
        word = word if "'" in typed else os.path.expandvars(word)
        words.append(os.path.expanduser(word) if typed.startswith("~") else word)
    return words


def _is_shipped(path: str) -> bool:
    """Return whether `rltui ship` wrote the file. Shipping into the project does not change the env."""
    folder, name = os.path.split(path)
    return name in ("policy.py", "policy.json") and os.path.isfile(os.path.join(folder, "policy.onnx"))


def _may_be_used(path: str) -> bool:
    is_data = path.endswith(_DATA_SUFFIXES) and os.path.getsize(path) <= _LARGEST_DATA_FILE
    return is_data or path.endswith(".py")


def _path_from(folder: str, name: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(name)))
