import pytest

from rltui.evaluation.client.training_runs import step_limit, trials_of
from tests.evaluation.support import model
from tests.support import lines, real_experiments, row, write_trial


@pytest.mark.parametrize(
    ("reported", "limit"),
    [
        ([{"env_runners": {"episode_len_max": 420}}, {"env_runners": {"episode_len_max": 9}}], 5_000),
        ([{"env_runners": {"episode_len_max": 9}}], 1_000),
        ([{"episode_len_mean": float("nan")}, {"episode_len_mean": 500}], 20_000),
        ([{"num_env_steps_sampled_lifetime": 4000}], 2_000),
        ([{}], 100_000),
    ],
)
def test_an_episode_is_cut_far_past_the_longest_in_training(tmp_path, reported, limit):
    trial = write_trial(tmp_path, "a", [1])
    (trial / "result.json").write_text(lines([row(n, "a", **one) for n, one in enumerate(reported, 1)]))
    paths = [str(trial / "checkpoint_000000"), str(tmp_path / "gone")]
    assert step_limit(paths, trials_of(paths).values()) == limit


def test_an_old_checkpoint_named_by_path_gets_its_algorithm_from_its_trial(tmp_path):
    saved = str(next(real_experiments().glob("ray-1.13/ppo-cartpole/PPO_*/checkpoint_*")))
    trials = trials_of([saved, str(model(tmp_path, "loose", 1))])
    assert {path: trial.algorithm for path, trial in trials.items()} == {saved: "PPO"}
