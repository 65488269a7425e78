"""Starts the worker. The package gets a private name, so that its modules cannot hide the user's.

A Python snippet also runs this file for `registered_by`, where rltui is not installed.
"""

import importlib
import os
import sys
import types
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _module(name: str) -> Any:
    package = sys.modules.setdefault("_rltui_worker", types.ModuleType("_rltui_worker"))
    package.__path__ = [_HERE]
    return importlib.import_module(f"_rltui_worker.{name}")


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    _module("serve").main()
else:
    registered_by = _module("script").registered_by
