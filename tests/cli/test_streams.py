"""Commands in real processes whose standard streams are closed, full or unread."""

import os
import subprocess
import sys

import pytest

from tests.support import run, write_state

PRINTING = ["ls", "ls --json", "ls --csv", "best", "checkpoints", "show", "doctor", "compare", "tail"]
EVERY_COMMAND = [
    "best",
    *(pytest.param(words, marks=pytest.mark.slow) for words in PRINTING if words != "best"),
]


def redirected(redirection, *arguments):
    """Run rltui with a shell redirection. Descriptor 9 is a pipe whose reader has gone."""
    reading, writing = os.pipe()
    os.close(reading)
    script = f'exec 9>&{writing}; exec "$@" {redirection}'
    words = ["bash", "-c", script, "-", sys.executable, "-m", "rltui", *map(str, arguments)]
    try:
        done = subprocess.run(words, capture_output=True, text=True, pass_fds=[writing], timeout=120)
    finally:
        os.close(writing)
    assert "Traceback" not in done.stderr
    assert "Exception ignored" not in done.stderr
    return done


@pytest.mark.parametrize("redirection", ["<&- 2>&-", "2>&9", "2>/dev/full"])
@pytest.mark.parametrize("words", EVERY_COMMAND)
def test_the_result_needs_neither_stdin_nor_stderr(experiment, words, redirection):
    done = redirected(redirection, *words.split(), experiment)
    assert (done.returncode, done.stdout) == (0, run(*words.split(), experiment).stdout)


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("words", EVERY_COMMAND)
def test_a_result_that_cannot_be_printed_exits_2(experiment, words, redirection):
    done = redirected(redirection, *words.split(), experiment)
    assert done.returncode == 2
    assert done.stderr.count("Cannot write to stdout") == 1


@pytest.mark.parametrize("words", EVERY_COMMAND)
def test_a_reader_that_has_left_is_no_error(experiment, words):
    done = redirected(">&9", *words.split(), experiment)
    assert (done.returncode, done.stderr) == (0, run(*words.split(), experiment).stderr)


def test_the_link_and_the_copy_are_made_though_nobody_reads(experiment, tmp_path):
    done = redirected(
        ">&9 2>&9", "best", experiment, "--link", tmp_path / "link", "--copy", tmp_path / "copy"
    )
    assert done.returncode == 0
    assert (tmp_path / "link/state.json").read_text() == (tmp_path / "copy/state.json").read_text() == "9"


def test_a_failing_exit_code_survives_a_reader_that_has_left(experiment):
    (experiment / "b/error.txt").write_text("ValueError: the loss exploded")
    assert redirected(">&9", "doctor", experiment, "--fail-on", "error").returncode == 1
    assert redirected("2>&9", "ls", experiment / "missing").returncode == 2


@pytest.mark.slow
def test_export_needs_no_stream(experiment, tmp_path):
    assert redirected("<&- >&- 2>&-", "export", experiment, "-o", tmp_path / "rows.csv").returncode == 0
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 6


def test_without_stdin_the_tui_lists_trials_and_tidy_says_so(experiment):
    assert redirected("<&-", experiment).stdout == run("ls", experiment).stdout
    done = redirected("<&-", "tidy")
    assert (done.returncode, "Cannot read the input" in done.stderr) == (2, True)


def test_endless_commands_stop_when_their_reader_has_left(experiment):
    write_state(experiment, {"a": "RUNNING", "b": "RUNNING"}, live=True)
    assert redirected(">&9", "tail", experiment).returncode == 0
    assert redirected(">&9 < <(yes 2>&-)", "tidy").returncode == 0
