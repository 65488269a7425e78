import json
import shutil
from pathlib import Path

import pytest

from rltui.userdata.followed import Followed, followed_log, remember_followed
from rltui.userdata.records import Conditions

STORED = Path(__file__).parents[1] / "fixtures" / "stored" / "followed"
EXPERIMENT = "/exp"
FIRST = Followed("a", "checkpoint_000001", 2, "ab" * 16, Conditions("key", "group", "greedy", "max"))
SECOND = FIRST._replace(name="checkpoint_000002", iteration=3)


@pytest.fixture
def file(own_home):
    return next(shutil.copytree(STORED, own_home / "followed").iterdir())


def test_version_1_is_read_and_added_to(file):
    assert followed_log(EXPERIMENT)[:2] == ([FIRST], "/best")
    remember_followed(EXPERIMENT, [FIRST, SECOND], "")
    assert followed_log(EXPERIMENT)[:2] == ([FIRST, SECOND], "")


def test_what_is_intact_in_a_damaged_file_is_kept(file):
    stored = json.loads(file.read_text())
    file.write_text(json.dumps({**stored, "checkpoints": [{"trial": 1}, *stored["checkpoints"]]}))
    remember_followed(EXPERIMENT, [SECOND], "")
    assert followed_log(EXPERIMENT).checkpoints == [FIRST, SECOND]
    file.write_text("{")
    remember_followed(EXPERIMENT, [SECOND], "")
    assert followed_log(EXPERIMENT).checkpoints == [SECOND]
    assert len(list(file.parent.glob("*.damaged-*"))) == 2


def test_a_newer_file_is_left_alone(file):
    file.write_text('{"version": 2}')
    remember_followed(EXPERIMENT, [SECOND], "")
    assert (file.read_text(), followed_log(EXPERIMENT).checkpoints) == ('{"version": 2}', ())
