"""A checkpoint that is reported without any metric."""

import pytest

from tests.sources.ray_tune.limits import ALL_LARGE, ALL_SMALL, run_with
from tests.support import ask, case, row, write_rows, write_state


@pytest.mark.parametrize("limits", [ALL_SMALL, ALL_LARGE])
def test_a_final_save_has_the_score_before_it_and_says_so(limits):
    done = run_with(limits, "best", case("final-save-without-metrics") / "exp")
    assert "ab12c_00001" in done.stdout
    assert "eval-logloss 0.1 " in done.stderr
    assert "its score is that of the result just before, at iteration 2" in done.stderr


@pytest.mark.parametrize(
    ("status", "save", "later", "value"),
    [
        ("TERMINATED", {}, [], 1),
        ("RUNNING", {}, [], None),
        ("TERMINATED", {}, [row(3, loss=5)], None),
        ("TERMINATED", {"iterations_since_restore": 1}, [], None),
        ("TERMINATED", {"accuracy": 0.5}, [], None),
        ("TERMINATED", {"training_iteration": 7}, [], None),
    ],
)
def test_no_other_save_borrows_a_score(tmp_path, status, save, later, value):
    rows = [row(1, loss=1), row(2, checkpoint_dir_name="checkpoint_000000") | save, *later]
    write_rows(tmp_path / "a", rows, [0])
    write_state(tmp_path, {"a": status})
    assert [c["value"] for c in ask("checkpoints", tmp_path, "-m", "loss")["checkpoints"]] == [value]
