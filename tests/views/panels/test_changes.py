from dataclasses import replace

from rltui.model.experiment import Experiment, Range, Status
from rltui.views.panels.changes import revisions
from rltui.views.panels.comparison import compare
from tests.analysis.compare.sweeps import HIGHEST, LOWEST, trial


def experiment(name, started, scores, *, ranges=None, **config):
    """A seed for each score."""
    own = Experiment(name, f"/runs/{name}", started=started, ranges=ranges or {})
    return [
        trial(f"{name}{seed}", {"seed": seed}, [0, score], experiment=own, config={**config, "seed": seed})
        for seed, score in enumerate(scores)
    ]


def test_experiments_are_compared_in_order_of_start_with_compares_numbers():
    trials = experiment("a", 20, range(10, 15), gamma=0.9) + experiment("z", 10, range(5), gamma=0.99)
    (step,) = revisions(trials, HIGHEST)
    assert (step.title, step.config_line(80), step.caveat) == ("z → a", "gamma 0.99 → 0.9", "")
    assert step.outcome == "Better: the best config's score went 2 → 12 at iteration 2."
    found = compare(trials, HIGHEST)
    assert [group.iqm for group in found.groups] == [12, 2]
    assert step.verdict == found.verdict
    assert revisions(trials, LOWEST)[0].outcome.startswith("Worse")


def test_a_changed_reward_is_a_reason_for_doubt():
    old, new = (experiment(n, at, [at], env_config={"bonus": at}) for at, n in enumerate("ab", 1))
    (step,) = revisions(old + new, HIGHEST)
    assert step.caveat == "The scores may not be comparable: env_config/bonus changed."
    assert step.verdict == "b leads a, but 1 seed is too few to be sure."


def test_a_rerun_has_no_change_and_each_side_keeps_its_own_value():
    old = experiment("a", 1, [1, 1], make="<function f at 0x1a>")
    (step,) = revisions(old + experiment("b", 2, [3, 3], make="<function f at 0x2b>"), HIGHEST)
    assert step.config_line(80) == "Their configs are the same."
    assert (step.old.best.iqm, step.new.best.iqm) == (1, 3)


def test_sampled_values_are_no_change_but_their_range_is():
    def search(name, started, high):
        own = Experiment(name, f"/{name}", started=started, ranges={"lr": Range(0, high), "x": Range(0, 1)})
        return [trial(name, {"lr": started / 9, "x": started / 7}, [1], experiment=own)]

    assert revisions(search("a", 1, 1) + search("b", 2, 5), HIGHEST)[0].rows == [("lr", "0..1", "0..5")]


def test_changes_that_do_not_fit_are_counted():
    old, new = (experiment(n, at, [1], a=at, b=at, c=at) for at, n in enumerate("xy", 1))
    assert revisions(old + new, HIGHEST)[0].config_line(20) == "a 1 → 2 · 2 more"


def test_a_budget_that_one_never_reached_gives_no_verdict():
    (step,) = revisions(experiment("a", 1, [1]) + experiment("b", 2, [2]), HIGHEST, budget=9)
    assert (step.outcome, step.verdict) == ("a has no score at iteration 9.", "")
    assert revisions(experiment("a", 1, [1]), HIGHEST) == []


def test_labels_say_which_group_is_which():
    many = [
        trial(f"t{lr}{seed}", {"a": 1 + lr % 2, "lr": lr, "b": lr % 2, "c": lr // 2, "seed": seed}, [lr])
        for lr in range(3)
        for seed in range(2)
    ]
    assert compare(many, HIGHEST).labels == ("lr=2", "lr=1", "lr=0")
    named = [replace(trial(at, {"lr": at}, [at]), name=name) for at, name in enumerate(["slow", "fast"])]
    assert compare(named, HIGHEST).labels == ("fast", "slow")
    two = experiment("a", 1, [1, 2], gamma=1) + experiment("b", 2, [3, 4], gamma=2)
    assert compare(two, HIGHEST).labels == ("b", "a")


def test_repeats_of_a_run_that_is_not_rl_are_not_called_seeds():
    repeats = [trial(f"{lr}{at}", {"lr": lr}, [lr + at]) for lr in (1, 5) for at in range(2)]
    assert (
        compare(repeats, HIGHEST).verdict
        == "lr=5 leads lr=1, but 2 trials per config are too few to be sure."
    )


def test_a_filter_changes_no_config():
    old, new = experiment("a", 1, [1, 2]), experiment("b", 2, [3, 4])
    assert revisions([*old, new[0]], HIGHEST, unfiltered=old + new)[0].rows == []


def test_there_is_no_verdict_while_the_side_behind_has_trials_that_could_still_win():
    old, new = experiment("a", 1, [5]), experiment("b", 2, [3])
    young = trial("b9", {"seed": 9}, [9], experiment=new[0].experiment, config={"seed": 9})
    (step,) = revisions([*old, *new, replace(young, status=Status.RUNNING)], HIGHEST)
    assert step.outcome.startswith("Too early to say")
    assert step.caveat == "Left out 1 shorter trial of b."


def test_sweeps_of_different_lengths_are_compared_at_the_shorter_one():
    def sweep(name, started, scores):
        own = Experiment(name, f"/{name}", started=started, max_t=("training_iteration", len(scores)))
        whole, stopped = (
            trial(f"{name}{n}", {"lr": n}, s, experiment=own) for n, s in enumerate([scores, [0]])
        )
        return [whole, replace(stopped, stopped_before=len(scores))]

    (step,) = revisions(sweep("a", 1, [1, 2, 8, 9]) + sweep("b", 2, [1, 3]), HIGHEST)
    assert step.outcome == "Better: the best config's score went 2 → 3 at iteration 2."
    assert step.rows == [("max_t", "4", "2")]
