import threading

import pytest

from rltui.sources.source_set import SourceSet


@pytest.fixture
def may_load(monkeypatch):
    """The load waits until this event is set."""
    gate, load = threading.Event(), SourceSet.load
    monkeypatch.setattr(SourceSet, "load", lambda *args, **options: gate.wait(60) and load(*args, **options))
    yield gate
    gate.set()


@pytest.fixture(autouse=True)
def no_system_clipboard(monkeypatch):
    """Make copying use OSC 52, so that tests leave the real clipboard alone."""
    monkeypatch.delenv("TMUX", raising=False)
    monkeypatch.setenv("SSH_TTY", "/dev/null")
