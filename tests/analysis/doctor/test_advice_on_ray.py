"""The table of failures against what each Ray really prints, and the doctor's advice run on that Ray."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from rltui.analysis.doctor import memory, ray_versions
from rltui.analysis.doctor.known_failures import FAILURES
from rltui.analysis.doctor.remedies import PHRASES
from tests.analysis.doctor.cases import EXPERIMENT, entry_of, trial
from tests.evaluation.support import VERSIONS, python_with_ray
from tests.support import ask

pytestmark = [pytest.mark.ray, pytest.mark.slow]

CALL = re.compile(r"`((?:(?:tune|train|ray|config|gymnasium|os)\.[\w.]+|[A-Z]\w+Config)\([^`]*\))`")


def on_ray(python, folder):
    variables = {**os.environ, "TUNE_GLOBAL_CHECKPOINT_S": "1", "RAY_worker_niceness": "0"}
    if "ray-2.9" in python:  # It would copy the results to storage only every five minutes.
        variables["RAY_AIR_LOCAL_CACHE_DIR"] = str(folder)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short, open(folder / "out", "w+") as out:
        command = [python, Path(__file__).with_name("on_ray.py"), folder, short]
        code = subprocess.run(command, env=variables, stdout=out, stderr=out, timeout=900).returncode
    return code, (folder / "out").read_text()[-4000:]


def findings(path):
    return ask("doctor", path)["findings"]


def calls_in_advice(rllib):
    """Return each call that the table, its phrases and the other rules' settings can put in advice."""
    plain = trial(experiment=rllib.experiment)
    by_tune_run = trial(experiment=replace(rllib.experiment, has_tuner=False))
    by_train = replace(plain, config={"train_loop_config": {}})
    phrases = [PHRASES[name] for name in PHRASES if name not in ("ram", "report")]
    texts = [phrase(one) for phrase in phrases for one in (rllib, plain, by_tune_run, by_train)]
    texts += [known.remedy for known in FAILURES]
    texts.append(ray_versions.config_setting(rllib, "training", "entropy_coeff", 0.01))
    texts.append(ray_versions.runners_setting(rllib, 2))
    texts.append(ray_versions.run_option(ray_versions.ray_version(rllib), "verbose=1"))
    return sorted(set(CALL.findall(" ".join(texts))))


@pytest.mark.parametrize("version", ["installed", *VERSIONS])
def test_real_failures_get_their_cause_and_the_advice_runs(version, tmp_path):
    python = python_with_ray(version)
    code, printed = on_ray(python, tmp_path)
    assert code == -signal.SIGKILL, printed

    logs = {log.stem: findings(log)[0] for log in tmp_path.glob("*.log")}
    assert len(logs) == (19 if version == "2.9" else 22), sorted(logs)
    assert {name: (one["code"], entry_of(one["cause"])) for name, one in logs.items()} == {
        name: ("driver-error", name.partition(".")[0]) for name in logs
    }
    sweep = {
        entry_of(one["cause"]): one for one in findings(tmp_path / "sweep") if one["code"] == "trial-error"
    }
    assert set(sweep) == {"relative-path", "sys-exit", "report-call", None}
    # The state file is seconds old, so the run looks live until its files are made older.
    for path in (tmp_path / "killed").rglob("*"):
        os.utime(path, (0, path.stat().st_mtime - 3600))
    killed = next(one for one in findings(tmp_path / "killed") if one["code"] == "interrupted")

    ray = json.loads((tmp_path / "ray.json").read_text())
    experiment = replace(EXPERIMENT, version=ray["version"], has_tuner=True)
    rllib = trial(experiment=experiment, config={**ray["config"], "env": "Walk"})
    old_stack = replace(rllib, config={**rllib.config, "enable_env_runner_and_connector_v2": False})
    advice = {
        "sweep": CALL.search(sweep[None]["advice"])[1],
        "killed": CALL.search(killed["advice"])[1],
        "variable": re.search(r"`(\w+=\d)`", sweep["relative-path"]["remedy"])[1],
        "report": CALL.search(PHRASES["report"](rllib))[1],
        "old stack": CALL.search(logs["old-stack-setting"]["remedy"])[1],
        "tracers": [memory._tracer(one).split("`")[1] for one in (old_stack, rllib)],
        "rltui's path": sys.path,
        "calls": calls_in_advice(rllib),
    }
    assert advice["report"] in sweep["report-call"]["remedy"]
    assert len(advice["calls"]) >= 20
    (tmp_path / "advice.json").write_text(json.dumps(advice))
    code, printed = on_ray(python, tmp_path)
    assert code == 0, printed

    # Every trial has now finished, and the crashed and the killed one went on from their second checkpoint.
    starts = {}
    for results in (*tmp_path.glob("sweep/*/result.json"), *tmp_path.glob("killed/*/result.json")):
        last = json.loads(results.read_text().splitlines()[-1])
        starts[last["config"]["kind"]] = last["score"], last["start"]
    fresh = dict.fromkeys(("relative-path", "sys-exit", "report-call"), (4, 0))
    assert starts == {**fresh, "crash": (4, 2), "hang": (4, 2)}
