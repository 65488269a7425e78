"""Real session folders of Ray, with the experiments that ran in them."""

import socket
import tarfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest

VERSIONS = ("2.9", "2.37", "2.61")


class Recorded(NamedTuple):
    results: Path
    logs: Path

    def file(self, pattern):
        [path] = self.logs.glob(pattern)
        return path


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """Yield a function that unpacks one Ray's session, as if it had run on this machine."""

    def unpack(version="2.61"):
        with tarfile.open(Path(__file__).parent / "fixtures" / "ray" / "sessions.tar.xz") as archive:
            members = [one for one in archive if one.name.startswith(f"sessions/{version}/")]
            archive.extractall(
                tmp_path, members, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {})
            )
        root = tmp_path / "sessions" / version
        monkeypatch.setenv("RAY_TMPDIR", str(root))
        return Recorded(root / "results", next(root.glob("ray/session_*/logs")))

    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "vm")
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield unpack
    time.tzset()
