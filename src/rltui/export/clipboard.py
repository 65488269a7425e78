"""Copy text to the clipboard of the machine that the user sits at."""

import base64
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

_PATIENCE_S = 2


def copy(text: str, write_to_terminal: Callable[[str], None]) -> str:
    """Return the way it went, to follow "Copied with": `tmux`, `xclip`, `OSC 52` and so on.

    A terminal never says whether it honoured OSC 52, so show the text as well.
    """
    data = text.encode(errors="replace")
    over_ssh = any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_TTY", "SSH_CLIENT"))
    tool = None if over_ssh else next((command[0] for command in _local_tools() if _fed(command, data)), None)
    if os.environ.get("TMUX"):
        # Stock tmux drops a program's OSC 52, but sends its own for -w, which came with tmux 3.2.
        if _fed(["tmux", "load-buffer", "-w", "-"], data):
            return tool or "tmux"
        if tool is None and _fed(["tmux", "load-buffer", "-"], data):
            write_to_terminal(_osc_52(data))
            return "tmux (to its paste buffer only)"
    if tool is None:
        write_to_terminal(_osc_52(data))
    return tool or "OSC 52"


def _osc_52(data: bytes) -> str:
    return f"\x1b]52;c;{base64.b64encode(data).decode()}\x07"


def _local_tools() -> Iterator[list[str]]:
    if sys.platform == "darwin":
        yield ["pbcopy"]
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ["wl-copy"]
    if os.environ.get("DISPLAY"):
        yield ["xclip", "-selection", "clipboard"]
        yield ["xsel", "--clipboard", "--input"]


def _fed(command: list[str], data: bytes) -> bool:
    # No pipes for its output: xclip stays behind to serve the selection, and would hold them open.
    quiet = subprocess.DEVNULL
    try:
        subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=_PATIENCE_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
