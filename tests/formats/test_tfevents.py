import itertools
import math
import os
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.formats import tfevents
from rltui.formats.tfevents import GrowingEvents, is_event_file, masked_checksum
from rltui.formats.tfevents_messages import Scalar
from rltui.storage import Stat, Storage, storage_for


class OneFile(Storage):
    def __init__(self, content=b"", remote=False):
        self.content, self.remote, self.reads = content, remote, []

    def stat(self, path):
        return Stat(len(self.content), 0.0, self.content, False)

    def entries(self, folder):
        return []

    def read(self, path, start=0, length=None):
        data = self.content[start : None if length is None else start + length]
        self.reads.append(len(data))
        return data


class Follower:
    def __init__(self, content=b"", remote=False):
        self.file = OneFile(content, remote)
        self.events = GrowingEvents(self.file, "events")
        self.seen = []
        self.show(content)

    def show(self, content):
        self.file.content = content
        if self.events.poll():
            if self.events.restarted:
                self.seen = []
            self.seen += self.events.scalars()
        return self.seen


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def header(length):
    packed = struct.pack("<Q", length)
    return packed + struct.pack("<I", masked_checksum(packed))


def record(event):
    return header(len(event)) + event + struct.pack("<I", masked_checksum(event))


def event(step, *values, wall_time=1.5):
    summary = b"".join(field(1, value) for value in values)
    return record(b"\x09" + struct.pack("<d", wall_time) + b"\x10" + varint(step) + field(5, summary))


def simple(tag, value):
    return field(1, tag.encode()) + b"\x15" + struct.pack("<f", value)


def written(scalars):
    return b"".join(event(s.step, simple(s.tag, s.value), wall_time=s.wall_time) for s in scalars)


def series(count, wall_time=1.5):
    return [Scalar("loss", step, wall_time, step / 2) for step in range(count)]


SCALARS = st.lists(
    st.builds(
        Scalar,
        st.sampled_from(["loss", "a/b", "奖励", "long" * 40]),
        st.integers(-(1 << 63), (1 << 63) - 1),
        st.floats(0, 2e9),
        st.floats(width=32, allow_nan=False),
    ),
    max_size=12,
)


@pytest.mark.slow
def test_reads_what_tensorboardx_writes(tmp_path):
    tensorboardx = pytest.importorskip("tensorboardX")
    with tensorboardx.SummaryWriter(str(tmp_path)) as writer:
        writer.add_scalar("ray/tune/return", 0.0, 0, walltime=10.25)
        writer.add_histogram("lengths", pytest.importorskip("numpy").arange(9), 1)
        writer.add_text("note", "hello", 1)
        writer.add_scalar("ray/tune/return", -2.5, 4_000_000_000, walltime=11.5)
        writer.add_scalar("ray/tune/return", math.nan, 5, walltime=12)
    (name,) = os.listdir(tmp_path)
    path = str(tmp_path / name)
    events = GrowingEvents(storage_for(path), path)
    assert is_event_file(name)
    assert events.poll()
    *numbers, last = events.scalars()
    assert numbers == [("ray/tune/return", 0, 10.25, 0.0), ("ray/tune/return", 4_000_000_000, 11.5, -2.5)]
    assert math.isnan(last.value)
    assert (events.problems, events.poll()) == ([], False)


@pytest.mark.parametrize(
    ("tensor", "value"),
    [
        ({"dtype": "DT_FLOAT", "float_val": [1.5]}, 1.5),
        ({"dtype": "DT_FLOAT", "tensor_content": struct.pack("<f", 2.5), "tensor_shape": {}}, 2.5),
        ({"dtype": "DT_DOUBLE", "double_val": [0.1], "tensor_shape": {"dim": [{"size": 1}]}}, 0.1),
        ({"dtype": "DT_INT32", "int_val": [-7]}, -7),
        ({"dtype": "DT_INT64", "int64_val": [1 << 40]}, 1 << 40),
        ({"dtype": "DT_BOOL", "bool_val": [True]}, 1),
        ({"dtype": "DT_HALF", "half_val": [0x3E00]}, 1.5),
        ({"dtype": "DT_BFLOAT16", "half_val": [0x3FC0]}, 1.5),
        ({"dtype": "DT_FLOAT"}, 0),
        ({"dtype": "DT_FLOAT", "float_val": [1, 2], "tensor_shape": {"dim": [{"size": 2}]}}, None),
        ({"dtype": "DT_STRING", "string_val": [b"text"]}, None),
    ],
)
def test_a_tensor_counts_if_it_is_one_number(tensor, value):
    messages = pytest.importorskip("tensorboardX.proto.event_pb2")
    message = messages.Event(step=3, summary={"value": [{"tag": "t", "tensor": tensor}]})
    follower = Follower(record(message.SerializeToString()))
    assert follower.seen == ([] if value is None else [("t", 3, 0.0, value)])
    assert follower.events.problems == []


def test_another_plugins_tensors_are_no_scalars():
    value = field(1, b"_hparams_/experiment") + field(8, b"\x08\x01" + field(5, struct.pack("<f", 0)))
    first = value + field(9, field(1, field(1, b"hparams")))
    assert Follower(event(0, first) + event(1, value)).seen == []


def test_stopping_early_loses_nothing():
    events = GrowingEvents(OneFile(event(1, simple("a", 1), simple("b", 2)) + written(series(2))), "events")
    seen = []
    while events.poll():
        seen += itertools.islice(events.scalars(), 1)
    assert [scalar.tag for scalar in seen] == ["a", "b", "loss", "loss"]


@pytest.mark.parametrize("remote", [False, True])
def test_a_rewrite_cut_at_any_byte_keeps_what_was_read(remote):
    follower, longer = Follower(written(series(3)), remote), written(series(5))
    for cut in range(len(longer) + 1):
        assert len(follower.show(longer[:cut])) >= 3
        assert not follower.events.restarted
    assert (follower.seen, follower.events.problems) == (series(5), [])


@given(SCALARS, SCALARS, st.lists(st.integers(0, 900)), st.booleans())
def test_any_history_ends_as_one_whole_read(before, after, cuts, remote):
    before = [scalar._replace(wall_time=-1.0) for scalar in before]
    after = [*series(6), *after]
    follower = Follower(written(before), remote)
    for cut in cuts:
        follower.show(written(after)[:cut])
    assert follower.show(written(after)) == after


def test_a_file_replaced_between_poll_and_read_starts_over():
    follower = Follower(written(series(2)))
    follower.file.content = written(series(3))
    assert follower.events.poll()
    follower.file.content = written(series(4, wall_time=9))
    assert list(follower.events.scalars()) == []
    assert follower.show(follower.file.content) == series(4, wall_time=9)


def test_any_damaged_byte_costs_one_record():
    content, each = written(series(3)), len(written(series(1)))
    for at in range(each, 2 * each):
        follower = Follower(content[:at] + bytes([content[at] ^ 0x41]) + content[at + 1 :])
        assert follower.seen == series(3)[::2]
        (problem,) = follower.events.problems
        assert f"damaged in 1 place, first at byte {each}" in problem.cause


@given(st.binary(min_size=1, max_size=80), st.integers(0, 200), st.lists(st.integers(0, 600)))
def test_damage_reads_the_same_in_any_steps(junk, at, cuts):
    sound = written(series(12))
    content = sound[:at] + junk + sound[at:]
    follower, whole = Follower(), Follower(content)
    for cut in sorted(cuts):
        follower.show(content[:cut])
    assert follower.show(content) == whole.seen
    assert follower.events.problems == whole.events.problems != []
    assert len(whole.seen) >= 11


@pytest.mark.parametrize("step", [1, 2, 3, 5])
def test_the_record_after_damage_is_found_though_it_arrives_byte_by_byte(step):
    content, follower = b"\xfd" * 30 + written(series(2)), Follower()
    for cut in range(0, len(content) + step, step):
        follower.show(content[:cut])
    assert follower.seen == series(2)
    assert "damaged in 1 place" in follower.events.problems[0].cause


def test_zeros_that_turn_into_records_are_read():
    content, each = written(series(3)), len(written(series(1)))
    follower = Follower(content[:each] + bytes(each) + content[2 * each :], remote=True)
    assert (follower.show(content), follower.events.problems) == (series(3), [])


def test_another_kind_of_file_is_named():
    (problem,) = Follower(b"version https://git-lfs.github.com/spec/v1\n").events.problems
    assert "no TensorBoard records" in problem.cause


def test_records_may_span_chunks():
    image = event(0, field(1, b"image") + field(4, bytes(3 * Storage.chunk_bytes)))
    assert Follower(written(series(9000)) + image + written(series(2))).seen == series(9000) + series(2)


def test_an_oversized_record_is_skipped_unread():
    size = tfevents.RECORD_LIMIT + 1
    follower = Follower(written(series(1)) + header(size) + bytes(size + 4) + written(series(2)))
    assert follower.seen == series(1) + series(2)
    assert "Skipped 1 record larger than 64 MiB" in follower.events.problems[0].cause
    assert sum(follower.file.reads) < 1 << 20


def test_following_a_remote_file_reads_only_what_is_new():
    follower = Follower(written(series(100)), remote=True)
    follower.file.reads.clear()
    assert follower.show(written(series(101))) == series(101)
    assert follower.file.reads == [4, len(written(series(1))) + 4]
