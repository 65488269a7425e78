"""Makes screenshots/ from the real app, in tmux, on the demo's run. Needs tmux, DejaVu Sans Mono and Ray."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from rltui.demo.recording import SUPERVISED
from rltui.demo.replay import replaying, unpack
from scripts.screenshots.painting import paint
from tests.terminal import Terminal

OUT = Path(__file__).parents[2] / "screenshots"
SIZE, WIDE = (124, 32), (160, 42)


def picture(terminal):
    return paint(terminal.capture("-e", "-N"), *terminal.size)


def save(terminal, name):
    time.sleep(1)
    picture(terminal).save(OUT / f"{name}.png", optimize=True)


def opened(path, home, size=SIZE):
    terminal = Terminal([sys.executable, "-m", "rltui", path], size, RLTUI_HOME=home, COLORTERM="truecolor")
    terminal.wait_for("┤")
    return terminal


def stills(work):
    with opened(unpack(work / "live", 0.68), work / "home-live", WIDE) as terminal:
        terminal.wait_for("Doctor (")
        save(terminal, "dashboard")
    with opened(unpack(work / "tune", 0.8, SUPERVISED), work / "home-tune", WIDE) as terminal:
        terminal.wait_for("rung")
        save(terminal, "asha")
    path = unpack(work / "ray_results")
    with opened(path, work / "home") as terminal:
        terminal.press("b")
        save(terminal, "checkpoints")
        terminal.press("E")
        terminal.wait_for("d details", seconds=600)
        save(terminal, "race")
        terminal.press("Escape")
        terminal.wait_for("highest played")
        terminal.press("4")
        terminal.wait_for("IQM")
        save(terminal, "compare")
        terminal.press("5")
        save(terminal, "doctor")


def recording(work):
    frames = []

    def film(seconds):
        for _ in range(int(seconds * 4)):
            started = time.monotonic()
            frames.append(terminal.capture("-e", "-N"))
            time.sleep(max(0.25 - (time.monotonic() - started), 0))

    with replaying(work / "replay") as path, opened(path, work / "home-replay", (124, 34)) as terminal:
        film(3)
        for key, seconds in [("j", 1), ("Space", 0.5), ("j", 1), ("j", 2), ("b", 3), ("Enter", 3)]:
            terminal.press(key)
            film(seconds)
    first, *rest = (paint(frame, *terminal.size).quantize(128) for frame in frames)
    first.save(OUT / "demo.gif", save_all=True, append_images=rest, duration=250, loop=0, optimize=True)


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    # A fixed name, because the pictures show the path.
    folder = Path(tempfile.gettempdir()) / "demo"
    folder.mkdir()
    try:
        stills(folder)
        recording(folder)
    finally:
        shutil.rmtree(folder)
