"""A followed experiment whose files are replaced."""

import shutil

import pytest

from tests.sources.ray_tune.limits import followed, polled
from tests.support import real, write_state, write_trial


@pytest.mark.parametrize("polled_between", [True, False])
def test_an_experiment_that_is_deleted_and_run_again_has_only_its_new_trials(tmp_path, polled_between):
    experiment = shutil.copytree(real("asha_function"), tmp_path / "exp")
    sources = followed(experiment)
    shutil.rmtree(experiment)
    if polled_between:
        assert polled(sources) == {}
    shutil.copytree(real("ppo_cartpole"), experiment)
    polled(sources, thorough=False)
    now, fresh = sources.snapshot(), followed(experiment).snapshot()
    assert (now.experiments, now.problems, now.waiting_for) == (fresh.experiments, (), ())
    assert summary(now) == summary(fresh)


def summary(snapshot):
    return [
        (t.id, t.status, [(c.path, c.iteration, c.evidence) for c in t.checkpoints]) for t in snapshot.trials
    ]


@pytest.mark.parametrize("scores", [[], [1], [1, 2, 3]])
def test_a_new_run_that_reuses_a_folders_name_inherits_nothing(tmp_path, scores):
    experiment = tmp_path / "exp"
    (write_trial(experiment, "a", [8, 9]) / "error.txt").write_text("OSError")
    write_state(experiment, {"a": "ERROR"})
    sources = followed(experiment)
    shutil.rmtree(experiment)
    write_trial(experiment, "a", scores) if scores else (experiment / "a").mkdir(parents=True)
    write_state(experiment, {"a": "RUNNING"}, live=True)
    trial = polled(sources)["a"]
    assert (trial.error, [row["score"] for row in trial.history]) == (None, scores)
    assert ([c.row["score"] for c in trial.checkpoints], trial.lost_checkpoints) == (scores, ())


def test_an_unchanged_experiment_gives_the_same_snapshot():
    sources = followed(real("pbt"))
    before = sources.snapshot()
    polled(sources)
    assert sources.snapshot() is before
