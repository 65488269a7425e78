"""Find each trial's text in an `experiment_state-*.json`, which can be hundreds of megabytes.

Ray nests each trial as JSON inside a JSON string. Within such a string every quote is escaped,
so the bytes `}"` can only be its end, and the file can be split without being parsed.
"""

import json
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from rltui.formats.json_text import parse_json, parse_object
from rltui.storage import Stat, Storage

_LARGEST_DOWNLOAD = 512 << 20
"""A remote file up to this size is held, since Ray would rewrite it before each trial had its request."""
_WINDOW_BYTES = 1 << 16
_LIST_START = re.compile(rb'\{\s*"(trial_data|checkpoints)":\s*\[')
_NEXT_STRING = re.compile(rb'[\s,\[\]]*"\{')
_NEXT_OBJECT = re.compile(rb"\s*\{")
_LIST_END = re.compile(rb'[\s\]]*\]\s*(?:\}|,\s*"\w+":)')
_STRING_END = re.compile(rb'\}"')
_PICKLE_START = b'"800595'  # protocol 5, then the opcode of the first frame
_PICKLE_END = b'2e\\"'
_SMALL_PICKLE = 512  # It is quicker to search through this many digits than to skip them.
_FRAME_HEADER = re.compile(rb"95([0-9a-f]{6})0{10}")
_RUNNER_KEY = b'"runner_data":'
_TRIAL_ID = re.compile(rb'\\"trial_id\\":\s*\\"([^"\\]*)\\"')

Span = tuple[int, int]


class Rewritten(Exception):
    """The file has changed since it was scanned."""


class Location(NamedTuple):
    """Where one trial is in the file. Before Ray 2.7 both parts are one string."""

    trial_id: str
    trial: Span
    metadata: Span


class StateScanner:
    """One version of the file. Its methods raise ValueError where that is damaged.

    A file of up to `hold_bytes` is held in memory, so that no rewrite can come between two reads.
    """

    def __init__(
        self, storage: Storage, path: str, stat: Stat, hold_bytes: float, chunk: int = 1 << 16
    ) -> None:
        self.path = path
        self.stat = stat
        self.paired = False  # Whether Ray 2.7 or later wrote it.
        self._storage = storage
        self._size = stat.size
        self._hold = stat.size <= hold_bytes
        self._held: bytes | None = None
        self._window = 0, b""  # The last bytes that `text` read, and where they start.
        self._chunk = 8 << 20 if storage.remote else chunk

    def text(self, span: Span) -> bytes:
        """Return a part's string, still quoted and escaped. Raises `Rewritten` if the file has changed."""
        (start, end), (base, data) = span, self._window
        if not base <= start <= end <= base + len(data):
            # Entries are mostly read in order, and small ones are quicker to read several at a time.
            in_order = 0 <= start - base <= len(data) + _WINDOW_BYTES // 4
            base, data = start, self._read(start, max(end - start, _WINDOW_BYTES * in_order))
            if self._held is None:
                stat = self._storage.stat(self.path)
                if stat is None or stat.version != self.stat.version:
                    raise Rewritten
            self._window = base, data if len(data) <= _WINDOW_BYTES else b""
        return data[start - base : end - base]

    def decoded(self, span: Span) -> dict[str, Any]:
        return parse_object(parse_json(self.text(span)).encode(errors="replace"))

    def ending(self) -> dict[str, Any]:
        """Return `runner_data` and `stats`, which follow the trials."""
        for length in (1 << 16, 1 << 20, 1 << 26):
            tail = self._read(max(self._size - length, 0), length)
            if not tail.rstrip(b"\0 \t\r\n").endswith(b"}"):
                raise ValueError("it is cut short")
            if (at := tail.rfind(_RUNNER_KEY)) >= 0:
                with suppress(ValueError):
                    return parse_object(b"{" + tail[at:])
                break
        whole = parse_object(self._read(0, self._size))
        return {name: whole.get(name) for name in ("runner_data", "stats")}

    def trials(self) -> Iterator[Location]:
        self._hold |= self._storage.remote and self._size <= _LARGEST_DOWNLOAD
        head = self._read(0, 256)
        start = _LIST_START.match(head.lstrip())
        if start is None or head[:1].isspace() or _NEXT_OBJECT.match(head, start.end()):
            self._normalise()
            start = _LIST_START.match(self._read(0, 256))
            assert start is not None
        self.paired = start[1] == b"trial_data"
        strings = self._strings(start.end())
        for trial, trial_id in strings:
            metadata = next(strings, (trial, ""))[0] if self.paired else trial
            yield Location(trial_id or str(self.decoded(trial).get("trial_id")), trial, metadata)

    def _normalise(self) -> None:
        """Convert the oldest Rays' plain objects, or a reformatted file, to the usual form in memory."""
        whole = parse_object(self._read(0, self._size))
        key = "trial_data" if "trial_data" in whole else "checkpoints"
        trials = whole.pop(key, None)
        if not isinstance(trials, list):
            raise ValueError("it lists no trials")
        trials = [json.dumps(trial) if isinstance(trial, dict) else trial for trial in trials]
        self._held = json.dumps({key: trials, **whole}).encode()
        self._size = len(self._held)

    def _strings(self, position: int) -> Iterator[tuple[Span, str]]:
        base, data = position, b""
        while True:
            if position - base + 1024 > len(data):
                base, data = position, self._read(position, self._chunk)
            opening = _NEXT_STRING.match(data, position - base)
            if opening is None:
                if _LIST_END.match(data, position - base):
                    return
                raise ValueError("its list of trials breaks off")
            start, search = base + opening.end() - 2, opening.end()
            named = _TRIAL_ID.search(data, search, search + 1000)
            while (end := _STRING_END.search(data, search)) is None:
                # The last byte is read again, in case the two bytes are in different chunks.
                base, search = max(base + len(data) - 1, self._last_frame(base, data, search)), 0
                if len(data := self._read(base, self._chunk)) < 2:
                    raise ValueError("it is cut short")
            position = base + end.end()
            inside = named is not None and named.start() - opening.end() < position - start
            yield (start, position), named[1].decode(errors="replace") if named and inside else ""

    def _last_frame(self, base: int, data: bytes, start: int) -> int:
        """Return where a pickle that outruns this chunk ends, or else where its last frame starts, or 0.

        Nine tenths of a large state are pickles, and each frame's header gives the length to skip.
        """
        at = data.rfind(b'"', start)
        if not (0 <= at < len(data) - _SMALL_PICKLE and data.startswith(_PICKLE_START, at)):
            return 0
        last, position = 0, base + at + len(_PICKLE_START) - 2
        with self._storage.opened(self.path) if self._held is None else nullcontext(self._read) as read:
            while header := _FRAME_HEADER.match(read(position, 18)):
                last = position
                position += header.end() + 2 * int.from_bytes(bytes.fromhex(header[1].decode()), "little")
            return position if last and read(position - 2, 4) == _PICKLE_END else last

    def _read(self, start: int, length: int) -> bytes:
        if self._hold and self._held is None:
            self._held = self._storage.read(self.path)
            self._size = len(self._held)
        if self._held is not None:
            return self._held[start : start + length]
        return self._storage.read(self.path, start, length)
