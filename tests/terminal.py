"""A real terminal: a tmux server of its own, with no configuration."""

import os
import shlex
import subprocess
import tempfile
import time
import uuid


class Terminal:
    def __init__(self, command, size=(100, 30), **environment):
        self.size = size
        self._tmux = [
            "tmux",
            "-u",
            "-S",
            os.path.join(tempfile.gettempdir(), f"rltui-{uuid.uuid4().hex[:8]}"),
        ]
        line = command if isinstance(command, str) else shlex.join(map(str, command))
        variables = {**os.environ, "LANG": "C.UTF-8", "SHELL": "/bin/bash", **environment}
        variables = {
            name: str(value) for name, value in variables.items() if name not in ("TMUX", "COLUMNS", "LINES")
        }
        start = [
            "new-session",
            "-d",
            "-x",
            str(size[0]),
            "-y",
            str(size[1]),
            f"{line}; echo ended with $?; sleep 900",
        ]
        words = [*self._tmux, "-f", os.devnull, "set", "-g", "status", "off", ";", *start]
        subprocess.run(words, env=variables, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        os.unlink(self._tmux[-1])

    def tmux(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, encoding="utf-8", check=True).stdout

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", "--", key)
            time.sleep(0.15)  # an escape followed at once by a letter is another key

    def capture(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, *texts, seconds=60):
        """Return the screen once it holds all the texts. Name each, since a frame may arrive in parts."""
        deadline = time.monotonic() + seconds
        while True:
            screen = self.capture("-J")
            if not (missing := [text for text in texts if text not in screen]):
                return screen
            assert time.monotonic() < deadline, f"{missing} never showed:\n{screen}"
            time.sleep(0.05)
