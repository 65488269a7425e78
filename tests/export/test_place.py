import os
import shutil
import threading
from pathlib import Path

import pytest

from rltui.export import place
from rltui.model.errors import ReadError, UsageError, WriteError
from rltui.storage import LocalStorage

FILES = {".is_checkpoint": b"", "state.pkl": b"state", "module/weights": b"0123456789"}


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "trial lr=[1,2]" / "checkpoint_000001"
    for empty in ("module", "assets"):
        (folder / empty).mkdir(parents=True)
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def url(tmp_path):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    memory.pipe({f"/{tmp_path.name}/checkpoint_000001/{name}": data for name, data in FILES.items()})
    yield f"memory://{tmp_path.name}/checkpoint_000001"
    memory.rm(f"/{tmp_path.name}", recursive=True)


def test_a_link_replaces_only_a_link(checkpoint, out):
    (out / "best").symlink_to("nowhere")
    for source in (checkpoint.parent, checkpoint):
        assert place.link(str(source), out / "best") == str(out / "best")
        assert os.readlink(out / "best") == str(source)
    (out / "notes").write_text("mine")
    with pytest.raises(WriteError, match="not a symlink"):
        place.link(str(checkpoint), out / "notes")
    assert sorted(os.listdir(out)) == ["best", "notes"]
    assert (out / "notes").read_text() == "mine"


def test_linking_through_the_link_itself_makes_no_loop(checkpoint, out):
    place.link(str(checkpoint), out / "best")
    place.link(str(out / "best"), out / "best")
    assert contents(out / "best") == FILES


def test_a_link_needs_a_local_checkpoint_that_is_there(url, out):
    with pytest.raises(UsageError, match="Copy it instead"):
        place.link(url, out / "best")
    with pytest.raises(ReadError, match="gone"):
        place.link(str(out / "pruned"), out / "best")
    assert os.listdir(out) == []


@pytest.mark.parametrize("name", ["", "new/deeper"])
def test_a_copy_is_the_whole_checkpoint(checkpoint, out, name, monkeypatch):
    monkeypatch.setattr(place, "_CHUNK", 4)
    assert place.copy(str(checkpoint), out / name) == str(out / name)
    assert contents(out / name) == FILES
    assert (out / name / "assets").is_dir()


def test_a_single_file_goes_into_the_folder(checkpoint, out):
    assert place.copy(str(checkpoint / "state.pkl"), out) == str(out / "state.pkl")
    assert contents(out) == {"state.pkl": b"state"}


def test_a_copy_never_overwrites(checkpoint, out):
    (out / "state.pkl").write_bytes(b"earlier")
    for source in (checkpoint, checkpoint / "state.pkl"):
        with pytest.raises(WriteError, match="already exists"):
            place.copy(str(source), out)
    with pytest.raises(WriteError, match="within the checkpoint"):
        place.copy(str(checkpoint), checkpoint / "copy")
    assert (contents(out), contents(checkpoint)) == ({"state.pkl": b"earlier"}, FILES)


@pytest.mark.parametrize(
    "mishap",
    [
        lambda folder: shutil.rmtree(folder, ignore_errors=True),
        lambda folder: (folder / "late").write_text("x"),
        lambda folder: (folder / "module/weights").write_text("rewritten by PBT"),
    ],
)
def test_a_checkpoint_that_changes_meanwhile_leaves_no_copy(checkpoint, out, mishap, monkeypatch):
    read = LocalStorage.read

    def read_then_change(*arguments):
        data = read(*arguments)
        mishap(checkpoint)
        return data

    monkeypatch.setattr(LocalStorage, "read", read_then_change)
    with pytest.raises(ReadError, match="Pick the checkpoint again"):
        place.copy(str(checkpoint), out / "copy")
    assert os.listdir(out) == []


@pytest.mark.parametrize(("target", "cause"), [("nowhere", "broken link"), (".", "back into itself")])
def test_a_bad_link_inside_is_no_silent_hole(checkpoint, out, target, cause):
    (checkpoint / "link").symlink_to(target)
    with pytest.raises(ReadError, match=cause):
        place.copy(str(checkpoint), out / "copy")
    assert os.listdir(out) == []


def test_a_url_is_downloaded(url, out):
    assert contents(place.copy(url, out / "copy")) == FILES


def test_cancelling_stops_inside_a_file_and_leaves_nothing(checkpoint, out, monkeypatch):
    cancel, read, reads = threading.Event(), LocalStorage.read, []

    def read_then_cancel(storage, path, *span):
        if path.endswith("weights"):
            reads.append(span)
            cancel.set()
        return read(storage, path, *span)

    monkeypatch.setattr(LocalStorage, "read", read_then_cancel)
    os.truncate(checkpoint / "module/weights", 2**30)
    with pytest.raises(WriteError, match="cancelled"):
        place.copy(str(checkpoint), out / "new/copy", cancel)
    assert (len(reads), os.listdir(out)) == (1, [])


def test_a_link_to_a_checkpoint_can_be_pointed_at_another(checkpoint, out):
    for source in (checkpoint / "state.pkl", checkpoint, checkpoint / "state.pkl"):
        assert os.readlink(place.link(str(source), out / "best")) == str(source)
