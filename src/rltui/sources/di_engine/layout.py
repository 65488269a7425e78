"""Find the files of a run."""

import re
from dataclasses import dataclass, field

from rltui.formats.tfevents import is_event_file
from rltui.sources.di_engine.records import BUFFER, COLLECTOR, EVALUATOR, LEARNER
from rltui.storage import Entry, Storage, join

CONFIG_FILES = ("total_config.py", "formatted_total_config.py")
_WORKER_LOG = "_logger.txt"
_CONSOLE_ENDINGS = (".log", ".out", ".err", ".txt")
_TYPICAL_CHECKPOINT = re.compile(r"(iteration_\d+|ckpt_best|ckpt_interrupt|eval)\.pth\.tar")


def is_run(storage: Storage, folder: str, entries: list[Entry]) -> bool:
    """Return whether a folder is a DI-engine run. Only its `log` and `ckpt` subfolders are listed."""
    files = {name for name, is_folder in entries if not is_folder}
    if "result.json" in files and "params.json" in files:
        return False
    if files.intersection(CONFIG_FILES):
        return True
    if ("log", True) in entries:
        log = join(folder, "log")
        for name, is_folder in storage.entries(log):
            if is_folder and name in (EVALUATOR, COLLECTOR, LEARNER, BUFFER, "serial"):
                inside = [entry.name for entry in storage.entries(join(log, name))]
                if name + _WORKER_LOG in inside or (name == "serial" and any(map(is_event_file, inside))):
                    return True
    return ("ckpt", True) in entries and any(
        _TYPICAL_CHECKPOINT.fullmatch(entry.name) for entry in storage.entries(join(folder, "ckpt"))
    )


@dataclass
class RunFiles:
    """The full paths of a run's files."""

    texts: dict[str, str | None] = field(default_factory=dict)
    """Each text log with the worker that wrote it, or None for a console log."""
    events: list[str] = field(default_factory=list)
    configs: list[str] = field(default_factory=list)
    checkpoints: list[str] = field(default_factory=list)
    result: str | None = None


def files_of(storage: Storage, run: str) -> RunFiles:
    found, consoles = RunFiles(), []
    entries = storage.entries(run)
    for name, is_folder in entries:
        path = join(run, name)
        if is_folder and name == "log":
            _add_logs(storage, path, found, depth=2)
        elif is_folder and (name == "ckpt" or name.startswith("ckpt_")):
            names = [entry.name for entry in storage.entries(path) if not entry.name.startswith(".")]
            found.checkpoints += [join(path, name) for name in names if name.endswith((".pth.tar", ".pth"))]
        elif is_folder:
            continue
        elif is_event_file(name):
            found.events.append(path)
        elif name == "result.pkl":
            found.result = path
        # git_diff.txt can quote the logs of other runs.
        elif name.endswith(_CONSOLE_ENDINGS) and not name.startswith(("git_", ".")):
            consoles.append(path)
    found.configs = [join(run, name) for name in CONFIG_FILES if (name, False) in entries]
    if EVALUATOR not in found.texts.values():  # otherwise the console only repeats the workers' logs
        found.texts.update(dict.fromkeys(consoles))
    return found


def _add_logs(storage: Storage, folder: str, found: RunFiles, depth: int) -> None:
    for name, is_folder in storage.entries(folder):
        if is_folder:
            if depth:
                _add_logs(storage, join(folder, name), found, depth - 1)
        elif is_event_file(name):
            found.events.append(join(folder, name))
        elif name.endswith(_WORKER_LOG) and not name.startswith("."):
            found.texts[join(folder, name)] = name.removesuffix(_WORKER_LOG)
