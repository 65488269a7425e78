import pytest

import rltui
from rltui.model.metrics import own_name
from tests.support import real


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("env_runners/win_rate", "win_rate"),
        ("env_runners/goals/left", "goals/left"),
        ("env_runners/num_collisions", "num_collisions"),
        ("env_runners/episode_success", "episode_success"),
        ("env_runners/custom_metrics/angle_mean", "angle"),
        ("league_size", "league_size"),
        ("learners/default_policy/mean_weight", "mean_weight"),
    ],
)
def test_the_users_own_metrics_are_told_from_rllibs(name, short):
    assert own_name(name) == short


@pytest.mark.parametrize("experiment", ["ppo_cartpole", "dqn_buffers", "multi_agent"])
def test_a_run_without_any_has_none(experiment):
    history = rltui.load(real(experiment)).history().select_dtypes("number")
    assert list(filter(own_name, history.columns)) == []
