import ast
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.demo.replay import unpack
from rltui.evaluation.snippet import python_snippet
from rltui.export import snippets
from rltui.model.experiment import Checkpoint, Experiment, Trial

awkward = st.text("a /'\"\\$`;!%\n\x1b試", min_size=1)


def snippet(path, producer="ray", name="a", **fields):
    trial = Trial(name, Experiment("exp", "/exp", producer), **fields)
    return python_snippet(trial, Checkpoint(str(path), 3, "row"))


def folder_with(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).write_text(name)
    return folder


def last_line_of(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return next(line for line in done.stdout.splitlines() if line.startswith("got "))


@given(awkward)
def test_a_shell_reads_back_exactly_the_path(path):
    line = snippets.shell(path)
    assert line.isprintable()
    assert subprocess.check_output(["sh", "-c", f'{line}\nprintf %s "$CHECKPOINT"']).decode() == path


@given(awkward)
def test_no_name_becomes_code(text):
    body = ast.parse(snippet(f"/missing/{text}", name=f"coding: {text}").encode()).body
    assert [type(statement) for statement in body] == [ast.ImportFrom, ast.Assign, ast.Assign]
    assert body[1].value.value == f"/missing/{text}"


def test_before_ray_2_2_it_names_the_file(tmp_path):
    folder = folder_with(
        tmp_path / "checkpoint_3", ".is_checkpoint", "checkpoint-3", "checkpoint-3.tune_metadata"
    )
    script = snippet(folder, algorithm="PPO")
    ast.parse(script)
    assert 'get_trainable_cls("PPO")(config=config)' in script
    assert 'algo.restore(os.path.join(path, "checkpoint-3"))' in script
    assert f'"{tmp_path}/params.pkl"' in script


def test_an_old_function_checkpoint_needs_no_ray(tmp_path):
    scope = {}
    exec(snippet(folder_with(tmp_path / "checkpoint_3", ".is_checkpoint", "model.pt")), scope)
    assert (scope["checkpoint"] / "model.pt").read_text() == "model.pt"


def test_a_url_is_downloaded_first(tmp_path):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    memory.pipe({f"/{tmp_path.name}/c[1]/{name}": b"x" for name in (".is_checkpoint", "deep/model.pt")})
    scope = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path))
        exec(snippet(f"memory://{tmp_path.name}/c[1]"), scope)
    assert (scope["checkpoint"] / "deep/model.pt").read_bytes() == b"x"


@pytest.mark.ray
def test_real_ray_and_torch_run_them(tmp_path):
    rllib = min(Path(unpack(tmp_path)).glob("*/checkpoint_000002"))
    plain = folder_with(tmp_path / "checkpoint_000000", "weights.txt")
    script = [
        "import os, ray, torch",
        "ray.init(address='local', num_cpus=1, include_dashboard=False, object_store_memory=100_000_000)",
        f"torch.save({{'last_iter': 7}}, {str(tmp_path / 'eval.pth.tar')!r})",
        snippet(rllib, algorithm="PPO", config={"env": "CartPole-v1"}),
        snippet(plain, "ray-train"),
        snippet(tmp_path / "eval.pth.tar", "di-engine"),
        "print('got', algo.iteration, os.listdir(checkpoint.to_directory(path + '.out')), state)",
    ]
    assert last_line_of("\n".join(script)) == "got 12 ['weights.txt'] {'last_iter': 7}"
