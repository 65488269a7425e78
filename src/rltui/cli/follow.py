"""`rltui eval --follow`: a line for each checkpoint as it is played, and the usual report at the end."""

from collections.abc import Sequence

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.cli import INTERRUPTED, output
from rltui.cli.delivery import deliver, print_as
from rltui.cli.playing import cancel_on_interrupt, report, with_rerun
from rltui.evaluation.follow.following import Callbacks, follow
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import CODE_NOTICE, EvaluationSettings
from rltui.export import place
from rltui.model import Checkpoint, Error, EvaluationError, Experiment, Trial, UsageError
from rltui.model.text import plural
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.storage import absolute, name_of, parent_of
from rltui.userdata import evaluations
from rltui.views.tables.leaderboard import figure_of, interval_of


def follow_run(
    question: Question,
    settings: EvaluationSettings,
    *,
    link: str | None,
    copy: str | None,
    form: str | None,
    as_json: bool,
) -> int:
    """Follow the run to its end, and return the exit code."""
    if link is not None and copy is not None and absolute(link) == absolute(copy):
        raise UsageError(f"--link and --copy both name {link}.", "Give each its own place.")
    if settings.command is None and not evaluations.any_stored():
        output.note(CODE_NOTICE)
    progress = _Progress(link, copy, settings.score)
    callbacks = Callbacks(progress.show, on_note=output.note, on_warning=lambda text: output.warn([text]))
    with cancel_on_interrupt() as cancel:
        standings = follow(question, settings, copy, callbacks, cancel)
    if standings.results:
        report(standings, [], as_json=as_json, to_stdout=form is None)
    elif as_json:
        output.print_json(standings.to_json(), standings.warnings)
    if standings.best is None and not standings.cancelled:
        raise EvaluationError(with_rerun(standings))
    if copy is not None and progress.best is not None:
        output.note(f"{absolute(copy)} holds {progress.best.candidate.name}.")
    if standings.best is None:
        return INTERRUPTED
    if link is not None or form is not None:
        _export(standings, standings.best, link, None if as_json else form)
    return 0


class _Progress:
    """Prints a line for each checkpoint, and moves the link whenever another becomes the best."""

    def __init__(self, link: str | None, copy: str | None, score: str) -> None:
        self.best: Result | None = None
        self._score = score
        self._link = link
        self._copy = copy

    def show(self, newcomers: Sequence[Result], best: Result | None) -> None:
        before, self.best = self.best, best
        output.note(*(_line(result, best, self._score) for result in newcomers))
        if self._link is not None and best is not None and (before and before.path) != best.path:
            try:
                place.link(self._copy or best.path, self._link)
            except Error as error:
                output.warn([f"The link is not moved to the best so far. {error.cause}"])


def _line(result: Result, best: Result | None, score: str) -> str:
    iteration = result.candidate.iteration
    name = result.candidate.name + ("" if iteration is None else f" (iter {iteration})")
    if result.failure is not None:
        return f"{name} failed: {result.failure.cause}"
    interval = "" if result.low is None else f" ({interval_of(result, score)})"
    line = f"{name} scores {figure_of(result, score, result.score)}{interval}"
    line += f" in {plural(result.episodes, 'episode')}"
    if best is None:
        return f"{line}."
    if best.candidate == result.candidate:
        return f"{line}: the best so far."
    return f"{line}; {best.candidate.name} leads with {figure_of(best, score, best.score)}."


def _export(standings: Standings, best: Result, link: str | None, form: str | None) -> None:
    if not evaluations.files_of(best.path):
        cause = f"{best.path} is gone, so it cannot be linked or printed."
        raise EvaluationError(cause, "Follow with --copy DIR, which keeps the best.")
    folder = parent_of(best.candidate.original or best.path)
    trial = Trial(best.candidate.trial or "", Experiment(name_of(folder), folder))
    if form == "python":  # the snippet needs the trial's script and version of Ray
        trial = next(iter(Reader(Question((folder,))).trials(Detail.CHECKPOINTS)), trial)
    winner = RankedCheckpoint(trial, Checkpoint(best.path, best.candidate.iteration, "record"), None)
    deliver(winner, link, None)
    if form is not None:
        print_as(winner, form, settings=standings.settings)
