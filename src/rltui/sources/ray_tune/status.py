"""Work out a trial's status. The one that Ray recorded is 10 s old, and stays RUNNING if the driver dies."""

from __future__ import annotations

import re

from rltui.model.experiment import Status
from rltui.model.metrics import TIMESTAMP
from rltui.model.row import Row

_FAILURE_DATE = re.compile(r"Failure # \d+ \(occurred at ([\d_-]+)\)")


def failed_last(error: str | None, error_modified: float, last: Row | None) -> bool:
    """Return whether no row came after the failure. `error.txt` stays after a successful retry."""
    if error is None:
        return False
    if last is None:
        return True
    dates, row_date = _FAILURE_DATE.findall(error), last.text("date")
    if dates and row_date:
        # A retry needs a new process, so a row from the same second came before the failure.
        return bool(row_date <= dates[-1])
    return (last.finite(TIMESTAMP) or 0) <= error_modified


def current_status(
    recorded: Status, last: Row | None, *, failed: bool, live: bool, has_files: bool
) -> Status:
    if recorded in (Status.TERMINATED, Status.ERROR):
        return recorded
    if last is not None and last.get("done"):
        return Status.TERMINATED
    if failed:
        return Status.ERROR
    if not live:
        return Status.INTERRUPTED if recorded.unfinished else Status.UNKNOWN
    if recorded == Status.UNKNOWN:
        return Status.RUNNING if has_files else Status.PENDING
    return recorded
