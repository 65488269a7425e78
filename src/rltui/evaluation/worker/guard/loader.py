"""Runs imports under the guard, whoever asks for them: `--import`, a pickle, a class path or an env."""

from __future__ import annotations

import ast
import functools
import os
import sys
import threading
import traceback
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Iterator, Sequence

from ..failure import Failed, describe
from . import patches
from .rules import PACKAGES, STANDARD_LIBRARY, ImportEnded, Rules, is_installed

_CHECK_EVENT = "rltui.import_ended"
_TEMPFILE_EVENTS = ("tempfile.mkstemp", "tempfile.mkdtemp")
# By audit event, the positions of each path that it changes and of that path's dir_fd.
_FILE_EVENTS: dict[str, list[tuple[int, int | None]]] = {
    **{f"os.{name}": [(0, -1)] for name in ("remove", "rmdir", "mkdir", "chmod", "chown", "utime")},
    **{name: [(0, None)] for name in ("open", "os.truncate")},
    **{name: [(0, 2), (1, 3)] for name in ("os.rename", "os.link")},
    "os.symlink": [(1, 2)],
}
# By audit event, the position of the command.
_PROCESS_EVENTS = {"os.system": 0, "subprocess.Popen": 1, "os.posix_spawn": 1, "os.spawn": 2, "os.exec": 1}
_EVENTS = {*_FILE_EVENTS, *_PROCESS_EVENTS, *_TEMPFILE_EVENTS, _CHECK_EVENT}


class Guard:
    """An import finder that guards every module loaded after it. Get it from `installed_guard`."""

    def __init__(self) -> None:
        self.rules = Rules()
        self.rules.protect([os.getcwd(), os.path.expanduser("~/ray_results")])
        self._patches = patches.Patches(self.rules)
        self._patches.apply(files_only=True)
        self._loaded_packages = {name.partition(".")[0] for name in sys.modules}
        self._lock = threading.RLock()
        self._has_hook = False
        self.arguments: Sequence[str] = ()  # The script's, for modules that parse them as they load.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = [one for one in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(one, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        is_source = spec is not None and type(spec.loader) is SourceFileLoader
        if spec and spec.origin and is_source and self._needs_loader(name, spec.origin):
            spec.loader = GuardedLoader(name, spec.origin)
        return spec

    def _needs_loader(self, name: str, file: str) -> bool:
        if self.rules.guards_this_thread() and name in self._patches.modules:
            return True  # to patch it once it has loaded
        if name not in self.rules.named and name.partition(".")[0] in self._loaded_packages:
            return False
        if not is_installed(file):
            return True
        # An installed package can hold a training script too.
        is_standard = file.startswith(STANDARD_LIBRARY) and not PACKAGES.match(file)
        return hasattr(sys, "addaudithook") and not is_standard and not self.rules.guards_this_thread()

    @contextmanager
    def running(self, file: str) -> Iterator[None]:
        """Guard the import of a file. A call into training ends the block without an error."""
        outermost, skipped_before = not self.rules.guards_this_thread(), self.rules.skips
        with self.guarding(file):
            try:
                yield
            except ImportEnded as ending:
                if self.rules.script and not outermost:
                    raise  # the script must not go on either
                self.rules.endings.append(str(ending))
            except (Exception, SystemExit) as error:
                after_skip = outermost and self.rules.skips > skipped_before
                expected = not is_installed(file) and not self.rules.script
                ending_place = _expected_stop(error, after_skip) if expected else None
                if ending_place is None:
                    raise
                self.rules.endings.append(ending_place)

    @contextmanager
    def guarding(self, file: str, script: Any = None) -> Iterator[None]:
        """Guard this thread while it runs the code of a file, which may be a script's `ScriptRun`."""
        thread, outermost = threading.current_thread(), not self.rules.guards_this_thread()
        if outermost:
            self._start(file)
            self.rules.script = script
        try:
            yield
        finally:
            if outermost:
                self.rules.script = None
            if not self.rules.script:
                self.rules.ending_by_thread.pop(thread, None)
            with self._lock:
                self._stop() if outermost else self._patches.apply()

    def remove(self) -> None:
        sys.meta_path.remove(self)
        self.rules.release()
        if not any(thread.is_alive() for thread in list(self.rules.threads)):
            self._patches.remove()

    def _start(self, file: str) -> None:
        if not hasattr(sys, "addaudithook"):
            cause = f"Python 3.7 cannot keep {file} from training or deleting files, so it was not imported."
            advice = "Use Python 3.8 or newer (`rltui eval --python`), or a script (`rltui eval --command`)."
            raise Failed("python", cause, advice)
        with self._lock:
            if not self._has_hook:  # a hook cannot be removed, and it slows the process a little
                sys.addaudithook(self._audit)
                self._has_hook = True
            if not is_installed(file):
                self.rules.protect([os.path.dirname(file), os.path.dirname(os.path.realpath(file))])
                sys.argv = [file, *self.arguments]
            self._patches.apply()
            self.rules.pid = os.getpid()
            self.rules.threads.add(threading.current_thread())

    def _stop(self) -> None:
        if os.getpid() != self.rules.pid:
            os._exit(0)  # the script forked, and its child must not go on as a second worker
        self.rules.threads.discard(threading.current_thread())
        # The patches stay for as long as a thread of the script may need them.
        if not any(thread.is_alive() for thread in list(self.rules.threads)):
            self._patches.keep_only_files()

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        """Refuse, with an error, the calls that bypass the patches."""
        rules = self.rules
        if event not in _EVENTS or not rules.guards_this_thread():
            return
        if event == _CHECK_EVENT:
            # One that came from a pool's thread or process is known only as the exception being handled.
            ending = rules.ending_by_thread.get(threading.current_thread(), sys.exc_info()[1])
            if isinstance(ending, ImportEnded):
                raise ending
        if event in _TEMPFILE_EVENTS:
            rules.allow_temporary(args[0])
        if event in _PROCESS_EVENTS:
            command = args[_PROCESS_EVENTS[event]]
            allowed = command == patches.EMPTY_COMMAND or rules.may_run(command)
            if not allowed and event == "os.exec":
                raise rules.end_import(event)
        elif event in _FILE_EVENTS and (event != "open" or args[2] & patches.WRITE_FLAGS):
            allowed = sys._getframe(1).f_globals is vars(patches) or all(
                rules.may_change(args[path], dir_fd and args[dir_fd]) for path, dir_fd in _FILE_EVENTS[event]
            )
        else:
            return
        if not allowed:
            rules.skip(event)
            raise PermissionError(f"rltui does not allow {event} while it imports a script")


@functools.lru_cache(maxsize=None)
def installed_guard() -> Guard:
    """Return this process's guard, installing it on the first call."""
    sys.dont_write_bytecode = True  # the user's modules may lie inside the experiment
    guard = Guard()
    sys.meta_path.insert(0, guard)
    return guard


def remove_guard() -> None:
    """Give the process its own functions back."""
    installed_guard().remove()
    installed_guard.cache_clear()


class GuardedLoader(SourceFileLoader):
    """A module whose import ends early stays loaded, so pickles can use what it has defined."""

    def exec_module(self, module: ModuleType) -> None:
        with installed_guard().running(os.path.abspath(self.path)):
            super().exec_module(module)

    def get_code(self, fullname: str) -> CodeType | None:
        if is_installed(self.path):
            return super().get_code(fullname)
        tree = AddChecks().visit(ast.parse(self.get_data(self.path), self.path))
        return compile(tree, os.path.abspath(self.path), "exec", dont_inherit=True)


class AddChecks(ast.NodeTransformer):
    """Makes each `except` and `finally` block raise `ImportEnded` again, so a retry loop cannot swallow it.

    The check is an audit event, which does nothing in a process that is sent the code by pickle.
    """

    def visit(self, node: ast.AST) -> Any:
        if any("jit" in ast.dump(decorator) for decorator in getattr(node, "decorator_list", ())):
            return node  # numba could not compile the check
        self.generic_visit(node)
        block = node.body if isinstance(node, ast.ExceptHandler) else getattr(node, "finalbody", None)
        if block:
            block.insert(0, _check_at(block[0]))
        if isinstance(node, ast.With) and any("BaseException" in ast.dump(item) for item in node.items):
            return [node, _check_at(node)]
        return node


def _check_at(statement: ast.stmt) -> ast.stmt:
    check = ast.parse(f"__import__('sys').audit({_CHECK_EVENT!r})").body[0]
    for node in ast.walk(check):
        ast.copy_location(node, statement)
    return check


def _expected_stop(error: BaseException, after_skip: bool) -> str | None:
    """Describe an error that comes of importing the script instead of running it. Return None for others."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [one for one in frames if os.path.isabs(one.filename) and not is_installed(one.filename)]
    if not own or isinstance(error, (ImportError, MemoryError, SyntaxError, Failed)):
        return None
    if after_skip or isinstance(error, (SystemExit, EOFError)) or "argv" in (own[-1].line or ""):
        return f"{describe(error)} ({os.path.basename(own[-1].filename)}:{own[-1].lineno})"
    return None
