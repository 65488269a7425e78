"""Runs a training script as `__main__`, under the guard, until it has registered what a checkpoint needs."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import io
import os
import sys
import types
from typing import Any, Iterator, Sequence

from .environments import gym_knows
from .failure import FLAGS_ADVICE, Failed, describe, failing_as
from .guard.loader import AddChecks, installed_guard, remove_guard
from .guard.rules import ImportEnded, results_folders
from .imports import import_users_code
from .script_command import ScriptCommand
from .script_run import PASSED_OVER, ScriptRun


class _ForgivingAsserts(AddChecks):
    """Lets an `assert` pass once training was skipped, since it may check that training's results."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Assert):
            flag = ast.copy_location(ast.Name(PASSED_OVER, ast.Load()), node)
            node.test = ast.copy_location(ast.BoolOp(ast.Or(), [flag, node.test]), node)
        return super().visit(node)


def run_script(
    command: ScriptCommand, needs: Sequence[str], checkpoint: str | None, callers: Sequence[str] = ()
) -> ScriptRun:
    """Run the script until it has registered these names, or until it would train.

    `callers` are the scripts that led to this one through `registered_by`.
    """
    if command.target in callers:
        cause = f"{command.target} gives itself to registered_by, so it registers nothing."
        raise Failed("module", cause, FLAGS_ADVICE)
    guard, module = installed_guard(), types.ModuleType("__main__")
    name = os.path.basename(command.target)
    with failing_as("module", f"Running {name} failed", FLAGS_ADVICE):
        _enter(command)
        file = module.__file__ = command.file or _file_of_module(command, module)
        with open(file, "rb") as opened:
            source = importlib.util.decode_source(opened.read())
        code = compile(_ForgivingAsserts().visit(ast.parse(source, file)), file, "exec", dont_inherit=True)
        vars(module)[PASSED_OVER] = False
        run = ScriptRun(file, ast.parse(source), needs, vars(module), checkpoint)
        said, skips = io.StringIO(), guard.rules.skips
        try:
            with guard.guarding(file, run), _as_main(module, [file, *command.arguments]), _hearing(said):
                exec(code, vars(module))
        except ImportEnded as ending:
            if not (run.has_all or run.handed_to) and not all(map(gym_knows, needs)):
                guard.rules.endings.append(str(ending))
        except SystemExit as error:
            if said.getvalue() or (error.code and not run.has_all):
                reason = said.getvalue().strip().rstrip(".") or describe(error)
                raise Failed(
                    "module", f"{name} exited before it would train: {reason}.", FLAGS_ADVICE
                ) from error
        except Exception as error:
            # A skipped call can make the script fail where it would not have in training.
            is_ours = guard.rules.skips > skips and not isinstance(error, ImportError)
            if not (run.has_all or (is_ours and all(map(gym_knows, needs)))):
                raise
            guard.rules.endings.append(f"{describe(error)} ({name})")
    if run.handed_to is None:
        return run
    script, imports = run.handed_to
    _import_all(imports)
    if script is None:
        return run
    return run_script(ScriptCommand.parse(script), needs, checkpoint, [*callers, command.target])


@contextlib.contextmanager
def registered_by(
    script: str | None = None,
    *,
    imports: Sequence[str] = (),
    until: Sequence[str] = (),
    protect: str | None = None,
) -> Iterator[None]:
    """Run the user's code in this process, and keep the guard on experiments' files until the block ends."""
    import ray.rllib  # noqa: F401 (the guard should not take Ray's own imports for the script's)

    _hand_to_outer_guard(script, imports)
    try:
        installed_guard().rules.protect(results_folders(protect) if protect else ())
        _import_all(imports)
        if script is not None:
            run_script(ScriptCommand.parse(script), until, protect)
        yield
    finally:
        remove_guard()


def _import_all(names: Sequence[str]) -> None:
    for name in names:
        import_users_code(os.path.abspath(name) if name.endswith(".py") else name)


def _hand_to_outer_guard(script: str | None, imports: Sequence[str]) -> None:
    """If a guard is running the caller, end the caller, and let that guard run what it names instead.

    That happens when a printed script is given as a training script. A second guard would remove the first
    one's patches when its block ends, and the caller would then train.
    """
    # The worker loads this package under another name, so its guard is not of this module's class.
    for finder in sys.meta_path:
        rules: Any = getattr(finder, "rules", None)
        if hasattr(rules, "guards_this_thread") and rules.guards_this_thread():
            if rules.script is not None:
                rules.script.handed_to = script, imports
            raise rules.end_import("registered_by")


def _enter(command: ScriptCommand) -> None:
    """Take on the folder, the variables and the module path that Python would give the script."""
    installed_guard().rules.protect([command.folder])
    installed_guard().arguments = command.arguments
    os.chdir(command.folder)
    os.environ.update(command.environment)
    own = os.path.dirname(os.path.realpath(command.file)) if command.file else command.folder
    given = filter(None, command.environment.get("PYTHONPATH", "").split(os.pathsep))
    # Ray gives its workers the working folder too.
    sys.path[:0] = dict.fromkeys([own, *map(os.path.abspath, given), command.folder])
    importlib.invalidate_caches()


def _file_of_module(command: ScriptCommand, main: types.ModuleType) -> str:
    spec = importlib.util.find_spec(command.target)
    if spec is not None and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{command.target}.__main__")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(name=command.target)
    main.__spec__, main.__package__ = spec, spec.parent
    return spec.origin


@contextlib.contextmanager
def _as_main(module: types.ModuleType, argv: list[str]) -> Iterator[None]:
    """Make the module `__main__`. Its names stay there afterwards, because a pickle may refer to them."""
    before = sys.modules["__main__"]
    sys.modules["__main__"], sys.argv = module, argv
    try:
        yield
    finally:
        sys.modules["__main__"] = before
        for name, value in vars(module).items():
            if isinstance(value, (type, types.FunctionType)) and value.__module__ == "__main__":
                vars(before).setdefault(name, value)


@contextlib.contextmanager
def _hearing(said: io.StringIO) -> Iterator[None]:
    """Keep the message with which argparse rejects the flags, since its exit carries only a code."""
    import argparse

    real = argparse.ArgumentParser.error

    def error(parser: argparse.ArgumentParser, message: str) -> Any:
        said.write(message)
        real(parser, message)

    argparse.ArgumentParser.error = error  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        argparse.ArgumentParser.error = real  # type: ignore[method-assign]
