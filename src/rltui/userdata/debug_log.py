"""The debug log, and what the user is told about a fault in rltui itself.

Modules log with `logging.getLogger(__name__)`. `RLTUI_LOG=FILE` keeps all of it. Without that variable
only faults are kept, in rltui's own folder.
"""

import logging
import os
import re
import shlex
import sys
import traceback
from pathlib import Path

from rltui.model import Error, WriteError
from rltui.userdata.files import data_folder

LOG_VARIABLE = "RLTUI_LOG"
_LIBRARIES = (
    "click",
    "fsspec",
    "jiter",
    "numpy",
    "pandas",
    "psutil",
    "ray",
    "rich",
    "s3fs",
    "textual",
    "watchdog",
)
_FORMAT = logging.Formatter("%(asctime)s %(levelname)s [%(threadName)s] %(name)s: %(message)s")


def log_path() -> Path:
    """Return the file that faults are written to."""
    named = os.environ.get(LOG_VARIABLE)
    return Path(os.path.abspath(os.path.expanduser(named))) if named else data_folder() / "faults.log"


def start_log(version: str) -> None:
    """Append the versions, the command line and all later log records to the log, or raise `WriteError`."""
    import platform
    from importlib.metadata import distributions

    installed = [f"{name} {found.version}" for name in _LIBRARIES for found in distributions(name=name)]
    command = re.sub(r"://[^/\s]*@", "://***@", shlex.join(sys.argv[1:]))  # a URL may hold a password
    try:
        _append(
            f"rltui {version}, Python {platform.python_version()}, {platform.platform()}\n"
            f"Libraries: {', '.join(installed)}\nCommand: rltui {command}"
        )
        handler = logging.FileHandler(log_path(), encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise WriteError(f"Cannot write {log_path()}: {error.strerror}.", "Name another file.") from None
    handler.setFormatter(_FORMAT)
    logging.raiseExceptions = False  # on a full disk, logging would print a traceback for each record
    logging.getLogger("rltui").addHandler(handler)
    logging.getLogger("rltui").setLevel(logging.DEBUG)


def report_fault(error: BaseException, doing: str) -> Error:
    """Log an unexpected exception with its traceback, and return the error to show. Any thread may call it.

    `doing` completes "Failed while …", as in "examining the trials".
    """
    path, summary = log_path(), traceback.format_exception_only(error)[-1].strip().rstrip(".")
    details = (type(error), error, error.__traceback__)
    record = logging.LogRecord("rltui", logging.ERROR, "", 0, "Failed while %s", (doing,), details)
    try:
        _append(_FORMAT.format(record))
        advice = f"This is a bug in rltui. The traceback is in {path}."
    except OSError as refusal:
        advice = f"This is a bug in rltui. To keep the traceback, set {LOG_VARIABLE} ({refusal})."
    return Error(f"Failed while {doing}: {summary}.", advice)


def _append(text: str) -> None:
    log_path().parent.mkdir(parents=True, exist_ok=True)
    with log_path().open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f"{text}\n")
