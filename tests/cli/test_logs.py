import os
import re
import shutil
import time

import pytest

from rltui.console.output_stream import OutputStream
from rltui.query.question import Question
from rltui.query.reader import Reader
from tests.sessions import VERSIONS
from tests.support import real, refusal, row, run, write_rows, write_trial

every_ray = pytest.mark.parametrize("version", VERSIONS)


def sections(*arguments):
    """Return the lines of each file that is printed, with its heading's words after the trial."""
    done = run("logs", *arguments)
    assert done.returncode == 0, done.stderr
    _, *parts = re.split(r"^==> \S+ (.*) <==$", done.stdout, flags=re.M)
    return [(name, body.strip().split("\n")) for name, body in zip(parts[::2], parts[1::2], strict=True)]


def greetings(found):
    return [line.split()[2] for name, lines in found if name.startswith("trial stdout") for line in lines]


def edit_rows(experiment, session, old, new):
    for path in [*experiment.glob("*/result.json"), *session.logs.parent.rglob("result.json")]:
        path.write_text(path.read_text().replace(old, new))


@every_ray
@pytest.mark.parametrize(
    ("trial", "expected"),
    [("00000", ["ok"]), ("00001", ["early"] * 2), ("00002", ["die"] * 2), ("00003", ["retry"] * 2)],
)
def test_each_process_of_a_trial_is_found_and_no_other(recorded, version, trial, expected):
    assert greetings(sections(recorded(version).results / "fn", "--trial", trial)) == expected


@every_ray
def test_env_runners_are_found(recorded, version):
    found = sections(recorded(version).results / "ppo")
    [(name, [line])] = [
        one for one in found if re.match("(SingleAgentEnvRunner|RolloutWorker) stdout", one[0])
    ]
    assert line == f"env made in {name.split()[-1]}"


@pytest.mark.parametrize(
    ("version", "name", "pid"), [("2.9", "alone", 14580), ("2.61", "alone", 10474), ("2.61", "tt", 9523)]
)
def test_ray_trains_workers_are_found(recorded, version, name, pid):
    found = sections(recorded(version).results / name)
    assert [one for one in found if "Worker stdout" in one[0]] == [
        (f"RayTrainWorker stdout, pid {pid}", [f"train worker {pid}"])
    ]


def test_an_earlier_train_run_of_the_same_name_is_not_shown(recorded):
    experiment = recorded().results / "alone"
    for path in [experiment, *experiment.rglob("*")]:
        os.utime(path, (path.stat().st_mtime + 3600,) * 2)
    assert "is gone" in refusal(1, "logs", experiment)


@every_ray
def test_a_reused_actor_is_said_to_be_shared_and_is_printed_once(recorded, version):
    experiment = recorded(version).results / "reuse"
    assert re.search(
        "shared by the trials .*0, .*1, .*2 .reuse_actors", run("logs", experiment, "--trial", "00001").stderr
    )
    assert run("logs", experiment, "--trial", "00003").stderr == ""
    assert greetings(sections(experiment)) == ["a", "b", "early", "c"]


def test_log_to_file_and_the_last_lines(recorded):
    found = dict(sections(recorded().results / "fn", "--trial", "00000", "-n", 1))
    assert found["trial stderr, pid 7458"] == found["file stderr"] == ["2/3 red"]


def test_files_that_ray_moved_to_old_are_found(recorded):
    session = recorded()
    (session.logs / "old").mkdir()
    for path in session.logs.glob("worker-*"):
        path.rename(session.logs / "old" / path.name)
    assert "env made in 8659" in run("logs", session.results / "ppo").stdout


@every_ray
def test_staging_names_another_temporary_folder(recorded, monkeypatch, tmp_path, version):
    session = recorded(version)
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    assert "--staging" in refusal(1, "logs", session.results / "ppo")
    for folder in session.logs.parents[0], session.logs.parents[1], session.logs.parents[2]:
        assert "env made in" in run("logs", session.results / "ppo", "--staging", folder).stdout


def imitation(session, shift_hours):
    """Copy a session as if it had run at another time with the same pids, and had printed something else."""
    hour = f"{7 + shift_hours:02}"
    copy = session.logs.parents[1] / session.logs.parent.name.replace("_07-", f"_{hour}-") / "logs"
    copy.mkdir(parents=True)
    for path in filter(os.path.isfile, session.logs.iterdir()):
        content = (
            path.read_bytes().replace(b" 07:", f" {hour}:".encode()).replace(b"hello from", b"hello to other")
        )
        (copy / path.name).write_bytes(content)
        os.utime(copy / path.name, (path.stat().st_mtime + shift_hours * 3600,) * 2)


@every_ray
@pytest.mark.parametrize("shift_hours", [-1, 1])
def test_another_runs_worker_with_the_same_pid_is_never_shown(recorded, version, shift_hours):
    imitation(session := recorded(version), shift_hours)
    assert greetings(sections(session.results / "reuse")) == ["a", "b", "early", "c"]
    shutil.rmtree(session.logs.parent)
    assert "is gone" in refusal(1, "logs", session.results / "reuse")


def test_a_session_that_did_not_stage_the_trial_is_not_its_session(recorded, tmp_path):
    recorded()
    facts = {"pid": 7458, "hostname": "vm", "node_ip": "127.0.0.1", "date": "2026-12-31_07-15-46"}
    write_rows(tmp_path / "other" / "a", [row(1, **facts, timestamp=1798701346)])
    assert "is gone" in refusal(1, "logs", tmp_path / "other")


def test_a_restored_trial_shows_both_sessions_even_with_one_pid(recorded, tmp_path):
    imitation(recorded("2.9"), 1)
    facts = {"pid": 12168, "hostname": "vm", "iterations_since_restore": 1}
    write_rows(
        tmp_path / "restored" / "a", [row(at + 1, **facts, timestamp=1798701579 + at * 3600) for at in (0, 1)]
    )
    for path in tmp_path.glob("sessions/2.9/ray/*_08-*/logs/*12168*"):
        path.rename(path.with_name(re.sub("[0-9a-f]{56}", "e" * 56, path.name)))
    assert greetings(sections(tmp_path / "restored")) == ["ok", "other"]


@every_ray
def test_a_trial_on_another_node_is_not_confused_with_a_local_pid(recorded, version):
    session = recorded(version)
    edit_rows(
        session.results / "ppo", session, '"vm", "node_ip": "127.0.0.1"', '"gpu-7", "node_ip": "10.0.0.7"'
    )
    assert "on another node, gpu-7 (10.0.0.7)" in refusal(1, "logs", session.results / "ppo")


def test_an_env_runner_on_another_node_is_mentioned(recorded):
    session = recorded()
    for path in session.logs.glob("*8659.*"):
        path.unlink()
    core = session.file("python-core-worker-*_8388.log")
    core.write_text(core.read_text().replace("ip address: 127.0.0.1", "ip address: 10.0.0.7"))
    done = run("logs", session.results / "ppo")
    assert (done.returncode, "1 of its workers is on another node: 10.0.0.7" in done.stderr) == (0, True)


def test_a_script_without_tune_shows_its_env_runners(recorded, tmp_path):
    core = recorded().file("python-core-worker-*_8388.log")
    for path in core.parent.glob("worker-*-8388.*"):
        path.unlink()
    core.rename(core.with_name(core.name.replace("worker", "driver")))
    write_rows(tmp_path / "algo", [row(1, "default", pid=8388, hostname="vm", timestamp=1798701413)])
    done = run("logs", tmp_path / "algo")
    assert ("env made in 8659" in done.stdout, "script's terminal" in done.stderr) == (True, True)


@pytest.mark.parametrize("count", [0, 2, 30_000, 99_999])
def test_the_last_lines_of_a_large_file(tmp_path, count):
    written = [f"line {at}" for at in range(50_000)]
    (write_trial(tmp_path, "a", [1]) / "stdout").write_text("\n".join(written))
    assert sections(tmp_path, "-n", count) == ([("file stdout", written[-count:])] if count else [])


def test_following_prints_each_line_once_and_a_progress_bar_now_and_then(tmp_path, monkeypatch):
    log, clock = write_trial(tmp_path, "a", [1]) / "stderr", [100.0]
    snapshot, stream = Reader(Question((str(tmp_path),))).snapshot, OutputStream(None, None, print)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def after(written, seconds=1, final=False):
        with log.open("a") as file:
            file.write(written)
        clock[0] += seconds
        return [line for batch in stream.batches(snapshot.trials, snapshot, final=final) for line in batch]

    assert after("one\n\r1%") == ["==> a: file stderr <==", "one", "1%"]
    assert [after("\r2%"), after("\r3%", 9), after("\ntwo\n"), after("end", final=True)] == [
        [],
        ["3%"],
        ["two"],
        ["end"],
    ]


def test_an_unreadable_file_is_named_and_the_rest_is_printed(tmp_path):
    folder = write_trial(tmp_path, "a", [1])
    (folder / "stderr").symlink_to("stderr")
    (folder / "stdout").write_text("fine\n")
    done = run("logs", tmp_path)
    assert (done.returncode, "fine" in done.stdout, f"Cannot read {folder}/stderr" in done.stderr) == (
        2,
        True,
        True,
    )


def test_following_a_finished_run_ends_at_once():
    assert "no logs" in refusal(1, "logs", real("ppo_cartpole"), "-f")


@pytest.mark.parametrize(("made", "expected"), [(44.527, ["ok"]), (44.3, []), (50, [])])
def test_a_function_that_ended_with_no_result_is_found_by_when_it_started(recorded, made, expected):
    """Its actor was ready at 07:15:44.530, and the next one is moved out of the way."""
    session = recorded()
    session.file("python-core-worker-*_7457.log").unlink()
    [working] = session.logs.parent.glob("artifacts/*/fn/working_dirs/*_00000_*")
    os.utime(working, (1798701300 + made,) * 2)
    edit_rows(session.results / "fn", session, '"pid"', '"no pid"')
    assert greetings(sections(session.results / "fn", "--trial", "00000")) == expected


def test_a_worker_deeper_in_a_traceback_is_not_taken_for_the_trials(recorded):
    session = recorded()
    for path in session.logs.parents[2].glob("**/*k=early*/error.txt"):
        path.write_text(path.read_text() + "ray::shared_task() (pid=7458, ip=127.0.0.1)\n")
    assert greetings(sections(session.results / "fn", "--trial", "00001")) == ["early"] * 2


def test_a_failed_trial_that_printed_nothing_shows_its_traceback(recorded):
    session = recorded()
    for file in [
        *session.logs.rglob("worker-*"),
        *session.results.rglob("std[oe]*"),
        *session.logs.parent.rglob("std[oe]*"),
    ]:
        file.write_text("".join(line for line in file.read_text().splitlines(True) if line.startswith(":")))
    [(name, lines)] = sections(session.results / "fn", "--trial", "00001")
    assert (name, any("File " in line for line in lines)) == ("its error", True)
    assert sections(session.results / "fn", "--trial", "00001", "-n", 1) == [(name, lines[-1:])]
