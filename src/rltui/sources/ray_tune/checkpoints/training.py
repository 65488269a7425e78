"""Read how an RLlib checkpoint was trained from its pickles, without running anything in them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from rltui.formats.json_text import parse_object
from rltui.formats.pickles import SIZE_LIMIT, Inert, field, load_with_parts
from rltui.model import ReadError
from rltui.storage import join, parent_of, storage_for

_CONSTRUCTOR = "class_and_ctor_args.pkl"
_STATE = "algorithm_state.pkl"
_REGISTERED_PARTS = ("custom_model", "custom_action_dist", "custom_preprocessor")
_ENV_SET_UP = ("on_environment_created", "on_sub_environment_created")
_RLLIB_CALLBACKS = re.compile(r"ray\.rllib\.(callbacks|algorithms|agents)\.")
_MANIFEST_BYTES = 1 << 20
_PLAIN = (str, int, float, bool, type(None))


class Training:
    """What one checkpoint records. Whatever cannot be read counts as not recorded."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._parts: list[Any] = []
        self.read_error: ReadError | None = None
        """Why a file that exists could not be read. Reading again may give other answers."""
        saved = _constructor_config(self._load(join(path, _CONSTRUCTOR)))
        self.new_stack = bool(saved)
        self._config = saved or _settings(field(self._load(join(path, _STATE)), "config"))
        self._config = self._config or _settings(self._load(join(parent_of(path), "params.pkl")))

    def setting(self, name: str) -> Any:
        """Return a value of the config, or None. It may be an `Inert` object."""
        return self._config.get(name)

    @property
    def evaluation(self) -> Mapping[str, Any]:
        """Return what `evaluation_config` overrides."""
        return _settings(self._config.get("evaluation_config"))

    @property
    def has_env(self) -> bool:
        return self._config.get("env") is not None

    @property
    def offline(self) -> bool:
        source = self._config.get("input_", self._config.get("input", "sampler"))
        return isinstance(source, (str, list)) and source != "sampler"

    @property
    def evaluates(self) -> bool:
        return bool(self._config.get("evaluation_interval"))

    @property
    def has_own_code(self) -> bool:
        """Return whether it holds the user's callbacks, or an env's class."""
        return self.has_callbacks or not isinstance(self._config.get("env"), (str, type(None)))

    @property
    def multi_agent(self) -> bool:
        return _policies(self._config) not in ([], ["default_policy"])

    def needs(self, env: str | None = None, *, evaluation: bool = False) -> list[str]:
        """Return the names that may have to be registered: the env's, and custom models'."""
        use_evaluation = evaluation or not self.has_env
        own = (use_evaluation and self.evaluation.get("env")) or self._runner_config.get("env")
        configs = (part for part in self._parts if isinstance(part, dict))
        names = [env or own, *(config.get(setting) for config in configs for setting in _REGISTERED_PARTS)]
        return list(
            dict.fromkeys(name for name in names if isinstance(name, str) and not _is_class_path(name))
        )

    @property
    def stage_changed(self) -> bool:
        """Return whether a curriculum had changed the env's config."""
        return repr(self._runner_config.get("env_config") or {}) != repr(self._config.get("env_config") or {})

    @property
    def has_fixed_policies(self) -> bool:
        trained = self._config.get(
            "policies_to_train", field(self._config, "multiagent", "policies_to_train")
        )
        if not isinstance(trained, (list, tuple, set, frozenset)):
            return trained is not None
        return any(name not in trained for name in _policies(self._config))

    @property
    def sets_up_env(self) -> bool:
        """Return whether a callback is known to set up each new env."""
        methods = (
            name for part in self._parts if isinstance(part, dict) for name in _ENV_SET_UP if name in part
        )
        return self._config.get("callbacks_on_environment_created") is not None or any(methods)

    @property
    def has_callbacks(self) -> bool:
        values = (value for name, value in self._config.items() if str(name).startswith("callbacks"))
        return any(value and not _RLLIB_CALLBACKS.match(str(getattr(value, "name", ""))) for value in values)

    def has_empty_filter(self) -> bool:
        """Return whether a `MeanStdFilter` was saved before it had seen any observation."""
        file = "env_to_module_connector/MeanStdFilter/state.pkl"
        states = (self._load(join(self._path, holder + file)) for holder in ("env_runner/", ""))
        filters = (one for state in states for one in _settings(state).values())
        parts = (field(one, "running_stats") for one in filters)
        counts = [field(one, "num_pushes") for part in parts if isinstance(part, list) for one in part]
        return bool(counts) and all(count == 0 for count in counts)

    def longest_episode(self) -> float:
        """Return the longest of the last episodes before it was saved, or 0."""
        stats = _settings(field(self._load(join(self._path, _STATE)), "metrics_logger", "stats"))
        kept = (_settings(one) for name, one in stats.items() if "episode_len_max" in str(name))
        lists = (values for one in kept for values in one.values() if isinstance(values, list))
        return max(
            (x for values in lists for x in values if isinstance(x, (int, float)) and x < 1e12), default=0
        )

    def ray_version(self) -> str | None:
        with suppress(ReadError, ValueError):
            file = join(self._path, "rllib_checkpoint.json")
            return str(parse_object(storage_for(file).read(file, 0, _MANIFEST_BYTES)).get("ray_version"))
        return None

    def script_files(self) -> list[str]:
        """Return the scripts that defined the pickled functions and classes, by their paths in training."""
        trial = parent_of(self._path)
        for more in ("", join(trial, "params.pkl"), join(parent_of(trial), "tuner.pkl")):
            if more:
                self._load(more)
            scopes = (
                part for part in self._parts if isinstance(part, dict) and part.get("__name__") == "__main__"
            )
            if files := [file for scope in scopes if isinstance(file := scope.get("__file__"), str)]:
                return list(dict.fromkeys(files))
        return []

    @property
    def modules(self) -> set[str]:
        """Return the top-level modules that the pickles refer to."""
        names = (getattr(part, "name", "") for part in self._parts if isinstance(part, type))
        return {name.partition(".")[0] for name in names if "." in name}

    @property
    def arguments(self) -> dict[str, Any]:
        """Return the script's parsed flags that have plain values, if a pickled function holds them."""
        parsed = (
            part for part in self._parts if isinstance(part, Inert) and part.name == "argparse.Namespace"
        )
        pairs = (pair for flags in parsed for pair in _settings(flags).items())
        return {name: value for name, value in pairs if isinstance(name, str) and isinstance(value, _PLAIN)}

    @cached_property
    def _runner_config(self) -> Mapping[str, Any]:
        file = join(join(self._path, "env_runner"), _CONSTRUCTOR)
        return (self.new_stack and _constructor_config(self._load(file))) or self._config

    def _load(self, file: str) -> Any:
        try:
            storage = storage_for(file)
            stat = storage.stat(file)
            if stat is not None and stat.size <= SIZE_LIMIT:
                value, parts = load_with_parts(storage.read(file, 0, stat.size))
                self._parts += parts
                return value
        except ReadError as error:
            self.read_error = error
        except ValueError:
            pass
        return None


def _constructor_config(saved: Any) -> Mapping[str, Any]:
    with suppress(LookupError, TypeError, ValueError):
        arguments, keywords = field(saved, "ctor_args_and_kwargs")
        return _settings(arguments[0] if arguments else keywords["config"])
    return {}


def _settings(value: Any) -> Mapping[str, Any]:
    """Return a dict as it is, and an object's attributes."""
    state = value.state if isinstance(value, Inert) else value
    return state if isinstance(state, dict) else {}


def _policies(config: Mapping[str, Any]) -> list[Any]:
    policies = config.get("policies") or field(config, "multiagent", "policies")
    return list(policies) if isinstance(policies, (dict, set, list, tuple)) else []


def _is_class_path(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", name) is not None
