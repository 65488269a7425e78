"""How the state file is split up, and when it is read again."""

import json
import os
import pickle
import time
import uuid
from pathlib import Path

import pytest

from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.sources.ray_tune.state.scanner import StateScanner
from rltui.storage import storage_for
from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, followed, polled
from tests.support import LONG_AGO, ask, copy_of, lines, real, row, truths, write_state, write_trial

PATIENT = ALL_LARGE._replace(state_seconds=3600)


def scanned(path, chunk):
    storage = storage_for(str(path))
    scanner = StateScanner(storage, str(path), storage.stat(str(path)), 0, chunk)
    return scanner, list(scanner.trials())


@pytest.mark.parametrize("chunk", [1100, 4099])
@pytest.mark.parametrize("name", [name for name in truths() if "asha" in name or "pbt" in name])
def test_the_scanner_agrees_with_json(name, chunk):
    path = max(real(name).glob("experiment_state-*"))
    whole = json.loads(Path(path).read_text())
    entries = whole.get("trial_data") or [[entry, entry] for entry in whole["checkpoints"]]
    wanted = [[json.loads(part) if isinstance(part, str) else part for part in entry] for entry in entries]
    scanner, found = scanned(path, chunk)
    assert repr([[scanner.decoded(one.trial), scanner.decoded(one.metadata)] for one in found]) == repr(
        wanted
    )
    assert [one.trial_id for one in found] == [trial["trial_id"] for trial, _ in wanted]
    assert repr(scanner.ending()["runner_data"]) == repr(whole["runner_data"])


@pytest.mark.parametrize("kept", [1, 0.9, 0.5, 0.01])
def test_skipping_a_pickles_frames_skips_no_trial(tmp_path, kept):
    digits = pickle.dumps([*map(str, range(50_000)), bytes(100_000), 1], protocol=5).hex()
    metadata = json.dumps({"checkpoint_manager": {"value": digits[: int(len(digits) * kept)]}})
    trials = [[json.dumps({"trial_id": name}), metadata] for name in "abc"]
    (tmp_path / "state").write_text(json.dumps({"trial_data": trials}))
    scanner, found = scanned(tmp_path / "state", 4099)
    assert [(one.trial_id, json.loads(scanner.text(one.metadata))) for one in found] == [
        (name, metadata) for name in "abc"
    ]


def running(tmp_path, limits):
    write_trial(tmp_path, "a", [1], saved=False)
    (tmp_path / "b").mkdir()
    write_state(tmp_path, {"a": "RUNNING", "b": "PENDING"}, live=True)
    sources = followed(tmp_path, limits)
    write_state(tmp_path, {"a": "RUNNING", "b": "PENDING", "new": "PENDING"}, live=True)
    return sources


@pytest.mark.parametrize(
    ("limits", "read"),
    [
        (PATIENT, False),
        (ALL_LARGE._replace(state_seconds=0), True),
        (ALL_SMALL._replace(state_seconds=3600), True),
    ],
)
def test_only_a_large_state_that_was_just_read_waits(tmp_path, limits, read):
    assert ("new" in polled(running(tmp_path, limits))) == read


@pytest.mark.parametrize(("trial", "fields"), [("a", {"done": True}), ("b", {"timestamp": 4e9})])
def test_a_large_state_is_read_when_a_trial_ends_or_starts(tmp_path, trial, fields):
    sources = running(tmp_path, PATIENT)
    with (tmp_path / trial / "result.json").open("a") as file:
        file.write(lines([{**row(2, trial, score=2), **fields}]))
    polled(sources, thorough=False)
    assert "new" in polled(sources, thorough=False)


def test_a_large_state_that_is_rewritten_during_a_read_still_gives_its_records(tmp_path):
    experiment = copy_of("ppo_cartpole", tmp_path)
    reader = Reader(Question((str(experiment),)), limits=ALL_LARGE)
    (state,) = experiment.glob("experiment_state-*")
    state.write_text(state.read_text().replace('"trial_data": [', '"trial_data":     ['))
    trials = reader.trials(Detail.CHECKPOINTS)
    assert {checkpoint.evidence for trial in trials for checkpoint in trial.checkpoints} == {"record"}


def test_a_large_remote_state_takes_no_request_for_each_trial(monkeypatch):
    files, url = pytest.importorskip("fsspec").filesystem("memory"), f"memory://{uuid.uuid4().hex}/exp"
    trials = [[json.dumps({"trial_id": str(number), "status": "PENDING"}), "{}"] for number in range(20)]
    state = json.dumps({"trial_data": trials, "runner_data": {}})
    files.pipe(f"{url}/experiment_state-1.json", state.encode())
    storage, reads = storage_for(url), []
    read = storage.read
    monkeypatch.setattr(storage, "read", lambda *arguments: reads.append(arguments) or read(*arguments))
    assert len(followed(url, ALL_LARGE).snapshot().trials) == 20
    assert len(reads) == 2  # its end, and then all of it


@pytest.mark.parametrize(
    ("period", "silence", "status"),
    [
        ("auto", 120, "INTERRUPTED"),
        ("600", 120, "RUNNING"),
        ("600", 650, "RUNNING"),
        (600, 650, "RUNNING"),
        ("600", 1000, "INTERRUPTED"),
        (None, 120, "INTERRUPTED"),
    ],
)
def test_a_driver_may_be_silent_for_as_long_as_its_state_says(tmp_path, period, silence, status):
    write_trial(tmp_path, "a", [1])
    state = write_state(tmp_path, {"a": "RUNNING"})
    state.write_text(
        json.dumps({**json.loads(state.read_text()), "runner_data": {"_checkpoint_period": period}})
    )
    os.utime(state, (time.time() - silence,) * 2)
    assert ask("ls", tmp_path)["trials"][0]["status"] == status


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_cut_tuner_pickle_is_named(tmp_path, share):
    experiment = copy_of("asha_function", tmp_path)
    tuner = experiment / "tuner.pkl"
    os.truncate(tuner, int(tuner.stat().st_size * share))
    os.utime(tuner, (LONG_AGO, LONG_AGO))
    (warning,) = ask("ls", experiment)["warnings"]
    assert warning.startswith(f"{tuner}: ")
    assert "metric and mode" in warning


def test_an_unreadable_tuner_pickle_is_named(tmp_path):
    write_trial(tmp_path, "a", [1])
    write_state(tmp_path, {"a": "TERMINATED"})
    os.mkfifo(tmp_path / "tuner.pkl")
    assert "tuner.pkl" in ask("best", tmp_path)["warnings"][0]
