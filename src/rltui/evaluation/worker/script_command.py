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
_SHELL_WORD = re.compile(r"\d?>.*|[<|;&]|&&|\|\||&>.*")
_OPTIONS_WITH_VALUES = ("-W", "-X")
_MOST_FOLDERS = 500
_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".cfg", ".ini", ".txt", ".csv", ".npy", ".npz", ".xml")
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
        words, folder = shlex.split(text, posix=os.name != "nt"), os.getcwd()
        if os.path.isfile(os.path.expanduser(text)):
            words = [text]  # a path with spaces, quoted only once
        if words[:1] == ["cd"] and words[2:3] == ["&&"]:
            words, folder = words[3:], os.path.abspath(os.path.expanduser(words[1]))
        # A pasted command may end by redirecting its output.
        return cls.of(list(itertools.takewhile(lambda word: not _SHELL_WORD.fullmatch(word), words)), folder)

    @classmethod
    def of(cls, words: list[str], folder: str) -> ScriptCommand:
        variables = tuple(itertools.takewhile(_VARIABLE.match, words))
        words, python = words[len(variables) :], None
        if words and _INTERPRETER.fullmatch(os.path.basename(words[0])):
            name, *words = words
            python = _path_from(folder, name) if os.path.dirname(name) else name
            while words and words[0].startswith("-") and words[0] not in ("-m", "-c", "-"):
                del words[: 2 if words[0] in _OPTIONS_WITH_VALUES else 1]
        if words[:1] == ["-m"] and len(words) > 1:
            return cls(words[1], tuple(words[2:]), folder, python, variables)
        if not words or words[0].startswith("-"):
            raise ValueError("it names no script")
        arguments = tuple(os.path.expanduser(word) for word in words[1:])
        return cls(_path_from(folder, words[0]), arguments, folder, python, variables)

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


def _may_be_used(path: str) -> bool:
    is_data = path.endswith(_DATA_SUFFIXES) and os.path.getsize(path) <= _LARGEST_DATA_FILE
    return is_data or path.endswith(".py")


def _path_from(folder: str, name: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(name)))
