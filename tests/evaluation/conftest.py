import importlib.metadata
import shutil
import sys
import tarfile

import pytest

from rltui.evaluation.client.evaluator import Evaluator
from tests.evaluation.support import HERE


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """Checkpoints that Ray wrote, by nickname: 2.61 under Python 3.11, unless the name says otherwise."""
    folder = tmp_path_factory.mktemp("checkpoints")
    with tarfile.open(HERE / "checkpoints.tar.xz") as tar:
        tar.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return folder


@pytest.fixture
def saved(archive, tmp_path):
    """A fresh copy of one of them, to play or to spoil."""
    if not importlib.metadata.version("ray").startswith("2.61.") or sys.version_info[:2] != (3, 11):
        pytest.skip("these checkpoints are pickles of Ray 2.61 under Python 3.11")
    return lambda name, to=None: shutil.copytree(archive / name, tmp_path / (to or name))


@pytest.fixture(scope="session")
def warm():
    """Shared, because a new worker spends seconds importing Ray."""
    with Evaluator() as evaluator:
        yield evaluator


@pytest.fixture
def evaluator():
    with Evaluator() as evaluator:
        yield evaluator
