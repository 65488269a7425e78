"""Which environment each trial ran on. A config may give one by its registered name, or by its class."""

import re
from collections.abc import Iterable

from rltui.model import Trial

_CLASS = re.compile(r"<class '(.+)'>|((?:\w+\.)+\w+)")
_DECORATION = re.compile(r"(?:[-_]?env)?(?:-v\d+)?$|[-_]")


def environment_names(trials: Iterable[Trial]) -> dict[str | None, str]:
    """Map each `Trial.env` to a name that is the same for all spellings of one environment.

    No file records what a name was registered as. A class counts as the one name that resembles it, as
    `envs.GridWorldEnv` does `grid_world` or `GridWorld-v0`.
    """
    alike: dict[str, list[str]] = {}
    for env in dict.fromkeys(trial.env for trial in trials if trial.env):
        alike.setdefault(_stem(env), []).append(env)
    names: dict[str | None, str] = {}
    for spellings in alike.values():
        registered = [env for env in spellings if _class_path(env) is None]
        classes = set(filter(None, map(_class_path, spellings)))
        is_one = len(registered) <= 1 and len(classes) <= 1
        names |= {env: (registered or spellings)[0] if is_one else env for env in spellings}
    return names


def distinct_environments(trials: Iterable[Trial]) -> list[str]:
    return list(dict.fromkeys(environment_names(trials).values()))


def _class_path(env: str) -> str | None:
    found = _CLASS.fullmatch(env)
    return (found[1] or found[2]) if found else None


def _stem(env: str) -> str:
    name = path.rpartition(".")[2] if (path := _class_path(env)) else env
    return _DECORATION.sub("", name.lower())
