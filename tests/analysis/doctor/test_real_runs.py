import shutil

import pytest

from rltui.query.diagnosis import findings_for
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.palette import DARK
from rltui.views.panels.findings import badges, findings_lines
from tests.analysis.doctor.cases import RUNS
from tests.support import LONG_AGO, answer, real, rltui, set_times


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = shutil.copytree(RUNS, tmp_path_factory.mktemp("doctor") / "runs")
    set_times(folder, LONG_AGO)
    return folder


def examine(path, **stated):
    reader = Reader(Question((str(path),)))
    reader.read(Detail.ALL)
    return findings_for(reader.snapshot, stated)


@pytest.mark.parametrize(
    ("name", "grave", "notes"),
    [
        ("healthy", [], []),
        ("plateau", [], ["plateau", "value-function"]),
        ("collapsed", ["diverged", "collapsed"], ["best-not-saved", "kl-spike", "entropy-collapse"]),
        ("diverged", ["diverged"], []),
        ("env_not_found", ["env-not-found"], []),
        ("failures", ["out-of-memory", "trial-error", "trial-error"], []),
        ("memory_monitor", ["out-of-memory"], []),
        ("leak", ["replay-memory"], []),
        ("mixed_envs", ["mixed-envs"], []),
        ("refused_resources.log", ["unschedulable"], []),
    ],
)
def test_each_provoked_fault_is_found_and_no_other(runs, name, grave, notes):
    findings = examine(runs / name)
    assert [finding.code for finding in findings if finding.severity != "info"] == grave
    assert set(notes) <= {finding.code for finding in findings}
    assert all(
        len(line) <= 80 or " " not in line.plain.strip() for line in findings_lines(findings, 1, 80, DARK)
    )


@pytest.mark.parametrize("name", ["ppo_cartpole", "dqn_buffers", "multi_agent", "pbt", "resumed"])
@pytest.mark.slow
def test_healthy_experiments_raise_no_warning(name):
    assert real(name).is_dir()
    assert [finding.code for finding in examine(real(name)) if finding.severity != "info"] == []


def test_errors_fold_by_root_cause_and_a_kill_is_not_called_out_of_memory(runs):
    findings = memory, reshaped, killed = examine(runs / "failures")
    assert [id[-1] for id in reshaped.trials] == ["0", "1"]
    assert "ValueError: cannot reshape" in reshaped.message
    assert "make.py:" in reshaped.evidence["place"]
    assert [id[-1] for id in (*memory.trials, *killed.trials)] == ["2", "3"]
    assert "without a Python exception" in killed.message
    assert list(badges(findings).values()) == ["error"] * 4


def test_eight_runners_on_four_cpus(runs):
    too_large, interrupted = answer("doctor", runs / "eight_runners", "--cpus", 4)["findings"]
    assert list(too_large) == [
        "code",
        "severity",
        "trials",
        "message",
        "evidence",
        "advice",
        "cause",
        "remedy",
    ]
    assert "asks for 9 CPUs; the cluster has 4 (from --cpus)" in too_large["message"]
    assert "num_cpus_for_main_process=1 + num_env_runners=8" in too_large["message"]
    assert "config.env_runners(num_env_runners=3)" in too_large["advice"]
    assert 'tune.run(..., name="eight_runners"' in interrupted["advice"]  # The fixture keeps no tuner.pkl.


def test_a_request_that_fits_gets_no_invented_cause(runs):
    findings = {finding.code: finding for finding in examine(runs / "eight_runners", CPU=16)}
    assert list(findings) == ["interrupted", "pending"]
    assert "do not show why" in findings["pending"].advice


def test_a_console_log_gives_the_cluster_and_its_dumps():
    logs = RUNS.parent / "console"
    assert "the cluster has 2 (from the console log)" in examine(logs / "ray-2.61-too-large.log")[0].message
    findings = {finding.code: finding for finding in examine(logs / "ray-2.2-verbose3.log")}
    assert "verbose=1" in findings["verbose-output"].advice
    assert "static-graph" in findings


@pytest.mark.parametrize(
    ("name", "flags", "code"),
    [
        ("failures", [], 0),
        ("failures", ["--fail-on", "error"], 1),
        ("leak", ["--fail-on", "error"], 0),
        ("leak", ["--fail-on", "warning"], 1),
        ("diverged", ["--fail-on", "error", "--trial", "00000"], 0),
        ("healthy", ["--memory", "lots"], 2),
        ("healthy", ["--cpus", "nan"], 2),
    ],
)
def test_exit_codes(runs, name, flags, code):
    done = rltui("doctor", runs / name, *flags)
    assert done.returncode == code
