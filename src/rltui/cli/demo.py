"""`rltui demo`."""

import sys
import tempfile
from contextlib import ExitStack

import click

from rltui.cli import output
from rltui.cli.browse import browse
from rltui.demo.recording import RL, SUPERVISED
from rltui.demo.replay import replaying
from rltui.demo.training import training
from rltui.model import UsageError
from rltui.query.question import Question


@click.command("demo")
@click.option("--tune", is_flag=True, help="Show a supervised sweep under ASHA instead.")
@click.option("--train", is_flag=True, help="Train the sweep for real; this needs Ray.")
@click.option("--keep", metavar="DIR", type=click.Path(), help="Write the run into this folder, and keep it.")
def command(tune: bool, train: bool, keep: str | None) -> None:
    """Try rltui on a real sweep of PPO, or a supervised one, replayed live."""
    demo = SUPERVISED if tune else RL
    if train and not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError("--train trains only while the TUI is open.", "Run it in a terminal.")
    with ExitStack() as stack:
        folder = keep or stack.enter_context(tempfile.TemporaryDirectory(prefix="rltui-demo-"))
        if train:
            output.note("Starting Ray...")
        path = stack.enter_context(training(folder, demo) if train else replaying(folder, demo=demo))
        browse(Question((path,)), {})
        if train:
            output.note("Stopping Ray...")
    removed = "The demo's files were removed; use --keep DIR to keep them."
    output.note(f"The run is in {path}." if keep else removed)
