import lzma
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from rltui.demo.recording import DEMOS, RL, SUPERVISED, recording
from rltui.demo.replay import RunWriter, replaying, unpack
from rltui.model.errors import WriteError
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from tests.support import rltui, wait_for

each_demo = pytest.mark.parametrize("demo", DEMOS.values(), ids=DEMOS)


def read(path):
    reader = Reader(Question((str(path),)))
    return reader, reader.trials(Detail.STATE | Detail.HISTORY | Detail.CHECKPOINTS)


def statuses(trials):
    return Counter(trial.status.value for trial in trials)


@each_demo
def test_the_archive_is_small_and_tied_to_no_machine_or_python(demo):
    assert demo.archive.stat().st_size < 1_000_000
    content = lzma.decompress(demo.archive.read_bytes())
    assert not re.search(rb"/(home|root|Users|tmp|work)/|CodeType", content)
    assert set(re.findall(rb'"hostname": "(.*?)"', content)) == {b"demo"}


def test_the_finished_run_reads_cleanly(tmp_path):
    reader, trials = read(unpack(tmp_path))
    assert statuses(trials) == {"TERMINATED": 11, "ERROR": 1}
    assert (reader.warnings(), reader.snapshot.live) == ([], False)
    assert (reader.ranking.mode, reader.ranking.mode_is_implied) == ("max", False)
    for trial in trials:
        assert [c.row.iteration for c in trial.checkpoints] == list(range(4, trial.iteration + 1, 4))
        assert (trial.error is not None) == (trial.status.value == "ERROR")


def test_it_opens_in_mid_run_with_current_times(tmp_path):
    began = time.time()
    reader, trials = read(unpack(tmp_path, RL.opening_share))
    assert statuses(trials) == {"TERMINATED": 4, "RUNNING": 4, "PENDING": 4}
    assert reader.snapshot.live
    assert began - 5 < max(trial.updated or 0 for trial in trials) <= time.time()
    assert not any(trial.lost_checkpoints for trial in trials)


def test_the_supervised_run_was_stopped_at_its_rungs(tmp_path):
    reader, trials = read(unpack(tmp_path, demo=SUPERVISED))
    assert statuses(trials) == {"TERMINATED": 34, "ERROR": 2}
    assert (reader.warnings(), reader.snapshot.live) == ([], False)
    assert (reader.ranking.metric.name, reader.ranking.mode) == ("val_loss", "min")
    assert {trial.stop_text for trial in trials if trial.stopped_early} == {"3/27", "9/27"}
    assert {"train_loss", "train_acc", "val_acc"} < set(reader.snapshot.metric_names)
    assert reader.snapshot.experiments[0].ranges.keys() == {"lr", "weight_decay"}
    for trial in trials:
        assert [c.row.iteration for c in trial.checkpoints] == list(range(3, trial.iteration + 1, 3))
        assert ("has diverged" in (trial.error or "")) == (trial.status.value == "ERROR")


@pytest.mark.parametrize("share", [SUPERVISED.opening_share, 0.5, 0.75])
def test_the_supervised_replay_adds_trials_as_tune_did(tmp_path, share):
    stopped = {t.id for t in read(unpack(tmp_path / "whole", demo=SUPERVISED))[1] if t.stopped_early}
    reader, trials = read(unpack(tmp_path / "part", share, SUPERVISED))
    (experiment,) = reader.snapshot.experiments
    assert experiment.live
    assert len(trials) < experiment.planned_trials == 36
    assert "PENDING" not in statuses(trials)
    assert 0 < statuses(trials)["RUNNING"] <= 4
    ended = [trial for trial in trials if not trial.status.unfinished]
    assert [trial.stopped_early for trial in ended] == [trial.id in stopped for trial in ended]


@each_demo
def test_playing_it_through_writes_what_unpacking_does(tmp_path, demo):
    def sizes(path):
        files = (file for file in Path(path).glob("*/**/*") if file.is_file())
        return {file.relative_to(path): file.stat().st_size for file in files}

    replay = RunWriter(tmp_path / "played", 0, demo)
    for seconds in range(0, int(recording(demo).duration) + 8, 7):
        replay.advance_to(seconds)
    assert replay.finished
    assert sizes(replay.path) == sizes(unpack(tmp_path / "whole", demo=demo))


@pytest.mark.slow
def test_a_replay_goes_on_by_itself_and_stops_with_its_block(tmp_path):
    threads = threading.active_count()
    with replaying(tmp_path, 0) as path:
        wait_for(lambda: list(Path(path).glob("*/checkpoint_000000")))
    assert threading.active_count() == threads


def test_it_never_writes_over_a_run(tmp_path):
    unpack(tmp_path, 0)
    with pytest.raises(WriteError, match="ppo_cartpole"):
        unpack(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "metric"), [([], "return"), (["--tune"], "val_loss")])
def test_the_command_needs_no_ray_and_cleans_up(tmp_path, flags, metric):
    script = "import sys; sys.modules.update(ray=None, torch=None); from rltui.cli.main import main; main()"
    options = {"env": {**os.environ, "TMPDIR": str(tmp_path)}, "stdin": subprocess.DEVNULL, "text": True}
    listing = subprocess.check_output([sys.executable, "-c", script, "demo", *flags], **options)
    assert metric in listing
    assert "running" in listing
    assert os.listdir(tmp_path) == []


@pytest.mark.slow
def test_the_command_can_keep_the_run(tmp_path):
    assert str(tmp_path / "ppo_cartpole") in rltui("demo", "--keep", tmp_path).stderr
    assert len(read(tmp_path)[1]) == 12
