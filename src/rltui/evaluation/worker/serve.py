"""The worker's main loop."""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import threading
from typing import Any

from .jobs import Jobs


def main() -> None:
    address = sys.argv[1] if len(sys.argv) > 1 else None
    del sys.argv[1:]  # an imported script may parse them
    _die_with_parent()
    # Move the protocol to other descriptors, so that the user's code cannot print into it or read from it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lock = threading.Lock()

    def reply(request: dict[str, Any], event: dict[str, Any]) -> None:
        with lock:
            replies.write(b"\n" + json.dumps({"id": request["id"], **event}).encode() + b"\n")
            replies.flush()

    if address is not None:
        from .cluster import Gateway

        gateway = Gateway(address, reply)
        for line in requests:
            gateway.handle(json.loads(line))
        return
    jobs = Jobs()
    for line in requests:
        request = json.loads(line)
        for event in jobs.events(request):
            reply(request, event)


def _die_with_parent() -> None:
    """Fork a watchdog that kills this process group when rltui closes its end of stdin.

    A thread would not do, because an environment can hang in C while it holds the interpreter's lock.
    """
    if not hasattr(os, "fork") or os.getpgrp() != os.getpid() or os.fork() != 0:
        return
    try:
        os.close(1)
        os.close(2)
        hangup = select.poll()
        hangup.register(0, select.POLLHUP)
        hangup.poll()
        os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(0)
