"""Live console logs, whose dates are in their writer's time zone."""

import time
from datetime import datetime

import pytest

from rltui.analysis.activity.events import Stalls
from rltui.analysis.activity.progress import is_stalled
from rltui.analysis.doctor.rules import diagnose
from rltui.sources.base import Options
from rltui.sources.console.source import ConsoleSource
from tests.analysis.doctor.cases import context_at

HOUR = 3600
pytestmark = pytest.mark.parametrize("zone", [-9 * HOUR, 0, 5.5 * HOUR])


def status(moment, *iterations):
    rule = "+-----------------+----------+--------+\n"
    rows = [
        f"| fit_abcde_0000{at} | {'RUNNING' if done else 'PENDING':8} | {done or '':>6} |\n"
        for at, done in enumerate(iterations)
    ]
    head = f"== Status ==\nCurrent time: {datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}\n"
    return f"{head}{rule}| Trial name      | status   |   iter |\n{rule}{''.join(rows)}{rule}\n"


def examined(folder, log):
    (folder / "job.out").write_text(log)
    source = ConsoleSource(str(folder / "job.out"), Options())
    source.refresh()
    snapshot = source.snapshot()
    assert snapshot.live
    return snapshot, {finding.code: finding for finding in diagnose(snapshot, context_at(time.time()))}


def test_a_healthy_run_is_not_stalled_and_no_wait_is_made_up(tmp_path, zone):
    now = time.time()
    snapshot, findings = examined(tmp_path, status(now + zone - 60, 1, 0) + status(now + zone, 2, 0))
    assert list(findings) == ["pending"]
    assert findings["pending"].message == "1 trial still pending."
    assert not is_stalled(snapshot.trials[0], now)
    assert Stalls().new(snapshot, now) == []


def test_a_silence_is_measured_between_the_logs_own_dates(tmp_path, zone):
    now = time.time() + zone
    _, findings = examined(tmp_path, status(now - 2000, 1, 1) + status(now, 1, 50))
    assert findings["stalled"].trials == ("abcde_00000",)
    assert findings["stalled"].evidence["silent_seconds"] == 2000


@pytest.mark.parametrize(("silence", "stalled"), [(5, False), (400, True)])
def test_a_results_own_timestamp_holds_in_every_zone(tmp_path, zone, silence, stalled):
    then = int(time.time() - silence)
    result = f"  time_this_iter_s: 2.0\n  timestamp: {then}\n  training_iteration: 2\n"
    dump = f"Result for fit_abcde_00000:\n{result}\n"
    _, findings = examined(tmp_path, status(then + zone - 2, 1) + dump + status(then + zone, 2))
    assert ("stalled" in findings) == stalled
