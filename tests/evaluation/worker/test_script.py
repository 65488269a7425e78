"""Scripts as people write them, run as `__main__` for a checkpoint of the env `corridor`."""

import pickle
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.evaluation.support import HERE, contents, play, rltui_eval

pytestmark = pytest.mark.ray

_HEAD = "import os, shutil, sys, time, ray\nfrom ray import tune\nfrom corpus_envs import Corridor\n"
_MAKER = """
def make(config):
    return Corridor({**config, **SETTINGS})
tune.register_env("corridor", make)
"""
_SCRIPTS = {
    "changes a helper module afterwards": """
        from registering import SETTINGS, make
        tune.register_env("corridor", make)
        SETTINGS.clear()
        tune.Tuner("PPO").fit()
    """,
    "stops once it has registered": """
        tune.register_env("corridor", Corridor)
        time.sleep(600)
    """,
    "registers in main, in another module": """
        def main():
            ray.init()
            import registering
            registering.SETTINGS.clear()
            tune.Tuner("PPO").fit()
        if __name__ == "__main__":
            sys.exit(main())
    """,
    "registers again, and the last one counts": """
        tune.register_env("corridor", lambda config: Corridor({"length": 3}))
        tune.register_env("corridor", Corridor)
        tune.Tuner("PPO").fit()
    """,
    "sets a variable afterwards": """
        tune.register_env("corridor", lambda c: Corridor(c if "READY" in os.environ else {"length": 3}))
        os.environ["READY"] = "1"
        tune.Tuner("PPO").fit()
    """,
    "trains once before it registers": """
        best = tune.Tuner("PPO").fit().get_best_result().checkpoint
        assert os.path.isdir(best.path)
        shutil.rmtree("results")
        tune.register_env("corridor", Corridor)
    """,
    "gives its env a stored object": """
        stored = ray.put({"kind": Corridor})
        tune.register_env("corridor", lambda config: ray.get(stored)["kind"](config))
    """,
    "retries for ever": """
        while True:
            try:
                shutil.rmtree("results")
                tune.register_env("corridor", Corridor)
            except BaseException:
                pass
    """,
}


@pytest.fixture
def checkpoint(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(HERE / "corpus_envs.py", tmp_path)
    (tmp_path / "registering.py").write_text(_HEAD + "SETTINGS = {'length': 3}\n" + _MAKER)
    return saved("registered_env", "results/exp/trial/checkpoint_000000")


@pytest.mark.parametrize("kind", _SCRIPTS)
def test_it_plays_and_changes_nothing(evaluator, checkpoint, tmp_path, kind):
    (tmp_path / "train.py").write_text(_HEAD + textwrap.dedent(_SCRIPTS[kind]))
    before = contents(tmp_path)
    standings = play(evaluator, checkpoint, script="train.py", episodes=1, timeout=60)
    assert standings.failure is None
    assert standings.best.mean == pytest.approx(0.3)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "source",
    [
        "for n in (3, 4):\n  tune.register_env('corridor', Corridor)\n  tune.run('PPO')",
        "tune.register_env('corridor', Corridor)\ntune.run('PPO')\ntune.register_env('corridor', Corridor)",
    ],
)
def test_a_name_that_each_run_registers_anew_is_warned_of(evaluator, checkpoint, tmp_path, source):
    (tmp_path / "train.py").write_text(_HEAD + source)
    assert (
        "may register 'corridor' anew"
        in play(evaluator, checkpoint, script="train.py", episodes=1).warnings[0]
    )


def test_editing_a_config_file_starts_afresh(evaluator, checkpoint, tmp_path):
    source = "n = int(open('length.yaml').read())\n"
    source += "tune.register_env('corridor', lambda _: Corridor({'length': n}))"
    (tmp_path / "train.py").write_text(_HEAD + source)
    results = []
    for length in "334":
        (tmp_path / "length.yaml").write_text(length)
        results.append(play(evaluator, checkpoint, script="train.py", env="corridor", episodes=1).best)
    assert [(round(one.mean, 1), one.reused) for one in results] == [(0.8, 0), (0.8, 1), (0.7, 0)]


def test_a_trainable_that_registers_is_called_with_each_trials_config(evaluator, checkpoint, saved, tmp_path):
    source = """
        def train(config):
            tune.register_env("corridor", lambda _: Corridor({"length": config["length"]}))
            shutil.rmtree("results")
        tune.Tuner(tune.with_resources(train, {"cpu": 1}), param_space={"length": 0}).fit()
    """
    (tmp_path / "train.py").write_text(_HEAD + textwrap.dedent(source))
    other = saved("registered_env", "results/exp/other/checkpoint_000000")
    for path, length, mean in ((checkpoint, 3, 0.8), (other, 4, 0.7)):
        (path.parent / "params.pkl").write_bytes(pickle.dumps({"length": length}))
        result = play(evaluator, path, script="train.py", env="corridor", episodes=1, cache=False).best
        assert result.mean == pytest.approx(mean)


def test_a_script_saved_on_windows_runs(evaluator, checkpoint, tmp_path):
    source = _HEAD + "tune.register_env('corridor', Corridor)  # größe\n"
    (tmp_path / "train.py").write_text(source, encoding="utf-8-sig", newline="\r\n")
    assert play(evaluator, checkpoint, script="train.py", episodes=1).best.mean == pytest.approx(0.3)


def test_a_snippet_finds_the_module_of_a_saved_env_class(saved, checkpoint, tmp_path, tmp_path_factory):
    printed = rltui_eval(saved("env_class"), "--episodes", 1, "--format", "python").communicate()[0]
    (snippet := tmp_path_factory.mktemp("elsewhere") / "snippet.py").write_text(printed)
    done = subprocess.run([sys.executable, snippet], cwd=snippet.parent, capture_output=True, text=True)
    assert "steps. Return: 0.3" in done.stdout, done.stderr[-3000:]


def test_a_module_runs_from_its_own_folder_and_a_tree_py_hides_nothing(evaluator, checkpoint, tmp_path):
    (tmp_path / "tree.py").write_text("raise SystemExit('not the one')")
    package = tmp_path / "elsewhere" / "lab"
    package.mkdir(parents=True)
    shutil.copy(HERE / "corpus_envs.py", package / "envs.py")
    (package.parent / "name.txt").write_text("corridor")
    source = "from ray import tune\nfrom .envs import Corridor\n"
    source += "tune.register_env(open('name.txt').read(), Corridor)"
    (package / "train.py").write_text(source)
    script = "cd elsewhere && python -u -m lab.train > log.txt 2>&1"
    assert play(evaluator, checkpoint, script=script, episodes=1).best.mean == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "tune.register_env('other', Corridor); tune.run('PPO')",
            "The script did not register it. Nothing after",
        ),
        ("import not_installed", "it needs the module 'not_installed'"),
        ("assert len(sys.argv) > 1, 'give a size'", "AssertionError: give a size. See "),
    ],
)
def test_what_the_script_lacks_is_named(evaluator, checkpoint, tmp_path, source, cause):
    (tmp_path / "train.py").write_text(_HEAD + source)
    failure = play(evaluator, checkpoint, script="train.py").failure
    assert failure.kind == "module"
    assert cause in failure.cause
