"""Which Ray Train runs belong to a Tune trial, and what follows for picks and for `--beyond`."""

import json
import random
import shutil
from pathlib import Path

import pytest

from rltui.query.overview.listing import experiments_under
from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, run_with
from tests.sources.ray_tune.test_train import SNAPSHOT, best, scores, two_saves, write_run, write_sweep
from tests.support import ask, lines, refusal, row, run, write_trial

ONE, TWO = "ab12c_00000", "ab12c_00001"
BEFORE, DURING, AFTER = 9, 10, 11
LOSSES = (0.9, 0.2, 0.4, 0.6)


def saves(hour, losses=LOSSES):
    """Checkpoints with Train's own names, which are dated, or with the user's if there is no hour."""
    pattern = f"checkpoint_2026-01-01_{hour:02}-{{:02}}-00.5" if hour else "epoch={}"
    return [(pattern.format(at + 1), loss) for at, loss in enumerate(losses)]


def sweep_of(folder, results):
    """A finished sweep that ran from 10:00 to 10:30, from each trial's results."""
    write_sweep(folder, {trial: [(None, 0)] for trial in results})
    times = {"date": "2026-01-01_10-30-00", "time_total_s": 1800, "checkpoint_dir_name": None}
    for trial, own in results.items():
        rows = [row(at + 1, trial, **times, **result) for at, result in enumerate(own)]
        (folder / trial / "result.json").write_text(lines(rows))
    return folder


def reported(folder, saved, metric="loss", change=lambda loss: loss):
    return [{metric: change(loss), "checkpoint_path": str(folder / name)} for name, loss in saved]


def spare(*arguments, keep=1):
    return [Path(c["path"]) for c in ask("checkpoints", *arguments, "--beyond", keep)["checkpoints"]]


def ids(path):
    return {trial["id"] for trial in ask("ls", path)["trials"]}


@pytest.mark.parametrize("hour", [BEFORE, DURING, None])
@pytest.mark.parametrize("metric", ["loss", "test_loss"])
def test_a_run_that_a_sweep_only_scores_stays_apart_and_whole(tmp_path, hour, metric):
    folder = write_run(tmp_path / "run", saves(hour))
    results = {ONE: reported(folder, saves(hour), metric, lambda loss: 2 - loss)}
    sweep = sweep_of(tmp_path / "sweep", results)
    assert ids(tmp_path) == {ONE, "run"}
    assert len(scores(sweep)) == 4
    assert best(tmp_path, "-m", "loss") == folder / saves(hour)[1][0]
    assert spare(sweep) == spare(tmp_path, "-m", metric) == []


def test_a_checkpoint_that_two_trials_use_is_never_spare(tmp_path):
    folder = write_run(tmp_path / "run", saves(None))
    sweep = sweep_of(tmp_path / "sweep", dict.fromkeys((ONE, TWO), reported(folder, saves(None))))
    assert spare(sweep) == spare(sweep, "--trial", ONE) == []


def test_a_run_that_trials_share_is_listed_once_under_the_trial_that_reported_it(tmp_path):
    folder = write_run(tmp_path / "run", saves(None))
    overwritten = reported(folder, saves(None), change=lambda loss: loss + 1)
    sweep = sweep_of(tmp_path / "sweep", {ONE: overwritten, TWO: reported(folder, saves(None))})
    listed = ask("checkpoints", sweep)["checkpoints"]
    assert [(c["trial"], c["value"]) for c in listed] == [(TWO, loss) for loss in sorted(LOSSES)]


def test_best_names_a_reported_checkpoint_whose_run_is_gone(tmp_path):
    sweep = sweep_of(tmp_path / "sweep", {ONE: reported(tmp_path / "gone", saves(None))})
    assert f"Its last result names {tmp_path / 'gone' / 'epoch=4'}" in refusal(1, "best", sweep)


@pytest.mark.parametrize("hour", [BEFORE, AFTER, None])
def test_a_retrained_winner_is_not_part_of_its_trial(tmp_path, hour):
    own = write_run(tmp_path / f"train-{ONE}", saves(DURING))
    write_run(tmp_path / f"train-{TWO}", saves(DURING))
    final = write_run(tmp_path / f"final-from-{ONE}", saves(hour, (0.91, 0.81, 0.71, 0.85)))
    sweep = sweep_of(tmp_path / "sweep", {trial: [{"loss": 0.6}] for trial in (ONE, TWO)})
    assert ids(tmp_path) == {ONE, TWO, final.name}
    assert {path.parent for path in spare(sweep, "--trial", ONE)} == {own}
    assert {entry.name for entry in experiments_under(str(tmp_path))} == {"sweep", final.name}


def test_each_fold_keeps_its_best_and_its_latest(tmp_path):
    folds = [
        write_run(tmp_path / f"{ONE}-fold{n}", saves(DURING, [loss + n for loss in LOSSES])) for n in (0, 1)
    ]
    sweep_of(tmp_path / "sweep", {ONE: [{"loss": 1.1}]})
    assert set(spare(tmp_path)) == {fold / saves(DURING)[at][0] for fold in folds for at in (0, 2)}


def test_beyond_never_lists_a_pick_or_a_strangers_checkpoint(tmp_path):
    listed_in_all = 0
    for seed in range(20):
        draw, root = random.Random(seed), tmp_path / str(seed)
        made = {}

        def train(name, hours, draw=draw, root=root, made=made):
            saved = saves(draw.choice(hours), [draw.random() for _ in range(draw.randint(1, 5))])
            made[write_run(root / name, saved, by_score=draw.random() < 0.5)] = saved
            return root / name

        strangers = [train("alone", [BEFORE, None]), train(f"final-{ONE}", [AFTER, None])]
        results = {}
        for at, trial in enumerate((ONE, TWO)):
            names = [f"{draw.choice([trial, f'lr={at}'])}-fold{n}" for n in range(draw.randint(1, 2))]
            runs = [train(name, [DURING, None]) for name in names]
            results[trial] = draw.choice(
                [
                    [result for folder in runs for result in reported(folder, made[folder])],
                    [{"loss": made[runs[0]][-1][1]}],
                    reported(runs[0], made[runs[0]][:1], change=lambda _, last=made[runs[0]][-1]: last[1]),
                    reported(strangers[0], made[strangers[0]], change=lambda _, draw=draw: draw.random()),
                ]
            )
        sweep = sweep_of(root / "sweep", results)
        ranked = ask("checkpoints", root)["checkpoints"]
        assert {Path(c["path"]): c["value"] for c in ranked} == {
            folder / name: loss for folder, saved in made.items() for name, loss in saved
        }
        kept = {Path(c["path"]) for c in {c["trial"]: c for c in reversed(ranked)}.values()}
        for folder, saved in made.items():
            kept |= {folder / min(saved, key=lambda save: save[1])[0], folder / saved[-1][0]}
        for arguments in ([root], [sweep], [sweep, "--trial", TWO]):
            listed = spare(*arguments)
            assert len(listed) == len(set(listed)), seed
            assert kept.isdisjoint(listed), seed
            assert {path.parent for path in listed}.isdisjoint(strangers), seed
            listed_in_all += len(listed)
    assert listed_in_all > 20


@pytest.mark.parametrize(("hour", "trials"), [(DURING, {ONE}), (None, {ONE, "lr=1"})])
def test_a_final_score_with_the_best_checkpoints_path(tmp_path, hour, trials):
    folder = write_run(tmp_path / "lr=1", saves(hour))
    path = folder / saves(hour)[1][0]
    sweep = sweep_of(tmp_path / "sweep", {ONE: [{"loss": 0.6, "checkpoint_path": str(path)}]})
    for opened in (tmp_path, sweep):
        assert (best(opened), ask("best", opened)["value"]) == (path, 0.2)
    assert ids(tmp_path) == trials


def test_a_checkpoint_keeps_trains_metrics_when_its_row_renames_them(tmp_path):
    folder = write_run(tmp_path / f"train-{ONE}", saves(DURING, (0.5, 0.2)))
    sweep = sweep_of(tmp_path / "sweep", {ONE: reported(folder, saves(DURING, (0.5, 0.2))[1:], "score")})
    assert ask("best", sweep, "-m", "loss", "--mode", "min")["value"] == 0.2


@pytest.mark.parametrize("limits", [ALL_SMALL, ALL_LARGE])
@pytest.mark.parametrize("where", ["checkpoints > 0", "ckpts"])
def test_a_filter_counts_checkpoints_that_the_last_rows_do_not_name(tmp_path, limits, where):
    folder = write_run(tmp_path / "runs/one", [("one", 1)])
    sweep = write_sweep(tmp_path / "sweep", {"a": [(folder / "one", 1), (None, 2)]})
    assert run_with(limits, "best", sweep, "--where", where).stdout.strip() == str(folder / "one")
    (trial,) = json.loads(run_with(limits, "ls", sweep, "--where", where, "--json").stdout)["trials"]
    assert trial["checkpoints"] == 1


@pytest.mark.parametrize("by_rows", [True, False])
def test_a_sweep_finds_its_runs_after_a_move_and_through_a_link(tmp_path, by_rows):
    folder = write_run(tmp_path / f"old/train-{ONE}", saves(DURING))
    sweep_of(tmp_path / "old/sweep", {ONE: reported(folder, saves(DURING)) if by_rows else [{"loss": 0.6}]})
    (tmp_path / "new").mkdir()
    moved = (tmp_path / "old").rename(tmp_path / "new/place")
    (tmp_path / "link").symlink_to(moved / "sweep")
    for opened in (moved, moved / "sweep", tmp_path / "link"):
        assert best(opened) == moved / folder.name / saves(DURING)[1][0]
        assert ids(opened) == {ONE}


def test_a_run_without_its_snapshot_is_scored_by_the_rows(tmp_path):
    sweep = two_saves(tmp_path / "sweep", tmp_path / "run")
    (tmp_path / "run" / SNAPSHOT).unlink()
    answer = ask("best", sweep)
    assert answer["value"] == 0.2
    assert "snapshot is missing" in answer["warnings"][0]


def test_a_link_to_a_checkpoint_stands_for_it(tmp_path):
    folder = write_run(tmp_path / "run", saves(None))
    for link in (folder / "best", tmp_path / "best"):
        assert run("best", folder, "--link", link).returncode == 0
        assert (best(link), ask("best", link)["value"]) == (folder / "epoch=2", 0.2)


def test_the_doctor_says_that_it_cannot_see_a_runs_crash(tmp_path):
    assert "rltui logs" in ask("doctor", write_run(tmp_path / "run", saves(None)))["warnings"][0]
    assert ask("doctor", two_saves(tmp_path / "sweep", tmp_path / "inner"))["warnings"] == []


def test_the_doctor_knows_that_train_deleted_the_best(tmp_path):
    folder = write_run(tmp_path / "run", saves(DURING)[2:])
    sweep = sweep_of(tmp_path / "sweep", {ONE: reported(folder, saves(DURING))})
    (found,) = [one for one in ask("doctor", sweep)["findings"] if one["code"] == "best-not-saved"]
    assert 'ray.train.CheckpointConfig(checkpoint_score_attribute="loss"' in found["advice"]


def test_no_advice_points_to_a_config_that_was_not_recorded(tmp_path):
    folder = write_run(tmp_path / "run", [("one", 1)])
    assert "Ray Train does not save it" in refusal(1, "best", folder, "--config")
    shutil.rmtree(folder / "one")
    assert "--config" not in refusal(1, "best", folder)
    write_trial(tmp_path / "sweep", "a", [1], saved=False, config={"lr": 1}, metric="loss")
    assert "--config" in refusal(1, "best", tmp_path / "sweep")
