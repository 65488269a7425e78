"""Recorded console logs, and ways to damage and read them."""

import os
from pathlib import Path

from rltui.model.text import without_escapes
from rltui.sources.base import Options
from rltui.sources.console.source import ConsoleSource

FOLDER = Path(__file__).parents[1] / "fixtures" / "console"
NAMES = sorted(path.stem for path in FOLDER.glob("*.log"))


def text_of(name):
    return (FOLDER / f"{name}.log").read_text(encoding="utf-8")


def wrapped(text, width, *, trim=False):
    """As a terminal of this width shows it. Copying from one trims the end of each line."""
    lines = without_escapes(text).expandtabs().split("\n")
    parts = [line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)]
    return "\n".join(part.rstrip() if trim else part for part in parts)


def write_old(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (1e9, 1e9))


def read(folder, content):
    write_old(folder / "job.out", content)
    source = ConsoleSource(str(folder / "job.out"), Options())
    source.refresh()
    return source.snapshot()


def by_number(snapshot):
    return sorted(snapshot.trials, key=lambda trial: trial.id)


def essence(snapshot):
    """What must survive wrapping, another encoding or being read in steps."""
    trials = [
        (
            t.id,
            t.status,
            dict(t.params),
            [repr(row) for row in t.history],
            "".join((t.error or "").split())[-60:],
        )
        for t in snapshot.trials
    ]
    return trials, [(e.metric, e.mode, e.cluster, e.verbose_dumps) for e in snapshot.experiments]
