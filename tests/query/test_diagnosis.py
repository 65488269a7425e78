import json

import pytest
from click.testing import CliRunner

from rltui.analysis.doctor import rules
from rltui.cli.doctor import command
from rltui.model.experiment import Status
from rltui.query import diagnosis
from rltui.query.diagnosis import findings_for
from tests.analysis.doctor.cases import RUNS, snapshot, trial


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("RLTUI_LOG", str(tmp_path / "debug.log"))
    return tmp_path / "debug.log"


def broken(*_):
    return 1 / 0


def failed_trials():
    return snapshot(*(trial(id=name, status=Status.ERROR, error="KeyError: 'lr'") for name in "abc"))


@pytest.mark.parametrize("kind", ["TRIAL_RULES", "EXPERIMENT_RULES"])
def test_a_rule_that_raises_is_shown_and_logged_once_and_the_others_still_run(kind, log, monkeypatch):
    healthy = findings_for(failed_trials())
    monkeypatch.setattr(rules, kind, (broken, *getattr(rules, kind)))
    for _ in range(2):
        *others, fault = findings_for(failed_trials())
        assert others == healthy
        assert (fault.code, fault.trials) == ("check-failed", ())
        assert "`broken`: ZeroDivisionError" in fault.message
        assert str(log) in fault.advice
    assert [finding.code for finding in healthy] == ["trial-error"]
    assert log.read_text().count("return 1 / 0") == 1


@pytest.mark.parametrize("lookup", ["clusters_of", "observations_of"])
def test_a_failed_lookup_costs_only_the_rules_that_need_it(lookup, monkeypatch):
    monkeypatch.setattr(diagnosis, lookup, broken)
    assert {finding.code for finding in findings_for(failed_trials())} == {"trial-error", "check-failed"}


def test_the_command_prints_the_fault_beside_the_other_findings(monkeypatch):
    def codes(*options):
        done = CliRunner().invoke(command, [str(RUNS / "leak"), "--json", *options], standalone_mode=False)
        return done.return_value, [finding["code"] for finding in json.loads(done.stdout)["findings"]]

    _, healthy = codes()
    monkeypatch.setattr(rules, "TRIAL_RULES", (broken, *rules.TRIAL_RULES))
    assert healthy
    assert codes() == (0, ["check-failed", *healthy])
    assert codes("--fail-on", "error")[0] == 1
