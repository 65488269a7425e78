"""`rltui PATH`: the TUI. It draws on stderr and keeps stdout for the answer, as fzf does."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence

import click

from rltui.cli import INTERRUPTED, output
from rltui.cli.cluster_options import cluster_options
from rltui.cli.options import asking
from rltui.model.gc_tuning import collector_paused
from rltui.query.question import Question


@click.command("browse")
@asking(browsing=True)
@cluster_options
def command(question: Question, stated: Mapping[str, float]) -> None:
    """Open the TUI; `rltui PATH` is short for this. The default PATH is ~/ray_results."""
    _open(question, stated)


def browse(paths: Sequence[str]) -> None:
    _open(Question(tuple(paths)), {})


def _open(question: Question, cluster: Mapping[str, float]) -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        from rltui.cli.ls import list_trials

        list_trials(question)
        return
    # At Textual's 60, a key would wait up to 17 ms for its repaint. An idle screen draws no frames.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    with collector_paused():
        from rltui.tui.app import run
        from rltui.tui.state.request import Request

    picking = not sys.stdout.isatty()
    answer = run(Request(question, picking, cluster))
    if answer is None:
        if picking:
            raise click.exceptions.Exit(INTERRUPTED)
        return
    output.warn(answer.warnings)
    output.print_path(answer.path)
