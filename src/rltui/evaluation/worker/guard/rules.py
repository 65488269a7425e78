"""Which files a guarded thread may change and which commands it may run."""

from __future__ import annotations

import glob
import os
import re
import sys
import tempfile
import threading
from types import FrameType
from typing import Any, Iterable, Iterator

_WORKER = os.path.dirname(os.path.dirname(__file__))
STANDARD_LIBRARY = os.path.dirname(os.__file__)
PACKAGES = re.compile(r".*[/\\](site|dist)-packages(?=[/\\])")
_RAY_FILES = ("experiment_state-*.json", "tuner.pkl", "trainer.pkl", ".validate_storage_marker", "params.pkl")
_CACHE_FOLDERS = ("~/.cache", "~/Library/Caches", "/dev")
_CACHE_VARIABLES = re.compile(r".*CACHE.*|MPLCONFIGDIR|TORCH_EXTENSIONS_DIR|(HF|TORCH|XDG_CONFIG)_HOME")
# These run helper programs when they are called, as other libraries do when they are imported.
_TRUSTED_MODULES = ("ctypes.util", "matplotlib.font_manager", "platform", "torch.utils.cpp_extension", "uuid")
_ENV_CLASSES = {"Env", "BaseEnv", "MultiAgentEnv", "AECEnv", "ParallelEnv"}
_READS_ONLY = re.compile(
    r"\s*((cat|echo|free|git (rev-parse|describe)|grep|head|ls|lscpu|nproc|pwd|uname|wc|which|whoami)"
    r"( [\w ,./:=%'\"-]*)?|nvidia-smi( +(-[Lqx]|-i \d+|--(query|format|list|id)[\w,.=-]*))* *)"
)
_CHANGES_FILES = re.compile(
    r"(^|[\s;&|/])(rm|rmdir|mv|cp|rsync|tee|touch|truncate|sed -i\S*|git (clean|reset)|ray (start|stop))\s"
    r"|\s-delete\b|^\S*sh -c .*>(?!&|\s*/dev/)"
)


class ImportEnded(BaseException):
    """Raised at a script's first call into training. Libraries' `except Exception` lets it pass."""


class ChildImportEnded(ImportEnded, Exception):
    """The same in a forked child, because `multiprocessing.Pool` passes only an `Exception` to its parent."""


def results_folders(checkpoint: str) -> list[str]:
    """Return the folders that hold a checkpoint, its experiment, and the experiments next to that."""
    folders = []
    for path in (os.path.abspath(checkpoint), os.path.realpath(checkpoint)):
        folders.append(os.path.dirname(path))
        while path != os.path.dirname(path):
            path = os.path.dirname(path)
            if holds_results(path):
                folders += [path, os.path.dirname(path)]
    return folders


def holds_results(folder: str) -> bool:
    return any(glob.glob(os.path.join(glob.escape(folder), name)) for name in _RAY_FILES)


def is_installed(file: str) -> bool:
    """Return whether a file belongs to Python, to an installed package or to this worker."""
    return bool(PACKAGES.match(file)) or _nearest_holder(file, (STANDARD_LIBRARY, _WORKER)) > 0


class Rules:
    def __init__(self) -> None:
        self.skipped: list[str] = []
        self.skips = 0
        self.endings: list[str] = []
        self.threads: set[threading.Thread] = set()
        """The guarded threads: those that are importing, and those that the user's code started."""
        self.ending_by_thread: dict[threading.Thread, ImportEnded] = {}
        """By thread, the exception that is ending its import."""
        self.pid = os.getpid()
        self.named = {"__main__"}
        """The modules that the user asked for, which count as theirs even inside a package such as Ray."""
        self.script: Any = None
        """The `ScriptRun` of the script that is running as `__main__`, if there is one."""
        self._protected: set[str] = set()
        self._experiments: set[str] = set()
        """The protected folders that Ray wrote. They stay protected after the import."""
        self._created: set[str] = set()
        own_folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        self._library_folders = set(sys.path) - set(map(os.path.abspath, own_folders))
        self._temp = os.path.realpath(tempfile.gettempdir())

    def protect(self, folders: Iterable[str]) -> None:
        self._protected.update(form for folder in folders for form in _spellings(folder))
        self._experiments.update(filter(holds_results, self._protected))

    def forget(self, folder: str) -> None:
        """Stop protecting what lies in this folder of rltui's own, so that it can be removed."""
        inside = {path for path in self._protected if _nearest_holder(path, _spellings(folder))}
        self._protected -= inside
        self._experiments -= inside

    def release(self) -> None:
        """Stop protecting experiments outside guarded threads."""
        self._experiments.clear()

    def guards_this_thread(self) -> bool:
        """Return whether the calling thread is guarded."""
        return bool(self.threads) and threading.current_thread() in self.threads

    def allow_temporary(self, path: Any) -> None:
        """Allow a path that `tempfile` chose, even if the script lies in the temporary folder too."""
        if os.path.realpath(os.path.dirname(os.fsdecode(path))) == self._temp:
            self._created.update(_spellings(os.fsdecode(path)))

    def may_change(self, path: Any, dir_fd: int | None = None) -> bool:
        """Return whether a path may be created, written, moved or deleted."""
        if not isinstance(path, (str, bytes, os.PathLike)):
            return True  # an open file was judged when it was opened
        path = os.fsdecode(path)
        if dir_fd not in (None, -1) and not os.path.isabs(path):
            if not os.path.exists(f"/proc/self/fd/{dir_fd}"):
                return False
            path = os.path.join(os.readlink(f"/proc/self/fd/{dir_fd}"), path)
        if not self.guards_this_thread():
            return not any(_nearest_holder(form, self._experiments) for form in _spellings(path))
        if not all(map(self._may_change, _spellings(path))):
            return False
        if not os.path.lexists(path):
            self._created.update(_spellings(path))
        return True

    def _may_change(self, path: str) -> bool:
        if any(_nearest_holder(folder, [path]) for folder in self._protected):
            return False
        named = [value for name, value in os.environ.items() if _CACHE_VARIABLES.fullmatch(name)]
        caches = filter(os.path.isabs, map(os.path.expanduser, [*_CACHE_FOLDERS, *named]))
        writable = [*self._created, *(form for cache in caches for form in _spellings(cache))]
        trusted = self.caller_is_trusted()
        if trusted:
            # A library may write to its own folder, and to a hidden one in the home folder.
            homes = "|".join(map(re.escape, _spellings(os.path.expanduser("~"))))
            own = PACKAGES.match(path) or re.match(rf"({homes})[/\\]\.[^/\\]+", path)
            writable += [own.group()] if own else []
        # The nearest folder decides, since a script may lie in the home folder, above the caches.
        protected = _nearest_holder(path, self._protected)
        if _nearest_holder(path, writable) > protected:
            return True
        return not protected and (trusted or not os.path.lexists(path))

    def may_run(self, command: Any) -> bool:
        """Return whether a command may start. Nothing can guard it once it runs."""
        words = ["/bin/sh", "-c", command] if isinstance(command, (str, bytes, os.PathLike)) else command
        text = " ".join(map(os.fsdecode, words))
        if all(map(_READS_ONLY.fullmatch, re.sub(r"^/bin/sh -c ", "", text).split("|"))):
            return True
        return self.caller_is_trusted() and not _CHANGES_FILES.search(text)

    def caller_is_trusted(self) -> bool:
        """Return whether the call comes from a library that is loading or from an env that is starting."""
        for frame in _stack():
            function, file = frame.f_code.co_name, frame.f_code.co_filename
            if frame.f_globals.get("__name__") in _TRUSTED_MODULES:
                return True
            if function in ("__init__", "reset"):
                if any(base.__name__ in _ENV_CLASSES for base in type(frame.f_locals.get("self")).__mro__):
                    return True
            elif function == "<module>" and os.path.isabs(file):
                return not (self._is_users(file) or frame.f_globals.get("__name__") in self.named)
        return False

    def _is_users(self, file: str) -> bool:
        added = [os.path.abspath(entry) for entry in sys.path if entry not in self._library_folders]
        return (
            not is_installed(file) and _nearest_holder(os.path.abspath(file), [*self._protected, *added]) > 0
        )

    def skip(self, call: str) -> None:
        """List a skipped call. Only the first of each line is listed, since one call leads to many."""
        self.skips += 1
        place = _place()
        if not any(listed.endswith(place) for listed in self.skipped):
            self.skipped.append(call + place)

    def end_import(self, call: str) -> ImportEnded:
        """Return the exception that ends the import at this call."""
        kind = ImportEnded if os.getpid() == self.pid else ChildImportEnded
        return self.ending_by_thread.setdefault(threading.current_thread(), kind(call + _place()))


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _place() -> str:
    """Return the innermost line of the user's code, or else of the module that is loading."""
    for frame in _stack():
        file = frame.f_code.co_filename
        if os.path.isabs(file) and (frame.f_code.co_name == "<module>" or not is_installed(file)):
            return f" ({os.path.basename(file)}:{frame.f_lineno})"
    return " (in a thread)"


def _spellings(path: str) -> set[str]:
    """Return a path as written and with its links resolved. Either can lie in an experiment."""
    folder, name = os.path.split(path)
    link = os.path.normpath(os.path.join(os.path.realpath(folder), name))
    return {os.path.abspath(path), link, os.path.realpath(path)}


def _nearest_holder(path: str, folders: Iterable[str]) -> int:
    """Return the length of the longest folder that is or contains `path`, or 0 if none does."""
    path = os.path.normcase(os.path.join(path, ""))
    holding = (one for one in folders if path.startswith(os.path.normcase(os.path.join(one, ""))))
    return max(map(len, holding), default=0)
