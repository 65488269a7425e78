"""`rltui tidy`: a filter for Ray's console output."""

from __future__ import annotations

import codecs
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO

import click

from rltui.formats.encoding import wide_encoding
from rltui.model.errors import ReadError

_CHUNK = 1 << 16


@click.command("tidy")
@click.argument("file", type=click.File("rb"), default="-")
def command(file: BinaryIO) -> None:
    """Shorten Ray's console output.

    Each verbose dump becomes one line, and a status block appears only when a status changes.
    Every other line passes through unchanged.

    \b
      python -u train.py 2>&1 | rltui tidy
      rltui tidy slurm-123.out
    """
    from rltui.console.tidy_stream import tidied

    if file.isatty():
        raise click.UsageError(
            "Name a log file, or pipe Ray's output in: python -u train.py 2>&1 | rltui tidy"
        )
    if not file.seekable():
        _outlive_first_interrupt()
    out = sys.stdout.buffer
    for text in tidied(_reader(file)):
        out.write(text.encode("utf-8", "surrogateescape"))
        out.flush()


def _outlive_first_interrupt() -> None:
    """Ctrl-C reaches the whole pipeline, and Ray then saves its state and says how to resume."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))


def _reader(file: BinaryIO) -> Callable[[float | None], str | None]:
    """A read that can time out. It takes a thread, because Windows cannot `select` on a pipe."""
    chunks: queue.Queue[str | OSError] = queue.Queue(maxsize=16)

    def pump() -> None:
        try:
            for text in _texts(file):
                chunks.put(text)
            chunks.put("")
        except OSError as error:
            chunks.put(error)

    def read(timeout: float | None) -> str | None:
        try:
            chunk = chunks.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(chunk, OSError):
            raise ReadError(f"Cannot read {file.name}: {chunk.strerror}.", "Check the path and the disk.")
        return chunk

    threading.Thread(target=pump, daemon=True).start()
    return read


def _texts(file: BinaryIO) -> Iterator[str]:
    # Reading beneath the buffer returns what has come so far, and leaves no lock held at exit.
    read = getattr(file, "raw", file).read
    data = read(_CHUNK)
    wide = wide_encoding(data[:4])
    # Bytes that are not UTF-8 pass through as they are.
    decoder = codecs.getincrementaldecoder(wide or "utf-8")("replace" if wide else "surrogateescape")
    data = data.removeprefix(codecs.BOM_UTF8)
    while data:
        yield from filter(None, [decoder.decode(data)])
        data = read(_CHUNK)
    yield from filter(None, [decoder.decode(b"", True)])
