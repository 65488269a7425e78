import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from rltui.analysis.activity.events import Kind
from rltui.cli.tail import command
from rltui.console.narration import Narrator
from rltui.console.tail import ExperimentTail
from rltui.model.errors import ReadError, UsageError
from rltui.query.question import Question
from tests.console.logs import FOLDER, text_of, write_old

TOY = FOLDER / "ray-2.61-toy.log"


def tail(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


def test_a_finished_run_is_printed_from_start_to_end():
    lines = tail(TOY)
    assert sum("  iter " in line for line in lines) == 10
    assert lines[-1] == "ended  4 trials: 2 done, 2 failed"
    assert tail(TOY, "-n", 2) == lines[-3:]


def test_only_some_events_or_one_trial():
    assert tail(TOY, "--only", "error") == [
        "10e4f_00001  error at iter 2  ValueError: the loss exploded",
        "10e4f_00003  error at iter 2  ValueError: the loss exploded",
    ]
    assert tail(TOY, "--only", "best", "--trial", "00002", "-m", "mean_loss") == [
        "10e4f_00002  new best  mean_loss 0.5 at iter 2",
        "10e4f_00002  new best  mean_loss 0.3333 at iter 3",
    ]


def test_where():
    assert tail(TOY, "--only", "done", "--where", "lr > 1") == [
        "10e4f_00002  done at iter 3",
        "ended  2 trials: 1 done, 1 failed",
    ]


def test_bad_input(tmp_path):
    result = CliRunner().invoke(command, [str(TOY), "--only", "errors"])
    assert result.exit_code == 2
    assert "result,best,checkpoint,error,stalled,done" in result.output
    with pytest.raises(UsageError, match="Did you mean score"):
        tail(TOY, "-m", "scroe")
    write_old(tmp_path / "notes.txt", "hello\n")
    with pytest.raises(ReadError, match="no trials"):
        tail(tmp_path / "notes.txt")


def test_a_misspelt_path_is_refused_at_once(tmp_path):
    (tmp_path / "sweep").mkdir()
    with pytest.raises(ReadError, match=r"swep does not exist.*Did you mean"):
        tail(tmp_path / "swep")


def test_di_engine(tmp_path):
    run = shutil.copytree(FOLDER.parent / "di_engine" / "serial-rerun", tmp_path / "run")
    for path in run.rglob("*"):
        os.utime(path, (1e9, 1e9))
    assert any("eval 9.5" in line for line in tail(run))
    assert tail(run, "--every", 200)[0] == (
        "run  iter 100-200  episodes 49 (194/s)  steps 842 (3.33k/s)  "
        "collected mean 17.02 spread 5.684 min 10 max 37  total 49 episodes, 842 steps"
    )


@pytest.mark.slow
def test_a_growing_log_gives_each_line_once(tmp_path):
    path, text, warnings = tmp_path / "job.out", text_of("ray-2.2-verbose3"), []
    path.touch()
    narrator = Narrator(set(Kind) - {Kind.STALLED})
    batches = ExperimentTail(Question((str(path),)), narrator, warnings.append, lambda _: None).batches()
    lines = next(batches)
    for end in range(0, len(text), 9000):
        with path.open("a", encoding="utf-8") as log:
            log.write(text[end : end + 9000])
        lines += next(batches)
    lines += [line for batch in batches for line in batch]
    assert sorted(line.removesuffix("  best") for line in lines) == sorted(
        line.removesuffix("  best") for line in tail(path)
    )
    assert warnings == [f"Waiting for a trial in {path}."]


@pytest.mark.ray
def test_a_real_run_is_followed_from_before_its_start_to_its_end(tmp_path):
    follow = [sys.executable, "-c", "from rltui.cli.tail import command; command()", tmp_path]
    with subprocess.Popen(follow, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Waiting" in process.stderr.readline()
            sweep = [sys.executable, Path(__file__).with_name("sweep.py"), "toy", "0", tmp_path]
            subprocess.run(sweep, capture_output=True, check=True, timeout=600)
            lines = process.communicate(timeout=300)[0].splitlines()
        finally:
            process.kill()
    assert sum("  iter " in line for line in lines) == 10, lines
    assert sum("ValueError: the loss exploded" in line for line in lines) == 2, lines
    assert lines[-1] == "ended  4 trials: 2 done, 2 failed"
