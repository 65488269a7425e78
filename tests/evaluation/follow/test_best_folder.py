import errno
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

from rltui.evaluation.follow.best_folder import BestFolder
from rltui.evaluation.race.candidates import Candidate
from rltui.export import swap
from rltui.model import WriteError
from tests.evaluation.support import contents
from tests.support import write_trial

STORED = Path(__file__).parents[2] / "fixtures" / "stored" / "best-folder"


@pytest.fixture(params=["exchanged", "linked"])
def best(request, tmp_path, monkeypatch):
    """The folder, on a file system that can exchange folders and on one that cannot."""

    def unsupported(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    if request.param == "linked":
        monkeypatch.setattr(swap, "exchange", unsupported)
    return tmp_path / "out" / "best"


def put(best, number):
    checkpoint = best.parents[1] / f"copy{number}"
    (checkpoint / "inner").mkdir(parents=True, exist_ok=True)
    for name in ("state", "inner/weights"):
        (checkpoint / name).write_text(str(number))
    with BestFolder(best) as folder:
        folder.put(str(checkpoint), Candidate(f"/exp/a/checkpoint_{number}", "a", number))


def numbers_in(best):
    return [int((best / name).read_text()) for name in ("state", "inner/weights")]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_leaves_one_whole_checkpoint_that_is_known(best):
    def die_at(step):
        steps = itertools.count()
        changes = ("os.rename", "os.symlink", "os.remove", "os.rmdir", "os.mkdir", "open")
        sys.addaudithook(lambda event, _: event in changes and next(steps) == step and os._exit(9))

    put(best, 1)
    outcomes = []
    for step in itertools.count():
        if (child := os.fork()) == 0:
            try:
                die_at(step)
                put(best, 2)
            finally:
                os._exit(0)
        was_killed = os.waitpid(child, 0)[1] != 0
        with BestFolder(best) as folder:
            outcomes.append(folder.held.candidate.iteration)
        assert numbers_in(best) == [outcomes[-1]] * 2
        assert len(list(best.parent.glob(".best.rltui/*copy*"))) == best.is_symlink()
        assert not list(best.parent.glob(".best.rltui/.*"))
        if not was_killed:
            break
        if outcomes[-1] == 2:
            put(best, 1)
    assert (outcomes[0], outcomes[-2:]) == (1, [2, 2])


def test_an_empty_folder_is_used_and_a_second_follower_is_refused(best):
    best.mkdir(parents=True)
    put(best, 1)
    with BestFolder(best), pytest.raises(WriteError, match="Another rltui"):
        put(best, 2)
    assert numbers_in(best) == [1, 1]


def test_the_users_files_are_never_replaced(best, tmp_path):
    write_trial(tmp_path / "exp", "a", [1])
    shutil.copytree(tmp_path / "exp/a/checkpoint_000000", tmp_path / "own")
    (tmp_path / "link").symlink_to(tmp_path / "own")
    (tmp_path / "file").touch()
    put(best, 1)
    (best / "notes").write_text("mine")
    before = contents(tmp_path)
    for taken in (
        best,
        "own",
        "link",
        "file",
        "exp",
        "exp/a",
        "exp/a/checkpoint_000000",
        "exp/a/checkpoint_000009",
    ):
        with pytest.raises(WriteError):
            BestFolder(tmp_path / taken).__enter__()
    assert contents(tmp_path) == before


def test_a_file_added_during_the_swap_is_kept(tmp_path, monkeypatch):
    best, exchange = tmp_path / "out" / "best", swap.exchange
    put(best, 1)

    def after_adding(first, second):
        monkeypatch.setattr(swap, "exchange", exchange)
        (best / "notes").write_text("mine")
        exchange(first, second)

    monkeypatch.setattr(swap, "exchange", after_adding)
    with pytest.raises(WriteError, match="has changed"):
        put(best, 2)
    assert (numbers_in(best), (best / "notes").read_text()) == ([1, 1], "mine")


def test_a_single_file_lies_in_the_folder(best, tmp_path):
    for name in ("iteration_1.pth.tar", "iteration_2.pth.tar"):
        (tmp_path / name).write_text(name)
        with BestFolder(best) as folder:
            folder.put(str(tmp_path / name), Candidate(f"/run/ckpt/{name}"))
    assert (os.listdir(best), BestFolder(best).checkpoint) == ([name], str(best / name))


@pytest.mark.parametrize(
    ("record", "cause"),
    [("", "damaged"), ('{"version": 1, "copies": [7]}', "damaged"), ('{"version": 2}', "newer")],
)
def test_the_stored_record_is_read_and_a_bad_one_protects_the_folder(tmp_path, record, cause):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    assert BestFolder(tmp_path / "best").held.candidate == Candidate(
        "/exp/a/checkpoint_000001", "a", 2, 9.0, "PPO"
    )
    (tmp_path / ".best.rltui" / "record.json").write_text(record)
    with pytest.raises(WriteError, match=cause):
        BestFolder(tmp_path / "best")
