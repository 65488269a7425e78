from pathlib import Path

from rltui.tui.actions import ACTIONS


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "tui.md").read_text()
    assert [one for one in ACTIONS.values() if f"| `{one.shown}` | {one.help} |" not in manual] == []
