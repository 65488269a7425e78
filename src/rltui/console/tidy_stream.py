"""Tidying a stream as it comes, so that no line waits for the next one."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rltui.console.tidy import Tidier
from rltui.sources.console.unwrap import RECORD_LIMIT

# Ray prints a dump in one go, so a short silence ends a line and a long one ends anything.
_PAUSE_SECONDS = 0.05
_GIVE_UP_SECONDS = 2.0


def tidied(read: Callable[[float | None], str | None]) -> Iterator[str]:
    """`read` takes a timeout, and gives some text, None if the time ran out, or "" at the end."""
    tidier = Tidier()
    start = ""
    """The start of a line whose end has not come."""
    passing = False
    """Whether that start has been printed already."""
    timeout: float | None = None
    while (text := read(timeout)) != "":
        if text is None:
            giving_up = timeout == _GIVE_UP_SECONDS
            out = tidier.flush() if giving_up else tidier.pause()
            # A prompt or a progress bar has no line break.
            if start and (giving_up or not tidier.waits_for(start)):
                out, start, passing = out + start, "", True
            timeout = None if giving_up else _GIVE_UP_SECONDS
        else:
            out, timeout = "", _PAUSE_SECONDS
            if passing:
                rest, line_break, text = text.partition("\n")
                out, passing = rest + line_break, not line_break
            *lines, start = (start + text).split("\n")
            out += "".join(tidier.feed(f"{line}\n") for line in lines)
            if len(start) > RECORD_LIMIT or ("\r" in start[:-1] and not tidier.waits_for(start)):
                out, start, passing = out + tidier.pause() + start, "", True
        if out:
            yield out
    if out := (tidier.feed(start) if start else "") + tidier.flush():
        yield out
