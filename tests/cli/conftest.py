import pytest

from tests.support import write_trial


@pytest.fixture
def experiment(tmp_path):
    write_trial(tmp_path / "exp", "a", [3, 9, 1, 2], config={"lr": 0.1})
    write_trial(tmp_path / "exp", "b", [0.000123456], config={"lr": 0.2})
    return tmp_path / "exp"
