"""Runs requests as tasks on a Ray cluster. Each task is sent its files, so nodes need no shared disk."""

from __future__ import annotations

import filecmp
import functools
import io
import os
import socket
import threading
import traceback
import zipfile
from typing import Any, Callable, Iterator

from .failure import Failed, describe, failing_as
from .jobs import import_ray
from .script_command import ScriptCommand

_RETRIES = 2
_MOST_DATA_BYTES = 50 << 20
_CONNECT_SECONDS = 10
_ADVICE = "Check --address, and that the cluster runs the same Ray and Python as --python."


class Gateway:
    def __init__(self, address: str, reply: Callable[[dict[str, Any], dict[str, Any]], None]) -> None:
        self._address = address
        self._reply = reply
        self._remote: Any = None
        self._refusal: Failed | None = None
        self._running: dict[int, Any] = {}
        self._bundle = functools.lru_cache(maxsize=32)(self._put)

    def handle(self, request: dict[str, Any]) -> None:
        if request.get("cancel"):
            task = self._running.pop(request["id"], None)
            if task is not None:
                import_ray().cancel(task, force=True)
            return
        try:
            self._connect()
            with failing_as("checkpoint", "Sending the checkpoint to the cluster failed"):
                bundle = self._bundle(
                    request["path"], request["content"], tuple(request["imports"]), request["script"]
                )
            self._running[request["id"]] = self._remote.remote(request, bundle)
        except Failed as failure:
            self._reply(request, failure.event())
        else:
            threading.Thread(target=self._relay, args=(request, bundle), daemon=True).start()

    def _connect(self) -> None:
        if self._remote is not None:
            return
        ray = import_ray()
        if tuple(map(int, ray.__version__.split(".")[:2])) < (2, 9):
            cause = f"--address needs Ray 2.9 or newer, not {ray.__version__}."
            raise Failed("cluster", cause, "Leave it out.")
        if self._refusal is not None:
            raise self._refusal
        try:
            with failing_as("cluster", f"Connecting to Ray at {self._address} failed", _ADVICE):
                _check_reachable(self._address)
                ray.init(address=self._address, log_to_driver=False)
        except Failed as failure:
            self._refusal = failure
            raise
        same_seats = {"env_vars": {"PYTHONHASHSEED": "0"}}
        options = {"num_cpus": 1, "num_returns": "streaming", "max_retries": 0, "runtime_env": same_seats}
        self._remote = ray.remote(**options)(_task())

    def _put(self, path: str, content: str, imports: tuple[str, ...], script: str | None) -> Any:
        """Zip the worker, the checkpoint and the user's code into the object store. `content` is a key."""
        bundle = io.BytesIO()
        with zipfile.ZipFile(bundle, "w") as archive:
            _pack(archive, os.path.dirname(__file__), "worker")
            _pack(archive, path, f"trial/{os.path.basename(path)}")
            for name in ("params.pkl", "params.json"):
                _pack(archive, os.path.join(os.path.dirname(path), name), f"trial/{name}")
            for name in filter(os.path.isabs, imports):
                _pack(archive, name, f"imports/{os.path.basename(name)}")
            if script:
                _pack_project(archive, ScriptCommand.parse(script))
        return import_ray().put(bundle.getvalue())

    def _relay(self, request: dict[str, Any], bundle: Any) -> None:
        """Pass a task's events on, and submit it again if it dies."""
        # Ray's own retry skips as many events as the first try gave, which can hide a failure.
        ray, number = import_ray(), request["id"]
        for attempt in range(_RETRIES + 1):
            try:
                if attempt:
                    self._running[number] = self._remote.remote(request, bundle)
                for reference in self._running[number]:
                    self._reply(request, ray.get(reference))
                break
            except Exception as error:
                if number not in self._running:  # cancelled
                    break
                if attempt == _RETRIES:
                    cause = f"Its Ray task failed {_RETRIES + 1} times: {describe(error)}."
                    failure = Failed("crash", cause, "See the cluster's logs.")
                    self._reply(request, {**failure.event(), "traceback": traceback.format_exc()})
        self._running.pop(number, None)


def _check_reachable(address: str) -> None:
    """Raise `OSError` if nothing listens at the address. Ray would keep trying for minutes."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    if host and port.isdigit():
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()


def _pack(archive: zipfile.ZipFile, path: str, name: str) -> None:
    if os.path.isfile(path):
        with open(path, "rb") as file:
            archive.writestr(name, file.read())
    elif os.path.isdir(path) and os.path.basename(path) != "__pycache__":
        for child in os.listdir(path):
            _pack(archive, os.path.join(path, child), f"{name}/{child}")


def _pack_project(archive: zipfile.ZipFile, command: ScriptCommand) -> None:
    """Add the script and the files around it. Data files are left out once the limit is reached."""
    size = 0
    for file in command.project_files():
        size += 0 if file.endswith(".py") else os.path.getsize(file)
        if file.endswith(".py") or size <= _MOST_DATA_BYTES:
            _pack(archive, file, "project" + os.path.splitdrive(file)[1])


def on_this_node(request: dict[str, Any], folder: str) -> dict[str, Any]:
    """Return the request with the paths of its unpacked bundle."""
    imports = [
        os.path.join(folder, "imports", os.path.basename(name)) if os.path.isabs(name) else name
        for name in request["imports"]
    ]
    path = os.path.join(folder, "trial", os.path.basename(request["path"]))
    script = request["script"] and _script_here(ScriptCommand.parse(request["script"]), f"{folder}/project")
    return {**request, "path": path, "imports": imports, "script": script, "folder": None}


def _script_here(command: ScriptCommand, copy: str) -> str:
    """Return the command for the original files if this node has them all, and else for their copies."""
    copies = [os.path.join(folder, name) for folder, _, names in os.walk(copy) for name in names]
    pairs = [(file, file[len(copy) :]) for file in copies]
    if os.path.isdir(command.folder) and all(
        os.path.isfile(b) and filecmp.cmp(a, b, False) for a, b in pairs
    ):
        return command.text()
    os.makedirs(copy + command.folder, exist_ok=True)
    target = copy + command.file if command.file else command.target
    return command._replace(target=target, folder=copy + command.folder).text()


def _task() -> Callable[[dict[str, Any], bytes], Iterator[dict[str, Any]]]:
    # Nested, so that Ray pickles its code and not the name of a module that the node lacks.
    def rltui_evaluate(request: dict[str, Any], bundle: bytes) -> Iterator[dict[str, Any]]:
        import importlib
        import sys
        import tempfile
        import types

        with tempfile.TemporaryDirectory(prefix="rltui-") as folder:
            zipfile.ZipFile(io.BytesIO(bundle)).extractall(folder)
            package = sys.modules.setdefault("_rltui_worker", types.ModuleType("_rltui_worker"))
            package.__path__ = [os.path.join(folder, "worker")]
            jobs, start = importlib.import_module("_rltui_worker.jobs").Jobs(), os.getcwd()
            try:
                yield from jobs.events(
                    importlib.import_module("_rltui_worker.cluster").on_this_node(request, folder)
                )
            finally:
                jobs.leave(folder)
                os.chdir(start)
                # The next task in this process imports the user's files from its own folder.
                own = (os.path.join(folder, "imports"), os.path.join(folder, "project"))
                for name, module in list(sys.modules.items()):
                    file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
                    if str(file).startswith(own):
                        del sys.modules[name]

    return rltui_evaluate
