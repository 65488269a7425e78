"""Notes how each live experiment on this machine was started, while its driver can still be asked."""

import os
import shutil
from contextlib import suppress
from functools import lru_cache

from rltui.model import Experiment, Snapshot


def remember_drivers(snapshot: Snapshot) -> None:
    for experiment in snapshot.experiments:
        if experiment.driver is not None:
            _remember(experiment.path, experiment.started, experiment.driver)


@lru_cache(maxsize=1024)
def _remember(path: str, started: float | None, pid: int) -> None:
    import psutil

    from rltui.userdata.scripts import Remembered, remember_script

    with suppress(psutil.Error, OSError, ValueError):
        driver = psutil.Process(pid)
        (python, *words), variables = driver.cmdline(), driver.environ()
        # A script may change its folder, and then only the shell's variable tells where it began.
        folders = [driver.cwd(), variables.get("PWD", "")]
        script = next((word for word in words if not word.startswith("-")), "")
        folder = next(
            (one for one in folders if one and os.path.isfile(os.path.join(one, script))), folders[0]
        )
        # The process's own executable would be the base interpreter of a virtual environment.
        python = os.path.join(
            folder, python if os.sep in python else shutil.which(python, path=variables.get("PATH")) or python
        )
        module_path = [f"PYTHONPATH={variables['PYTHONPATH']}"] if variables.get("PYTHONPATH") else []
        remembered = Remembered([*module_path, os.path.normpath(python), *words], folder, from_driver=True)
        remember_script(Experiment("", path, started=started), remembered)
