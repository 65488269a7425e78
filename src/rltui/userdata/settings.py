"""What the TUI remembers for each experiment: columns, sort, filter, marks, theme and so on."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rltui.formats.json_text import parse_object
from rltui.userdata.files import damaged_backup_path, data_folder, write_atomically

VERSION = 1


@dataclass(frozen=True)
class TuiSettings:
    """A new field with a default needs no new version, since older releases keep what they do not know."""

    theme: str = ""
    """`dark` or `light`. If empty, the theme last chosen for any experiment applies."""
    theme_stamp: str = ""
    """The `UserConfig.theme_stamp` under which the theme was chosen. Under another, it no longer applies."""
    trial_ranking: tuple[str, ...] = ()
    """The metric, mode and scope that the user chose."""
    checkpoint_ranking: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    """The defaults of `config.toml` that the user took back here, each as `field:item`."""
    added_columns: tuple[str, ...] = ()
    """Names or expressions."""
    dropped_columns: tuple[str, ...] = ()
    sort: str = ""
    """The key of the trial table's column; empty sorts by rank."""
    descending: bool = False
    filter: str = ""
    marks: tuple[str, ...] = ()
    """The keys of the marked trials, whose positions give their colours. An empty key is a free colour."""
    marked_checkpoints: tuple[str, ...] = ()
    charted: tuple[str, ...] = ()
    """The pinned metrics."""
    group_by: tuple[str, ...] = ()
    axis: str = "env steps"
    smoothing: float = 0.0
    log_scale: bool = False
    python: str = ""
    """The interpreter that evaluates."""
    imports: tuple[str, ...] = ()
    command: str = ""
    """The user's own script that scores a checkpoint."""
    command_mode: str = "max"
    episodes: int = 0
    """0 means the default, and is not stored."""
    explore: bool = False
    script: str = ""
    """The training script's command, once the user has agreed to run it."""
    env_from: str = "training"
    policy: str = ""
    score: str = ""
    score_mode: str = "max"
    max_steps: str = ""
    """This and the following are as typed. Empty means the default."""
    env: str = ""
    env_config: str = ""
    seconds: str = ""
    tolerance: str = ""


class SettingsFile:
    """The settings file for these paths. With no paths, it holds the settings for every experiment."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = sorted(paths)
        name = hashlib.sha256(json.dumps(self._paths).encode()).hexdigest()[:24] if paths else "everywhere"
        self.path = data_folder() / "settings" / f"{name}.json"
        self.message = ""  # A warning for the user, if `load` found the file damaged or unreadable.
        self._read_only = False

    def load(self) -> TuiSettings:
        return _settings(self._stored())

    def save(self, changes: dict[str, Any]) -> None:
        """Write only these fields, so that another rltui's changes are kept. Raises `WriteError`."""
        stored = self._stored()
        if not self._read_only:
            content = {**stored, **changes, "version": VERSION, "paths": self._paths}
            if not content.get("episodes"):
                content.pop("episodes", None)
            write_atomically(self.path, json.dumps(content, indent=1).encode())

    def _stored(self) -> dict[str, Any]:
        try:
            stored = parse_object(self.path.read_bytes())
            version = stored.get("version")
            if not isinstance(version, int):
                raise ValueError("it has no version")
            if version > VERSION:
                self._leave_alone("A newer rltui wrote it.")
                return {}
            _settings(stored)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            self._leave_alone(f"It cannot be read: {error.strerror}.")
            return {}
        except ValueError as error:
            self._set_aside(str(error))
            return {}
        return stored

    def _leave_alone(self, cause: str) -> None:
        self._read_only = True
        self.message = f"{self.path} is left as it is, and changes will not be remembered. {cause}"

    def _set_aside(self, cause: str) -> None:
        aside = damaged_backup_path(self.path)
        try:
            os.rename(self.path, aside)
        except OSError:
            self._leave_alone(f"It is damaged: {cause}.")
        else:
            self.message = f"The saved settings were damaged ({cause}), and are set aside as {aside}."


def _settings(stored: dict[str, Any]) -> TuiSettings:
    values: dict[str, Any] = {}
    for field in dataclasses.fields(TuiSettings):
        value = stored.get(field.name, field.default)
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = tuple(value)
        elif isinstance(field.default, float) and type(value) is int:
            value = float(value)
        if type(value) is not type(field.default):
            raise ValueError(f"`{field.name}` has the wrong type")
        values[field.name] = value
    settings = TuiSettings(**values)
    if not 0 <= settings.smoothing < 1 or stored.get("episodes", 1) < 1:
        raise ValueError("a number is out of range")
    return settings
