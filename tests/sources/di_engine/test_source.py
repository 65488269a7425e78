import io
import os
import shutil
import tempfile
import time
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from rich.table import Table

from rltui.model.experiment import Status
from rltui.sources.base import Options
from rltui.sources.di_engine.checkpoints import ONE_ROUND_LATE, ONE_UPDATE_LATE
from rltui.sources.di_engine.config import config_in
from rltui.sources.di_engine.layout import is_run
from rltui.sources.di_engine.source import DiEngineSource
from rltui.sources.di_engine.text_log import TextParser
from rltui.storage import storage_for

FIXTURES = Path(__file__).parents[2] / "fixtures" / "di_engine"
RETURN = "evaluator/reward_mean"
FIRST_RETURNS = [9.5, 9.5, 9.5, 13.5, 94, 50, 69, 172.5]
LONG_AGO = 1_000_000_000


def copied(name, folder, *without):
    run = shutil.copytree(FIXTURES / name, folder / name, ignore=shutil.ignore_patterns(*without))
    return aged(run)


def aged(run, moment=LONG_AGO):
    for path in run.rglob("*"):
        os.utime(path, (moment, moment))
    return run


def first_attempt(folder, *without):
    """The serial run as it stood before its rerun."""
    run = copied("serial-rerun", folder, "*1798180436*", "iteration_350*", *without)
    for worker, size in {"evaluator": 13886, "collector": 3507, "learner": 6002, "buffer": 3176}.items():
        for log in run.glob(f"log/{worker}/*.txt"):
            os.truncate(log, size)
    return aged(run)


def opened(path, runs=None):
    source = DiEngineSource(str(path), Options(follow=True), list(map(str, [path] if runs is None else runs)))
    source.refresh()
    return source


def trial_of(run):
    (trial,) = opened(run).snapshot().trials
    return trial


def curve(trial, name=RETURN, by="training_iteration"):
    rows, values = trial.history.series(name)
    return [(trial.history.row(at).get(by), value) for at, value in zip(rows, values, strict=True)]


def scores(trial):
    return {
        c.name.removesuffix(".pth.tar"): (c.iteration, c.row and c.row[RETURN]) for c in trial.checkpoints
    }


def looks_like_run(folder):
    storage = storage_for(str(folder))
    return is_run(storage, str(folder), storage.entries(str(folder)))


@pytest.mark.parametrize("without", [(), ("*.txt",), ("events.*",), ("learner",)])
def test_a_serial_run_reads_the_same_from_text_and_events(tmp_path, without):
    trial = trial_of(first_attempt(tmp_path, *without))
    assert curve(trial) == list(zip(range(0, 800, 100), FIRST_RETURNS, strict=True))
    assert curve(trial, "collector/reward_mean", "env_steps")[-1] == (2644, 119)
    assert [value for _, value in curve(trial, "learner/cur_lr_avg")] == pytest.approx([0.004] * 8)
    assert len(curve(trial, "buffer/use_avg")) == 4
    assert (trial.iteration, trial.env_steps, trial.history.restarts, trial.problems) == (700, 2644, (), ())
    assert scores(trial) == {
        "iteration_0": (0, 9.5),
        "iteration_200": (200, 9.5),
        "iteration_400": (400, 94),
        "iteration_600": (600, 69),
        "ckpt_best": (700, 172.5),
        "iteration_750": (750, None),
    }
    assert [c.caveat for c in trial.checkpoints] == [ONE_UPDATE_LATE] * 4 + ["", ""]


def test_after_a_rerun_each_checkpoint_keeps_the_value_of_the_attempt_that_wrote_it(tmp_path):
    trial = trial_of(copied("serial-rerun", tmp_path))
    assert curve(trial) == [(0, 9), (100, 9), (200, 14.5), (300, 102.5)]
    found = scores(trial)
    assert (found["ckpt_best"], found["iteration_200"]) == ((300, 102.5), (200, 14.5))
    assert found["iteration_400"] == (400, 94)


def test_after_a_rerun_a_numbered_checkpoint_needs_the_learners_word(tmp_path):
    found = scores(trial_of(copied("serial-rerun", tmp_path, "learner")))
    assert {name: score for name, score in found.items() if score[1]} == {"ckpt_best": (300, 102.5)}


@pytest.mark.parametrize("without", [("learner", "events.*"), ("events.*",)])
def test_the_best_is_unscored_when_the_evaluators_log_ends_early(tmp_path, without):
    run = first_attempt(tmp_path, *without)
    os.truncate(run / "log/evaluator/evaluator_logger.txt", 13886 * 5 // 8)
    assert scores(trial_of(aged(run)))["ckpt_best"] == (None, None)


def test_events_stand_in_for_a_text_log_that_ends_early(tmp_path):
    run = first_attempt(tmp_path)
    os.truncate(run / "log/evaluator/evaluator_logger.txt", 5000)
    trial = trial_of(aged(run))
    assert [value for _, value in curve(trial)] == FIRST_RETURNS
    assert scores(trial)["ckpt_best"] == (700, 172.5)


def test_a_second_evaluator_saves_over_a_better_best(tmp_path):
    run = first_attempt(tmp_path, "events.*")
    header = "[2026-12-25 06:40:00][file.py:1][INFO] "
    with open(run / "log/evaluator/evaluator_logger.txt", "a") as log:
        log.write(f"{header}\n| Name | train_iter | reward_mean |\n| Value | 750.000000 | 80.000000 |\n")
    with open(run / "log/learner/learner_logger.txt", "a") as log:
        log.write(f"{header}[RANK0]: learner save ckpt in ./serial/ckpt\\ckpt_best.pth.tar\n")
    assert scores(trial_of(aged(run)))["ckpt_best"] == (750, 80)


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "America/Los_Angeles"])
@pytest.mark.parametrize("name", ["serial-rerun", "middleware-plain"])
def test_our_time_zone_changes_nothing(tmp_path, name, zone):
    run = copied(name, tmp_path)
    expected = [dict(row) for row in trial_of(run).history]
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert [dict(row) for row in trial_of(run).history] == expected
    finally:
        time.tzset()


def test_a_middleware_run_in_the_rich_layout(tmp_path):
    trial = trial_of(copied("middleware-rich", tmp_path))
    assert [iteration for iteration, _ in curve(trial)] == list(range(0, 1145, 104))
    assert curve(trial, by="env_steps")[-1] == (4576, 131)
    assert curve(trial, "collector/reward_mean", "env_steps")[-1] == (4578, 166.5)
    assert len(curve(trial, "learner/q_value")) == 11
    assert (trial.status, trial.algorithm, trial.history.restarts) == (Status.TERMINATED, "DQN", ())
    (best,) = [checkpoint for checkpoint in trial.checkpoints if checkpoint.row]
    assert (best.name, best.iteration, best.row[RETURN]) == ("eval.pth.tar", 936, 200)
    assert best.caveat == ONE_ROUND_LATE
    assert scores(trial)["final"] == (1208, None)
    assert "rltui eval --command" in trial.experiment.notes[-1]


def test_an_evaluation_repeated_before_training_starts_is_no_rerun(tmp_path):
    trial = trial_of(copied("middleware-plain", tmp_path))
    assert curve(trial)[:3] == [(0, 9.667), (0, 9.667), (104, 9.667)]
    assert (scores(trial)["iteration_0"], scores(trial)["eval"]) == ((0, 9.667), (624, 200))


def test_late_events_never_score_a_numbered_checkpoint(tmp_path):
    run = copied("middleware-plain", tmp_path, "console.log")
    (run / "ckpt/iteration_528.pth.tar").touch()
    trial = trial_of(aged(run))
    assert 528 in dict(curve(trial))
    assert {name: score for name, score in scores(trial).items() if score[1]} == {"eval": (632, 200)}
    assert "one round late" in trial.experiment.notes[0]


def test_a_best_saved_after_the_last_flushed_event_is_unscored(tmp_path):
    run = copied("middleware-plain", tmp_path, "console.log", "*1798176353*")
    assert scores(trial_of(aged(run, 1798176353 + 60)))["eval"] == (None, None)


def test_a_best_that_predates_the_newest_highest_evaluation_is_unscored(tmp_path):
    run = aged(copied("middleware-plain", tmp_path, "final*"), 1798176353)
    assert scores(trial_of(run))["eval"] == (624, 200)
    os.utime(run / "ckpt/eval.pth.tar", (1798176350, 1798176350))
    assert scores(trial_of(run))["eval"] == (None, None)


def test_a_message_behind_a_progress_bar():
    parser = TextParser(None, LONG_AGO)
    parser.feed("\r 1%|#\r 2%|##[12-25 05:25:44][a.py:1][INFO] Evaluation: Train Iter(5) Eval Return(7.000)")
    assert [record.values for record in parser.records()] == [{"reward_mean": 7}]


def test_another_runs_console_and_git_diff_are_not_believed(tmp_path):
    run = copied("middleware-rich", tmp_path, "console.log")
    expected = curve(trial_of(run), by="env_steps")
    shutil.copy(FIXTURES / "middleware-rich/console.log", run / "git_diff.txt")
    shutil.copy(FIXTURES / "middleware-plain/console.log", run / "old.log")
    trial = trial_of(aged(run))
    assert curve(trial, by="env_steps") == expected
    assert not trial.history.has("collector/reward_mean")


@pytest.mark.parametrize("width", [60, 80, 95, 120])
def test_rich_may_wrap_a_message_anywhere(width):
    console, parser = (
        Console(file=io.StringIO(), width=width, force_terminal=True),
        TextParser(None, LONG_AGO),
    )
    for message in (
        "Evaluation: Train Iter(104000) Env Step(4160000) Episode Return(-1234.500)",
        "collect end:\nepisode_count: 19\navg_episode_per_sec: 1.474629699294e-05\ntotal_envstep_count: 418",
    ):
        line = Table.grid(padding=(0, 1), expand=True)
        for options in ({}, {"width": 8}, {"ratio": 1, "overflow": "fold"}, {}):
            line.add_column(**options)
        line.add_row("[12-25 05:24:49]", "[blue]INFO", message, "evaluator.py:288")
        console.print(line)
    for line in console.file.getvalue().splitlines():
        parser.feed(line)
        parser.feed("gym/core.py:268: DeprecationWarning: seed")
    evaluation, collected = parser.records()
    assert (evaluation.iteration, evaluation.env_steps) == (104000, 4160000)
    assert evaluation.values == {"reward_mean": -1234.5}
    assert collected.values == {
        "episode_count": 19,
        "avg_episode_per_sec": 1.474629699294e-05,
        "total_envstep_count": 418,
    }


def test_the_header_of_2022_and_a_year_that_turns():
    parser = TextParser(None, time.mktime((2023, 1, 2, 0, 0, 0, 0, 0, -1)))
    for header in ("[12-31 23:59:59][a.py:1][INFO]", "[2023-01-01 00:00:00,500][a.py][line: 346][    INFO]"):
        parser.feed(f"{header} Evaluation: Train Iter(5) Eval Return(nan)")
    first, second = parser.records()
    assert (second.time - first.time, second.iteration, second.env_steps) == (1.5, 5, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_console_saved_on_windows(tmp_path, encoding):
    run = copied("middleware-rich", tmp_path)
    expected, log = [dict(row) for row in trial_of(run).history], run / "console.log"
    log.write_text(log.read_text(), encoding=encoding, newline="\r\n")
    assert [dict(row) for row in trial_of(aged(run)).history] == expected


@pytest.mark.parametrize("chatter", [0, 20_000, 100_000])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_console_whose_lines_end_in_a_bare_cr(tmp_path, chatter, ending):
    run = copied("middleware-rich", tmp_path)
    expected, log = [dict(row) for row in trial_of(run).history], run / "console.log"
    log.write_bytes((("chat\n" * chatter + log.read_text()).replace("\n", "\r") + ending).encode())
    assert [dict(row) for row in trial_of(aged(run)).history] == expected


@settings(max_examples=20)
@given(st.sampled_from(["serial-rerun", "middleware-rich", "middleware-plain"]), st.randoms())
@pytest.mark.slow
def test_files_cut_anywhere_end_as_one_whole_read(name, random):
    with tempfile.TemporaryDirectory() as folder:
        run = copied(name, Path(folder))
        expected, source = trial_of(run), opened(run)
        whole = {path: path.read_bytes() for path in sorted(run.rglob("*")) if path.is_file()}
        for step, share in enumerate([*sorted(random.random() for _ in range(4)), None]):
            for path, content in whole.items():
                cut = None if share is None else int(len(content) * share * random.uniform(0.8, 1))
                path.write_bytes(content[:cut])
            aged(run, LONG_AGO - 4 + step)
            source = source if step else opened(run)
            source.refresh()
            (trial,) = source.snapshot().trials
            known = expected.history.column(RETURN)
            assert all(any(abs(value - other) < 1e-3 for other in known) for _, value in curve(trial))
        assert [dict(row) for row in trial.history] == [dict(row) for row in expected.history]
        assert (scores(trial), trial.problems) == (scores(expected), ())


def test_following_a_folder_of_runs(tmp_path):
    finished, run = copied("middleware-rich", tmp_path), tmp_path / "new"
    source = opened(tmp_path, [finished])
    before = source.snapshot()
    source.refresh()
    assert source.snapshot() is before
    assert not before.live

    (run / "ckpt").mkdir(parents=True)
    shutil.copy(FIXTURES / "middleware-plain/total_config.py", run)
    line = "[12-25 05:25:44][evaluator.py:288][INFO] Evaluation: Train Iter({}) Env Step(9) Episode Return({}"
    (run / "train.log").write_text(line.format(0, "9.000) \n") + line.format(5, "12"))
    (run / "ckpt/eval.pth.tar").write_bytes(b"weights")
    os.utime(run / "ckpt/eval.pth.tar", (time.time() - 30,) * 2)
    source.refresh(thorough=False)
    old, new = source.snapshot().trials
    assert (new.id, new.status, curve(new), scores(new)) == (
        "new",
        Status.RUNNING,
        [(0, 9)],
        {"eval": (0, 9)},
    )
    assert (old.params["policy/learn/batch_size"], new.params["policy/learn/batch_size"]) == (32, 64)
    assert set(new.params) == {"env/stop_value", "policy/learn/batch_size", "seed"}

    with open(run / "train.log", "a") as log:
        log.write("3.000) \n")
    source.refresh(thorough=False)
    assert source.snapshot().trials[0] is old
    assert scores(source.snapshot().trials[1]) == {"eval": (5, 123)}
    shutil.rmtree(run)
    source.refresh()
    assert [trial.id for trial in source.snapshot().trials] == ["middleware-rich"]


def test_a_checkpoint_that_is_being_written_is_not_offered(tmp_path, monkeypatch):
    run = aged(first_attempt(tmp_path), 1798180412)
    os.utime(run / "ckpt/ckpt_best.pth.tar", (1798180420, 1798180420))
    monkeypatch.setattr(time, "time", lambda: 1798180420.5)
    assert "ckpt_best" not in scores(trial_of(run))
    monkeypatch.setattr(time, "time", lambda: 1798180425)
    assert "ckpt_best" in scores(trial_of(run))


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("result.pkl", Status.TERMINATED),
        ("ckpt/ckpt_interrupt.pth.tar", Status.INTERRUPTED),
        ("x", Status.UNKNOWN),
    ],
)
def test_how_a_serial_run_ended(tmp_path, name, status):
    run = first_attempt(tmp_path)
    (run / name).touch()
    assert trial_of(aged(run)).status == status


def test_config_files_are_parsed_and_never_run(tmp_path):
    run = copied("middleware-rich", tmp_path)
    config = trial_of(run).config
    assert config["env"]["manager"]["episode_num"] == float("inf")
    (run / "total_config.py").write_text("exp_config = {'model': <class 'Net'>}")
    formatted = trial_of(run)
    assert (formatted.config["policy"]["model"], formatted.algorithm) == (config["policy"]["model"], "DQN")
    (run / "formatted_total_config.py").unlink()
    broken = trial_of(run)
    assert "line 1 is not valid Python" in broken.problems[0].cause
    assert len(curve(broken)) == 12
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert config_in(f"{code}\nexp_config = dict(a={code}, b=-1)".encode()) == {"a": code, "b": -1}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content", [b"x" * (2 << 20), b"exp_config = " + b"[" * 99 + b"]" * 99, b"\0", b"-" * 9999]
)
def test_a_config_past_the_limits_is_refused(content):
    with pytest.raises(ValueError, match=r"larger|nested|not valid|null"):
        config_in(content)


def test_which_folders_are_runs(tmp_path):
    assert looks_like_run(FIXTURES / "middleware-rich")
    assert looks_like_run(copied("serial-rerun", tmp_path, "*.py", "ckpt"))
    assert looks_like_run(copied("middleware-plain", tmp_path, "*.py"))
    only_events = copied("middleware-rich", tmp_path, "*.py", "ckpt", "*.log")
    (only_events / "log/learner").mkdir(parents=True)
    assert not looks_like_run(only_events)
    assert not looks_like_run(FIXTURES)


@pytest.mark.filterwarnings("error")
def test_a_windows_path_in_a_config_is_read_without_a_warning():
    config = config_in(rb"exp_config = dict(a='C:\data\logs', b=r'\d', c='x\ty\\z')")
    assert config == {"a": r"C:\data\logs", "b": r"\d", "c": "x\ty\\z"}


@pytest.mark.parametrize("clock_error", [-5, 5])
def test_a_half_written_checkpoint_is_not_offered_when_the_clocks_differ(tmp_path, monkeypatch, clock_error):
    run = aged(first_attempt(tmp_path), 1798180420)
    monkeypatch.setattr(time, "time", lambda: 1798180421 + clock_error)
    with zipfile.ZipFile(path := run / "ckpt" / "iteration_900.pth.tar", "w") as archive:
        archive.writestr("data.pkl", "weights")
    whole = path.read_bytes()
    for size in (0, 2, 40, len(whole)):
        path.write_bytes(whole[:size])
        os.utime(path, (1798180421, 1798180421))
        assert ("iteration_900" in scores(trial_of(run))) == (size == len(whole))
