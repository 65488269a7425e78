"""Compares each tab, as plain text, with tests/tui/snapshots/.

After a change that is meant to show, rewrite those files and review their diff:

    UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py
"""

import asyncio
import os
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from rltui.tui.actions import ACTIONS, TABS
from tests.support import copy_of, set_times
from tests.tui.driving import opened

NOW = 1_900_000_000


@pytest.fixture
def frozen_folder(monkeypatch):
    """Stop the clock, fix the time zone, and yield a folder whose path has the same length everywhere."""
    with monkeypatch.context() as patch, tempfile.TemporaryDirectory(prefix="snap", dir="/tmp") as folder:
        patch.setattr(time, "time", lambda: NOW)
        patch.setenv("TZ", "UTC")
        patch.setenv("RAY_TMPDIR", folder)
        patch.setattr(socket, "gethostname", lambda: "laptop")
        for name in ("NO_COLOR", "COLORFGBG"):
            patch.delenv(name, raising=False)
        time.tzset()
        yield folder
    time.tzset()


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (170, 50)], ids="{0[0]}x{0[1]}".format)
@pytest.mark.parametrize("tab", TABS)
async def test_a_tab_looks_like_its_snapshot(frozen_folder, tab, size):
    experiment = copy_of("ppo_cartpole", Path(frozen_folder))
    for trial in experiment.glob("PPO_*") if tab == "logs" else ():
        (trial / "stdout").write_text("".join(f"episode {at} ended\n" for at in range(60)))
        (trial / "stderr").write_text("\x1b[33mUserWarning: the reward is NaN\x1b[0m\n\r 10%|#\r 20%|##")
    set_times(experiment, NOW - 7200)
    snapshot = Path(__file__).with_name("snapshots") / f"{tab}-{size[0]}x{size[1]}.txt"
    async with opened(experiment, size=size) as tui:

        def screen():
            return tui.text().replace(frozen_folder, "/tmp/snapshot-dir") + "\n"

        await tui.until(lambda: tui.main.session.picked.best_path and tui.main.session.memory is not None)
        await tui.press(ACTIONS[tab].keys)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await asyncio.sleep(2)  # for sizes and the comparison, which come from threads
            snapshot.write_text(screen(), encoding="utf-8")
        expected = snapshot.read_text(encoding="utf-8")
        with suppress(AssertionError):  # the assertion below shows a better diff
            await tui.until(lambda: screen() == expected)
        assert screen() == expected
