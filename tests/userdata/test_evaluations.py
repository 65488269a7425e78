import errno
import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rltui
from rltui.evaluation.race.statistics import interval
from rltui.model.errors import WriteError
from rltui.userdata import evaluations
from rltui.userdata.evaluations import Addition, add_episodes, identify, stored_result
from rltui.userdata.records import Conditions, Episode, RaceResult, result_id
from tests.evaluation.support import HERE, model
from tests.support import played, write_trial

GREEDY = Conditions("greedy key", "greedy group", "greedy", "max")
EXPLORING = Conditions("exploring key", "exploring group", "exploring", "max")


def keep(path, scores, conditions=GREEDY, first_seed=0, **options):
    episodes = {seed: Episode(score) for seed, score in enumerate(scores, first_seed)}
    add_episodes(str(path), identify(str(path)), conditions, Addition(episodes, **options), interval)


def stored_episodes(path, conditions):
    return stored_result(str(path), identify(str(path)), conditions).episodes


def result(path):
    return played([str(path)]).get(str(path))


def test_the_first_stored_format_is_still_read(tmp_path, own_home):
    shutil.copytree(HERE.parent / "fixtures" / "stored" / "evaluations", own_home / "evaluations")
    path = str(model(tmp_path, "c", "sample"))
    (record,) = evaluations._current_records(path, "")
    assert record.episodes == {
        0: Episode(10.0, 5, {"p0": 4.0, "p1": 6.0}),
        1: Episode(14.0, 7, {"p0": 7.0, "p1": 7.0}, cut=True),
    }


def test_overwritten_content_has_no_score_even_with_the_same_size_and_time(tmp_path):
    path = model(tmp_path, "c", "old")
    keep(path, [1.0, 3.0])
    before = (path / "model.txt").stat()
    shutil.rmtree(path)
    assert result(path) is None
    os.utime(model(tmp_path, "c", "new") / "model.txt", ns=(before.st_atime_ns, before.st_mtime_ns + 1))
    assert result(path) is None
    model(tmp_path, "c", "old")
    assert result(path).mean == 2


def test_a_copy_and_a_linked_folder_reuse_the_episodes(tmp_path):
    path = model(tmp_path / "exp", "c", "weights")
    keep(path, [1.0, 3.0])
    (tmp_path / "link").symlink_to(tmp_path / "exp")
    assert result(tmp_path / "link" / "c").mean == 2
    assert len(stored_episodes(shutil.copytree(path, tmp_path / "copy"), GREEDY)) == 2


def test_only_results_of_the_latest_settings_stand_side_by_side(tmp_path):
    first, second = model(tmp_path, "a", 1), model(tmp_path, "b", 2)
    keep(first, [500.0])
    keep(second, [400.0])
    keep(second, [200.0], EXPLORING)
    assert {path: (x.mean, x.label) for path, x in played([str(first), str(second)]).items()} == {
        str(second): (200, "exploring")
    }
    keep(first, [])
    assert [x.mean for x in played([str(second), str(first)]).values()] == [400, 500]


def test_a_few_easy_seeds_do_not_outrank_the_winner(tmp_path):
    winner, lucky, equal = (model(tmp_path, name, name) for name in ("winner", "lucky", "equal"))
    keep(winner, [100.0, 100.0, 10.0, 10.0])
    keep(lucky, [90.0, 90.0])
    keep(equal, [100.0, 100.0])
    found = played(map(str, (winner, lucky, equal)))
    assert found[str(lucky)].mean > found[str(winner)].mean
    assert [(one.score, one.behind) for one in found.values()] == [(55, 0), (55, 1), (55, 1)]


def raced(winner, scores):
    """Store a race, given each checkpoint's score in it."""
    for path, score in scores.items():
        won = result_id(identify(str(winner)).content, GREEDY)
        keep(path, [score + 1.0] * 4, race=RaceResult(score, 3 if path == winner else 4, None, None, won))


def test_a_races_winner_leads_the_picker_with_the_races_score(tmp_path):
    write_trial(tmp_path, "a", [1, 2, 3])
    first, second, third = sorted((tmp_path / "a").glob("checkpoint_*"))

    def table():
        frame = rltui.load(tmp_path).checkpoints("played").dropna(subset="value")
        return list(zip(map(Path, frame["path"]), frame["value"], strict=True))

    raced(first, {first: 5.0, second: 7.0})
    assert table() == [(first, 5), (second, 5)]
    assert result(second).score == 7  # the winner's result is not known here
    raced(third, {first: 6.0, third: 4.0})
    assert table() == [(third, 4), (first, 4), (second, 4)]
    assert not rltui.load(tmp_path).best_checkpoint("played").warnings
    keep(second, [8.0] * 4)
    assert table()[0] == (third, 4)
    keep(second, [8.0] * 40)
    assert table()[0] == (second, 8)


def test_a_pick_that_played_less_than_a_rival_gets_a_warning(tmp_path):
    write_trial(tmp_path, "a", [1, 2])
    broke_off, finished = sorted((tmp_path / "a").glob("checkpoint_*"))
    (broke_off / "other").write_text("weights")
    keep(broke_off, [9.0, 9.0])
    keep(finished, [5.0] * 20)
    best = rltui.load(tmp_path).best_checkpoint("played")
    assert best.path == str(broke_off)
    assert any("played 2 runs, and another checkpoint 20" in warning for warning in best.warnings)


def test_a_replay_that_differs_drops_the_older_episodes(tmp_path):
    path = model(tmp_path, "c", 1)
    keep(path, [1.0, 2.0, 3.0])
    keep(path, [7.0], replayed=True)
    assert (result(path).mean, result(path).episodes) == (7, 1)


def keep_singly(path, first_seed):
    for seed in range(first_seed, first_seed + 25):
        keep(path, [float(seed)], first_seed=seed)


@pytest.mark.slow
def test_processes_that_write_at_once_lose_nothing(tmp_path):
    path = model(tmp_path, "c", 1)
    writers = [
        multiprocessing.get_context("spawn").Process(target=keep_singly, args=(path, 25 * n))
        for n in range(3)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert (result(path).episodes, result(path).mean) == (75, 37)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: '{"results": [3]}',
        lambda text: text.replace('"score": 1.0', '"score": NaN'),
    ],
)
def test_a_damaged_file_is_no_result_until_it_is_played_again(tmp_path, own_home, damage):
    path = model(tmp_path, "c", 1)
    keep(path, [1.0])
    for file in own_home.rglob("*.json"):
        file.write_text(damage(file.read_text()))
    assert result(path) is None
    keep(path, [2.0])
    assert result(path).mean == 2


def test_damage_to_one_result_spares_the_others_and_the_file_is_set_aside(tmp_path, own_home):
    path = model(tmp_path, "c", 1)
    keep(path, [1.0])
    keep(path, [5.0, 7.0], EXPLORING)
    (file,) = own_home.rglob("results/*.json")
    damaged = file.read_text().replace('"score": 1.0', '"score": NaN')
    file.write_text(damaged)
    keep(path, [2.0])
    assert stored_episodes(path, EXPLORING) == {0: Episode(5.0), 1: Episode(7.0)}
    assert [aside.read_text() for aside in own_home.rglob("*.damaged-*")] == [damaged]


def test_results_that_cannot_be_read_for_now_are_not_replaced(tmp_path, monkeypatch):
    path = model(tmp_path, "c", 1)
    keep(path, [1.0, 3.0])

    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", fail)
        assert result(path) is None
        with pytest.raises(WriteError, match="Input/output error"):
            keep(path, [5.0], first_seed=2)
    assert (result(path).episodes, result(path).mean) == (2, 2)


def test_scores_whose_sum_overflows_still_rank(tmp_path):
    failing, sound = model(tmp_path, "a", 1), model(tmp_path, "b", 2)
    keep(failing, [-sys.float_info.max] * 2)
    keep(sound, [1.0, 2.0, 3.0])
    found = played([str(failing), str(sound)])
    assert found[str(failing)].mean == -sys.float_info.max
    assert found[str(failing)].score < found[str(sound)].score == 2


def test_importing_stays_light():
    heavy = {"ray", "torch", "scipy", "numpy", "PIL", "textual"}
    code = f"import sys, rltui.evaluation, rltui.views.tables.leaderboard; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_second_stored_format_is_still_read(tmp_path, own_home):
    shutil.copytree(HERE.parent / "fixtures" / "stored" / "evaluations", own_home / "evaluations")
    path = str(model(tmp_path, "c", "second sample"))
    (record,) = evaluations._current_records(path, "")
    assert record.episodes == {
        0: Episode(3.0, 5, {"a": 3.0, "b": -3.0}, info={"won": True, "gap": 0.5}),
        1: Episode(None, 7, {"b": 1.0}, cut=True, info={}),
    }
    assert (record.scores(), record.failure) == ({0: 1.0}, (2, "It broke."))
    assert record.circumstances == ("duel (registered with Tune)", ("a",), ("A warning.",), "level=2")
    (lost,) = evaluations._current_records(str(model(tmp_path, "d", "raced sample")), "")
    assert (record.race, lost.race) == (None, (2.0, 2, -10.7, 14.7, "another/greedy key"))
