import functools

import pytest

from rltui.evaluation.worker.callbacks import doubts


def harder(env):
    env.unwrapped.set_task(2)


class Curriculum:
    def on_train_result(self, *, algorithm, **_):
        self.promote(algorithm)

    def promote(self, algorithm):
        algorithm.env_runner_group.foreach_env(harder)


class Goals:
    def on_episode_start(self, *, env, env_index, **_):
        env.envs[env_index].goal = 3


class Logging:
    def on_episode_step(self, *, env, episode, **_):
        episode.custom_data["picture"] = env.envs[0].render()

    def on_train_result(self, *, result, **_):
        result["twice"] = 2 * result["env_runners"]["episode_return_mean"]


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"callbacks_class": Curriculum}, "Curriculum.on_train_result"),
        ({"callbacks_class": [Logging, functools.partial(Goals)]}, "Goals.on_episode_start"),
        ({"callbacks_on_episode_end": lambda env, **_: harder(env)}, "on_episode_end"),
        ({"env_task_fn": harder}, "env_task_fn"),
    ],
)
def test_a_callback_that_changes_the_env_is_warned_of(config, named):
    (warning,) = doubts(config, stage_is_known=False)
    assert warning.startswith(f"In training, {named} may have changed the env.")


def test_one_that_only_logs_is_not():
    assert doubts({"callbacks_class": Logging}, stage_is_known=False) == []
