"""What the TUI knows of the evaluation that follows the run in the background."""

import threading
from dataclasses import dataclass, field

_CLEAN_UP_SECONDS = 60  # It may be in the middle of copying a large winner.


@dataclass
class Following:
    summary: str = "starting"
    """How far it is, for the title bar."""
    best: str = ""
    """The best checkpoint so far, and its score."""
    cancel: threading.Event = field(default_factory=threading.Event)
    running: threading.Lock = field(default_factory=threading.Lock)
    """Its thread holds this until it has stopped its workers and removed its copies."""

    def stop_and_wait(self) -> None:
        self.cancel.set()
        if self.running.acquire(timeout=_CLEAN_UP_SECONDS):
            self.running.release()
