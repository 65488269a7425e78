"""Following a URL downloads Ray's state again only when the rows leave something open."""

import json
import time
import uuid

import pytest

from rltui.query.question import Question
from rltui.query.reader import open_sources
from rltui.sources.base import Detail
from rltui.storage import storage_for
from tests.support import lines, row

STATE = "experiment_state-2023-11-14_22-13-20.json"


class Run:
    """Trial `a` reports, and `b` waits. The state says what it is told to."""

    def __init__(self, monkeypatch, detail=Detail.ALL):
        self.files = pytest.importorskip("fsspec").filesystem("memory")
        self.url = f"memory://{uuid.uuid4().hex}/exp"
        self.rows, self.state_reads = [], 0
        storage = storage_for(self.url)
        read = storage.read

        def counting(path, *span):
            self.state_reads += path.endswith(STATE)
            return read(path, *span)

        monkeypatch.setattr(storage, "read", counting)
        self.upload()
        self.sources = open_sources(Question((self.url,)), follow=True)
        self.sources.refresh()
        self.sources.load(detail)
        self.state_reads = 0

    def upload(self, status="RUNNING", **fields):
        self.rows.append({**row(len(self.rows) + 1, score=1, timestamp=time.time()), **fields})
        self.files.pipe(f"{self.url}/a/result.json", lines(self.rows).encode())
        self.upload_state(status)

    def upload_state(self, status="RUNNING"):
        trials = [
            [json.dumps({"trial_id": name, "relative_logdir": name, "status": said}), "{}"]
            for name, said in (("a", status), ("b", "PENDING"))
        ]
        state = {"trial_data": trials, "runner_data": {"ballast": "x" * 300_000}, "stats": {}}
        self.files.pipe(f"{self.url}/{STATE}", json.dumps(state).encode())

    def save(self, name):
        self.files.pipe(f"{self.url}/a/{name}/weights", b"weights")

    def poll(self):
        self.sources.refresh()
        return self.sources.snapshot().trials[0]


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr("rltui.sources.ray_tune.source._REPORTING", 3600)
    monkeypatch.setattr("rltui.sources.ray_tune.source._LONGEST_LAG", 3600)
    monkeypatch.setattr("rltui.sources.ray_tune.checkpoints.folder.SETTLING_TIME", 0)
    return Run(monkeypatch)


def test_new_rows_and_the_checkpoints_they_name_need_no_state(run):
    run.save("checkpoint_000000")
    run.upload(checkpoint_dir_name="checkpoint_000000")
    trial = run.poll()
    assert (trial.status, len(trial.history), trial.checkpoints[0].iteration) == ("RUNNING", 2, 2)
    assert run.state_reads == 0


def test_a_checkpoint_that_comes_before_its_row_needs_no_state(run):
    run.save("checkpoint_000000")
    assert run.poll().checkpoints[0].row is None
    run.upload(checkpoint_dir_name="checkpoint_000000")
    assert (run.poll().checkpoints[0].iteration, run.state_reads) == (2, 0)


def test_a_checkpoint_that_no_row_names_brings_the_state_in_the_same_poll(run):
    run.save("checkpoint_000000")
    run.upload()
    run.poll()
    assert run.state_reads == 1


def test_a_state_that_comes_before_a_checkpoints_row_is_read(run):
    run.save("checkpoint_000000")
    run.upload_state()
    run.poll()
    assert run.state_reads == 1


def test_a_restored_trial_needs_the_state_though_its_iteration_goes_on(run):
    run.save("checkpoint_000000")
    run.upload(checkpoint_dir_name="checkpoint_000000", iterations_since_restore=1)
    assert (run.poll().history.restarts, run.state_reads) == ((), 1)


def test_checkpoints_that_may_be_asked_for_later_need_the_state(run, monkeypatch):
    unlinked = Run(monkeypatch, Detail.STATE | Detail.HISTORY)
    unlinked.save("checkpoint_000000")
    unlinked.upload()
    assert (unlinked.poll().checkpoints, unlinked.state_reads) == (None, 1)


def test_a_large_state_takes_no_request_for_each_trial(run, monkeypatch):
    monkeypatch.setattr("rltui.sources.ray_tune.state.scanner.SMALL", 0)
    run.upload("TERMINATED", done=True)
    assert (run.poll().status, run.state_reads) == ("TERMINATED", 3)  # two to find its end, one for all


def test_a_trials_end_brings_the_state_in_the_same_poll(run):
    run.upload("TERMINATED", done=True)
    assert (run.poll().status, run.state_reads) == ("TERMINATED", 1)


@pytest.mark.parametrize("limit", ["_REPORTING", "_LONGEST_LAG"])
def test_what_only_the_state_says_shows_after_a_silence_or_a_long_lag(run, monkeypatch, limit):
    run.upload("PAUSED", timestamp=1)
    assert run.poll().status == "RUNNING"
    monkeypatch.setattr(f"rltui.sources.ray_tune.source.{limit}", -3600)
    assert run.poll().status == "PAUSED"
