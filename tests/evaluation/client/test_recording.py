import pytest

from rltui.evaluation.client.recording import EpisodeRecording, Frame
from rltui.model.errors import WriteError
from tests.evaluation.support import contents, rltui_eval
from tests.support import write_trial


def test_a_gif_is_not_saved_inside_a_checkpoint(tmp_path):
    write_trial(tmp_path, "a", [1])
    before = contents(tmp_path)
    recording = EpisodeRecording((Frame(0, 0.0, 0.02, "text"),))
    with pytest.raises(WriteError, match="checkpoint"):
        recording.save_gif(next(tmp_path.glob("a/checkpoint_*")) / "episode.gif")
    assert contents(tmp_path) == before


@pytest.mark.ray
def test_a_checkpoint_outside_any_experiment_is_played_and_recorded(saved, tmp_path):
    pytest.importorskip("pygame")
    path = saved("weak")
    process = rltui_eval(path, "--record", tmp_path / "episode.gif")
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    assert "scores 15.05 (95% interval" in out
    assert "runs code from it" in errors
    assert (tmp_path / "episode.gif").read_bytes().startswith(b"GIF89a")
    again = rltui_eval(path).communicate()[1]
    assert "runs code from it" not in again
    assert "Reused 20 of 20 episodes" in again
