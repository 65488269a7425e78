"""Shows exceptions to the user, so that none of them ends the app or goes unseen."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textual import events
from textual.app import App
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from rltui.model import Error
from rltui.userdata.debug_log import report_fault


def as_error(error: Exception, doing: str) -> Error:
    """Return an `Error` as it is. Log any other exception as a fault, and return its report."""
    return error if isinstance(error, Error) else report_fault(error, doing)


def show_error(app: App[Any], error: Error) -> None:
    app.notify(str(error), severity="error")


@contextmanager
def showing_errors(app: App[Any], doing: str) -> Iterator[None]:
    """Turn an exception in the block into a toast. `doing` completes "Failed while …"."""
    try:
        yield
    except Exception as error:
        show_error(app, as_error(error, doing))


class Guarded(Widget):
    """A widget that survives exceptions in its event handlers, timers, callbacks and drawing."""

    _drawing_failed = False

    async def on_event(self, event: events.Event) -> None:
        with showing_errors(self.app, "updating the screen"):
            await super().on_event(event)

    def render_lines(self, crop: Region) -> list[Strip]:
        try:
            return super().render_lines(crop)
        except Exception as error:
            if not self._drawing_failed:  # the toast itself makes the widget draw again
                self._drawing_failed = True
                show_error(self.app, as_error(error, "drawing the screen"))
            return [Strip.blank(crop.width, self.rich_style)] * crop.height
