"""What shipping needs of the checkpoint and of the interpreter. It is checked before Ray's slow import."""

from __future__ import annotations

import importlib.util
import shlex
import sys
from contextlib import suppress
from typing import Iterator

from ..failure import Failed
from ..layout import Layout

PACKAGES = ("onnx", "onnxscript", "onnxruntime")
COPY_ADVICE = "`rltui best --copy DIR` copies the checkpoint, and `--format python` prints code to load it."


def require_exporter(layout: Layout) -> None:
    """Raise `Failed` for the old API stack, or if a package that the export needs is missing."""
    if layout.kind != "modules":
        raise Failed(
            "export", "It was trained on RLlib's old API stack, which cannot be shipped.", COPY_ADVICE
        )
    lacking = [name for name in PACKAGES if importlib.util.find_spec(name) is None]
    # Without Ray the interpreter is the wrong one, and installing these there would not help.
    if lacking and importlib.util.find_spec("ray") is not None:
        cause = f"Shipping needs {', '.join(lacking)} in {sys.executable}."
        raise Failed("export", cause, f"Install with: {pip_install(*lacking, *pins())}")


def pins() -> Iterator[str]:
    """Yield requirements that keep pip from upgrading what the training environment depends on."""
    for package, module in (("numpy", "numpy"), ("protobuf", "google.protobuf")):
        with suppress(ImportError):
            yield f"{package}=={importlib.import_module(module).__version__}"


def pip_install(*packages: str) -> str:
    return " ".join(map(shlex.quote, [sys.executable, "-m", "pip", "install", *packages]))
