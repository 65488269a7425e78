"""Finds the script that trained a checkpoint. Nothing here runs it.

It offers the first of these: a continued experiment's parent's script, the command of the run's driver if
rltui saw it live, the `--script` that last worked, and the file that the checkpoint's pickles name, which
gives no flags.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from rltui.evaluation.worker.script_command import ScriptCommand
from rltui.formats.pickles import field
from rltui.model import Experiment
from rltui.sources.continued import PARENT_KEY
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import is_url
from rltui.userdata.scripts import Remembered, remember_script, remembered_script

_LEVELS_SEARCHED = 4  # From a trial's folder up to the project that holds its results folder.
_ORIGINS = {
    "driver": "This is the command that started the run.",
    "given": "This is the script that was last given for this experiment.",
    "parent": "This is the script of the experiment that it continues.",
    "pickles": "The checkpoint names this script but not its flags, so add any that training had.",
}


class FoundScript(NamedTuple):
    command: ScriptCommand
    origin: Literal["driver", "given", "parent", "pickles"]

    @property
    def text(self) -> str:
        """Return what to give as `--script` in the present folder."""
        return self.command.text(os.getcwd())

    @property
    def explanation(self) -> str:
        return _ORIGINS[self.origin]

    def source(self) -> str:
        """Return the script's text, or an empty string if it cannot be read."""
        with suppress(OSError):
            return Path(self.command.target).read_text(errors="replace")
        return ""

    def registers(self, name: str) -> bool:
        """Return whether its source plainly registers an env under this name."""
        call = rf"""^[^#\n]*register_env\(\s*(name=)?["']{re.escape(name)}["']"""
        return re.search(call, self.source(), re.MULTILINE) is not None


def find_script(path: str, training: Training, experiment: Experiment | None) -> FoundScript | None:
    """Return the first that exists of its parent's script, the remembered one, and the one in its pickles."""
    # A continued run's own script only passes this one on, and is often overwritten or deleted.
    if isinstance(inherited := field(training.setting(PARENT_KEY), "script"), str):
        with suppress(ValueError):
            if _can_run(command := _without_own_python(ScriptCommand.parse(inherited))):
                return FoundScript(command, "parent")
    if experiment is not None and (stored := remembered_script(experiment)) is not None:
        with suppress(ValueError):
            command = _without_own_python(ScriptCommand.of(stored.words, stored.folder))
            if _can_run(command):
                return FoundScript(command, "driver" if stored.from_driver else "given")
    # A project that was moved or copied here usually has its script above its results.
    nearby = [os.getcwd(), *([] if is_url(path) else map(str, Path(path).parents[:_LEVELS_SEARCHED]))]
    for named in training.script_files():
        places = [named, *(os.path.join(folder, os.path.basename(named)) for folder in nearby)]
        if file := next(filter(_is_script, places), None):
            return FoundScript(ScriptCommand(os.path.abspath(file), (), os.getcwd()), "pickles")
    return None


def remember_given(experiment: Experiment, command: ScriptCommand) -> None:
    remember_script(experiment, Remembered(command.words, command.folder, from_driver=False))


def _can_run(command: ScriptCommand) -> bool:
    return _is_script(command.file) if command.file else _is_users_module(command)


def _is_script(file: str) -> bool:
    """Return False also for a launcher, such as `ipython` or `pytest`, which would not train as it did."""
    return file.endswith(".py") and os.path.isfile(file) and "ipykernel" not in file


def _is_users_module(command: ScriptCommand) -> bool:
    return os.path.isdir(command.folder) and not re.match(
        r"ipykernel|IPython|pytest|pdb|debugpy", command.target
    )


def _without_own_python(command: ScriptCommand) -> ScriptCommand:
    is_own = os.path.dirname(command.python or "") == os.path.dirname(sys.executable)
    return command._replace(python=None) if is_own or not os.path.isfile(command.python or "") else command
