import pytest

from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, conditions_of, direction
from rltui.model.errors import UsageError
from tests.evaluation.support import bare_flags


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "max"),
        ({"metric": "loss"}, "max"),
        ({"metric": "loss", "score": "return"}, "max"),
        ({"score": "return"}, "min"),
        ({"score": "length"}, "min"),
        ({"command": "test {path}"}, "min"),
    ],
)
def test_mode_min_reverses_the_return_only_on_request(given, expected):
    assert direction("min", **{"command": None, "score": None, **given}) == expected


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"score": "success"}, "Give return, length or info.KEY"),
        ({"script": "missing.py --n 3"}, "There is no script"),
        ({"address": "ray://head:10001"}, "Ray Client"),
        ({"command": "test {path}", "policy": "main"}, "do not apply to a --command"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(given, cause):
    with pytest.raises(UsageError, match=cause):
        EvaluationSettings(**given)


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


def test_shipping_into_the_project_keeps_the_stored_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("")
    settings = EvaluationSettings(script="train.py")
    before = WorkerSetup.of(settings)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "policy.py").write_text("the user's own")
    assert WorkerSetup.of(settings) != before
    for name in ("policy.onnx", "policy.json", "README.md"):
        (tmp_path / "out" / name).write_text("shipped")
    assert WorkerSetup.of(settings) == before
