"""Copy text to the clipboard of the user's own machine, even over SSH or inside tmux."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator

_TIMEOUT_SECONDS = 2


def copy(text: str, send_osc_52: Callable[[str], None]) -> str:
    """Copy the text, and return the name of the method used, such as `tmux`, `xclip` or `OSC 52`.

    A terminal does not report whether it accepted OSC 52, so callers should also show the text.
    """
    data = text.encode(errors="replace")
    over_ssh = any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_TTY", "SSH_CLIENT"))
    tool = None if over_ssh else next((tool[0] for tool in _local_tools() if _pipe_to(tool, data)), None)
    if os.environ.get("TMUX"):
        # By default tmux drops a program's OSC 52, but with -w (tmux 3.2 and later) it sends its own.
        if _pipe_to(["tmux", "load-buffer", "-w", "-"], data):
            return tool or "tmux"
        if tool is None and _pipe_to(["tmux", "load-buffer", "-"], data):
            send_osc_52(text)
            return "tmux (to its paste buffer only)"
    if tool is None:
        send_osc_52(text)
    return tool or "OSC 52"


def _local_tools() -> Iterator[list[str]]:
    if sys.platform == "darwin":
        yield ["pbcopy"]
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ["wl-copy"]
    if os.environ.get("DISPLAY"):
        yield ["xclip", "-selection", "clipboard"]
        yield ["xsel", "--clipboard", "--input"]


def _pipe_to(command: list[str], data: bytes) -> bool:
    """Run a command with this input, and return whether it succeeded."""
    # xclip keeps running to serve the selection, so capturing its output would block.
    quiet = subprocess.DEVNULL
    try:
        subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=_TIMEOUT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
