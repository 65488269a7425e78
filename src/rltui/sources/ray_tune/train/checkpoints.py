"""Link Ray Train's checkpoints to their rows, for a run on its own and for the runs of a Tune trial.

Train lists a checkpoint, and `TuneReportCallback` reports it, only once it is uploaded.
So these checkpoints need no second look to show that they are whole.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rltui.formats.flatten import Flattener
from rltui.model import Checkpoint, History, Problem, ReadError, Row
from rltui.model.metrics import TIMESTAMP
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.cached_file import CachedFile
from rltui.sources.ray_tune.checkpoints.folder import CheckpointFolder
from rltui.sources.ray_tune.checkpoints.tracker import Links
from rltui.sources.ray_tune.train.location import Place, RunFinder, is_run
from rltui.sources.ray_tune.train.ownership import TuneTrial, agree, started
from rltui.sources.ray_tune.train.snapshot import NAME, snapshot_file
from rltui.storage import join, name_of, parent_of, storage_for

_PATH = "checkpoint_path"
_UNLISTED = "Ray Train's snapshot does not list it, so its upload may not have finished."
_DISPUTED = (
    "Its score is Ray Train's. The trial reported another with its path, so another run may have saved it."
)
_NO_SNAPSHOT = "Ray Train's snapshot is missing, so only the trial's rows score this run's checkpoints."

_Claims = dict[str, dict[str, Row]]
"""For each run, the last of the trial's rows that names each checkpoint."""


def has_checkpoint_paths(history: History) -> bool:
    """Return whether these rows give checkpoints' paths, as those of `TuneReportCallback` do."""
    return history.has_text(_PATH)


class TrainTracker:
    """Keeps the checkpoints of one trial's Train runs current."""

    ray_version = None
    unsettled = False

    def __init__(self, flattener: Flattener) -> None:
        self.links = Links()
        self.problems: tuple[Problem, ...] = ()
        self._flattener = flattener
        self._snapshots: dict[str, CachedFile[list[Row]]] = {}
        self._inputs: object = None

    def update_alone(self, run: str, history: History) -> None:
        """Link a run that is a trial of its own. Its rows are its snapshot's."""
        inputs = history, storage_for(run).try_entries(run)
        if inputs != self._inputs:
            self._inputs = inputs
            saves = [_save(run, name, row) for name, row in _by_name(list(history)).items()]
            self._publish(saves, [run], [])

    def update_in_tune(self, trial: TuneTrial, finder: RunFinder, place: Place) -> None:
        """Link the runs that a Tune trial's rows name, or that are named after the trial."""
        claims: _Claims = {run: {} for run in finder.named_after(trial.id, place)}
        problems = []
        for recorded, row in _paths_in(trial.history).items():
            if found := finder.locate(recorded, place):
                claims.setdefault(found[0], {})[found[1]] = row
            elif _is_from_train(recorded):
                cause = "Ray Train saved checkpoints there, but that run is not with this experiment."
                advice = "Move or copy it along with the experiment; a copy never uses the original's."
                problems.append(Problem(parent_of(recorded), cause, advice))
        self._snapshots = {
            run: self._snapshots.get(run) or snapshot_file(run, self._flattener) for run in claims
        }
        reports = {run: file.read() for run, file in self._snapshots.items()}
        problems += filter(None, (file.problem for file in self._snapshots.values()))
        bare = (run for run in claims if not is_run(run) and (claims[run] or _default_named(run)))
        problems += (Problem(run, _NO_SNAPSHOT) for run in bare)
        inputs = trial, reports, problems, [storage_for(run).try_entries(run) for run in claims]
        if inputs != self._inputs:
            self._inputs = inputs
            own = [run for run in claims if started(trial, run, claims[run], _by_name(reports[run] or ()))]
            saves = [
                save for run in claims for save in self._saves(run, claims[run], reports[run], run in own)
            ]
            self._publish(saves, own, list(problems))

    def _saves(
        self, run: str, named: Mapping[str, Row], reports: list[Row] | None, is_own: bool
    ) -> Iterator[Checkpoint]:
        """Yield a trial's checkpoints in one run, oldest first. The snapshot knows what each holds now."""
        listed = _by_name(reports or ())
        for name, row in named.items():
            # Another run may have used a name of the user's too, so that folder counts only if it is listed.
            is_certain = reports is None or layout.is_train_checkpoint_name(name)
            if name not in listed and (is_certain or storage_for(run).try_stat(join(run, name)) is None):
                yield _save(run, name, row)
        for name, report in listed.items():
            if name in named and agree(named[name], report):
                yield _save(run, name, _merged(named[name], report) if is_own else named[name])
            elif is_own or name in named:
                yield replace(_save(run, name, report), evidence="record", caveat="" if is_own else _DISPUTED)

    def _publish(self, saves: Sequence[Checkpoint], own: list[str], problems: list[Problem]) -> None:
        listed = {save.path for save in saves}
        complete, lost = [], []
        for run in own:
            for path in _default_named(run):
                if path not in listed and (folder := _complete_folder(path, problems)):
                    complete.append(Checkpoint(path, None, "guess", None, folder.modified, _UNLISTED, run))
        for save in saves:
            if folder := _complete_folder(save.path, problems):
                complete.append(replace(save, saved=save.saved or folder.modified))
            else:
                lost.append(save)
        self.links = Links(tuple(complete), tuple(lost), train_runs=tuple(own))
        self.problems = tuple(dict.fromkeys(problems))


def _is_from_train(path: str) -> bool:
    """Return whether a path that a row gives looks like Ray Train's. Users report paths of their own too."""
    return layout.is_train_checkpoint_name(name_of(path)) or is_run(parent_of(path))


def _paths_in(history: History) -> dict[str, Row]:
    return _by_name(list(history), _PATH) if has_checkpoint_paths(history) else {}


def _by_name(rows: Sequence[Row], field: str = NAME) -> dict[str, Row]:
    """Return the last row that has each value of this field, in the order of those rows."""
    newest_first: dict[str, Row] = {}
    for row in reversed(rows):
        if name := row.text(field):
            newest_first.setdefault(name, row)
    return dict(reversed(newest_first.items()))


def _save(run: str, name: str, row: Row) -> Checkpoint:
    return Checkpoint(join(run, name), row.iteration, "row", row, row.finite(TIMESTAMP) or 0, train_run=run)


def _merged(row: Row, report: Row) -> Row:
    """Return the trial's row, with the metrics that only Ray Train recorded."""
    if report.keys() <= row.keys():
        return row
    return Row.of({**report, **row, **{name: row.text(name) for name in row.shape.text_names}})


def _default_named(run: str) -> list[str]:
    entries = storage_for(run).try_entries(run)
    return [join(run, name) for name, is_folder in entries if is_folder and layout.is_checkpoint_name(name)]


def _complete_folder(path: str, problems: list[Problem]) -> CheckpointFolder | None:
    try:
        folder = CheckpointFolder(storage_for(path), path, name_of(path))
        return folder if folder.holds_state else None
    except ReadError as error:
        problems.append(Problem(path, error.cause, error.advice))
        return None
