"""Importing the modules and files that the user names."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys

from .failure import failing_as
from .guard.loader import GuardedLoader, installed_guard


def import_users_code(name: str) -> None:
    """Import a module or file under the guard. A file keeps its name, so that pickles can refer to it."""
    with failing_as("module", f"Importing {name} failed", "Check that module or file."):
        if not os.path.exists(name) or not os.path.isabs(name):
            installed_guard().named.add(name)
            importlib.import_module(name)
            return
        folder, stem = os.path.split(re.sub(r"(/__init__)?\.py$", "", name))
        if folder not in sys.path:
            sys.path.insert(0, folder)
        importlib.invalidate_caches()
        if "." in stem or _is_another_module(stem, name):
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


def _is_another_module(stem: str, path: str) -> bool:
    loaded = sys.modules.get(stem)
    return loaded is not None and not (getattr(loaded, "__file__", None) or "").startswith(path)
