"""What holds without a server: URLs, other file systems, and listings under S3's ordering of keys."""

import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.model.errors import ReadError
from rltui.storage import Stat, size_on_disk, storage_for
from rltui.storage.remote import RemoteStorage
from rltui.storage.remote_clients import Listing, Page
from tests.support import ask, copy_of

pytestmark = pytest.mark.usefixtures("fresh_storages")


class SortedKeys:
    """Lists as Amazon does, by the bytes of whole keys, which SeaweedFS does not."""

    lists_trees = concurrent = True

    def __init__(self, keys, page_size=1000):
        self.keys, self.page_size = sorted(f"s3://b/{key}" for key in keys), page_size

    def under(self, folder):
        inside = [key[len(folder) + 1 :] for key in self.keys if key.startswith(f"{folder}/")]
        return [(key, Stat(1, 0.0, 1, False)) for key in inside]

    def listing(self, folder):
        listing = Listing()
        for key, stat in self.under(folder):
            name, slash, _ = key.partition("/")
            listing.add_folder(name) if slash else listing.add_file(name, stat)
        return listing if self.under(folder) else None

    def tree(self, folder, page_from=None):
        if page_from is None:
            return Page(self.under(folder), False)
        after = [found for found in self.under(folder) if found[0] > page_from]
        return Page(after[: self.page_size], len(after) > self.page_size)


def walked(storage, folder):
    def visit(entry):
        path = f"{folder}/{entry.name}"
        return walked(storage, path) if entry.is_folder else [path]

    return sorted(path for paths in storage.each(visit, storage.entries(folder)) for path in paths)


FOLDERS = st.lists(st.sampled_from(["a", "a-1", "a.b", "a0", "b", "b c", "é"]), max_size=3)
KEYS = st.sets(
    st.builds(lambda f, name: "/".join([*f, name]), FOLDERS, st.sampled_from(["", "x", "A"])), min_size=12
)


@given(KEYS, st.integers(1, 9))
def test_pages_cut_anywhere_give_the_same_tree(keys, page_size):
    files = sorted(key for key in keys if key and not key.endswith("/"))
    assert walked(RemoteStorage(SortedKeys(keys, page_size)), "s3://b") == [f"s3://b/{key}" for key in files]
    assert sorted(name for name, _ in RemoteStorage(SortedKeys(keys)).files_under("s3://b")) == files


def test_keys_that_would_leave_a_download_folder_are_not_listed():
    storage = RemoteStorage(SortedKeys(["c/../../x", "c//y", "c/./z", "c/ok"]))
    assert [name for name, _ in storage.files_under("s3://b/c")] == ["ok"]


def test_each_works_side_by_side_and_keeps_the_order():
    together = threading.Barrier(4)

    def work(item):
        together.wait(timeout=60)
        return item * 2

    assert list(RemoteStorage(SortedKeys([])).each(work, range(4))) == [0, 2, 4, 6]


def test_any_fsspec_file_system_is_read(tmp_path):
    files = pytest.importorskip("fsspec").filesystem("memory")
    top = f"memory://{tmp_path.name}"
    files.pipe(f"{top}/trial/result.json", b"one\n")
    storage, path = storage_for(top), f"{top}/trial/result.json"
    assert storage.entries(top) == [("trial", True)]
    assert storage.stat(f"{top}/trial").is_folder
    assert (storage.stat(f"{top}/none"), storage.entries(path), storage.read(f"{top}/none")) == (
        None,
        [],
        b"",
    )
    before = storage.stat(path)
    files.pipe(path, b"one\ntwo\n")
    storage.forget()
    assert storage.stat(path).version != before.version
    assert (storage.read(path, 4, 100), size_on_disk(top)) == (b"two\n", 8)


@pytest.fixture
def hdfs():
    """Serves hdfs:// from the local disk, through the wrapper that fsspec uses for Hadoop."""
    fsspec, arrow = pytest.importorskip("fsspec"), pytest.importorskip("pyarrow.fs")
    from fsspec.implementations.arrow import ArrowFSWrapper, HadoopFileSystem

    class LocalHadoop(HadoopFileSystem):
        def __init__(self, **_):
            ArrowFSWrapper.__init__(self, arrow.LocalFileSystem())

    fsspec.register_implementation("hdfs", LocalHadoop, clobber=True)
    yield "hdfs://namenode:8020"
    fsspec.register_implementation("hdfs", HadoopFileSystem, clobber=True)


def test_hdfs_reads_any_range(hdfs, tmp_path):
    (tmp_path / "file").write_bytes(b"0123456789")
    storage, url = storage_for(hdfs), f"{hdfs}{tmp_path}/file"
    ranges = [(0, None), (0, 2), (2, 3), (8, 100), (4, None), (10, 5), (99, None)]
    expected = [b"0123456789", b"01", b"234", b"89", b"456789", b"", b""]
    assert [storage.read(url, *span) for span in ranges] == expected
    assert (storage.read(f"{url}.gone"), storage.stat(f"{url}.gone"), storage.entries(url)) == (b"", None, [])


def test_an_experiment_on_hdfs_gives_the_same_pick_as_on_disk(hdfs, tmp_path):
    folder = copy_of("asha_function", tmp_path)
    local, remote = ask("best", folder), ask("best", f"{hdfs}{folder}")
    assert json.dumps(remote).replace(hdfs, "") == json.dumps(local)
    assert remote != local


def test_a_web_server_that_ignores_ranges_gives_the_right_bytes(tmp_path):
    pytest.importorskip("aiohttp")
    pytest.importorskip("fsspec")
    (tmp_path / "result.json").write_bytes(b"0123456789")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/result.json"
        ranges = [(0, 2), (1, 2), (2, 3), (8, 100), (4, None), (99, None), (0, None)]
        found = [storage_for(url).read(url, *span) for span in ranges]
        server.shutdown()
    assert found == [b"01", b"12", b"234", b"89", b"456789", b"", b"0123456789"]


@pytest.mark.parametrize(
    ("url", "extra"), [("s3://b/x", "s3"), ("gs://b/x", "gcs"), ("abfs://b/x", "remote")]
)
def test_a_missing_package_names_its_extra(url, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ReadError, match=rf"pip install 'rltui\[{extra}\]'"):
        storage_for(url)


def test_an_unknown_scheme_is_named():
    pytest.importorskip("fsspec")
    with pytest.raises(ReadError, match="s4:// is not a known kind of storage"):
        storage_for("s4://bucket/exp")


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:hunter2@b/x",
        "s3://id:a/hunter2@b/x",
        "s3://b/x?secret_key=hunter2",
        "memory://me:hunter2@h/x",
    ],
)
def test_a_url_with_a_secret_is_refused_without_repeating_it(url):
    with pytest.raises(ReadError, match="holds credentials or options") as raised:
        storage_for(url)
    assert "hunter2" not in str(raised.value)
