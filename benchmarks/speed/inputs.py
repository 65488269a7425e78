"""The data folder: inputs, built once, and each part's latest results."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.speed import shapes
from benchmarks.speed.shapes import Shape

REPOSITORY = Path(__file__).resolve().parents[2]
_RESULTS_VERSION = 1


def module_command(name: str, *arguments: object) -> list[str]:
    """To be run in `REPOSITORY`."""
    return [sys.executable, "-m", f"benchmarks.speed.{name}", *map(str, arguments)]


class Data:
    def __init__(self, folder: Path, only: str | None = None) -> None:
        self.folder = folder.resolve()
        self._only = only
        self._inputs = self.folder / "inputs"
        self._results = self.folder / "results"
        self._inputs.mkdir(parents=True, exist_ok=True)
        self._results.mkdir(exist_ok=True)

    def chosen(self, among: Iterable[Shape]) -> list[Shape]:
        """Return those of the shapes that are to be measured."""
        return [shape for shape in among if self._only in (None, shape.seed)]

    def build(self, *wanted: Shape) -> None:
        seeds = self.folder / "seeds"
        missing = [shape.name for shape in wanted if not _mark(self._inputs / shape.name).exists()]
        if missing and not _mark(seeds).exists():
            shutil.rmtree(seeds, ignore_errors=True)
            _run("ray_runs", "seeds", seeds)
            _mark(seeds).touch()
        if missing:
            _run("grow", seeds, self._inputs, *missing)

    def experiment(self, shape: Shape) -> Path:
        """Built, and with its files in the page cache."""
        self.build(shape)
        path = self._inputs / shape.name
        block = bytearray(1 << 20)
        for folder, _, names in os.walk(path):
            for name in names:
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    while file.readinto(block):
                        pass
        return path

    def root(self, experiments: int) -> Path:
        """A results root. Its experiments are hard links to the files of one."""
        path, model = self._inputs / f"root-{experiments}", self.experiment(shapes.LISTED)
        if not _mark(path).exists():
            shutil.rmtree(path, ignore_errors=True)
            for number in range(experiments):
                shutil.copytree(model, path / f"sweep_{number:03}", copy_function=os.link)
            _mark(path).touch()
        return path

    def save(self, part: str, figures: dict[str, Any]) -> None:
        stored = {"version": _RESULTS_VERSION, "figures": self.figures(part) | figures}
        (self._results / f"{part}.json").write_text(json.dumps(stored, indent=1))

    def figures(self, part: str) -> dict[str, Any]:
        """Empty if the part has not been run."""
        path = self._results / f"{part}.json"
        stored = json.loads(path.read_text()) if path.exists() else {}
        return stored["figures"] if stored.get("version") == _RESULTS_VERSION else {}


def _mark(path: Path) -> Path:
    return path.with_suffix(".built")


def _run(name: str, *arguments: object) -> None:
    subprocess.run(module_command(name, *arguments), cwd=REPOSITORY, stdout=sys.stderr, check=True)
