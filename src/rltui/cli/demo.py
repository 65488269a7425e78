"""`rltui demo`."""

from __future__ import annotations

import signal
import sys
import tempfile
from contextlib import ExitStack

import click

from rltui.cli import output
from rltui.cli.browse import browse
from rltui.model.errors import UsageError


@click.command("demo")
@click.option("--train", is_flag=True, help="Train the sweep for real; this needs Ray.")
@click.option(
    "--keep", metavar="DIR", type=click.Path(), help="Write the run into this folder, and leave it."
)
def command(train: bool, keep: str | None) -> None:
    """Try rltui on a real PPO sweep, replayed live."""
    from rltui.demo.replay import replaying
    from rltui.demo.training import training

    if train and not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(
            "--train lasts as long as the TUI is open, so it needs a terminal.", "Run it in one."
        )
    # Closing the terminal must clean up too.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _frame: sys.exit(128 + number))
    with ExitStack() as stack:
        folder = keep or stack.enter_context(tempfile.TemporaryDirectory(prefix="rltui-demo-"))
        if train:
            output.note("Starting Ray…")
        path = stack.enter_context(training(folder) if train else replaying(folder))
        browse([path])
        if train:
            output.note("Stopping Ray…")
    output.note(
        f"The run is in {path}." if keep else "The demo's files are gone now; --keep DIR leaves them."
    )
