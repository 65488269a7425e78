import csv
import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.export.history import history_frame, write_history
from rltui.model.errors import UsageError, WriteError
from rltui.model.experiment import Experiment, Trial
from rltui.model.history import HistoryBuilder, history_of
from rltui.model.row import Row
from tests.support import refusal, write_trial

EXPERIMENT = Experiment("exp", "/runs/exp")


def trial(name, rows, **fields):
    return Trial(name, EXPERIMENT, history=history_of([Row.of(row) for row in rows]), **fields)


@pytest.fixture
def trials():
    retried = [{"training_iteration": i, "score": s} for i, s in [(1, -1.5), (2, 2), (2, 3), (3, math.inf)]]
    return [
        trial(
            "a",
            retried,
            params={"lr": 0.2, "net": [8, 8]},
            configs=((0, {"lr": 0.1}), (2, {"lr": 0.2})),
        ),
        trial("pending", [], params={"lr": 0.3, "net": "big"}),
        trial("b", [{"training_iteration": 1, "trial": 7, "note": "=1+1\ud800"}], params={"lr": 1}),
    ]


def test_superseded_rows_stay_and_are_labelled(trials):
    frame = history_frame(trials)
    assert list(frame.columns) == [
        *("experiment", "trial", "superseded"),
        *("training_iteration", "score", "result/trial", "note"),
    ]
    assert frame["trial"].tolist() == ["a"] * 4 + ["b"]
    assert frame["superseded"].tolist() == [False, True, False, False, False]
    assert frame["score"].tolist()[:4] == [-1.5, 2, 3, math.inf]


@given(st.lists(st.lists(st.dictionaries(st.sampled_from("abcd"), st.floats(allow_nan=False)), max_size=6)))
def test_the_frame_holds_exactly_the_rows(histories):
    frame = history_frame([trial(str(at), rows) for at, rows in enumerate(histories)])
    metrics = frame.drop(columns=["experiment", "trial", "superseded"])
    found = [{k: v for k, v in metrics.iloc[at].items() if v == v} for at in range(len(frame))]
    assert found == [row for rows in histories for row in rows]


def test_later_rows_are_left_out_and_the_builder_can_still_grow():
    builder = HistoryBuilder()
    for at in range(4500):
        builder.append(Row.of({"x": at, "word": str(at)}))
    early = Trial("a", EXPERIMENT, history=builder.history())
    builder.append(Row.of({"x": -1, "word": ""}))
    frame = history_frame([early])
    builder.append(Row.of({"x": -2, "word": ""}))
    assert frame["x"].tolist() == list(range(4500))
    assert frame["word"].tolist() == [str(at) for at in range(4500)]


def test_csv_has_the_parameters_in_force_and_no_formula(trials, tmp_path):
    assert write_history(trials, tmp_path / "out.csv") == 5
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["config/lr"] for row in rows] == ["0.1", "0.1", "0.2", "0.2", "1"]
    assert [row["score"] for row in rows] == ["-1.5", "2", "3", "inf", ""]
    assert rows[0]["config/net"] == "[8, 8]"
    assert rows[4]["note"] == "'=1+1\\ud800"


def test_jsonl_is_strict(trials, tmp_path):
    write_history(trials, tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    rows = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert [row["score"] for row in rows] == [-1.5, 2, 3, None, None]
    assert rows[1]["superseded"] is True


def test_parquet_keeps_types(trials, tmp_path):
    pytest.importorskip("pyarrow")
    write_history(trials, tmp_path / "out.parquet")
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame["config/lr"].tolist() == [0.1, 0.1, 0.2, 0.2, 1]
    assert frame["score"][3] == math.inf


def test_a_failed_write_leaves_nothing(trials, tmp_path):
    (tmp_path / "out.csv").mkdir()
    with pytest.raises(WriteError, match=r"out\.csv"):
        write_history(trials, tmp_path / "out.csv")
    with pytest.raises(UsageError, match=r"\.jsonl"):
        write_history(trials, tmp_path / "out.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_it_never_writes_over_what_it_reads(tmp_path):
    folder = write_trial(tmp_path / "exp", "a", [1, 2])
    rows = "training_iteration,score\n1,1\n"
    for source, file in [(folder.parent, folder / "progress.csv"), (tmp_path / "my.csv",) * 2]:
        file.write_text(rows)
        assert "never changes" in refusal(2, "export", source, "-o", file)
        assert file.read_text() == rows
