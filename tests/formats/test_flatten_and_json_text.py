"""The quick ways to parse and flatten a row, against the plain ones."""

import json
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from rltui.formats.flatten import Flattener
from rltui.formats.json_text import RepeatedField

KEYS = st.sampled_from(["a", "b", "config"])
LEAVES = st.sampled_from([1, 2.5, True, None, "text", "null", '"config": {}', [], [1, 2], math.inf])
VALUES = st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner, max_size=2), max_leaves=4)
TREES = st.lists(st.dictionaries(KEYS, VALUES, max_size=3), min_size=2, max_size=12)


def walked(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from walked(value, f"{prefix}{key}/")
        elif isinstance(value, list):
            yield f"{prefix}{key}/count", float(len(value))
        elif value == "null":
            yield prefix + key, math.nan
        else:
            yield prefix + key, float(value) if isinstance(value, (int, float)) else value


@settings(max_examples=150)
@given(TREES)
def test_plans_give_what_a_walk_gives(trees):
    flattener = Flattener()
    for tree in trees * 2:
        row = flattener.flatten(tree)
        found = {**row, **{name: row.text(name) for name in row.shape.text_names}}
        assert repr(sorted(found.items())) == repr(sorted(walked(tree)))


@settings(max_examples=150)
@given(TREES, st.sampled_from([(", ", ": "), (",", ":"), (" , ", " : ")]))
def test_a_repeated_field_is_skipped_without_changing_the_result(trees, separators):
    parser = RepeatedField("config")
    for tree in (tree for one in trees for tree in (one, {"b": one}, one, {**one, "a": 7})):
        parsed = parser.parse_without(json.dumps(tree, separators=separators).encode())
        assert parsed == {key: value for key, value in tree.items() if key != "config"}
        assert "config" not in tree or parser.value == tree["config"]
