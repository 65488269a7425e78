"""Read Ray's own log of one process: when and where it started, and which actors it has used."""

import re
from contextlib import suppress
from datetime import datetime

from rltui.model import ReadError
from rltui.storage import storage_for

_CHUNK_BYTES = 1 << 22
_TIME = re.compile(rb"(\d{4}-\d\d-\d\d) (\d\d):(\d\d):(\d\d)")
_ADDRESS = re.compile(rb"Initializing worker at address: \[?([^\s,\]]+)\]?:\d+")
# Only an actor that has been given a worker matches, since the others have the id NIL_ID.
_ACTOR = re.compile(rb"notification on actor, .*?ip address: ([^\s,]*),.*?worker_id(?:=|: )([0-9a-f]{56})")


class CoreLog:
    """Times are local, and written like the `date` of a result. What the log does not say is empty."""

    def __init__(self) -> None:
        self.started = ""
        self.ip = ""
        self.became_actor = ""
        self.ready: float | None = None
        """When its actor's constructor returned, in seconds since the epoch if it ran in this time zone."""
        self.actors: dict[str, str] = {}
        """The node's address of each actor, by the id of its worker. A restarted actor has several."""
        self._offset = 0

    def update(self, path: str) -> None:
        """Read the lines that are new. The log grows by megabytes a day, mostly with statistics."""
        with suppress(ReadError):
            while end := (chunk := storage_for(path).read(path, self._offset, _CHUNK_BYTES)).rfind(b"\n") + 1:
                self._offset += end
                self._scan(chunk[:end])

    def _scan(self, lines: bytes) -> None:
        self.started = self.started or _time_at(lines, 0)
        if not self.ip and (address := _ADDRESS.search(lines)):
            self.ip = address[1].decode(errors="replace")
        if not self.became_actor and (at := lines.find(b"Creating actor")) >= 0:
            self.became_actor = _time_at(lines, lines.rfind(b"\n", 0, at) + 1)
        if self.ready is None and (at := lines.find(b"Actor creation task finished")) >= 0:
            stamp = lines[lines.rfind(b"\n", 0, at) + 1 : at].partition(b" I ")[0]
            with suppress(ValueError, OverflowError, OSError):
                self.ready = datetime.strptime(stamp.decode(), "[%Y-%m-%d %H:%M:%S,%f").timestamp()
        for ip, worker in _ACTOR.findall(lines):
            self.actors.setdefault(worker.decode(), ip.decode(errors="replace"))


def _time_at(lines: bytes, start: int) -> str:
    found = _TIME.search(lines, start)
    return (b"%s_%s-%s-%s" % found.groups()).decode() if found else ""
