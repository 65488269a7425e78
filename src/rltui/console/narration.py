"""Decides which lines `tail` and `CompactReporter` print for each result and event."""

from collections.abc import Collection, Mapping
from typing import Any

from rltui.analysis.activity.episode_totals import Tally
from rltui.analysis.activity.events import BestSoFar, Event, Kind
from rltui.analysis.ranking.rank import Ranking
from rltui.console import lines
from rltui.model import Row, Snapshot, Status, Trial


class Narrator:
    """Turns events into lines. With `every`, a summary of that many iterations replaces their lines."""

    def __init__(
        self, kinds: Collection[Kind] | None = None, every: int | None = None, width: int | None = None
    ) -> None:
        summarised = {Kind.BEST, Kind.CHECKPOINT} if every else set()
        self.kinds = set(kinds or set(Kind) - summarised)
        self._every = every
        self._width = width
        self._ranking = Ranking(None, None)
        self._best_so_far: BestSoFar | None = None
        self._results: dict[str, lines.ResultLines] = {}
        self._tallies: dict[str, Tally] = {}

    def rank_by(self, ranking: Ranking) -> None:
        if ranking != self._ranking:
            self._ranking = ranking
            self._best_so_far = BestSoFar(ranking.mode) if ranking.mode else None

    def result(self, trial: str, row: Row, env: str | None, params: Mapping[str, Any]) -> list[str]:
        metric = self._ranking.metric
        value = metric.of(row) if metric else None
        name = None
        if metric is not None and value is not None:
            name = next((name for name in metric.spellings if name in row), metric.name)
            row = row if name in row else Row.of({**row, name: value})
        best = False
        if name is not None and self._best_so_far is not None and Kind.BEST in self.kinds:
            best = self._best_so_far.beaten_by(row.finite(name), env)
        if Kind.RESULT in self.kinds and self._every is None:
            writer = self._results.setdefault(trial, lines.ResultLines(trial, params))
            return list(filter(None, [writer.line(row, name, best=best, width=self._width)]))
        output = [lines.best_line(trial, row, name)] if best and name else []
        if Kind.RESULT in self.kinds and self._every is not None:
            summaries = self._tallies.setdefault(trial, Tally(self._every)).add(row, name)
            output += [lines.summary_line(trial, summary, self._width) for summary in summaries]
        return output

    def final_summaries(self, trial: str | None = None) -> list[str]:
        """Return summaries of the iterations that no summary has covered yet, for one trial or for all."""
        tallies = [(name, tally) for name, tally in self._tallies.items() if trial in (None, name)]
        return [lines.summary_line(name, s, self._width) for name, tally in tallies for s in tally.finish()]

    def event(self, event: Event, snapshot: Snapshot) -> list[str]:
        trial, name = event.trial, None
        if trial is None:
            line = lines.end_line("STOPPED" if t.stopped_early else t.status.value for t in snapshot.trials)
        else:
            name = trial.id if len(snapshot.experiments) < 2 else f"{trial.experiment.name}/{trial.id}"
            if event.row is not None:
                return self.result(name, event.row, trial.env, trial.params)
            line = _event_line(name, trial, event)
        summaries = self.final_summaries(name) if event.kind in (Kind.ERROR, Kind.DONE) else []
        return [*summaries, line] if event.kind in self.kinds else summaries


def _event_line(name: str, trial: Trial, event: Event) -> str:
    if event.checkpoint is not None:
        return lines.checkpoint_line(name, event.checkpoint.iteration, event.checkpoint.path)
    if event.kind is Kind.STALLED:
        return lines.stalled_line(name, event.silence)
    if event.kind is Kind.ERROR:
        # After a retry, the trial's iteration is not the one at which it failed.
        iteration = trial.iteration if trial.status is Status.ERROR else None
        return lines.error_line(name, iteration, trial.error, retried=trial.status is Status.TERMINATED)
    return lines.done_line(name, trial.iteration, f"stopped {trial.stop_text}" if trial.stopped_early else "")
