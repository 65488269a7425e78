"""Paints the real app into one PNG, with a picture for each group of keys. Needs tmux and DejaVu Sans Mono.

python -m scripts.screenshots.look PATH... --size 80x24 --look light --keys "" "4 v" "v" --out look.png
"""

import argparse
import math
import sys
import tempfile
import time

from PIL import Image

from scripts.screenshots.painting import paint
from tests.terminal import Terminal

LOOKS = {"dark": {}, "light": {"COLORFGBG": "0;15"}, "plain": {"NO_COLOR": "1"}}
_QUIET_SECONDS = 1.5
_GAP = 8


def settled(terminal, seconds=40):
    """Return the screen, with its colours, once it has loaded and holds still."""
    deadline, shown, since = time.monotonic() + seconds, "", 0.0
    while time.monotonic() < deadline:
        screen = terminal.capture()
        if screen != shown or not screen.strip() or "loading" in screen or "Comparing" in screen:
            shown, since = screen, time.monotonic()
        elif time.monotonic() - since > _QUIET_SECONDS or " live" in screen:
            break
        time.sleep(0.3)
    return terminal.capture("-e", "-N")


def sheet(pictures, across):
    width, height = (side + _GAP for side in pictures[0].size)
    across = min(across, len(pictures))
    page = Image.new("RGB", (across * width, math.ceil(len(pictures) / across) * height), "#808080")
    for at, picture in enumerate(pictures):
        page.paste(picture, (at % across * width, at // across * height))
    return page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--size", default="120x35")
    parser.add_argument("--look", choices=LOOKS, default="dark")
    parser.add_argument("--keys", nargs="+", default=[""], help="tmux's names; each group follows the last")
    parser.add_argument("--home", help="RLTUI_HOME; by default a new folder")
    parser.add_argument("--out", default="look.png")
    asked = parser.parse_args()
    size = tuple(map(int, asked.size.split("x")))
    command, pictures = [sys.executable, "-m", "rltui", *asked.paths], []
    with tempfile.TemporaryDirectory() as home:
        environment = {"RLTUI_HOME": asked.home or home, "COLORTERM": "truecolor", **LOOKS[asked.look]}
        with Terminal(command, size, **environment) as terminal:
            settled(terminal)
            for keys in asked.keys:
                terminal.press(*keys.split())
                pictures.append(paint(settled(terminal), *size))
    sheet(pictures, max(360 // size[0], 2)).save(asked.out)


if __name__ == "__main__":
    main()
