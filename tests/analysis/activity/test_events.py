from dataclasses import replace

from rltui.analysis.activity.events import BestSoFar, Kind, Stalls, alarms, changes
from rltui.model.experiment import Checkpoint, Experiment, Snapshot, Status, Trial
from rltui.model.history import history_of
from rltui.model.row import Row

LIVE = Experiment("exp", "/exp", live=True)


def trial(name, iterations, *, complete=True, pace=1, **fields):
    rows = [
        Row.of({"training_iteration": i, "timestamp": i * pace, "time_this_iter_s": pace}) for i in iterations
    ]
    fields = {"status": Status.RUNNING, "checkpoints": (), **fields}
    return Trial(name, LIVE, history=history_of(rows, complete=complete), **fields)


def of(*trials, live=True):
    return Snapshot((replace(LIVE, live=live),), trials)


def told(events):
    return [(e.kind.value, e.trial and e.trial.id, e.row and e.row.iteration) for e in events]


def test_events_come_in_order_of_time():
    saved = (Checkpoint("/exp/a/c0", 2, "row"),)
    after = of(
        trial("a", [1, 2, 3], pace=2, checkpoints=saved), trial("b", [1], pace=5, status=Status.TERMINATED)
    )
    assert told(changes(of(trial("a", [1], pace=2)), after)) == [
        ("result", "a", 2),
        ("checkpoint", "a", None),
        ("result", "b", 1),
        ("done", "b", None),
        ("result", "a", 3),
    ]


def test_unchanged_trials_are_not_looked_into():
    same = Trial("same", LIVE, history=None)
    assert told(changes(of(same, trial("a", [])), of(same, trial("a", [1])))) == [("result", "a", 1)]


def test_reading_more_of_the_past_is_no_news():
    shallow = of(trial("a", [3], complete=False, checkpoints=None))
    deep = of(trial("a", [1, 2, 3, 4], checkpoints=(Checkpoint("/c", 1, "row"),)))
    assert told(changes(shallow, deep)) == [("result", "a", 4)]


def test_a_restart_repeats_its_iterations():
    assert told(changes(of(trial("a", [1, 2, 3])), of(trial("a", [1, 2, 3, 2])))) == [("result", "a", 2)]


def test_a_row_that_di_engine_inserts_late():
    def run(*iterations):
        return of(replace(trial("a", iterations), experiment=replace(LIVE, producer="di-engine")))

    assert told(changes(run(1, 3), run(1, 2, 3))) == [("result", "a", 2)]


def test_the_bell_rings_once_for_a_failure_and_for_the_end():
    running, text = of(trial("a", [1])), of(trial("a", [1], error="boom"))
    failed = trial("a", [1], error="boom", status=Status.ERROR)
    assert told(alarms(running, text)) == [("error", "a", None)]
    assert alarms(text, of(failed)) == []
    assert told(alarms(of(failed), of(failed, live=False))) == [("done", None, None)]


def test_the_bell_is_silent_while_loading_and_for_one_trials_end():
    failed = of(trial("a", [1], status=Status.ERROR))
    assert alarms(Snapshot(), failed) == []
    assert alarms(of(trial("a", [1], status=Status.UNKNOWN)), failed) == []
    assert alarms(of(trial("a", [1])), of(trial("a", [1], status=Status.TERMINATED))) == []


def test_a_stall_is_told_once():
    snapshot, stalls = (
        of(trial("a", [1], updated=100.0), trial("slow", [1], pace=500, updated=100.0)),
        Stalls(),
    )
    assert stalls.new(snapshot, 110) == []
    (event,) = stalls.new(snapshot, 700)
    assert (event.kind, event.trial.id, event.silence) == (Kind.STALLED, "a", 600)
    assert stalls.new(snapshot, 800) == []


def test_each_environment_has_its_own_record():
    record = BestSoFar("min")
    values = [(5, "a"), (4, "a"), (4, "a"), (None, "a"), (9, "b"), (8, "b")]
    assert [record.beaten_by(*value) for value in values] == [False, True, False, False, False, True]
