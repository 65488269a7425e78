import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rltui.evaluation.client.process import kill_group
from rltui.model import Experiment
from rltui.userdata.evaluations import identify
from rltui.userdata.followed import past_results
from tests.evaluation.follow.runs import private_copies
from tests.evaluation.support import rltui_eval
from tests.support import ask, played, wait_for

RESTORE = """
import sys
from ray.rllib.algorithms.algorithm import Algorithm
print(Algorithm.from_checkpoint(sys.argv[1]).iteration)
"""


def line_with(process, text):
    before = []
    for line in process.stderr:
        if text in line:
            return line
        before.append(line)
    raise AssertionError(f"rltui ended before it said {text!r}:\n{''.join(before)}")


@pytest.mark.ray
@pytest.mark.slow
def test_the_best_survives_num_to_keep_and_a_killed_rltui(tmp_path, own_home, request):
    experiment, best = tmp_path / "exp", tmp_path / "best"
    words = [sys.executable, Path(__file__).with_name("train.py"), tmp_path, "10", "70", "30", "50", "20"]
    with (tmp_path / "train.log").open("wb") as log:
        training = subprocess.Popen(words, stdout=log, stderr=log, start_new_session=True)
    request.addfinalizer(lambda: kill_group(training))

    def start():
        process = rltui_eval(experiment, "--follow", "--copy", best, "--episodes", 2, "--json")
        request.addfinalizer(process.kill)
        return process

    def train(iteration):
        (tmp_path / f"allow-{iteration}").touch()
        return wait_for(lambda: next(experiment.glob(f"*/checkpoint_{iteration - 1:06}"), None), 300)

    wait_for((experiment / "tuner.pkl").exists, 300)
    first = start()
    train(1)
    wait_for(lambda: private_copies(own_home))
    second = train(2)  # Ray deletes the first while the worker is still importing Ray
    assert "scores 10" in line_with(first, "checkpoint_000000 (iter 1)")
    assert "the best so far" in line_with(first, "checkpoint_000001 (iter 2)")
    content = identify(str(second)).content
    assert played([str(second)])[str(second)].mean == 70
    first.kill()
    first.communicate()
    left = private_copies(own_home)
    assert left

    train(3)
    wait_for(lambda: not second.exists())
    again = start()
    assert "checkpoint_000001 leads with 70" in line_with(again, "checkpoint_000002 (iter 3) scores 30")
    assert not any(path.exists() for path in left)
    train(4)
    line_with(again, "checkpoint_000003 (iter 4) scores 50")
    train(5)
    answer = json.loads(again.communicate(timeout=300)[0])

    assert (again.returncode, answer["best"]) == (0, str(best))
    assert [result["mean"] for result in answer["results"]] == [70, 50, 30, 20]
    assert identify(str(best)).content == content
    assert os.listdir(own_home / "following") == []
    [past] = past_results([Experiment("", str(experiment))]).values()
    assert {one.iteration: result.scores()[0] for one, result in past} == {1: 10, 2: 70, 3: 30, 4: 50, 5: 20}
    assert ask("eval", best, "--episodes", 2)["results"][0]["mean"] == 70
    restored = subprocess.run(
        [sys.executable, "-c", RESTORE, best], capture_output=True, text=True, timeout=300
    )
    assert restored.stdout.split()[-1:] == ["2"], restored.stderr
