import subprocess
import sys

import pytest

from tests.support import rltui

COLLECTOR = """
import gc, weakref
from rltui.cli.main import tune_garbage_collector

class Cycle:
    def __init__(self):
        self.itself = self

tune_garbage_collector(thaw_seconds=0)
experiment = Cycle()
experiment.rows = [[] for _ in range(600_000)]
assert gc.get_freeze_count() > 500_000, "loaded data is not frozen"
closed = weakref.ref(experiment)
del experiment
lines = [None] * 20_000
for number in range(1_000_000):
    lines[number % len(lines)] = Cycle()
assert closed() is None, "a closed experiment is never freed"
assert gc.get_freeze_count() + len(gc.get_objects()) < 300_000, "old lines pile up"
"""


@pytest.mark.slow
def test_the_collector_skips_loaded_data_and_still_frees_garbage():
    subprocess.run([sys.executable, "-c", COLLECTOR], check=True)


def test_a_deleted_working_folder_is_not_called_a_bug(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    done = rltui("ls", ".", cwd=folder, preexec_fn=folder.rmdir)
    assert (done.returncode, "bug" in done.stderr) == (2, False)
    assert "current folder" in done.stderr
