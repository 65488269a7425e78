"""`rltui tidy`: a filter for Ray's console output."""

import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO

import click

from rltui.cli.streams import stdout_failure
from rltui.console.tidy import tidied
from rltui.formats.text import decode_stream
from rltui.model import ReadError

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

    if file.isatty():
        example = "python -u train.py 2>&1 | rltui tidy"
        raise click.UsageError(f"Name a log file, or pipe Ray's output in: {example}")
    if not file.seekable():
        _ignore_first_interrupt()
    # Other programs' lines must pass through byte for byte, whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")  # type: ignore[union-attr]
    for text in tidied(_reader(file)):
        sys.stdout.write(text)
        if stdout_failure():
            break


def _ignore_first_interrupt() -> None:
    """Keep printing after one Ctrl-C, which also reaches Ray and makes it save and say how to resume."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))


def _reader(file: BinaryIO) -> Callable[[float | None], str | None]:
    """Return a read function with a timeout. It uses a thread, because Windows cannot `select` on a pipe."""
    chunks: queue.Queue[str | Exception] = queue.Queue(maxsize=16)
    # An unbuffered read returns what has arrived so far, and holds no lock that would block the exit.
    unbuffered = getattr(file, "raw", file)

    def fill_queue() -> None:
        try:
            for text in decode_stream(iter(lambda: unbuffered.read(_CHUNK), b"")):
                chunks.put(text)
            chunks.put("")
        except OSError as error:
            chunks.put(ReadError(f"Cannot read the input: {error.strerror}.", "Check the file or the pipe."))
        except Exception as error:
            chunks.put(error)

    def read(timeout: float | None) -> str | None:
        try:
            chunk = chunks.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(chunk, Exception):
            raise chunk
        return chunk

    threading.Thread(target=fill_queue, daemon=True).start()
    return read
