"""Large console and DI-engine logs are first read in steps. Here every log counts as large."""

import os
import shutil
from pathlib import Path

import pytest

from rltui.model.errors import ReadError
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail, Limits, Options
from rltui.sources.console import ConsoleSource
from rltui.sources.di_engine import DiEngineSource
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


def opened(path, *, follow=True, read_at_once=0):
    options = Options(follow=follow, limits=Limits(log_bytes=read_at_once))
    if path.is_file():
        source = ConsoleSource(str(path), options)
    else:
        runs = [path / name for name in RUN_NAMES] if path.name == "runs" else [path]
        source = DiEngineSource(str(path), options, list(map(str, runs)))
    source.refresh()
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
    snapshot = opened(path, read_at_once=1 << 40).snapshot()
    assert snapshot.trials
    return contents(snapshot)


class Stopped(Exception):
    pass


def load_past(source, goal):
    """The share at which the load was stopped; None if it ended."""

    def stop(share):
        if share > goal:
            raise Stopped(share)

    try:
        source.load(Detail.ALL, progress=stop)
    except Stopped as stopped:
        return stopped.args[0]
    return None


def halfway(source):
    assert load_past(source, 0.1) is not None
    assert source.options.follow is False or source.snapshot().trials == ()
    return source


def finished(source):
    source.load(Detail.ALL)
    return contents(source.snapshot())


@pytest.mark.parametrize("name", [*NAMES, *RUN_NAMES, "runs"])
def test_steps_show_no_trial_until_they_show_all(tmp_path, name):
    path = laid_out(name, tmp_path)
    source, shares = opened(path), []
    # As the follower does, it takes the steps up anew after each refresh.
    while (share := load_past(source, -1)) is not None:
        shares.append(share)
        source.refresh(thorough=False)
        assert (source.snapshot().trials, source.snapshot().problems) == ((), ())
    assert contents(source.snapshot()) == at_once(path)
    assert shares == sorted(shares)
    assert all(0 <= share <= 1 for share in shares)
    assert shares or path.read_bytes().count(b"\n") < 200


@pytest.mark.parametrize("name", [SWEEP, "runs"])
def test_a_single_look_finishes_the_read_for_its_snapshot(tmp_path, name):
    path = laid_out(name, tmp_path)
    assert contents(opened(path, follow=False).snapshot()) == at_once(path)
    assert contents(halfway(opened(path, follow=False)).snapshot()) == at_once(path)


@pytest.mark.parametrize("name", [SWEEP, "runs"])
def test_a_command_reads_the_same_as_from_a_small_log(tmp_path, name):
    question = Question((str(laid_out(name, tmp_path)),))
    large, small = (Reader(question, limits=Limits(log_bytes=size)).snapshot for size in (0, 1 << 40))
    assert large.trials
    assert contents(large) == contents(small)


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
    source = halfway(opened(path))
    write_old(path / log, whole)
    source.load(Detail.ALL)
    source.refresh()
    assert contents(source.snapshot()) == at_once(path)


def test_a_single_look_at_a_growing_log_ends_where_the_log_once_ended(tmp_path):
    def reported(score):
        return f"Result for toy_3541d_00000:\n  training_iteration: {score}\n  score: {score}\n\n"

    path = tmp_path / "job.out"
    for count in range(100, 120):
        write_old(path, "".join(map(reported, range(100, 100 + count))))
        source = opened(path, follow=False)
        source.load(Detail.ALL, progress=lambda _: write_old(path, "".join(map(reported, range(100, 900)))))
        (trial,) = source.snapshot().trials
        assert [row.get("score") for row in trial.history] == list(range(100, 100 + count))


@pytest.mark.parametrize("follow", [True, False])
def test_a_log_that_a_new_job_overwrites_during_the_first_read_is_read_anew(tmp_path, follow):
    path = laid_out(SWEEP, tmp_path)
    stopped, running = halfway(opened(path, follow=follow)), opened(path, follow=follow)
    running.load(Detail.ALL, progress=lambda _: write_old(path, text_of("ray-2.61-toy")))
    assert finished(stopped) == finished(running) == at_once(path)


def test_a_log_that_is_emptied_during_the_first_read_has_no_trials(tmp_path):
    source = opened(path := laid_out(SWEEP, tmp_path))
    source.load(Detail.ALL, progress=lambda _: write_old(path, ""))
    assert source.snapshot().trials == ()


def test_a_console_log_names_its_producer_before_and_after_it_is_read(tmp_path):
    source = opened(laid_out(SWEEP, tmp_path))
    assert source.snapshot().experiments[0].producer == "console"
    source.load(Detail.ALL)
    assert {trial.experiment.producer for trial in source.snapshot().trials} == {"console"}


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
    source.load(Detail.ALL)
    assert source.snapshot().trials == ()
    assert [problem.cause for problem in source.snapshot().problems] == ["The disk failed."]
    source.refresh()
    assert contents(source.snapshot()) == at_once(path)


def test_an_event_file_that_fails_halfway_scores_no_checkpoint(tmp_path, monkeypatch):
    path = laid_out("middleware-rich", tmp_path)
    (path / "console.log").unlink()
    failing_once_halfway(monkeypatch, next(path.glob("events.*")))
    source = opened(path)
    source.load(Detail.ALL)
    (trial,) = source.snapshot().trials
    assert (len(trial.history), {checkpoint.row is None for checkpoint in trial.checkpoints}) == (0, {True})
    assert [problem.cause for problem in trial.problems] == ["The disk failed."]
    source.refresh()
    assert contents(source.snapshot()) == at_once(path)
