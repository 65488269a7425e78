"""Applies the callbacks that set up an env, and warns of those that change it later.

The others are not run, because they log, upload and write files.
"""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Iterator, Mapping, NamedTuple

from .failure import describe
from .guard.loader import installed_guard
from .guard.rules import ImportEnded
from .inspection import names_used

_REACHES_ENV = re.compile(
    r"(base_|sub_|vector_|async_)?envs?|foreach_env(_with_context)?|get_sub_environments|make_env"
)
_CHANGES = re.compile(
    r"^(set|update|increase|advance|next)_?[a-z]|curricul|difficult|level|stage|task", re.IGNORECASE
)
_STEERING_HOOKS = ("on_algorithm_init", "on_train_result", "on_episode_created", "on_episode_start")
_LOGGING_HOOKS = ("on_episode_step", "on_episode_end", "on_sample_end")
"""These often only read the env, so they count only with a name that suggests a change."""
_RLLIB_BASES = (
    "ray.rllib.callbacks.",
    "ray.rllib.algorithms.callbacks",
    "ray.rllib.agents.callbacks",
    "builtins",
)


class Hook(NamedTuple):
    label: str
    function: Any
    owner: type | None
    make_owner: Any


def hooks(config: Mapping[str, Any], name: str) -> Iterator[Hook]:
    """Yield the user's methods and functions for one event."""
    for maker in _listed(config.get("callbacks_class") or config.get("callbacks")):
        kind = getattr(maker, "func", maker)
        members = getattr(kind, "_callback_class_list", None)
        if members:
            yield from hooks({"callbacks_class": members}, name)
        elif isinstance(kind, type):
            holder = next((base for base in kind.__mro__ if name in vars(base)), object)
            if not holder.__module__.startswith(_RLLIB_BASES):
                yield Hook(f"{kind.__name__}.{name}", getattr(kind, name), kind, maker)
    for function in _listed(config.get(f"callbacks_{name}")):
        yield Hook(name, function, None, None)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value] if callable(value) else []


def doubts(config: Mapping[str, Any], stage_is_known: bool) -> list[str]:
    """Return a warning if training changed its env in a way that the checkpoint does not record."""
    labels = ["env_task_fn"] if callable(config.get("env_task_fn")) else []
    for name in (*_STEERING_HOOKS, *_LOGGING_HOOKS):
        for hook in hooks(config, name):
            names = names_used(hook.function, hook.owner)
            changes = name in _STEERING_HOOKS or any(map(_CHANGES.search, names))
            recorded = stage_is_known and name == "on_train_result" and "env_config" in names
            if changes and any(map(_REACHES_ENV.fullmatch, names)) and not recorded:
                labels.append(hook.label)
    cause = f"In training, {' and '.join(labels)} may have changed the env. That is not repeated here,"
    return [f"{cause} so the score may differ."] if labels else []


class EnvSetUp:
    """The callbacks that RLlib calls for each new env. One that fails is left out, with a warning."""

    def __init__(self, config: Mapping[str, Any], name: str, warnings: list[str]) -> None:
        self._hooks = list(hooks(config, name))
        self._warnings = warnings
        self._bound = functools.lru_cache(maxsize=None)(self._bind)

    def __bool__(self) -> bool:
        return bool(self._hooks)

    def apply(self, **arguments: Any) -> None:
        for hook in list(self._hooks):
            try:
                with installed_guard().guarding(__file__):
                    self._bound(hook)(**arguments)
            except (Exception, ImportEnded) as error:
                reason = f"it needs {error}" if isinstance(error, ImportEnded) else describe(error)
                self._warnings.append(
                    f"{hook.label} could not be applied ({reason}), so the score may differ."
                )
                self._hooks.remove(hook)

    @staticmethod
    def _bind(hook: Hook) -> Callable[..., Any]:
        return functools.partial(hook.function, *([hook.make_owner()] if hook.owner else []))
