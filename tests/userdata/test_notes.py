from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rltui.model import Experiment, Trial, WriteError
from rltui.userdata.notes import read_notes, write_note


def trial(id, path="/runs/exp"):
    return Trial(id, Experiment("exp", str(path)))


def test_writers_at_once_keep_each_others_notes_and_an_empty_note_is_removed():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda id: write_note(trial(id), f"on {id}"), "abcd"))
    write_note(trial("d"), "")
    assert read_notes(["/runs/exp", "/runs/other"]) == ({trial(id).key: f"on {id}" for id in "abc"}, [])


def test_a_link_to_the_experiment_has_the_same_notes(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "exp")
    write_note(trial("a", tmp_path / "exp"), "good")
    assert read_notes([str(tmp_path / "link")])[0] == {trial("a", tmp_path / "link").key: "good"}


@pytest.mark.parametrize("damage", ["", "[]", '{"notes": {}}', '{"version": 1, "notes": {"a": 1}}'])
def test_a_damaged_file_is_named_and_then_set_aside(damage):
    file = Path(write_note(trial("a"), "old"))
    file.write_text(damage)
    notes, (warning,) = read_notes(["/runs/exp"])
    assert not notes
    assert str(file) in warning
    write_note(trial("b"), "new")
    assert [aside.read_text() for aside in file.parent.glob("*.damaged-*")] == [damage]
    assert read_notes(["/runs/exp"]) == ({trial("b").key: "new"}, [])


def test_a_newer_file_is_left_alone():
    file = Path(write_note(trial("a"), "old"))
    file.write_text('{"version": 2}')
    with pytest.raises(WriteError, match="A newer rltui"):
        write_note(trial("a"), "new")
    assert file.read_text() == '{"version": 2}'
