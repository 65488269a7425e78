"""Writes a figure to a file. matplotlib is imported only then, since it is an extra and slow to load."""

import importlib.util
import os
import warnings
from pathlib import Path

import numpy as np

from rltui.evaluation.worker.shipping.requirements import pip_install
from rltui.export.destination import check_destination, writing
from rltui.model import NothingQualifies, UsageError
from rltui.views.figure.content import Plot

FORMATS = ("png", "pdf", "svg")


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        cause = "Figures need matplotlib, which is rltui's extra `plot`."
        raise UsageError(cause, f"Install with: {pip_install('matplotlib')}")


def check_figure_file(file: str) -> str:
    """Return the absolute path, or raise `Error` if a figure cannot be written there."""
    if Path(file).suffix[1:].lower() not in FORMATS or os.path.isdir(file):
        raise UsageError(f"Cannot draw to {file}.", "Name a file that ends in .png, .pdf or .svg.")
    require_matplotlib()
    return check_destination(file)


def save_figure(figure: Plot, file: str, width: float | None = None) -> list[str]:
    """Write the figure, this many inches wide, and return any warnings."""
    target = check_figure_file(file)
    if figure.log_y and (flat := [one.metric.label for one in figure.panels if not figure.has_values(one)]):
        raise NothingQualifies(f"No value of {flat[0]} is above 0.", "Draw it without the log scale.")
    from rltui.views.figure.drawing import draw

    with warnings.catch_warnings(record=True) as caught, writing(target) as temporary:
        warnings.simplefilter("always")
        draw(figure, temporary, width)
    found = list(figure.warnings)
    for panel in figure.panels if figure.log_y else ():
        if any((np.asarray(curve.y) <= 0).any() for curve in panel.curves):
            found.append(f"The log scale leaves out the values of {panel.metric.label} that are 0 or less.")
    if any("missing from" in str(one.message) for one in caught) and not target.lower().endswith(".svg"):
        found.append("The font lacks some characters of the labels. An .svg uses the viewer's fonts instead.")
    if any("constrained_layout" in str(one.message) for one in caught):
        found.append("The labels do not fit. Draw fewer groups or metrics, or a wider figure.")
    return found
