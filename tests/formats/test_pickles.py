import contextlib
import os
import pickle
import pickletools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.formats.pickle_check import is_within_bounds
from rltui.formats.pickles import load_inert
from tests.support import real, real_experiments

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.just("r" * 300),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=10,
)


@given(PLAIN, st.integers(0, 5))
def test_plain_values_come_back_in_every_protocol(value, protocol):
    assert load_inert(pickle.dumps(value, protocol)) == value


@pytest.mark.parametrize("protocol", range(6))
def test_a_large_memo_is_no_damage(protocol):
    value = [[at] for at in range(70_000 if protocol else 500)] * 2
    assert load_inert(pickle.dumps(value, protocol)) == value


def test_strings_of_every_short_length_are_skipped_whole():
    # "r" is also the opcode that the check looks for.
    values = [value for size in range(300) for value in ("r" * size, b"r" * size, 1 << 8 * size)]
    assert load_inert(pickle.dumps(values, 5)) == values


def test_numpy_scalars_become_numbers():
    values = [np.float32(1.5), np.float64(2.25), np.int64(-3), np.float32(4), np.bool_(True)]
    assert load_inert(pickle.dumps(values, 5)) == [1.5, 2.25, -3, 4, True]


def test_nothing_that_a_pickle_names_is_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    assert load_inert(pickle.dumps(MakesAFolder())).args == (str(tmp_path / "made"),)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "data", [b"Nr\x00\x00\x00\x04.", b"Np99999999\n.", b"\x96\xff\xff\xff\xff\0\0\0\0.", b"", b"N", b"\xff."]
)
def test_a_wild_index_or_length_is_refused_before_it_is_used(data):
    assert not is_within_bounds(data)
    with pytest.raises(ValueError, match="the pickle is"):
        load_inert(data)


def test_every_real_pickle_passes_the_check():
    found = [path.read_bytes() for path in real_experiments().rglob("*.pkl") if path.stat().st_size > 20]
    assert len(found) > 50
    assert all(is_within_bounds(data) for data in found if data.startswith(b"\x80") and data.endswith(b"."))


def test_a_damaged_opcode_takes_little_memory():
    data = (real("pbt") / "tuner.pkl").read_bytes()
    tracemalloc.start()
    try:
        for _, _, at in list(pickletools.genops(data))[::7]:
            with contextlib.suppress(ValueError):
                load_inert(data[:at] + b"r" + data[at + 1 :])
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "change", [b"}Vname\nVforged\nsb", b"(N}Vname\nVforged\nstb", b"Vname\nVforged\ns", b"Na"]
)
def test_one_pickle_cannot_change_the_stand_ins_of_the_next(change):
    with pytest.raises(ValueError, match="the pickle is"):
        load_inert(b"cray.tune\nCheckpoint\n" + change + b".")
    assert vars(made := load_inert(b"cray.tune\nCheckpoint\n)R.")) == {"args": ()}
    assert made.name == "ray.tune.Checkpoint"
