import threading

import pytest

from rltui.formats.growing import GrowingLines
from rltui.model.errors import ReadError
from rltui.storage import size_on_disk, storage_for
from tests.storage.s3_server import KEY, SECRET, free_ports

pytestmark = [pytest.mark.s3, pytest.mark.slow]


def put(writer, url, files):
    writer.pipe({f"{url}/{name}": content for name, content in files.items()}, batch_size=16)


def test_files_and_folders_read_as_on_disk(writer, url):
    trial = "PPO_0_lr=0.01,tag=[a b]+é%20"
    put(writer, url, {f"{trial}/result.json": b"0123456789", "empty": b""})
    writer.call_s3("put_object", Bucket="runs", Key=f"{url.removeprefix('s3://runs/')}/{trial}/marked/")
    storage, path = storage_for(url), f"{url}/{trial}/result.json"
    assert storage.stat(url).is_folder
    assert storage.stat("s3://runs").is_folder
    assert storage.entries(url) == [(trial, True), ("empty", False)]
    assert storage.entries(f"{url}/{trial}") == [("marked", True), ("result.json", False)]
    assert storage.stat(path).size == size_on_disk(url) == 10
    assert storage.stat(f"{url}/{trial}").modified == storage.stat(path).modified > 0
    ranges = [(0, None), (2, 3), (8, 100), (10, 5), (99, None), (3, 0)]
    assert [storage.read(path, *span) for span in ranges] == [b"0123456789", b"234", b"89", b"", b"", b""]
    assert storage.read(f"{url}/empty") == storage.read(f"{url}/gone") == b""
    storage.forget()
    assert (storage.stat(f"{url}/gone"), storage.entries(f"{url}/gone/too")) == (None, [])
    assert not storage.stat(f"{url}/empty").is_folder


def test_following_reads_only_what_is_new(writer, url, proxy):
    path, rows = f"{url}/result.json", b"row of some length\n" * 5000
    writer.pipe(path, rows)
    storage = storage_for(url)
    file = GrowingLines(storage, path)
    assert file.poll()
    assert len(list(file.lines())) == 5000
    writer.pipe(path, rows)
    storage.forget()
    assert not file.poll()
    writer.pipe(path, rows + b"new\nhal")
    assert not file.poll()
    storage.forget()
    proxy.requests.clear()
    assert file.poll()
    assert (list(file.lines()), file.restarted) == ([b"new"], False)
    assert sum(request.size for request in proxy.requests) < 2000


def test_a_read_that_finds_a_newer_version_than_was_listed_shows_in_stat(writer, url):
    storage, path = storage_for(url), f"{url}/state.json"
    writer.pipe(path, b"0123456789")
    listed = storage.stat(path)
    assert (storage.read(path, 2, 3), storage.stat(path)) == (b"234", listed)
    writer.pipe(path, b"abcdefghijklm")
    assert storage.read(path, 2, 3) == b"cde"
    seen = storage.stat(path)
    assert (seen.size, seen.version == listed.version) == (13, False)
    storage.forget()
    assert storage.stat(path).version == seen.version


def test_a_thousand_checkpoint_files_take_few_requests(writer, url, proxy):
    names = [f"checkpoint_{number:06}/state_{part}" for number in range(105) for part in range(10)]
    put(writer, f"{url}/trial", dict.fromkeys(names, b""))
    storage = storage_for(url)

    def files_in(checkpoint):
        folder = f"{url}/trial/{checkpoint.name}"
        assert storage.stat(folder).is_folder
        return [
            f"{checkpoint.name}/{e.name}"
            for e in storage.entries(folder)
            if storage.stat(f"{folder}/{e.name}")
        ]

    assert [n for found in storage.each(files_in, storage.entries(f"{url}/trial")) for n in found] == names
    assert len(proxy.requests) <= 12
    storage.forget()
    proxy.requests.clear()
    assert sorted(name for name, _ in storage.files_under(f"{url}/trial")) == names
    assert len(proxy.requests) == 2


def test_a_folder_longer_than_a_page_is_listed_whole(writer, url):
    names = [f"{number:04}" for number in range(1003)]
    put(writer, url, dict.fromkeys(names, b""))
    assert [entry.name for entry in storage_for(url).entries(url)] == names


def test_neighbours_with_like_names_are_listed_whole(writer, url, proxy):
    trials = ["a", "b", "t", "t-1", "t.1", "t0", "t1", "t10", "t1=2"]
    put(writer, url, {f"{trial}/{name}": b"" for trial in trials for name in ("a.json", "c/x", "z.csv")})
    storage = storage_for(url)
    for trial in trials[2:]:
        storage.forget()
        storage.entries(url)
        proxy.requests.clear()
        for count, name in enumerate(["a", "b", trial, *trials], 1):
            assert storage.entries(f"{url}/{name}") == [("a.json", False), ("c", True), ("z.csv", False)]
            assert len(proxy.requests) <= count


def test_a_folder_opens_though_the_one_above_is_closed(writer, url, proxy):
    writer.pipe(f"{url}.1/result.json", b"x")
    proxy.interfere = lambda path: None if "exp.1" in path else (403, "AccessDenied")
    assert storage_for(url).stat(f"{url}.1").is_folder
    with pytest.raises(ReadError, match=r"is denied.*s3:ListBucket"):
        storage_for(url).entries(url)


def test_a_busy_server_is_asked_three_times(writer, url, proxy):
    writer.pipe(f"{url}/file", b"content")
    proxy.interfere = lambda _: (503, "SlowDown") if len(proxy.requests) < 2 else None
    assert storage_for(url).read(f"{url}/file") == b"content"
    proxy.requests.clear()
    proxy.interfere = lambda _: (500, "InternalError")
    with pytest.raises(ReadError, match="the server answers InternalError"):
        storage_for(url).read(f"{url}/file")
    assert len(proxy.requests) == 3


def test_a_download_that_breaks_off_is_an_error_and_never_a_shorter_file(writer, url, proxy):
    writer.pipe(f"{url}/file", b"content")
    storage, proxy.body_limit = storage_for(url), 3
    with pytest.raises(ReadError, match=r"Cannot read .*try again"):
        storage.read(f"{url}/file")
    proxy.body_limit = None
    assert storage.read(f"{url}/file") == b"content"


def test_a_silent_server_is_given_up_until_the_next_look(url, proxy, monkeypatch):
    settings = {"config_kwargs": {"read_timeout": 1}}
    monkeypatch.setitem(pytest.importorskip("fsspec").config.conf, "s3", settings)
    over, storage = threading.Event(), storage_for(url)
    proxy.interfere = lambda _: over.wait(60) and None
    with pytest.raises(ReadError, match="does not answer"):
        storage.entries(url)
    over.set()
    with pytest.raises(ReadError, match="does not answer"):
        storage.read(f"{url}/file")
    storage.forget()
    assert storage.entries(url) == []


@pytest.mark.parametrize(
    ("settings", "bucket", "message"),
    [
        (
            {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
            "runs",
            "No credentials were found for s3://runs",
        ),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "runs", "refuses the secret key"),
        ({"AWS_ACCESS_KEY_ID": "hunter2"}, "runs", "refuses the access key id"),
        ({"AWS_PROFILE": "absent"}, "runs", r"profile \(absent\) could not be found"),
        (
            {"AWS_ENDPOINT_URL": "http://127.0.0.1:{closed}"},
            "runs",
            "Cannot reach s3://runs at http://127.0.0.1",
        ),
        ({}, "absent", "There is no bucket s3://absent at http://127.0.0.1"),
        ({}, "no bucket", "not a valid bucket name"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(proxy, monkeypatch, settings, bucket, message):
    for name, value in settings.items():
        monkeypatch.setenv(name, value.format(closed=free_ports(1)[0]))
    url = f"s3://{bucket}/exp"
    with pytest.raises(ReadError, match=message) as raised:
        storage_for(url).stat(url)
    assert raised.value.advice
    assert not any(secret in str(raised.value) for secret in (KEY, SECRET, "hunter2"))
    assert len(proxy.requests) <= 1
