import shutil

from rltui.model import Experiment
from rltui.userdata.scripts import Remembered, remember_script, remembered_script
from tests.evaluation.support import HERE

RUN = Experiment("exp", "/lab/results/exp", started=5.0)
DRIVER = Remembered(["/lab/.venv/bin/python", "train.py", "--size", "8"], "/lab", from_driver=True)


def test_the_first_stored_format_is_still_read(own_home):
    shutil.copytree(HERE.parent / "fixtures" / "stored" / "scripts", own_home / "scripts")
    assert remembered_script(RUN) == DRIVER


def test_a_given_script_does_not_replace_the_drivers():
    remember_script(RUN, DRIVER)
    remember_script(RUN, Remembered(["other.py"], "/lab", from_driver=False))
    assert remembered_script(RUN) == DRIVER


def test_a_later_run_in_the_same_folder_and_a_damaged_file_have_none(own_home):
    remember_script(RUN, DRIVER)
    assert remembered_script(Experiment("exp", RUN.path, started=9.0)) is None
    next((own_home / "scripts").iterdir()).write_text('{"version": 1')
    assert remembered_script(RUN) is None
