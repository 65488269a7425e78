import importlib.util
import os

import pytest
from hypothesis import settings

from tests.sessions import recorded  # noqa: F401 - a fixture

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Keep the user's settings and evaluation results out of every test."""
    home = tmp_path_factory.mktemp("rltui-home")
    monkeypatch.setenv("RLTUI_HOME", str(home))
    return home


def pytest_collection_modifyitems(items):
    if importlib.util.find_spec("ray") is None:
        for item in items:
            if item.get_closest_marker("ray"):
                item.add_marker(pytest.mark.skip(reason="Ray is not installed: pip install '.[ray]'"))
