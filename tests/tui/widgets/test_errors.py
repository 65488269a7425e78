import pytest

from rltui.query import diagnosis, memory
from rltui.query.logs import LogFinder
from rltui.tui.flows import tables
from rltui.tui.state import view
from rltui.tui.state.session import Session
from rltui.tui.tabs.doctor import DoctorTab
from rltui.tui.tabs.trials import TrialsTab
from rltui.userdata.debug_log import log_path
from rltui.views.chart import layout
from rltui.views.panels import comparison
from tests.support import real, write_trial
from tests.tui.driving import opened


def broken(*_args, **_options):
    raise ZeroDivisionError("on purpose")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "name", "keys"),
    [
        pytest.param(TrialsTab, "action_mark", ["space"], id="action"),
        pytest.param(tables, "edit_filter", ["slash"], id="flow"),
        pytest.param(view, "pick_checkpoint", ["b"], id="thread of a flow"),
        pytest.param(LogFinder, "find", ["6"], id="job"),
        pytest.param(comparison, "compare", ["4"], id="comparison"),
        pytest.param(DoctorTab, "update", ["5"], id="tab"),
        pytest.param(Session, "save", ["x"], id="callback"),
        pytest.param(layout, "draw", [], id="drawing"),
        pytest.param(diagnosis, "findings_for", ["5"], id="doctor"),
    ],
)
async def test_an_exception_is_shown_and_logged_and_the_rest_goes_on(
    tmp_path, monkeypatch, owner, name, keys
):
    write_trial(tmp_path, "a", [1, 9])
    write_trial(tmp_path, "b", [3, 4])
    monkeypatch.setattr(owner, name, broken)
    async with opened(tmp_path, size=(200, 40), faults=True) as tui:
        await tui.press(*keys)
        await tui.sees(
            f"ZeroDivisionError: on purpose. This is a bug in rltui. The traceback is in {log_path()}"
        )
        assert "in broken" in log_path().read_text()
        await tui.press("1", "j")
        assert tui.main.session.trial.id == "b"


async def test_the_findings_show_although_the_memory_plan_fails(monkeypatch):
    monkeypatch.setattr(memory, "plan_memory", broken)
    async with opened(real("custom_env"), faults=True) as tui:
        await tui.press("5")
        await tui.sees("RLlib cannot find the env")
        await tui.sees("The doctor failed")
