import pytest

from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of
from rltui.model.errors import UsageError
from tests.evaluation.support import bare_flags


def test_without_a_command_a_higher_return_is_stored_as_better_whatever_the_mode():
    settings = EvaluationSettings(mode="min")
    assert conditions_of(settings, WorkerSetup.of(settings)).mode == "max"


@pytest.mark.parametrize(
    "settings",
    [
        {"episodes": 0},
        {"seed": -1},
        {"seed": 2**32 - 1},
        {"timeout": float("nan")},
        {"workers": 0},
        {"env_config": [1]},
        {"command": "test {path}", "explore": True},
    ],
)
def test_bad_settings_name_their_option(settings):
    with pytest.raises(UsageError, match="--" + next(iter(settings)).replace("_", "-")):
        EvaluationSettings(**settings)


@pytest.mark.parametrize("command", ["python test.py", "python 'test.py {path}"])
def test_a_bad_command_is_refused_with_an_example(command):
    with pytest.raises(UsageError, match="Write it as") as raised:
        EvaluationSettings(command=command)
    assert not bare_flags(raised.value)


@pytest.mark.parametrize(
    ("file", "given"),
    [
        ("score.py", {"command": "python -m score {path}"}),
        ("tools/score.py", {"command": "python -u -m tools.score {path}"}),
        ("score.R", {"command": "Rscript score.R {path}"}),
        ("test.yaml", {"command": "python test.py --config=test.yaml {path}"}),
        ("envs.py", {"env": "envs.Maze"}),
        ("envs.py", {"env": "envs:Maze-v0"}),
        ("project/envs.py", {"imports": ["project.envs"]}),
    ],
)
def test_editing_the_users_code_starts_afresh(tmp_path, monkeypatch, file, given):
    monkeypatch.chdir(tmp_path)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    settings, keys = EvaluationSettings(**given), []
    for text in ("old", "new", "old"):
        (tmp_path / file).write_text(text)
        keys.append(conditions_of(settings, WorkerSetup.of(settings)).key)
    assert keys[0] == keys[2] != keys[1]
