"""Every real experiment against its own Ray's answers, and each fast path against the plain."""

import json
import math
from pathlib import Path

import pytest

from tests.support import ask, real, run, truths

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


QUESTIONS = [["ls"], ["best"], ["checkpoints"], ["best", "--latest"], ["best", "--trial-scope", "all"]]
FOR_RLLIB = [
    ["ls", "--scope", "last-5-avg", "--where", "return > 20"],
    ["ls", "-m", "eval_return", "--columns", "length,env_steps"],
    ["checkpoints", "-m", "eval_return"],
    ["best", "-m", "return - 0.1 * length", "--mode", "min"],
    ["show"],
]


@pytest.mark.parametrize("name", truths())
def test_reading_only_last_rows_changes_no_answer(name, monkeypatch):
    def answers():
        extra = FOR_RLLIB if name.startswith("ray-2.61") or name == "ray-2.6/ppo-cartpole" else []
        done = (run(*question, real(name), "--json") for question in QUESTIONS + extra)
        return [(one.args, one.returncode, one.stdout) for one in done]

    whole = answers()
    monkeypatch.setattr("rltui.query.reader.READ_WHOLE", 0)
    monkeypatch.setattr("rltui.sources.ray_tune.source.SMALL", 0)
    monkeypatch.setattr("rltui.sources.ray_tune.state.scanner.SMALL", 0)
    for fast, plain in zip(answers(), whole, strict=True):
        assert fast == plain


def test_best_reads_no_history_when_the_record_settles_it(monkeypatch):
    monkeypatch.setattr("rltui.query.reader.READ_WHOLE", 0)
    monkeypatch.setattr("rltui.formats.growing.GrowingLines.lines", lambda _: 1 / 0)
    assert ask("best", real("ppo_cartpole"))["evidence"] == "record"


@pytest.mark.parametrize("chunk", [1100, 4099])
@pytest.mark.parametrize("name", [name for name in truths() if "asha" in name or "pbt" in name])
def test_the_state_scanner_agrees_with_json(name, chunk, monkeypatch):
    from rltui.sources.ray_tune.state import scanner as state_file
    from rltui.storage import storage_for

    monkeypatch.setattr(state_file, "SMALL", 0)
    monkeypatch.setattr(state_file, "_CHUNK", chunk)
    path = str(max(real(name).glob("experiment_state-*")))
    whole = json.loads(Path(path).read_text())
    file = state_file.StateFile(storage_for(path), path, storage_for(path).stat(path))
    entries = whole.get("trial_data") or [[entry, entry] for entry in whole["checkpoints"]]
    wanted = [[json.loads(part) if isinstance(part, str) else part for part in entry] for entry in entries]
    located = list(file.trials())
    assert repr([[file.decoded(one.trial), file.decoded(one.metadata)] for one in located]) == repr(wanted)
    assert [one.trial_id for one in located] == [trial["trial_id"] for trial, _ in wanted]
    assert repr(file.ending()["runner_data"]) == repr(whole["runner_data"])


@pytest.mark.parametrize("name", truths())
@pytest.mark.parametrize("read_whole", [0, 1 << 30])
def test_sparing_a_large_record_changes_no_answer(name, read_whole, monkeypatch):
    def answers():
        extra = FOR_RLLIB if name.startswith("ray-2.61") else []
        done = (run(*question, real(name), "--json") for question in QUESTIONS + extra)
        return [(one.args, one.returncode, one.stdout.replace('"metadata"', '"record"')) for one in done]

    with_record = answers()
    monkeypatch.setattr("rltui.query.reader.READ_WHOLE", read_whole)
    monkeypatch.setattr("rltui.sources.ray_tune.checkpoints.shelving.SMALL", 0)
    assert answers() == with_record


def test_with_a_large_state_best_reads_neither_records_nor_histories(monkeypatch):
    monkeypatch.setattr("rltui.query.reader.READ_WHOLE", 0)
    monkeypatch.setattr("rltui.sources.ray_tune.checkpoints.shelving.SMALL", 0)
    monkeypatch.setattr("rltui.formats.growing.GrowingLines.lines", lambda _: 1 / 0)
    monkeypatch.setattr("rltui.sources.ray_tune.state.experiment.TrialState.record", lambda *_: 1 / 0)
    best = ask("best", real("ppo_cartpole"))
    assert (best["evidence"], best["iteration"], best["value"]) == ("metadata", 12, 282.25)
