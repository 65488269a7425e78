import os
import shutil
from dataclasses import replace

import pytest

from rltui.analysis.cluster import Supply
from rltui.model import Status
from rltui.query.cluster import clusters_of
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.ray_tune.session.cluster import read_cluster
from rltui.sources.ray_tune.session.folders import SessionFolder
from tests.analysis.doctor.cases import EXPERIMENT, found, trial
from tests.sessions import VERSIONS
from tests.support import ask

LIVE = replace(EXPERIMENT, live=True, started=1000.0)
MIDNIGHT = 1798675200  # 2026-12-31 in UTC


def cluster_of(experiment, **given):
    return clusters_of(Reader(Question((str(experiment),))).snapshot, given)[str(experiment)]


def status(second, usage, demands=" (no resource demands)"):
    clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
    return (
        f"======== Autoscaler status: 2026-12-31 {clock}.1 ========\nUsage:\n{usage}\n\nDemands:\n{demands}\n"
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_the_size_is_what_ray_recorded_and_a_flag_overrides_it(recorded, version):
    session = recorded(version)
    for file in ("monitor.log", "debug_state.txt"):
        cluster = cluster_of(session.results / "fn", memory=5)
        assert [cluster[name][:2] for name in ("CPU", "GPU", "licence")] == [(4, file), (0, file), (1, file)]
        assert cluster["memory"] == Supply(5, "flag")
        log = session.logs / "monitor.log"
        log.write_text(log.read_text().partition("========")[0])
    state = session.logs / "debug_state.txt"
    state.write_text(state.read_text().partition("cluster_resource_scheduler")[0])
    assert cluster_of(session.results / "fn")["CPU"] == Supply(4, "debug_state.txt")
    shutil.rmtree(session.logs)
    assert cluster_of(session.results / "fn")["CPU"].origin == "this machine"


def test_an_old_rays_session_is_not_used_for_a_run_at_another_time(recorded):
    session = recorded("2.9")
    for path in session.logs.iterdir():
        os.utime(path, (MIDNIGHT,) * 2)
    assert cluster_of(session.results / "fn")["CPU"].origin == "this machine"


def test_the_memory_plan_uses_it(recorded):
    plan = ask("memory", recorded().results / "ppo")
    assert (plan["available_from"], plan["available_bytes"]) == ("Ray's monitor.log", int(22.19 * 2**30))


def test_use_and_demand_are_those_of_the_moment(recorded):
    session = SessionFolder(str(recorded().logs.parent))
    busy, last = read_cluster(session, MIDNIGHT + 7 * 3600 + 15 * 60 + 35), read_cluster(session, None)
    assert (busy.used["CPU"], busy.waiting, last.used["CPU"], last.waiting) == (4, {"CPU": 4}, 0, {})


def test_any_moment_is_found_in_a_long_log(recorded):
    logs = recorded().logs
    (logs / "monitor.log").write_text("".join(status(at, f" 0/{at} CPU") for at in range(5, 40_000, 5)))
    for second, size in [(0, 5), (2931, 2935), (20_000, 20_000), (39_995, 39_995), (80_000, 39_995)]:
        assert read_cluster(SessionFolder(str(logs.parent)), MIDNIGHT + second).total == {"CPU": size}


def test_reserved_resources_count_as_used_and_every_bundle_as_demand(recorded):
    logs = recorded().logs
    demands = (
        " {'CPU': 1.0} * 3, {'GPU': 0.5, 'CPU': 1.0} * 1 (PACK): 2+ pending placement groups\n"
        " {'CPU': 1.0}: 3+ pending tasks/actors (2+ using placement groups)"
    )
    whole = status(5, " 2.0/8.0 CPU (1.0 used of 4.0 reserved in placement groups)", demands)
    head = "Monitor started with command: ['monitor.py', '--autoscaling-config=/a.yaml']\n"
    (logs / "monitor.log").write_text(head + whole + status(10, "") + status(15, " 0/1 CPU")[:-30])
    record = read_cluster(SessionFolder(str(logs.parent)), None)
    assert record == ("monitor.log", {"CPU": 8}, {"CPU": 5}, {"CPU": 9, "GPU": 1}, True)


def test_a_resource_that_the_cluster_lacks_is_unschedulable(recorded):
    session = recorded()
    snapshot = Reader(Question((str(session.results / "fn"),))).snapshot
    waiting = trial(experiment=snapshot.experiments[0], status=Status.PENDING, resources=({"TPU": 1},))
    cluster = clusters_of(replace(snapshot, trials=(waiting,)), {})[str(session.results / "fn")]
    finding = found(replace(waiting, experiment=LIVE), cluster=cluster)["unschedulable"]
    assert "1 TPU; the cluster has 0 (from Ray's monitor.log)" in finding.message


def finding_for(supply, asked=1, running=0):
    waiting = trial(experiment=LIVE, status=Status.PENDING, resources=({"CPU": asked},))
    others = [replace(waiting, id=str(at), status=Status.RUNNING) for at in range(running)]
    return found(waiting, *others, now=1060, cluster={"CPU": supply})["pending"]


def test_more_running_trials_than_cores_disprove_this_machines_size():
    assert "enough for" not in finding_for(Supply(2, "this machine"), running=3).message
    message = finding_for(Supply(4, "monitor.log", 3, 0), running=3).message
    assert "has 4 CPUs (from Ray's monitor.log), enough for 4 at a time. In use: 3 CPUs." in message


@pytest.mark.parametrize(
    ("supply", "asked", "running", "advice"),
    [
        (Supply(4, "monitor.log", 4, 1), 1, 4, "queued behind 4"),
        (Supply(4, "monitor.log", 4, 1), 1, 0, "another job"),
        (Supply(4, "monitor.log", 0, 3), 3, 0, "one node"),
        (Supply(4, "monitor.log", 3, 0), 1, 3, "max_concurrent_trials"),
        (Supply(4, "monitor.log", 0, 8, autoscales=True), 8, 0, "autoscaler may add nodes"),
    ],
)
def test_use_and_demand_say_why_a_trial_waits(supply, asked, running, advice):
    assert advice in finding_for(supply, asked, running).advice
