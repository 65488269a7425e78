"""Compares the screens, as plain text, with tests/tui/snapshots/.

After a change that is meant to show, rewrite those files and review their diff:

    UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py
"""

import asyncio
import math
import os
import random
import re
import shutil
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from textual.color import Color

from rltui.tui.actions import ACTIONS, TABS
from tests.support import copy_of, real, scenario, set_times, write_trial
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


def copied(source):
    return lambda folder: [Path(shutil.copytree(source(), folder / source().name))]


def ppo_with_output(folder):
    experiment = copy_of("ppo_cartpole", folder)
    for trial in experiment.glob("PPO_*"):
        (trial / "stdout").write_text("".join(f"episode {at} ended\n" for at in range(60)))
        (trial / "stderr").write_text("\x1b[33mUserWarning: the reward is NaN\x1b[0m\n\r 10%|#\r 20%|##")
    return [experiment]


def two_experiments(folder):
    return [
        Path(shutil.copytree(scenario("reach") / name, folder / name)) for name in ("reach_w1", "reach_w2")
    ]


def thousand_trials(folder):
    rng = random.Random(0)
    for at in range(1000):
        config = {"lr": round(10 ** rng.uniform(-4, -1), 6), "width": rng.choice([16, 64, 256])}
        top = 1 - abs(math.log10(config["lr"]) + 2.5) / 3 - 4 / config["width"] + rng.gauss(0, 0.03)
        scores = [round(top * (1 - 0.6**step), 4) for step in range(1, 7)]
        write_trial(folder / "thousand", f"t{at:03}", scores, saved=at < 5, config=config)
    return [folder / "thousand"]


RUNS = {
    "ppo": ppo_with_output,
    "reach": copied(lambda: scenario("reach") / "reach_w1"),
    "two": two_experiments,
    "asha": copied(lambda: scenario("asha_optuna")),
    "multi": copied(lambda: scenario("multi")),
    "pbt": copied(lambda: real("pbt")),
    "agents": copied(lambda: real("multi_agent")),
    "thousand": thousand_trials,
}
SMALL, MEDIUM, LARGE = (80, 24), (120, 35), (200, 55)
STILL_SECONDS = 1.5
BRAILLE = "[\u2801-\u28ff]"


class Snapshot:
    """A file of named screens."""

    def __init__(self, name, size, tui, folder):
        self._path = Path(__file__).with_name("snapshots") / f"{name}-{size[0]}x{size[1]}.txt"
        self._tui, self._folder = tui, folder
        if os.environ.get("UPDATE_SNAPSHOTS"):
            self._path.write_text("")

    def screen(self):
        return self._tui.text().replace(self._folder, "/tmp/snapshot-dir") + "\n"

    async def check(self, name):
        if os.environ.get("UPDATE_SNAPSHOTS"):
            shown = None
            while shown != (shown := self.screen()):  # charts, sizes and comparisons come from threads
                await asyncio.sleep(STILL_SECONDS)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"### {name}\n{shown}")
        expected = self._path.read_text(encoding="utf-8").split(f"### {name}\n")[1].split("### ")[0]
        with suppress(AssertionError):  # the assertion below shows a better diff
            await self._tui.until(lambda: self.screen() == expected, 20)
        assert self.screen() == expected, name


def size_id(size):
    return f"{size[0]}x{size[1]}"


@pytest.mark.slow
@pytest.mark.parametrize("size", [SMALL, MEDIUM, LARGE], ids=size_id)
@pytest.mark.parametrize("run", RUNS)
async def test_the_screens_look_like_their_snapshots(frozen_folder, run, size):
    """Check the first screen at each size, and every other at the smallest, where room is tightest."""
    paths = RUNS[run](Path(frozen_folder))
    set_times(Path(frozen_folder), NOW - 7200)
    async with opened(*paths, size=size, wait=False) as tui:
        session, snapshot = tui.main.session, Snapshot(run, size, tui, frozen_folder)
        await tui.until(lambda: session.picked is session.view and session.memory is not None, 60)
        await snapshot.check("trials")
        for tab in TABS[1:] if size == SMALL or (run, size) == ("reach", LARGE) else ():
            await tui.press(ACTIONS[tab].keys)
            seen = set()
            while (name := f"compare: {tui.main.tab.view}" if tab == "compare" else tab) not in seen:
                seen.add(name)
                await snapshot.check(name)
                await tui.press("v")


@pytest.mark.slow
@pytest.mark.parametrize("size", [SMALL, MEDIUM], ids=size_id)
async def test_the_overview_looks_like_its_snapshot(frozen_folder, size):
    root = Path(frozen_folder)
    for age, run in enumerate(("reach", "asha", "multi", "pbt"), 2):
        set_times(RUNS[run](root)[0], NOW - 3600 * age)
    async with opened(root, size=size, wait=False) as tui:
        await Snapshot("overview", size, tui, frozen_folder).check("overview")


@pytest.mark.slow
@pytest.mark.parametrize(
    "look", [{}, {"COLORFGBG": "0;15"}, {"NO_COLOR": "1"}], ids=["dark", "light", "plain"]
)
async def test_the_chosen_curve_stands_out_from_the_faint_ones(monkeypatch, look):
    for name in ("NO_COLOR", "COLORFGBG"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"COLORTERM": "truecolor", **look}.items():
        monkeypatch.setenv(name, value)
    async with opened(scenario("reach") / "reach_w1", size=MEDIUM) as tui:
        await tui.sees("b eval")
        pane = tui.main.tab.query_one("#main")

        def contrasts(wanted):
            parts = (part for line in pane.render_lines(pane.outer_size.region) for part in line)
            styles = (part.style for part in parts if re.search(wanted, part.text))
            return [abs(brightness(style.color) - brightness(style.bgcolor)) for style in styles]

        (chosen,) = contrasts("━a")
        await tui.until(lambda: 0.15 < min(contrasts(BRAILLE)) < 0.6 * chosen)
        assert chosen in contrasts(BRAILLE)


def brightness(colour):
    return Color.from_rich_color(colour).brightness
