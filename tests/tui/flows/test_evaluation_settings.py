import shlex

import pytest

from rltui.model.errors import UsageError
from rltui.tui.flows.evaluation_settings import parse_imports


def test_windows_paths_keep_their_backslashes_also_when_edited_again():
    names = parse_imports(r'C:\work\train.py "D:\my envs\grid.py" \\server\share\a#1.py envs', windows=True)
    assert names == (r"C:\work\train.py", r"D:\my envs\grid.py", r"\\server\share\a#1.py", "envs")
    assert parse_imports(shlex.join(names), windows=True) == names


def test_elsewhere_a_backslash_escapes_as_in_a_shell():
    assert parse_imports(r"my\ envs.py other", windows=False) == ("my envs.py", "other")


def test_an_open_quote_is_refused():
    with pytest.raises(UsageError, match="quotation"):
        parse_imports('"train.py')
