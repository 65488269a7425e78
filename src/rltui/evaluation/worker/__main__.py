"""Starts the worker. The package gets a private name, so that its modules cannot hide the user's."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    package = types.ModuleType("_rltui_worker")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules[package.__name__] = package
    # As for a training script, the user's modules are found from the working folder.
    sys.path[:] = [os.getcwd(), *(entry for entry in sys.path if entry != os.path.dirname(__file__))]
    importlib.import_module("_rltui_worker.serve").main()
