"""Limits that make every file count as large, or as small."""

import math
from functools import partialmethod

import pytest

from rltui.query.reader import Reader
from rltui.sources.base import Detail, Limits, Options
from rltui.sources.source_set import SourceSet
from tests.support import run

ALL_LARGE = Limits(rows_bytes=0, state_bytes=0)
ALL_SMALL = Limits(rows_bytes=math.inf, state_bytes=math.inf)


def run_with(limits, *arguments):
    """Run a command whose reader is given these limits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reader, "__init__", partialmethod(Reader.__init__, limits=limits))
        return run(*arguments)


def followed(path, limits=ALL_SMALL, detail=Detail.ALL):
    sources = SourceSet([str(path)], Options(follow=True, limits=limits))
    sources.refresh()
    sources.load(detail)
    return sources


def polled(sources, *, thorough=True):
    """Refresh, and return the trials by id."""
    sources.refresh(thorough=thorough)
    return {trial.id: trial for trial in sources.snapshot().trials}
