"""The debug log, and what the user is told about a fault in rltui itself.

Modules log with `logging.getLogger(__name__)`. `RLTUI_LOG=FILE` keeps all of it. Without that variable
only faults are kept, in rltui's own folder.
"""

from __future__ import annotations

import logging
import os
import traceback
from pathlib import Path

from rltui.model.errors import Error
from rltui.userdata.files import data_folder

LOG_VARIABLE = "RLTUI_LOG"
_FORMAT = logging.Formatter("%(asctime)s %(levelname)s [%(threadName)s] %(name)s: %(message)s")


class Fault(Error):
    """An exception that rltui did not expect. Its advice says where the traceback is."""


def log_path() -> Path:
    """Return the file that faults are written to."""
    named = os.environ.get(LOG_VARIABLE)
    return Path(named).expanduser().absolute() if named else data_folder() / "faults.log"


def report_fault(error: BaseException, doing: str) -> Fault:
    """Log an unexpected exception with its traceback, and return the error to show. Any thread may call it.

    `doing` completes "rltui failed while …", as in "examining the trials".
    """
    path, summary = log_path(), traceback.format_exception_only(error)[-1].strip().rstrip(".")
    details = (type(error), error, error.__traceback__)
    record = logging.LogRecord("rltui", logging.ERROR, "", 0, "Failed while %s", (doing,), details)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(_FORMAT.format(record) + "\n")
        advice = f"This is a bug in rltui. The traceback is in {path}."
    except OSError as refusal:
        advice = f"This is a bug in rltui. To keep the traceback, set {LOG_VARIABLE} ({refusal})."
    return Fault(f"Failed while {doing}: {summary}.", advice)
