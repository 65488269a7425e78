"""`rltui PATH`: the TUI. It draws on stderr and keeps stdout for the answer, as fzf does."""

import os
import signal
import sys
from collections.abc import Mapping

import click

from rltui.cli import INTERRUPTED, output
from rltui.cli.options import cluster_options, question_options
from rltui.model import UsageError
from rltui.query.question import Question


@click.command("browse")
@question_options(browsing=True)
@cluster_options
def command(question: Question, cluster_size: Mapping[str, float]) -> None:
    """Open the TUI; `rltui PATH` is short for this. The default PATH is ~/ray_results."""
    browse(question, cluster_size)


def browse(question: Question, cluster: Mapping[str, float]) -> None:
    """Run the TUI and print the checkpoint that the user picks. Without a terminal, list the trials."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        from rltui.cli.ls import list_trials

        list_trials(question)
        return
    picking = not sys.stdout.isatty()
    if picking and sys.platform == "win32":
        raise UsageError(
            "On Windows the TUI draws on stdout, so its output cannot be captured.",
            "Use `rltui best` in scripts, or run the TUI without redirecting it.",
        )
    # At Textual's default of 60 frames a second, a key would wait up to 17 ms for its repaint.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from rltui.tui.app import run
    from rltui.tui.state.session import Request

    try:
        answer = run(Request(question, picking, cluster, output.ProgressLine()))
    finally:
        if sys.platform != "win32":
            # Textual leaves its handlers installed, and they fail when a closing terminal sends SIGCONT.
            signal.signal(signal.SIGCONT, signal.SIG_DFL)
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    if answer is None:
        if picking:
            raise click.exceptions.Exit(INTERRUPTED)
        return
    output.warn(answer.warnings)
    output.print_path(answer.path)
