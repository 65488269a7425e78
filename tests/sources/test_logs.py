"""Console and DI-engine logs are read whole by the first refresh, while their writer may go on."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from rltui.model.errors import ReadError
from rltui.sources.base import Options, no_progress
from rltui.sources.console.source import ConsoleSource
from rltui.sources.di_engine.source import DiEngineSource
from rltui.storage import storage_for
from tests.console.logs import NAMES, text_of, write_old
from tests.support import LONG_AGO, set_times

RUNS = Path(__file__).parents[1] / "fixtures" / "di_engine"
RUN_NAMES = sorted(path.name for path in RUNS.iterdir() if path.is_dir())
SWEEP = "ray-2.2-verbose3"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(storage_for("."), "chunk_bytes", 1000)


def laid_out(name, folder):
    """A console log, one DI-engine run, or with `runs` all of them."""
    if name in NAMES:
        write_old(folder / "job.out", text_of(name))
        return folder / "job.out"
    path = shutil.copytree(RUNS if name == "runs" else RUNS / name, folder / name)
    set_times(path, LONG_AGO)
    return path


def opened(path, *, follow=True, progress=no_progress):
    options = Options(follow=follow)
    if path.is_file():
        source = ConsoleSource(str(path), options)
    else:
        runs = [path / name for name in RUN_NAMES] if path.name == "runs" else [path]
        source = DiEngineSource(str(path), options, list(map(str, runs)))
    source.refresh(progress=progress)
    return source


def contents(snapshot):
    """Every field, with the rows spelled out, since histories compare by identity."""

    def trial_fields(trial):
        history = trial.history
        return {
            **{name: getattr(trial, name) for name in trial.__dataclass_fields__},
            "experiment": trial.experiment.path,
            "history": ([dict(row) for row in history], list(history.curve), history.restarts),
            "checkpoints": [
                (c.path, c.iteration, c.evidence, c.row and dict(c.row), c.caveat) for c in trial.checkpoints
            ],
        }

    return repr((snapshot.experiments, snapshot.problems, list(map(trial_fields, snapshot.trials))))


def at_once(path):
    snapshot = opened(path).snapshot()
    assert snapshot.trials
    return contents(snapshot)


def halfway(change):
    """Return a progress callback that calls `change` once, a tenth of the way through."""
    due = [change]
    return lambda share: share > 0.1 and due and due.pop()()


@pytest.mark.parametrize("name", [*NAMES, *RUN_NAMES, "runs"])
def test_the_first_read_reports_its_progress_and_gives_a_command_the_same_trials(tmp_path, name):
    path, shares = laid_out(name, tmp_path), []
    snapshot = opened(path, follow=False, progress=shares.append).snapshot()
    assert contents(snapshot) == at_once(path)
    assert shares == sorted(shares)
    assert 0 <= shares[0] <= shares[-1] <= 1


@pytest.mark.parametrize(
    ("name", "log"),
    [
        (SWEEP, ""),
        ("middleware-rich", "console.log"),
        ("serial-rerun", "log/evaluator/evaluator_logger.txt"),
    ],
)
def test_what_a_log_gains_during_the_first_read_is_read_once(tmp_path, name, log):
    path = laid_out(name, tmp_path)
    whole = (path / log).read_bytes()
    write_old(path / log, whole[: len(whole) * 2 // 3])
    source = opened(path, progress=halfway(lambda: write_old(path / log, whole)))
    source.refresh()
    assert contents(source.snapshot()) == at_once(path)


def test_a_single_look_at_a_growing_log_ends_where_the_log_once_ended(tmp_path):
    def reported(score):
        return f"Result for toy_3541d_00000:\n  training_iteration: {score}\n  score: {score}\n\n"

    path = tmp_path / "job.out"
    for count in range(100, 120):
        write_old(path, "".join(map(reported, range(100, 100 + count))))
        grown = "".join(map(reported, range(100, 900)))
        source = opened(path, follow=False, progress=halfway(partial(write_old, path, grown)))
        (trial,) = source.snapshot().trials
        assert [row.get("score") for row in trial.history] == list(range(100, 100 + count))


@pytest.mark.parametrize("follow", [True, False])
def test_a_log_that_a_new_job_overwrites_during_the_first_read_is_read_anew(tmp_path, follow):
    path = laid_out(SWEEP, tmp_path)
    source = opened(path, follow=follow, progress=halfway(lambda: write_old(path, text_of("ray-2.61-toy"))))
    assert contents(source.snapshot()) == at_once(path)


def test_a_log_that_is_emptied_during_the_first_read_has_no_trials(tmp_path):
    path = laid_out(SWEEP, tmp_path)
    source = opened(path, progress=halfway(lambda: write_old(path, "")))
    assert source.snapshot().trials == ()


def failing_once_halfway(monkeypatch, log):
    storage, failed = storage_for(str(log)), []
    read = storage.read

    def reading(path, start=0, length=None):
        if path == str(log) and start > os.path.getsize(log) // 2 and not failed:
            failed.append(path)
            raise ReadError("The disk failed.")
        return read(path, start, length)

    monkeypatch.setattr(storage, "read", reading)


def test_a_console_log_that_fails_halfway_gives_no_trials_until_the_rest_is_read(tmp_path, monkeypatch):
    path = laid_out(SWEEP, tmp_path)
    failing_once_halfway(monkeypatch, path)
    source = opened(path)
    assert source.snapshot().trials == ()
    assert [problem.cause for problem in source.snapshot().problems] == ["The disk failed."]
    source.refresh()
    assert contents(source.snapshot()) == at_once(path)


def test_an_event_file_that_fails_halfway_scores_no_checkpoint(tmp_path, monkeypatch):
    path = laid_out("middleware-rich", tmp_path)
    (path / "console.log").unlink()
    failing_once_halfway(monkeypatch, next(path.glob("events.*")))
    source = opened(path)
    (trial,) = source.snapshot().trials
    assert (len(trial.history), {checkpoint.row is None for checkpoint in trial.checkpoints}) == (0, {True})
    assert [problem.cause for problem in trial.problems] == ["The disk failed."]
    source.refresh()
    assert contents(source.snapshot()) == at_once(path)
