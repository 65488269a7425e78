"""Every real experiment against its own Ray's answers."""

import json
import math
from pathlib import Path

import pytest

from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from tests.support import ask, real, truths

UNFINISHED = {"PENDING", "RUNNING", "INTERRUPTED"}


def truth_of(name):
    truth = json.loads(Path(f"{real(name)}.truth.json").read_text())
    return truth, ["-m", truth["metric"], "--mode", truth["mode"]] if truth["trials"] else []


def finite(value):
    return value if isinstance(value, (int, float)) and math.isfinite(value) else None


def logged(checkpoint, iteration, metric):
    """The values that the rows allow, read with nothing of rltui's."""
    results = checkpoint.parent / "result.json"
    rows = list(map(json.loads, results.read_text().splitlines())) if results.exists() else []
    naming = [row for row in rows if row.get("checkpoint_dir_name") == checkpoint.name]
    found = naming[-1:] or [row for row in rows if row["training_iteration"] == iteration]
    for key in metric.split("/"):
        found = [row.get(key) if isinstance(row, dict) else None for row in found]
    return list(map(finite, found))


@pytest.mark.parametrize("name", truths())
def test_trials_checkpoints_and_picks_are_rays(name):
    truth, ranking = truth_of(name)
    trials = truth["trials"] or []
    has_values = any(finite(trial["last"]) is not None for trial in trials)
    listing = ask("ls", real(name))
    listed = {trial["id"]: trial for trial in listing["trials"]}
    assert listed.keys() == {trial["id"] for trial in trials} or not trials
    if has_values:
        assert (listing["metric"], listing["mode"]) == (truth["metric"], truth["mode"])
    for trial in trials:
        got = listed[trial["id"]]
        if status := trial.get("status"):
            assert got["status"] == ("INTERRUPTED" if status in UNFINISHED else status)
        assert trial["last_iteration"] in (None, got["iteration"])
        assert got["value"] == pytest.approx(finite(trial["last"]))

    found = {Path(c["path"]): c for c in ask("checkpoints", real(name))["checkpoints"]}
    iterations = {}
    for recorded in (c for owner in [*trials, truth] for c in owner.get("checkpoints", [])):
        iterations.setdefault(recorded["path"], set()).add(recorded["iteration"])
    for path, allowed in iterations.items():
        got = found[real(name) / path]
        assert None in allowed or got["iteration"] in allowed
        values = logged(real(name) / path, got["iteration"], truth["metric"] or "")
        assert path in truth.get("holds", {}) or not values or got["value"] in values
    for path, held in truth.get("holds", {}).items():
        assert found.get(real(name) / path, {}).get("value") in (pytest.approx(held), None)

    if scores := [c["value"] for c in found.values() if c["value"] is not None]:
        best = ask("best", real(name), *ranking)
        assert found[Path(best["path"])]["value"] == (max if truth["mode"] == "max" else min)(scores)
    two_step = truth.get("shortest_episodes", {})
    for pick in (pick for pick in two_step.values() if isinstance(pick, dict)):
        first = ["--trial-metric", two_step["metric"], "--trial-mode", two_step["mode"]]
        got = ask("best", real(name), *first, "-m", pick["metric"], "--mode", pick["mode"])
        assert Path(got["path"]) == real(name) / pick["path"]


@pytest.mark.parametrize("name", [name for name in truths() if "loop" not in name and "v2" not in name])
def test_the_checkpoint_that_a_restore_needs_is_known(name):
    trials = Reader(Question((str(real(name)),))).trials(Detail.ALL)
    on_disk = {checkpoint.path for trial in trials for checkpoint in trial.checkpoints}
    for trial in trials:
        if trial.checkpoints and "killed" not in name:
            assert trial.restore_checkpoint in on_disk
            assert "pbt" in name or trial.restore_checkpoint == trial.checkpoints[-1].path
        elif not trial.checkpoints:
            assert trial.restore_checkpoint is None


def test_after_a_crash_a_restore_needs_an_older_checkpoint_than_the_newest():
    crashed = Reader(Question((str(real("killed")),))).trials(Detail.ALL)[2]
    assert len(crashed.checkpoints) == 3
    assert crashed.restore_checkpoint == crashed.checkpoints[0].path
