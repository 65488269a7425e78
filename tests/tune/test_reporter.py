import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.ray
SWEEP = Path(__file__).parents[1] / "console" / "sweep.py"


def sweep(kind, folder):
    command = [sys.executable, SWEEP, kind, "compact", folder]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_three_ppo_trials_in_under_sixty_lines(tmp_path):
    out = sweep("ppo-saving", tmp_path)
    # On a busy machine Ray also warns of slow steps, and may print a traceback as it shuts down.
    printed = out[: out.index("ended  3 trials")].splitlines()
    assert len([line for line in printed if not re.search(r" took [\d.]+ s", line)]) + 1 < 60, out
    assert not re.search("successfully created|new API stack|gputil", "\n".join(printed))
    assert out.count("  done\n") == 3
    assert (
        len(re.findall(r"_0000\d  iter \d +steps \d+ +return [\d.]+ .*loss pi \S+ vf \S+  \S+/s", out)) == 15
    )
    saved = re.findall(r"checkpoint at iter \d  (.+)", out)
    assert len(saved) == len(set(saved)) == 15
    assert all(Path(path).is_dir() for path in saved)
    assert "/s  best" in out
    assert "ended  3 trials: 3 done" in out


def test_failures_are_named_and_the_tuner_unpickles_without_rltui(tmp_path):
    out = sweep("toy", tmp_path)
    assert len(re.findall(r"error at iter 2  ValueError: the loss exploded", out)) == 2
    assert "ended  4 trials: 2 done, 2 failed" in out
    script = (
        "import pickle, sys; sys.modules['rltui'] = None; "
        "print(pickle.load(open(sys.argv[1], 'rb'))['_run_config'].callbacks[0])"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "toy" / "tuner.pkl"], capture_output=True
    )
    assert b"ray.tune.callback.Callback" in loaded.stdout, loaded.stderr


def report(reporter, *results):
    trial = SimpleNamespace(trial_id="t", config={}, evaluated_params={}, status="TERMINATED")
    for result in results:
        reporter.on_trial_result(0, [trial], trial, result)
    reporter.on_experiment_end([trial])


def test_a_fault_is_reported_once_and_raises_nothing(capsys):
    from rltui.tune import CompactReporter

    report(CompactReporter(), None, None, {"loss": 2})
    out, err = capsys.readouterr()
    assert err.count("training goes on") == 1
    assert out.startswith("t  loss 2\n")


def test_its_settings_survive_pickling(capsys):
    from ray import cloudpickle

    from rltui.tune import CompactReporter

    reporter = cloudpickle.loads(cloudpickle.dumps(CompactReporter("cost", "max")))
    report(reporter, {"a": 1, "val": {"cost": 1}}, {"a": 1, "val": {"cost": 3}})
    assert capsys.readouterr().out.splitlines()[1].split() == ["t", "cost", "3", "+2", "a", "1", "best"]


def test_a_misspelt_metric_is_named_at_the_end(capsys):
    from rltui.tune import CompactReporter

    report(CompactReporter("scroe"), {"score": 1})
    assert "Did you mean score?" in capsys.readouterr().err


def test_only_known_chatter_is_dropped_and_only_during_the_run(monkeypatch):
    from ray._private.ray_logging import stderr_deduplicator

    from rltui.tune import CompactReporter

    def printed():
        lines = ["Install gputil for GPU system monitoring.", "WARNING -- NaN in loss", "mine"]
        return stderr_deduplicator.deduplicate({"lines": lines, "pid": 1})[0]["lines"]

    monkeypatch.setattr(stderr_deduplicator, "skip_re", re.compile("mine"))
    reporter = CompactReporter()
    reporter.setup()
    assert printed() == ["WARNING -- NaN in loss"]
    reporter.on_experiment_end([])
    assert len(printed()) == 2
