"""Decides how far a training script must run, from what it has registered and what its source has ahead."""

from __future__ import annotations

import ast
import inspect
import os
import re
import sys
import traceback
from typing import Any, Iterable, Sequence

from .agent import unpickle
from .environments import gym_knows
from .guard.rules import is_installed
from .inspection import names_used

PASSED_OVER = "__rltui_passed_over_training__"
"""A global of the script, which becomes true when a call into training is skipped."""
_REGISTRATION = re.compile(r"register_(env|custom_\w+)")
_SET_UP = {
    "register",
    "register_envs",
    "environ",
    "putenv",
    "chdir",
    "argv",
    "parse_args",
    "parse_known_args",
}
"""A line with one of these names may change what an env that is registered already will be."""


class ScriptRun:
    def __init__(
        self, file: str, tree: ast.AST, needs: Sequence[str], scope: dict[str, Any], checkpoint: str | None
    ) -> None:
        self.registered: set[str] = set()
        self.warnings: list[str] = []
        self.handed_to: tuple[str | None, Sequence[str]] | None = None
        """The script and the imports that this one gave to `registered_by`."""
        self._file, self._needs, self._scope = file, set(needs), scope
        self._nodes: list[Any] = [node for node in ast.walk(tree) if hasattr(node, "lineno")]
        self._registering_lines: set[int] = set()
        self._trial = os.path.dirname(checkpoint or "")
        self._used_trial = False

    @property
    def has_all(self) -> bool:
        return bool(self._needs) and self._needs <= self.registered

    def has_covered(self, needs: Sequence[str], checkpoint: str) -> bool:
        """Return whether running the script again could not do more for this checkpoint."""
        if self._used_trial and os.path.dirname(checkpoint) != self._trial:
            return False
        return set(needs) == self._needs or (bool(needs) and set(needs) <= self.registered)

    def ends_after_registering(self, name: str) -> bool:
        """Note a registration, and return whether the rest of the script can no longer change the env."""
        self.registered.add(name)
        lines = self._current_lines()
        self._registering_lines.update(lines)
        if name in self._needs and self._repeats(name, lines):
            self._warn_of_several(name)
        # A module that is left half imported may lack what the env needs.
        if not self.has_all or self._is_importing():
            return False
        # What the script itself defines was pickled when it was registered, but its modules were not.
        ahead = self._names_ahead()
        return not (self._registers_ahead() or ahead & _SET_UP or any(map(self._is_from_users_module, ahead)))

    def enter_trainable(self, arguments: Iterable[Any]) -> None:
        """Call a function that is given to Tune with the trial's config, if the registration is inside it."""
        params = os.path.join(self._trial, "params.pkl")
        for function in filter(inspect.isfunction, arguments):
            registers = any(map(_REGISTRATION.fullmatch, names_used(function)))
            if registers and not (self.has_all or self._used_trial) and os.path.isfile(params):
                self._used_trial = True
                function(unpickle(params))

    def passes_over_training(self) -> bool:
        """Return whether to skip a call into training, because a later stage registers what is needed."""
        missing = any(not gym_knows(name) for name in self._needs - self.registered)
        passes = missing and self._registers_ahead()
        self._scope[PASSED_OVER] |= passes
        for name in self._needs & self.registered:
            if any(_registers(node, name) for node in self._nodes_ahead()):
                self._warn_of_several(name)
        return passes

    def _warn_of_several(self, name: str) -> None:
        cause = f"{os.path.basename(self._file)} may register {name!r} anew for each of several runs."
        self.warnings[:] = [f"{cause} The first run's was played, so the score may differ."]

    def _repeats(self, name: str, lines: list[int]) -> bool:
        """Return whether the running call is in a loop, and would register this same name each time."""
        running = [
            node for node in self._nodes if any(node.lineno <= line <= node.end_lineno for line in lines)
        ]
        in_loop = any(isinstance(node, (ast.For, ast.While)) for node in running)
        return in_loop and any(_registers(node, name) for node in running)

    def _current_lines(self) -> list[int]:
        return [line for frame, line in traceback.walk_stack(None) if frame.f_code.co_filename == self._file]

    def _is_importing(self) -> bool:
        for frame, _ in traceback.walk_stack(None):
            if frame.f_code.co_name == "<module>":
                return frame.f_code.co_filename != self._file
        return False

    def _nodes_ahead(self) -> list[Any]:
        """Return what lies below the running statement, apart from the lines that have registered."""
        lines = self._current_lines()
        simple: Iterable[Any] = (
            node for node in self._nodes if isinstance(node, ast.stmt) and not hasattr(node, "body")
        )
        first = min(lines, default=0)
        end = max(
            (node.end_lineno for node in simple if node.lineno <= first <= node.end_lineno), default=first
        )
        return [
            node for node in self._nodes if node.lineno > end and node.lineno not in self._registering_lines
        ]

    def _names_ahead(self) -> set[str]:
        names = {_name_of(node) for node in self._nodes_ahead()}
        imports = any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in self._nodes_ahead())
        return names | ({"register"} if imports else set())  # an import may register, too

    def _registers_ahead(self) -> bool:
        calls = (node for node in self._nodes_ahead() if isinstance(node, ast.Call))
        return any(_REGISTRATION.fullmatch(_name_of(call.func)) for call in calls)

    def _is_from_users_module(self, name: str) -> bool:
        """Return whether a global of the script is one of the user's other modules, or a value in one."""
        value = self._scope.get(name)
        if value is None or isinstance(value, (str, int, float)) or _is_from_library(value):
            return False
        scopes = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
        own = (
            one
            for one in scopes
            if one is not self._scope and not is_installed(one.get("__file__") or os.__file__)
        )
        return any(one is getattr(value, "__dict__", None) or one.get(name) is value for one in own)


def _is_from_library(value: Any) -> bool:
    module = (
        value if isinstance(value, type(sys)) else sys.modules.get(getattr(value, "__module__", None) or "")
    )
    return module is not None and is_installed(getattr(module, "__file__", None) or os.__file__)


def _name_of(node: Any) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def _registers(node: Any, name: str) -> bool:
    """Return whether the node is a call that registers this name, written out."""
    is_call = isinstance(node, ast.Call) and _REGISTRATION.fullmatch(_name_of(node.func))
    return bool(is_call and node.args and getattr(node.args[0], "value", None) == name)
