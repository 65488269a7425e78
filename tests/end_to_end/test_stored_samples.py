"""Files as release 1.1 stored them. Never change a sample; add one for each new version of its format.

The samples of settings, evaluation results, training commands, followed checkpoints and the best folder
are tested beside their modules.
"""

import json
import runpy
import shutil
from pathlib import Path

import pytest

import rltui
from rltui.model import Checkpoint, Experiment, Status, Trial
from rltui.sources.continued import PARENT_KEY, ParentRecord, parent_record, recorded_parent
from rltui.userdata.notes import read_notes, write_note
from rltui.userdata.visits import SeenTrial, Visit, last_visit

STORED = Path(__file__).parents[1] / "fixtures" / "stored"
EXPERIMENT = Experiment("exp", "/exp")


def test_notes_of_version_1_are_read_and_added_to(own_home):
    shutil.copytree(STORED / "notes", own_home / "notes")
    write_note(Trial("b", EXPERIMENT), "new")
    assert read_notes(["/exp"]) == ({"/exp::a": "Keep this one. β=0.9", "/exp::b": "new"}, [])


def test_a_visit_of_version_1_is_read(own_home):
    shutil.copytree(STORED / "visits", own_home / "visits")
    trials = {"a": SeenTrial(Status.RUNNING, 3, 1.5), "b": SeenTrial(Status.ERROR, None, None)}
    assert last_visit("/exp") == Visit(1798754400.5, "score", trials)


def test_a_record_of_a_parent_of_version_1_is_read_and_still_written():
    config = json.loads((STORED / "continued-params.json").read_text())
    assert recorded_parent(Trial("b", EXPERIMENT, config=config)) == ParentRecord("exp", "a", 2)
    checkpoint = Checkpoint("/exp/a/checkpoint_000001", 2, "row")
    written = parent_record(Trial("a", EXPERIMENT), checkpoint, "train.py --size 8")
    assert written.items() >= config[PARENT_KEY].items()


def test_a_shipped_folder_of_version_1_plays_with_todays_policy_class(tmp_path):
    pytest.importorskip("onnxruntime")
    folder = shutil.copytree(STORED / "shipped", tmp_path / "policy")
    shutil.copy(Path(rltui.__file__).parent / "evaluation" / "worker" / "shipping" / "policy.py", folder)
    policy = runpy.run_path(str(folder / "policy.py"))["Policy"](agent=None, threads=1)
    policy.reset()
    # It pushes the cart toward the side that the pole falls to.
    assert [policy.act([0, 0, lean, 5 * lean], reward=None) for lean in (-0.1, 0.1)] == [0, 1]
    assert policy.outputs.shape == (2,)
