"""Train one of the demo's sweeps with Ray. Run it as a script."""

import argparse
import os
import signal
import threading
from importlib import import_module
from pathlib import Path

from rltui.demo.recording import DEMOS


def _stop_when_stdin_closes() -> None:
    while os.read(0, 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)  # Ray then stops every process that it started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", choices=DEMOS)
    parser.add_argument("experiment", type=Path, help="the experiment's folder")
    parser.add_argument("--until-input-ends", action="store_true", help="stop when standard input closes")
    arguments = parser.parse_args()
    if arguments.until_input_ends:
        threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
    import_module(DEMOS[arguments.demo].module).train(arguments.experiment.absolute())
