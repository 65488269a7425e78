import shutil
import threading

import pytest

from rltui.live.watcher import Watcher
from tests.support import wait_for


@pytest.fixture
def woken():
    return threading.Event()


@pytest.fixture
def watcher(woken):
    watcher = Watcher(woken.set)
    yield watcher
    watcher.stop()


def wakes_on_a_write(watcher, woken, folder):
    def heard():
        watcher.watch([str(folder)])
        woken.clear()
        (folder / "result.json").write_text("row")
        return woken.wait(0.1)

    return wait_for(heard, 20)


def test_a_folder_behind_a_symlink_is_watched(tmp_path, watcher, woken):
    (tmp_path / "exp").mkdir()
    (tmp_path / "latest").symlink_to(tmp_path / "exp")
    assert wakes_on_a_write(watcher, woken, tmp_path / "latest")


def test_a_folder_that_comes_later_is_watched(tmp_path, watcher, woken):
    watcher.watch([str(tmp_path / "exp")])
    (tmp_path / "exp").mkdir()
    assert wakes_on_a_write(watcher, woken, tmp_path / "exp")


def test_a_folder_that_is_deleted_and_made_again_is_watched(tmp_path, watcher, woken):
    folder = tmp_path / "exp"
    folder.mkdir()
    watcher.watch([str(folder)])
    shutil.rmtree(folder)
    assert woken.wait(20)
    folder.mkdir()
    assert wakes_on_a_write(watcher, woken, folder)


def test_folders_that_are_no_longer_wanted_give_back_their_threads(tmp_path, watcher):
    folders = [tmp_path / str(number) for number in range(4)]
    for folder in folders:
        folder.mkdir()
    watcher.watch([str(folders[0])])
    watcher.watch([])
    idle = set(threading.enumerate())
    watcher.watch(list(map(str, folders)))
    assert set(threading.enumerate()) - idle
    watcher.watch([])
    assert wait_for(lambda: set(threading.enumerate()) <= idle)
