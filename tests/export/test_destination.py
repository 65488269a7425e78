import errno
import os
import tempfile

import pytest

from rltui.export.destination import check_destination, writing
from rltui.model.errors import WriteError

FILES = {
    "exp/experiment_state-1.json": "{}",
    "exp/A/result.json": '{"checkpoint_dir_name": "epoch=5"}',
    "exp/A/progress.csv": "score",
    "exp/A/epoch=5/model.pt": "",
    "exp/A/checkpoint_000001/policies/state.pkl": "",
    "exp/A/plots/curve.png": "",
    "exp/starting/params.json": "{}",
    "stateless/A/result.json": "",
    "stateless/A/params.json": "",
    "lone/progress.csv": "score",
    "saved/rllib_checkpoint.json": "{}",
    "elsewhere/trial/result.json": "",
    "elsewhere/store/model.pt": "",
    "ding/total_config.py": "",
    "ding/ckpt/ckpt_best.pth.tar": "",
    "ding/log/evaluator/evaluator_logger.txt": "",
    "reports/progress.csv": "experiment,trial,superseded,score",
    "reports/checkpoint_000001/model.pt": "",
}
LINKS = {
    "shortcut": "exp/A",
    "alias.csv": "exp/A/progress.csv",
    "best": "exp/A/checkpoint_000001",
    "exp/moved": "elsewhere/trial",
    "exp/A/checkpoint_000002": "elsewhere/store",
}


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    root = tmp_path_factory.mktemp("disk")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name, target in LINKS.items():
        (root / name).symlink_to(root / target)
    return root


@pytest.mark.parametrize(
    "name",
    """
    exp/A/progress.csv exp/A/Progress.CSV exp/A/params.pkl exp/A/events.out.tfevents.1 exp/A/stdout
    exp/A/error.txt/x.csv exp/starting/progress.csv exp/new/progress.csv exp/progress.csv exp/tuner.pkl
    exp/experiment_state-2.json exp/searcher-state-1.pkl exp/moved exp/checkpoint_000001
    exp/new/checkpoint_000001 exp/A/checkpoint_000009 exp/A/checkpoint_000009/x.csv exp/A/checkpoint_000002
    stateless/progress.csv stateless/new/progress.csv lone/progress.csv shortcut/result.json alias.csv
    ding/total_config.py ding/console.log ding/ckpt/new.pth.tar ding/log/evaluator/evaluator_logger.txt
    ding/log/serial/events.out.tfevents.1
    """.split(),  # noqa: SIM905
)
def test_a_file_of_an_experiment_is_refused(disk, name):
    with pytest.raises(WriteError, match="never changes"):
        check_destination(disk / name)


@pytest.mark.parametrize(
    "folder",
    """
    exp/A/checkpoint_000001 exp/A/checkpoint_000001/policies/new exp/A/checkpoint_000002 exp/A/epoch=5
    best best/policies saved
    """.split(),  # noqa: SIM905
)
def test_nothing_goes_into_a_checkpoint(disk, folder):
    with pytest.raises(WriteError, match="within the checkpoint"):
        check_destination(disk / folder / "history.csv", follow_link=False)


@pytest.mark.parametrize(
    "name",
    """
    exp/best exp/history.csv exp/A/history.csv exp/A/best exp/A/plots/table.csv exp/exports/best best
    reports/progress.csv reports/checkpoint_000002 new/progress.csv ding/history.csv ding/best.pth.tar
    """.split(),  # noqa: SIM905
)
def test_a_harmless_place_is_allowed(disk, name):
    assert check_destination(disk / name, follow_link=False) == str(disk / name)


@pytest.mark.parametrize(
    ("failure", "raised", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), WriteError, "No space left"),
        (KeyboardInterrupt(), KeyboardInterrupt, "was not written"),
    ],
)
@pytest.mark.parametrize("name", ["old.csv", "new/deeper/out.csv"])
def test_a_failure_leaves_the_folder_as_it_was(tmp_path, name, failure, raised, message):
    (tmp_path / "old.csv").write_text("old")

    def write_half():
        with writing(tmp_path / name) as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(raised, match=message):
        write_half()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "old"}


def test_stray_files_in_the_temporary_folder_do_not_block_a_download(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("tuner.pkl", "rllib_checkpoint.json"):
        (tmp_path / name).touch()
    for name in ("params.pkl", "checkpoint_000001"):
        assert check_destination(tmp_path / "download" / name) == str(tmp_path / "download" / name)


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(WriteError, match="pipe"), writing(tmp_path / "pipe.csv"):
        pass
    assert (tmp_path / "pipe.csv").is_fifo()
