"""The command, the Python API and the TUI pick the same checkpoint, with the same warnings."""

import json
import random
import shutil

import pytest

import rltui
from tests.support import (
    copy_of,
    lines,
    row,
    run,
    store_episodes,
    trial_folder,
    write_checkpoint,
    write_trial,
)
from tests.tui.driving import opened

REAL = {
    "ppo_cartpole": ["return", "eval_return", "length", "vf_loss"],
    "pbt": ["training_iteration", "time_total_s"],
    "killed": ["training_iteration"],
    "asha_function": ["training_iteration"],
}


def made_up_sweep(parent, chance):
    """Write a small sweep with ties, NaNs and rows that saved nothing."""
    for number in range(chance.randint(1, 4)):
        folder, rows = parent / "sweep" / f"t{number}", []
        folder.mkdir(parents=True)
        for at in range(chance.randint(1, 4)):
            name = f"checkpoint_{at:06}" if chance.random() < 0.8 else None
            values = {metric: chance.choice([1, 2, 3, 5, 8, float("nan")]) for metric in ("score", "depth")}
            rows.append(row(at + 1, folder.name, **values, checkpoint_dir_name=name, config={"lr": number}))
            if name:
                (write_checkpoint(folder / name) / "weights").write_text(f"{number} {at}")
        (folder / "result.json").write_text(lines(rows))
    return parent / "sweep", ["score", "depth", "score - depth"]


def random_case(parent, seed):
    """Return a path to open, with some of its folders gone or played, and the options to ask with."""
    chance = random.Random(seed)
    name = chance.choice([*REAL, *[None] * 6])
    experiment, names = (copy_of(name, parent), REAL[name]) if name else made_up_sweep(parent, chance)
    trials = sorted(path for path in experiment.iterdir() if path.is_dir())
    if len(trials) > 1 and chance.random() < 0.3:
        shutil.rmtree(chance.choice(trials))
    checkpoints = sorted(experiment.glob("*/checkpoint_*"))
    for gone in chance.sample(checkpoints, min(len(checkpoints), chance.choice([0, 0, 1, 3]))):
        shutil.rmtree(gone)
        checkpoints.remove(gone)
    for group in chance.sample(["greedy", "command"], chance.choice([0, 1, 1, 2])):
        mode = chance.choice(["max", "min"])
        for played in chance.sample(checkpoints, min(len(checkpoints), 4)):
            scores = [chance.randint(0, 9) for _ in range(chance.choice([3, 5]))]
            store_episodes(played, scores, mode=mode, group=group)
    choices = {
        "metric": (0.6, [*names, "played", "played"]),
        "mode": (0.4, ["max", "min"]),
        "trial_metric": (0.2, names),
        "trial_mode": (0.2, ["max", "min"]),
        "trial_scope": (0.25, ["last", "all", "avg"]),
        "where": (0.25, ["iteration > 2", "checkpoints > 1", "value > 2", 'id != "t0"']),
        "trial": (0.1, ["0", "1"]),
    }
    options = {key: chance.choice(some) for key, (share, some) in choices.items() if chance.random() < share}
    return (chance.choice(checkpoints) if checkpoints and chance.random() < 0.15 else experiment), options


def by_command(path, options):
    done = run(
        "best", path, *(f"--{key.replace('_', '-')}={value}" for key, value in options.items()), "--json"
    )
    fields = json.loads(done.stdout) if done.returncode == 0 else None
    return fields and (fields["path"], tuple(fields["warnings"]))


def by_api(path, options):
    try:
        picked = rltui.load(path).best_checkpoint(**options)
    except rltui.Error:
        return None
    return picked.path, picked.warnings


async def by_tui(path, options):
    """Press b and then Enter. Return None if the TUI does not open, or refuses b."""
    try:
        async with opened(path, picking=True, **options) as tui:
            await tui.press("b")
            if await tui.refused():
                return None
            await tui.press("enter")
            return tuple(await tui.answer())
    except rltui.Error:
        return None


async def the_answer(path, **options):
    answer = by_command(path, options)
    assert by_api(path, options) == answer, options
    assert await by_tui(path, options) == answer, options
    return answer


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 80))]
)
async def test_any_question_has_one_answer(tmp_path, seed):
    path, options = random_case(tmp_path, seed)
    await the_answer(path, **options)


async def test_played_takes_its_direction_from_the_stored_results(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 2, 3])
    for number, loss in enumerate([5, 1, 9]):
        store_episodes(trial / f"checkpoint_{number:06}", [loss] * 3, mode="min")
    assert await the_answer(tmp_path, metric="played") == (str(trial / "checkpoint_000001"), ())


async def test_a_filter_also_narrows_which_evaluation_settings_count(tmp_path):
    first, second = write_trial(tmp_path, "a", [1, 2]), write_trial(tmp_path, "b", [3])
    store_episodes(first / "checkpoint_000000", [7], group="greedy")
    store_episodes(second / "checkpoint_000000", [8], group="exploring")
    path, _ = await the_answer(tmp_path, metric="played", where='id == "a"')
    assert path == str(first / "checkpoint_000000")


async def test_picking_the_trial_first_warns_of_its_better_checkpoint_that_is_gone(tmp_path):
    write_trial(tmp_path, "peaked", [1, 9, 2])
    steady = write_trial(tmp_path, "steady", [3, 6, 5])
    shutil.rmtree(steady / "checkpoint_000001")
    path, (warning,) = await the_answer(tmp_path, trial_scope="last")
    assert path == str(steady / "checkpoint_000002")
    assert "checkpoint_000001 of steady scored 6" in warning


async def test_a_leading_trial_whose_folder_is_gone_gives_way_to_the_next(tmp_path):
    experiment = copy_of("ppo_cartpole", tmp_path)
    first, second = rltui.load(experiment).trials()["id"][:2]
    shutil.rmtree(trial_folder(experiment, first[-5:]))
    path, _ = await the_answer(experiment, trial_scope="last")
    assert second in path


async def test_a_checkpoint_given_as_the_path_is_the_pick(tmp_path):
    named = write_trial(tmp_path, "a", [1, 9, 2]) / "checkpoint_000000"
    assert await the_answer(named) == (str(named), ())


async def test_a_pick_that_lost_a_race_names_the_winner(tmp_path):
    trial = write_trial(tmp_path, "a", [1, 9, 2])
    store_episodes(trial / "checkpoint_000001", [10, 20, 30])
    store_episodes(trial / "checkpoint_000002", [40, 50, 60])
    path, (warning,) = await the_answer(tmp_path)
    assert path == str(trial / "checkpoint_000001")
    assert "checkpoint_000002 of a" in warning
    assert "-m played" in warning
