"""Tidies a stream as it arrives, so that no line waits for the next one."""

from collections.abc import Callable, Iterator

from rltui.console.tidy import Tidier
from rltui.sources.console.unwrap import RECORD_LIMIT

# Ray prints a result all at once. So a short pause ends a wrapped line, and a long pause ends any record.
_PAUSE_SECONDS = 0.05
_GIVE_UP_SECONDS = 2.0


def tidied(read: Callable[[float | None], str | None]) -> Iterator[str]:
    """Yield the tidied text. `read(timeout)` returns some text, None on a timeout, or "" at the end."""
    tidier = Tidier()
    unfinished = ""
    """A line whose end has not arrived yet."""
    partly_printed = False
    """Whether the beginning of the current line has been printed already."""
    timeout: float | None = None
    while (text := read(timeout)) != "":
        if text is None:
            giving_up = timeout == _GIVE_UP_SECONDS
            out = tidier.flush() if giving_up else tidier.pause()
            # A prompt or a progress bar has no line break.
            if unfinished and (giving_up or not tidier.waits_for(unfinished)):
                out, unfinished, partly_printed = out + unfinished, "", True
            timeout = None if giving_up else _GIVE_UP_SECONDS
        else:
            out, timeout = "", _PAUSE_SECONDS
            if partly_printed:
                rest, line_break, text = text.partition("\n")
                out, partly_printed = rest + line_break, not line_break
            *lines, unfinished = (unfinished + text).split("\n")
            out += "".join(tidier.feed(f"{line}\n") for line in lines)
            is_progress_bar = "\r" in unfinished[:-1] and not tidier.waits_for(unfinished)
            if is_progress_bar or len(unfinished) > RECORD_LIMIT:
                out, unfinished, partly_printed = out + tidier.pause() + unfinished, "", True
        if out:
            yield out
    if out := (tidier.feed(unfinished) if unfinished else "") + tidier.flush():
        yield out
