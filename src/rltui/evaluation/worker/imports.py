"""Importing the modules and files that the user names."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys

from .failure import Failed, failing_as
from .guard.loader import GuardedLoader, installed_guard


def import_users_code(name: str) -> None:
    """Import a module or file under the guard. A file keeps its name, so that pickles can refer to it."""
    with failing_as("module", f"Importing {name} failed", "Check that module or file."):
        if os.path.isabs(name) and not os.path.exists(name):
            raise Failed("module", f"Cannot import {name}: there is no such file.", "Check the path.")
        if not os.path.isabs(name):
            installed_guard().rules.named.add(name)
            importlib.import_module(name)
            return
        folder, stem = os.path.split(re.sub(r"(/__init__)?\.py$", "", name))
        if folder not in sys.path:
            sys.path.insert(0, folder)
        importlib.invalidate_caches()
        loaded = sys.modules.get(stem)
        if "." in stem or (loaded and not (getattr(loaded, "__file__", None) or "").startswith(name)):
            _import_under_a_free_name(name)
        else:
            importlib.import_module(stem)


def _import_under_a_free_name(path: str) -> None:
    name = "_rltui_" + re.sub(r"\W", "_", path)
    if name not in sys.modules:
        file = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
        spec = importlib.util.spec_from_file_location(name, file, loader=GuardedLoader(name, file))
        assert spec is not None
        assert spec.loader is not None
        # Tune pickles a registered creator by its module's name, so the module must stay.
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
