import os
import uuid

import pytest

from rltui.storage import remote
from tests.storage.s3_server import Proxy, aws_settings, find_weed, running_server, writer_for


@pytest.fixture(scope="session")
def s3_endpoint():
    pytest.importorskip("s3fs", reason="s3fs is not installed: pip install '.[s3]'")
    weed = find_weed()
    if weed is None:
        pytest.skip("SeaweedFS is not installed: no `weed` on PATH or in .tools/*/bin")
    with running_server(weed) as endpoint:
        yield endpoint


@pytest.fixture
def fresh_storages(monkeypatch):
    monkeypatch.setattr(remote, "_storages", {})


@pytest.fixture
def proxy(s3_endpoint, fresh_storages, monkeypatch):
    """Stands between rltui and the server, whatever the user's own AWS settings are."""
    monkeypatch.setattr(pytest.importorskip("fsspec").config, "conf", {})
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    with Proxy(s3_endpoint) as proxy:
        for name, value in aws_settings(proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture
def writer(s3_endpoint):
    return writer_for(s3_endpoint)


@pytest.fixture
def url(proxy):
    """A folder of this test's own."""
    return f"s3://runs/{uuid.uuid4().hex}/exp"
