import subprocess
import sys
import time
from functools import partial

import pytest

from rltui.analysis.doctor.finding import Context
from rltui.analysis.doctor.rules import diagnose
from rltui.query.cluster import clusters_of
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.userdata.debug_log import report_fault

SCRIPT = """
import os, sys, time
import ray
from ray import tune

def train(config):
    tune.report({"score": 1})
    while not os.path.exists(config["release"]):
        time.sleep(0.2)

os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "1"
ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)
space = {"release": sys.argv[1] + "/release", "seed": tune.grid_search([0, 1])}
tune.Tuner(train, param_space=space, run_config=tune.RunConfig(name="hangs", storage_path=sys.argv[1])).fit()
"""


@pytest.mark.ray
def test_a_hanging_trial_is_stalled_and_the_next_one_is_queued(tmp_path):
    driver = subprocess.Popen([sys.executable, "-c", SCRIPT, str(tmp_path)], stdout=subprocess.DEVNULL)
    try:
        findings, deadline = {}, time.monotonic() + 180
        while findings.keys() != {"stalled", "pending"} and time.monotonic() < deadline:
            time.sleep(0.5)
            assert driver.poll() is None
            if any(tmp_path.glob("hangs/*/result.json")):
                reader = Reader(Question((str(tmp_path / "hangs"),)))
                reader.read(Detail.ALL)
                clusters = partial(clusters_of, reader.snapshot, {"CPU": 1})
                later = Context(time.time() + 1200, report_fault, clusters, dict)
                findings = {finding.code: finding for finding in diagnose(reader.snapshot, later)}
    finally:
        (tmp_path / "release").touch()
        driver.wait(120)
    assert findings["stalled"].trials != findings["pending"].trials
    assert "reported nothing for 2" in findings["stalled"].message
    assert "enough for 1 at a time" in findings["pending"].message
    assert "queued behind 1 running" in findings["pending"].advice
