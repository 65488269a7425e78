import csv
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rltui.export.tables import csv_text, markdown_text, strict_json
from rltui.model.experiment import Status
from rltui.model.text import printable


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (-3, "-3"),
        (-0.1234567890123, "-0.1234567890123"),
        (np.float64(-2.5), "-2.5"),
        ("-1.5e-3", "-1.5e-3"),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-1+2", "'-1+2"),
        ("\t=1", "\\t=1"),
        ("\x1b[31mred", "\\x1b[31mred"),
        ('a,"b"', 'a,"b"'),
        (None, ""),
        (math.nan, ""),
        (Status.ERROR, "ERROR"),
        ([64, "x"], '[64, "x"]'),
    ],
)
def test_csv_cells(value, cell):
    assert list(csv.reader(csv_text(["=a", "b"], [[value, 1]]).splitlines())) == [["'=a", "b"], [cell, "1"]]


def test_markdown_lines_up():
    assert markdown_text(["trial_id", "value"], [["a", -1.23456], ["試験", None]]).splitlines() == [
        "| trial_id |  value |",
        "| -------- | -----: |",
        "| a        | -1.235 |",
        "| 試験     |        |",
    ]


@given(st.text("ab_*`[]()<>|\\~&#!;\n", min_size=1))
def test_markdown_renders_as_the_text_itself(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown_text(["h"], [[text]]))
    _, cell = [token for token in tokens if token.type == "inline"]
    assert [(child.type, child.content) for child in cell.children] == [("text", printable(text))]


def test_json_is_strict():
    value = {"a": [math.nan, -math.inf, np.float32("inf"), np.int64(2)], 3: (Status.ERROR, True)}
    assert json.loads(strict_json(value)) == {"a": [None, None, None, 2], "3": ["ERROR", True]}
