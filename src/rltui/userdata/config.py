"""`config.toml`: the keys, theme, columns, pinned metrics and directions that the user sets once.

Only the TUI reads it. An entry that is wrong becomes a problem, and all the others still apply.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rltui.model import Mode, UsageError
from rltui.model.text import printable
from rltui.userdata.files import config_path
from rltui.userdata.settings import TuiSettings

if TYPE_CHECKING:
    from rltui.userdata.toml_entries import TomlEntry

_LISTS = {("columns", "add"): "added", ("columns", "hide"): "hidden", ("metrics", "pin"): "pinned"}
_TABLES = ("columns", "metrics", "directions", "keys")
_HOMES = {"theme": "above the first table"} | {name: f"under [{table}]" for table, name in _LISTS}


class ConfigProblem(NamedTuple):
    line: int
    """It is 0 for a problem of the whole file."""
    text: str
    """The cause, and what to do."""


class KeyChoice(NamedTuple):
    """An entry of `[keys]` as written. The TUI knows which actions and keys exist."""

    line: int
    action: str
    keys: tuple[str, ...]


class UserConfig(NamedTuple):
    theme: str = ""
    theme_stamp: str = ""
    """Changes whenever a file that sets a theme is saved, and is empty if no theme is set."""
    added: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    directions: tuple[tuple[str, Mode], ...] = ()
    keys: tuple[KeyChoice, ...] = ()
    problems: tuple[ConfigProblem, ...] = ()

    @property
    def messages(self) -> list[str]:
        """The problems in the order of their lines, each with the file's path."""
        places = ((f", line {line}" if line else "", text) for line, text in sorted(self.problems))
        return [printable(f"{config_path()}{place}: {text}") for place, text in places]

    def remembered_theme(self, settings: TuiSettings) -> str:
        """Return the theme that was switched to with a key, unless the file has been saved since."""
        return settings.theme if settings.theme_stamp == self.theme_stamp else ""


def load_config(themes: Sequence[str]) -> UserConfig:
    """Read the file if there is one. `themes` are the names that `theme` may have."""
    path = config_path()
    try:
        content, saved = path.read_bytes(), path.stat().st_mtime_ns
    except OSError as error:
        if isinstance(error, (FileNotFoundError, NotADirectoryError)) and not path.is_symlink():
            return UserConfig()
        text = f"It cannot be read: {error.strerror}. Make it a readable file, or remove it."
        return UserConfig(problems=(ConfigProblem(0, text),))
    from rltui.userdata.toml_entries import read_entries

    config, problems = UserConfig(), []
    lines: dict[tuple[str, ...], int] = {}
    for entry in read_entries(content):
        if any(entry.path[:depth] in lines for depth in range(1, len(entry.path))):
            continue  # its table is unknown, which has been said
        try:
            if entry.path in lines:
                raise UsageError(f"Line {lines[entry.path]} already sets `{entry.path[-1]}`.", "Remove one.")
            config = _with_entry(config, entry, themes)
        except UsageError as error:
            problems.append(ConfigProblem(entry.line, str(error)))
        if entry.path and not (entry.path[-1] in _TABLES and len(entry.path) == 1):
            lines.setdefault(entry.path, entry.line)
    return config._replace(theme_stamp=config.theme and f"{config.theme} {saved}", problems=tuple(problems))


def closest(typed: str, names: Iterable[str], otherwise: str) -> str:
    """Return advice with the name that a misspelt one resembles, or `otherwise` if there is none."""
    from difflib import get_close_matches

    names, typed = list(names), typed.lower()
    near = get_close_matches(typed, names, n=1, cutoff=0.7) or [name for name in names if typed in name]
    return f"Did you mean `{near[0]}`?" if near and typed else otherwise


def _with_entry(config: UserConfig, entry: TomlEntry, themes: Sequence[str]) -> UserConfig:
    """Return the config with this entry, or raise `UsageError` if it is wrong."""
    if entry.damage:
        raise UsageError(entry.damage)
    path, value = entry.path, entry.value
    table, name = path[0], ".".join(path[1:])
    if path == ("theme",):
        if not isinstance(value, str):
            raise UsageError("`theme` takes a name in quotes.", 'Write theme = "nord".')
        if value not in themes:
            advice = closest(value, themes, f"Choose from {', '.join(themes)}.")
            raise UsageError(f"There is no theme `{value}`.", advice)
        return config._replace(theme=value)
    if path in _LISTS:
        field: dict[str, Any] = {_LISTS[path]: _texts(name, value, '["loss", "lr"]')}
        return config._replace(**field)
    if table in _TABLES and not name:
        if value != {}:
            raise UsageError(f"`{table}` is a table.", f"Write [{table}] on a line, and its entries below.")
        return config
    if table == "directions" and value in ("max", "min"):
        return config._replace(directions=(*config.directions, (name, value)))
    # `theme` is also the name of an action.
    if table == "keys" and not (name == "theme" and value in themes):
        keys = _texts(name, value, '["/", "ctrl+f"]')
        return config._replace(keys=(*config.keys, KeyChoice(entry.line, name, keys)))
    if path[-1] in _HOMES and value != {}:
        raise UsageError(f"`{path[-1]}` is in the wrong place.", f"Move it {_HOMES[path[-1]]}.")
    if table == "directions":
        raise UsageError(f"`{name}` has no valid direction.", 'Write "max" or "min".')
    if table in _TABLES:
        names = [known for within, known in _LISTS if within == table]
        advice = closest(name, names, f"It takes {' and '.join(f'`{known}`' for known in names)}.")
        raise UsageError(f"[{table}] has no setting `{name}`.", advice)
    everything = f"The file takes `theme` and the tables {', '.join(f'[{known}]' for known in _TABLES)}."
    kind = "table" if value == {} else "setting"
    names = [known for known in ("theme", *_TABLES) if known != table]
    raise UsageError(f"There is no {kind} `{'.'.join(path)}`.", closest(table, names, everything))


def _texts(name: str, value: Any, example: str) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"`{name}` takes text in quotes, or a list of it.", f"Write it like {example}.")
    return tuple(items)
