"""Keeps the summaries and sizes of a results folder's experiments, and knows which need reading again."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rltui.model import Error, ReadError, Status
from rltui.query.answers import ranking_fields
from rltui.query.overview.listing import Listed
from rltui.query.overview.summary import Directed, ExperimentSummary, SummaryReader
from rltui.query.question import Question
from rltui.query.reader import ProgressDisplay
from rltui.sources.base import no_progress
from rltui.storage import is_url, join, size_on_disk
from rltui.userdata.debug_log import report_fault
from rltui.userdata.visits import visit_stamp

_SIZE_SECONDS = 60.0  # How long the size of an experiment that keeps changing is kept.
_REMOTE_SIZE_SECONDS = 900.0


class OverviewRow(NamedTuple):
    listed: Listed
    summary: ExperimentSummary | None = None
    """None until it has been read."""
    size: int | None = None


class Abandoned(Exception):
    """A progress callback raises this to stop a read. The experiment then stays due."""


class _Measured(NamedTuple):
    size: int | None
    summary: ExperimentSummary
    fresh_until: float


class Survey:
    """`summarise` and `outdate` are for one thread, and `measure` for another. The rest reads no file."""

    def __init__(
        self,
        question: Question,
        progress: ProgressDisplay = no_progress,
        *,
        with_news: bool = False,
        directed: Directed | None = None,
    ) -> None:
        self._question, self._progress, self._with_news = question, progress, with_news
        self._directed = directed
        # All of these are by the experiment's name in the list.
        self._summaries: dict[str, ExperimentSummary] = {}
        self._current: dict[str, tuple[Listed, list[int | None]]] = {}
        self._live_readers: dict[str, SummaryReader] = {}
        self._sizes: dict[str, _Measured] = {}

    def row(self, entry: Listed) -> OverviewRow:
        measured = self._sizes.get(entry.name)
        return OverviewRow(entry, self._summaries.get(entry.name), measured.size if measured else None)

    def needs_summary(self, entry: Listed) -> bool:
        return entry.name not in self._current

    def needs_size(self, entry: Listed) -> bool:
        summary, old = self._summaries.get(entry.name), self._sizes.get(entry.name)
        if summary is None or old is None:
            return summary is not None
        return old.summary is not summary and (summary.health != "running" or time.time() > old.fresh_until)

    def summarise(self, entry: Listed) -> None:
        """Read an experiment. Whatever goes wrong becomes part of its summary, so the others are spared."""
        try:
            if reader := self._live_readers.pop(entry.name, None):
                reader.refresh()
            else:
                reader = SummaryReader(entry, self._question, self._progress)
            summary = reader.summary(with_news=self._with_news, directed=self._directed)
            if summary.health == "running":
                self._live_readers[entry.name] = reader
        except Abandoned:
            return
        except Error as error:
            summary = ExperimentSummary("unreadable", error=ReadError(error.cause, error.advice))
        except Exception as error:
            summary = ExperimentSummary("unreadable", error=report_fault(error, f"reading {entry.name}"))
        self._summaries[entry.name] = summary
        self._current[entry.name] = entry, self._visits(summary)

    def measure(self, entry: Listed) -> None:
        """Add up the files of an experiment that has its summary, with its trials' runs of Ray Train."""
        summary, own = self._summaries[entry.name], entry.loose or (entry.target.path,)
        inside = tuple(join(folder, "") for folder in own)
        runs = {run for run in summary.train_runs if not join(run, "").startswith(inside)}
        sizes = [size for path in (*own, *runs) if (size := size_on_disk(path)) is not None]
        keep = _REMOTE_SIZE_SECONDS if is_url(entry.target.path) else _SIZE_SECONDS
        self._sizes[entry.name] = _Measured(sum(sizes) if sizes else None, summary, time.time() + keep)

    def outdate(self, listed: Iterable[Listed], *, everything: bool = False) -> None:
        """Mark an experiment to be read again if it is live or unreadable, or was changed or visited."""
        for entry in listed:
            if summary := self._summaries.get(entry.name):
                changed = self._current.get(entry.name) != (entry, self._visits(summary))
                if (
                    everything
                    or changed
                    or summary.health == "running"
                    or isinstance(summary.error, ReadError)
                ):
                    self._current.pop(entry.name, None)

    def _visits(self, summary: ExperimentSummary) -> list[int | None]:
        return list(map(visit_stamp, summary.experiments)) if self._with_news else []


def surveyed(listed: Sequence[Listed], question: Question, progress: ProgressDisplay) -> list[OverviewRow]:
    """Return each experiment with its summary and size, and without news."""
    rows: list[OverviewRow] = []
    for entry in listed:
        progress(len(rows) / len(listed))
        survey = Survey(question)
        survey.summarise(entry)
        survey.measure(entry)
        rows.append(survey.row(entry))
    progress(None)
    return rows


def experiment_fields(row: OverviewRow) -> dict[str, Any]:
    """Return the JSON fields of an experiment that has its summary."""
    listed, summary = row.listed, row.summary
    assert summary is not None
    return {
        "name": listed.name,
        "path": listed.target.path,
        "health": summary.health,
        "trials": summary.trials,
        "planned_trials": summary.planned_trials,
        "statuses": {status.value: summary.statuses[status] for status in Status if summary.statuses[status]},
        "stopped_early": summary.outcomes["stopped"],
        **ranking_fields(summary.ranking),
        "value": summary.leader.value if summary.leader else None,
        "best_trial": summary.leader.id if summary.leader else None,
        "age": listed.age,
        "size": row.size,
    }
