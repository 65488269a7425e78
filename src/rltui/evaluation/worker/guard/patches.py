"""Replacements for the functions that a script must not run. Each skips a refused call without an error."""

from __future__ import annotations

import atexit  # noqa: F401 (a built-in module has no loader to patch it later)
import functools
import importlib
import inspect
import io
import multiprocessing.context
import os
import re
import shutil
import sys
import tempfile
import threading
from contextlib import closing, suppress
from typing import IO, Any, Callable, Iterable

from . import fakes
from .rules import Rules, is_installed

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
EMPTY_COMMAND = [sys.executable, "-I", "-S", "-c", ""]
_Replacement = Callable[..., Any]

# A target is "module:attribute". Those that the installed versions lack are passed over.
_TRAINING = """
    ray.tune:run ray.tune:run_experiments ray.tune:Tuner.__init__ ray.tune:Tuner.restore ray.tune:Tuner.fit
    ray.tune.tune:run ray.tune:Trainable.__init__ ray.tune:Trainable.train
    ray.rllib.algorithms.algorithm:Algorithm.__init__ ray.rllib.algorithms.algorithm:Algorithm.from_checkpoint
    ray.rllib.algorithms.algorithm_config:AlgorithmConfig.build ray.rllib.agents.trainer:Trainer.__init__
    ray.rllib.algorithms.algorithm_config:AlgorithmConfig.build_algo
    ray.train.base_trainer:BaseTrainer.fit ray.train.base_trainer:BaseTrainer.restore
    ray.train.v2.api.data_parallel_trainer:DataParallelTrainer.fit
    ray.remote_function:RemoteFunction._remote ray.actor:ActorClass._remote
    ray.node:Node.__init__ ray._private.node:Node.__init__ wandb:agent
"""
_PASSABLE = re.compile(r".*(Tuner\.\w+|:run|\.build(_algo)?|\._remote)")
"""The calls into training that a script can do without, if it registers its env only afterwards."""
# Each changes the paths among its first two arguments. The libraries' functions write from C++.
_FILE_CHANGES = """
    os:remove os:unlink os:rmdir os:rename os:replace os:link os:truncate os:chmod os:chown os:utime os:mkfifo
    os:setxattr shutil:rmtree torch:save torch.jit:save pyarrow.parquet:write_table cv2:imwrite
    pandas:DataFrame.to_parquet pandas:DataFrame.to_feather
    tensorflow.io.gfile:rmtree tensorflow.io.gfile:remove tensorflow.io.gfile:makedirs
"""


def _locate(target: str) -> tuple[Any, str]:
    module, _, attribute = target.partition(":")
    *path, name = attribute.split(".")
    return functools.reduce(getattr, path, sys.modules.get(module) or importlib.import_module(module)), name


def _look_up(target: str) -> Any:
    return getattr(*_locate(target))


class _Patch:
    """Calls the replacement in a guarded thread, or in any thread if it `changes_files`.

    So a name bound by `from os import system` does its real work after the import.
    """

    def __init__(self, rules: Rules, target: str, replacement: _Replacement, changes_files: bool) -> None:
        owner, name = _locate(target)
        self.real = getattr(owner, name)
        functools.update_wrapper(self, self.real, updated=())
        self.rules, self.owner, self.name, self.replacement = rules, owner, name, replacement
        self.target, self.changes_files = target, changes_files
        self.original = inspect.getattr_static(owner, name, self.real)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.changes_files or self.rules.guards_this_thread():
            return self.replacement(self, *args, **kwargs)
        return self.real(*args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_method = instance is not None and inspect.isfunction(self.original)
        return functools.partial(self, instance) if is_method else self

    def __reduce__(self) -> Any:
        return _look_up, (self.target,)  # Tune pickles an env's creator with the globals it uses

    @property
    def label(self) -> str:
        return f"{self.owner.__name__}.{self.name}".replace(".__init__", "").replace("builtins.", "")


class Patches:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._applied: dict[str, _Patch] = {}
        self._scratch_files: dict[str, IO[bytes]] = {}
        self._ray_init_skipped = False
        of_files: dict[str, _Replacement] = {
            _FILE_CHANGES: self._change_files,
            "builtins:open io:open": self._open,
            "os:open": self._os_open,
            "os:mkdir": self._mkdir,
            "os:symlink": self._symlink,
            "sqlite3:connect sqlite3.dbapi2:connect": self._connect_sqlite,
            "h5py:File.__init__": self._open_hdf5,
            "ray:get": self._get,  # not a file's, but it too is needed during play
        }
        self._file_targets = " ".join(of_files).split()
        replacements: dict[str, _Replacement] = {
            **of_files,
            _TRAINING: self._end_import,
            "ray:put": self._put,
            "ray.tune.registry:_Registry.register": self._register,
            "os:chdir": self._chdir,
            "os:system": self._system,
            "os:_exit": self._exit,
            "subprocess:Popen.__init__": self._popen,
            "threading:Thread.start": self._start_thread,
            "multiprocessing.process:BaseProcess.start": self._start_process,
            "atexit:register signal:signal _thread:start_new_thread": self._run_later,
            "ray:init": self._init_ray,
            "ray:is_initialized": self._is_ray_initialized,
            "ray:cluster_resources ray:available_resources": lambda _: {"CPU": float(os.cpu_count() or 1)},
            "ray:shutdown ray:nodes wandb:login wandb:sweep": lambda *_, **__: [],
            "wandb:init": self._init_wandb,
        }
        self._targets = {target: way for targets, way in replacements.items() for target in targets.split()}
        self.modules = {target.partition(":")[0] for target in self._targets}

    def apply(self, files_only: bool = False) -> None:
        """Patch every target whose module is loaded."""
        for target in self._file_targets if files_only else self._targets:
            if target not in self._applied and sys.modules.get(target.partition(":")[0]):
                with suppress(AttributeError):
                    patch = _Patch(self._rules, target, self._targets[target], target in self._file_targets)
                    self._applied[target] = patch
                    setattr(patch.owner, patch.name, patch)
        # Before Python 3.11, pathlib keeps its own references to the functions of `os`.
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        for patch in self._applied.values() if accessor else ():
            if vars(accessor).get(patch.name) is patch.real:
                setattr(accessor, patch.name, patch)

    def keep_only_files(self) -> None:
        """Restore the real functions, except those that could write into an experiment during play."""
        self._restore(self._applied.keys() - self._file_targets)

    def remove(self) -> None:
        self._restore(list(self._applied))

    def _restore(self, targets: Iterable[str]) -> None:
        for target in targets:
            patch = self._applied.pop(target)
            if inspect.getattr_static(patch.owner, patch.name) is patch:
                setattr(patch.owner, patch.name, patch.original)
        self._scratch_files.clear()

    def _allows(self, call: _Patch, path: Any, dir_fd: int | None = None) -> bool:
        allowed = self._rules.may_change(path, dir_fd)
        if not allowed:
            self._rules.skip(call.label)
        return allowed

    def _change_files(self, call: _Patch, *args: Any, **kwargs: Any) -> Any:
        paths = [*args, *(kwargs[name] for name in ("path", "src", "dst", "f", "where") if name in kwargs)]
        dir_fds = [kwargs.get("src_dir_fd", kwargs.get("dir_fd")), kwargs.get("dst_dir_fd")]
        if all(self._allows(call, path, dir_fd) for path, dir_fd in zip(paths, dir_fds)):
            return call.real(*args, **kwargs)
        return None

    def _mkdir(self, call: _Patch, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        if dir_fd is None and os.path.isdir(path) and not self._rules.may_change(path):
            return  # no FileExistsError, because the script may believe that it has deleted the folder
        if self._allows(call, path, dir_fd):
            call.real(path, mode, dir_fd=dir_fd)

    def _symlink(self, call: _Patch, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        if self._allows(call, dst, kwargs.get("dir_fd")):
            call.real(src, dst, *args, **kwargs)

    def _chdir(self, call: _Patch, path: Any) -> None:
        if os.path.exists(path) or not self._rules.skipped:  # else the call that made it was skipped
            call.real(path)

    def _open(self, call: _Patch, file: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) < 7 and kwargs.get("opener") is None:
            real = inspect.unwrap(os.open)
            kwargs["opener"] = lambda path, flags: self._open_descriptor(call, real, path, flags, 0o666)
        return call.real(file, *args, **kwargs)

    def _os_open(self, call: _Patch, path: Any, flags: int, mode: int = 0o777, **kwargs: Any) -> int:
        return self._open_descriptor(call, call.real, path, flags, mode, kwargs.get("dir_fd"))

    def _open_descriptor(
        self, call: _Patch, real: Any, path: Any, flags: int, mode: int, dir_fd: int | None = None
    ) -> int:
        """Open a file. A protected one is written to a nameless copy, which the script can read back."""
        name = os.path.abspath(os.fsdecode(path))
        written = self._scratch_files.get(name)
        writes = flags & WRITE_FLAGS and not (dir_fd is None and os.path.isdir(path))
        if self._allows(call, path, dir_fd) if writes else written is None:
            return int(real(path, flags, mode, dir_fd=dir_fd))
        copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        if written is not None and not flags & os.O_TRUNC:
            written.seek(0)
            shutil.copyfileobj(written, copy)
        elif flags & os.O_RDWR and not flags & os.O_TRUNC and os.path.isfile(name):
            with io.FileIO(name) as original:
                shutil.copyfileobj(original, copy)
        copy.seek(0, os.SEEK_END if flags & os.O_APPEND else os.SEEK_SET)
        if writes:
            self._scratch_files[name] = copy
        return os.dup(copy.fileno())

    def _connect_sqlite(self, call: _Patch, database: Any, *args: Any, **kwargs: Any) -> Any:
        path = os.fsdecode(database).partition("?")[0].replace("file:", "", 1)
        if path in ("", ":memory:") or "mode=ro" in str(database) or self._allows(call, path):
            return call.real(database, *args, **kwargs)
        copy = call.real(":memory:", *args, **kwargs)
        if os.path.isfile(path):
            with closing(call.real(path)) as original:
                original.backup(copy)
        return copy

    def _open_hdf5(
        self, call: _Patch, file: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any
    ) -> None:
        if mode != "r" and not self._allows(call, name):
            kwargs.update(driver="core", backing_store=False)
            # In memory, only an existing file can be opened to append.
            mode = "r+" if mode in ("a", "r+") and os.path.isfile(name) else "w"
            name = name if mode == "r+" else os.path.join(os.devnull, str(id(file)))
        call.real(file, name, mode, *args, **kwargs)

    def _system(self, call: _Patch, command: Any) -> Any:
        if self._rules.may_run(command):
            return call.real(command)
        self._rules.skip(call.label)
        return 0

    def _popen(self, call: _Patch, *args: Any, **kwargs: Any) -> None:
        bound = inspect.signature(call.real).bind(*args, **kwargs)
        if not self._rules.may_run(bound.arguments["args"]):
            self._rules.skip("subprocess.Popen")
            # A real process that does nothing gives the script its pipes and an exit code of 0.
            bound.arguments.update(args=EMPTY_COMMAND, shell=False, executable=None, cwd=None, env=None)
        call.real(*bound.args, **bound.kwargs)

    def _start_thread(self, call: _Patch, thread: threading.Thread) -> None:
        if not self._rules.caller_is_trusted():
            self._rules.threads.add(thread)
        call.real(thread)

    def _start_process(self, call: _Patch, process: Any) -> None:
        if not self._rules.caller_is_trusted():
            if not hasattr(os, "fork"):
                raise self._rules.end_import("multiprocessing")
            # A forked child inherits the guard, and a spawned one would not.
            process._Popen = multiprocessing.context.ForkProcess._Popen
            self._rules.skip("any file changes by a child process")
        call.real(process)
        vars(process).pop("_Popen", None)

    def _run_later(self, call: _Patch, *args: Any, **kwargs: Any) -> Any:
        """Skip a callback that would run outside the guard."""
        if self._rules.caller_is_trusted():
            return call.real(*args, **kwargs)
        if not is_installed(sys._getframe(2).f_code.co_filename):
            self._rules.skip(call.label)
        return args[0]  # as a decorator, `atexit.register` returns its function

    def _exit(self, call: _Patch, status: int) -> None:
        if os.getpid() == self._rules.pid:
            raise self._rules.end_import(call.label)
        call.real(status)

    def _end_import(self, call: _Patch, *args: Any, **kwargs: Any) -> Any:
        script = self._rules.script
        if script and call.target.endswith(("Tuner.__init__", ":run")):
            script.enter_trainable([*args[:2], kwargs.get("trainable"), kwargs.get("run_or_experiment")])
        if not (script and _PASSABLE.fullmatch(call.target) and script.passes_over_training()):
            raise self._rules.end_import(call.label)
        self._rules.skip(call.label)
        return None if call.name == "__init__" else fakes.Nothing()

    def _register(self, call: _Patch, registry: Any, category: str, key: str, value: Any) -> None:
        call.real(registry, category, key, value)
        if self._rules.script and self._rules.script.ends_after_registering(key):
            raise self._rules.end_import(call.label)

    def _put(self, call: _Patch, value: Any, *args: Any, **kwargs: Any) -> Any:
        return fakes.Stored(value) if self._rules.script else self._end_import(call)

    def _get(self, call: _Patch, object_refs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(object_refs, (fakes.Stored, fakes.Nothing)):
            return object_refs.value
        if isinstance(object_refs, list) and any(
            isinstance(x, (fakes.Stored, fakes.Nothing)) for x in object_refs
        ):
            return [self._get(call, one) for one in object_refs]
        return call.real(object_refs, *args, **kwargs)

    def _init_ray(self, call: _Patch, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(2)
        by_ray = (
            caller.f_globals.get("__name__", "").startswith("ray.") and caller.f_code.co_name != "<module>"
        )
        if by_ray and not (self._rules.script and self._rules.script.passes_over_training()):
            raise self._rules.end_import("a call that starts Ray")
        self._rules.skip(call.label)
        self._ray_init_skipped = True
        return fakes.Nothing()

    def _is_ray_initialized(self, call: _Patch) -> Any:
        """Say yes to a script that has called `ray.init`, and tell libraries the truth."""
        from_script = not is_installed(sys._getframe(2).f_code.co_filename)
        return (self._ray_init_skipped and from_script) or call.real()

    def _init_wandb(self, call: _Patch, *args: Any, **kwargs: Any) -> Any:
        self._rules.skip(call.label)
        return fakes.start_wandb_run(call.owner, kwargs.get("config"))
