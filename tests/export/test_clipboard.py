import base64
import os
import pty
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from rltui.export import clipboard

TEXT = "/runs/lr=0.1,試験 'a'/checkpoint_000003"
ENCODED = base64.b64encode(TEXT.encode()).decode()


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    for name in ("TMUX", "DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION", "SSH_TTY", "SSH_CLIENT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def xsel(tmp_path, monkeypatch):
    """A desktop on which xclip fails, and xsel writes to a file."""
    for name, body in (("xclip", "exit 1"), ("xsel", f"{shutil.which('cat')} > {tmp_path}/selection")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", "none")
    return tmp_path / "selection"


def test_the_first_local_tool_that_works_is_used(xsel):
    assert clipboard.copy(TEXT, pytest.fail) == "xsel"
    assert xsel.read_text() == TEXT


def test_over_ssh_the_text_goes_to_the_terminal(xsel, monkeypatch):
    monkeypatch.setenv("SSH_TTY", "pts")
    written = []
    assert clipboard.copy(TEXT, written.append) == "OSC 52"
    assert written == [TEXT]
    assert not xsel.exists()


@pytest.mark.skipif(shutil.which("tmux") is None, reason="tmux is not installed")
def test_stock_tmux_passes_it_to_the_outer_terminal():
    script = f"from rltui.export.clipboard import copy; input(); print('by', copy({TEXT!r}, print)); input()"
    outer, inner = pty.openpty()
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's path
        tmux = ["tmux", "-S", f"{folder}/socket", "-f", os.devnull]
        client = subprocess.Popen(
            [*tmux, "new-session", shlex.join([sys.executable, "-c", script])],
            stdin=inner,
            stdout=inner,
            stderr=inner,
            env={**os.environ, "TERM": "xterm-256color", "SSH_TTY": "pts"},
        )
        seen, deadline = b"", time.monotonic() + 60

        def wait_for(expected):
            nonlocal seen
            while expected.encode() not in seen:
                assert time.monotonic() < deadline, seen
                if select.select([outer], [], [], 0.1)[0]:
                    seen += os.read(outer, 1 << 16)

        try:
            wait_for("[0]")  # the status line: the client is attached
            os.write(outer, b"\r")
            wait_for("by tmux")
            wait_for(f";{ENCODED}")
            assert b"\x1b]52;" in seen
            assert subprocess.check_output([*tmux, "show-buffer"]).decode() == TEXT
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)
            os.close(outer)
            os.close(inner)
            client.wait()
