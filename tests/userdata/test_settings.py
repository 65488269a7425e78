import json
from pathlib import Path

import pytest

from rltui.userdata.settings import SettingsFile, TuiSettings

SAMPLE = Path(__file__).parents[1] / "fixtures" / "stored" / "settings-v1.json"


def stored(content):
    file = SettingsFile(["/runs/exp"])
    file.path.parent.mkdir(parents=True)
    file.path.write_bytes(content)
    return file


def test_version_1_opens_whole_from_where_it_was_put():
    file = stored(SAMPLE.read_bytes())
    expected = json.loads(SAMPLE.read_text())
    del expected["version"], expected["paths"]
    settings = file.load()
    assert json.loads(json.dumps({name: getattr(settings, name) for name in expected})) == expected
    assert file.path.name == "2c2c4e31354d966c6348788e.json"


def test_two_rltuis_keep_each_others_changes():
    first, second = SettingsFile(["/runs/exp"]), SettingsFile(["/runs/exp"])
    first.load(), second.load()
    first.save({"theme": "light"})
    second.save({"marks": ("a",)})
    assert first.load() == TuiSettings(theme="light", marks=("a",))


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b"{}", b'{"version": 1, "marks": 3}', b'{"version": 1, "smoothing": 7}', b"\xff\x00"],
)
def test_a_damaged_file_is_set_aside_and_never_overwritten(content):
    file = stored(content)
    assert file.load() == TuiSettings()
    file.save({"theme": "dark"})
    (aside,) = file.path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == content
    assert str(aside) in file.message
    assert file.load().theme == "dark"


def test_a_newer_version_is_left_alone():
    file = stored(b'{"version": 2, "theme": 5}')
    assert file.load() == TuiSettings()
    file.save({"theme": "dark"})
    assert file.path.read_bytes() == b'{"version": 2, "theme": 5}'
    assert "newer" in file.message
