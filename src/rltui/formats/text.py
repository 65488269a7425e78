"""Turn a file's bytes into text.

The standard library names the encoding from the first four bytes: UTF-8, UTF-16 or UTF-32, with or without
a byte order mark. Invalid bytes become U+FFFD, so damage in one place never changes the rest of the text.
"""

import codecs
import json
from collections.abc import Iterable, Iterator
from itertools import chain

from rltui.storage import Storage

HEAD_BYTES = 4


def decode(content: bytes) -> str:
    """Return the text of a file's content, or of its start. A cut-off last character is dropped."""
    return decoder_for(content).decode(content)


def read_tail(storage: Storage, path: str, size: int, limit: int) -> str:
    """Return the lines in the last `limit` bytes of a file that holds `size` bytes."""
    if size <= limit:
        return decode(storage.read(path))
    start = max((size - limit) // HEAD_BYTES, 1) * HEAD_BYTES  # a whole number of UTF-16 or UTF-32 units
    head = storage.read(path, 0, HEAD_BYTES)
    decoder = decoder_for(head)
    decoder.decode(head)  # a byte order mark applies to the whole file
    return decoder.decode(storage.read(path, start)).split("\n", 1)[-1]


def decode_stream(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of each chunk as it arrives, for a filter that must pass invalid bytes on unchanged.

    Encoding the text as UTF-8 with `surrogateescape` restores those bytes.
    """
    chunks = iter(chunks)
    head = next(chunks, b"")
    errors = "surrogateescape" if is_plain_utf8(head) else "replace"
    return codecs.iterdecode(chain([head], chunks), _encoding(head), errors)


def is_plain_utf8(head: bytes) -> bool:
    """Return whether a file that starts with these bytes can be split into lines before it is decoded."""
    return _encoding(head) == "utf-8"


def decoder_for(head: bytes) -> codecs.IncrementalDecoder:
    """Return a decoder for a file that starts with these bytes."""
    return codecs.getincrementaldecoder(_encoding(head))("replace")


def _encoding(head: bytes) -> str:
    # A log that was truncated under its writer starts with zeros, which are a hole and not text.
    return json.detect_encoding(head[:HEAD_BYTES].removeprefix(bytes(HEAD_BYTES)))
