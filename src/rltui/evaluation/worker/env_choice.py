"""Chooses the env and config to play: those of training or evaluation, at the stage that was reached."""

from __future__ import annotations

import argparse
from typing import Any, Mapping, NamedTuple

from .environments import Environment, creator_of
from .failure import failing_as
from .inspection import names_used, text_of, values_used

_SHOWN_SETTINGS = 4
_SHOWN_LENGTH = 60


class SavedEnv(NamedTuple):
    """What a checkpoint records of its env."""

    spec: Any
    config: Mapping[str, Any]
    """The config in use when it was saved."""
    first_config: Mapping[str, Any]
    """The config that training began with."""
    evaluation: Mapping[str, Any]
    """What `evaluation_config` overrides."""
    other_seats: bool
    """Whether evaluation has its own mapping of agents to policies."""

    @classmethod
    def of(cls, config: Mapping[str, Any], current: Mapping[str, Any] | None = None) -> SavedEnv:
        """Read an algorithm's config, and its env runner's, which a curriculum changes."""
        current, evaluation = current or config, config.get("evaluation_config") or {}
        overrides = evaluation if isinstance(evaluation, Mapping) else vars(evaluation)
        mapping = config.get("policy_mapping_fn")
        other_seats = overrides.get("policy_mapping_fn", mapping) is not mapping
        now, first = current.get("env_config") or {}, config.get("env_config") or {}
        return cls(current.get("env"), now, first, overrides, other_seats)

    @property
    def stage(self) -> dict[str, Any]:
        """Return the settings that changed during training."""
        return _changed(self.first_config, self.config)

    def plays_evaluation(self, request: Mapping[str, Any]) -> bool:
        """Return whether `evaluation_config` applies. An offline run may name its env only there."""
        return request["env_from"] == "evaluation" or (self.spec is None and bool(self.evaluation.get("env")))


def choose(saved: SavedEnv, request: Mapping[str, Any]) -> Environment:
    """Return the environment that the request names, or else the one that the checkpoint records."""
    from ray.rllib.env.env_context import EnvContext

    evaluated = (
        saved.evaluation.get("env") or saved.spec,
        _merged(saved.config, saved.evaluation.get("env_config")),
    )
    own_spec, own_config = evaluated if saved.plays_evaluation(request) else (saved.spec, saved.config)
    spec = request["env"] or own_spec
    # The saved config applies only to the saved environment.
    config = {**(own_config if spec == own_spec else {}), **(request["env_config"] or {})}
    creator, route = creator_of(spec, request)

    def context() -> Any:
        return EnvContext(dict(config), worker_index=0, num_workers=0)

    def create() -> Any:
        advice = "Check that it runs on this machine, with this config (`rltui eval --env-config`)."
        with failing_as("episode", f"Creating the environment {route} failed", advice):
            return creator(context())

    as_trained = spec == saved.spec and not (request["env"] or _changed(saved.first_config, config))
    reached = {
        name: value for name, value in saved.stage.items() if name not in (request["env_config"] or {})
    }
    stage = _listed(reached) if spec == own_spec else ""
    description = route + (f", at the stage it had reached ({stage})" if stage else "")
    description += _variant(saved, *evaluated, request) if spec == own_spec else ""
    return Environment(
        create, context, description, stage, as_trained, _other_flags(creator, request["arguments"])
    )


def _variant(saved: SavedEnv, spec: Any, config: Mapping[str, Any], request: Mapping[str, Any]) -> str:
    """Say which of the training and evaluation envs is played, if they differ."""
    evaluation = _changed(saved.config, config)
    training = {name: saved.config[name] for name in evaluation if name in saved.config}
    if _shown(spec) != _shown(saved.spec):
        evaluation, training = {"env": spec, **evaluation}, {"env": saved.spec, **training}
    if saved.other_seats:
        evaluation["policy_mapping_fn"] = saved.evaluation["policy_mapping_fn"]
    if not evaluation:
        return ""
    if saved.plays_evaluation(request):
        return f", as in evaluation ({_listed(evaluation)}) and not as in training"
    own = f" ({_listed(training)})" if training else ""
    other = f"evaluation has {_listed(evaluation)} (`rltui eval --env-from evaluation`)"
    return f", as in training{own}; {other}"


def _other_flags(creator: Any, trained: Mapping[str, Any]) -> list[str]:
    """Return a warning if the env's creator reads a flag that had another value in training."""
    if not trained:
        return []
    parsed = [vars(value) for value in values_used(creator) if isinstance(value, argparse.Namespace)]
    used = names_used(creator) & trained.keys()
    given = {name: flags[name] for flags in parsed for name in sorted(used) if name in flags}
    other = _changed(
        trained, {name: value for name, value in given.items() if not isinstance(value, (list, tuple))}
    )
    then = _listed({name: trained[name] for name in other})
    return [f"The script ran with {_listed(other)}, but training had {then}."] if other else []


def _merged(config: Mapping[str, Any], overrides: Any) -> dict[str, Any]:
    merged = dict(config)
    for name, value in (overrides or {}).items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = _merged(merged[name], value) if nested else value
    return merged


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    # By their text, because arrays do not compare to one answer and unpickled objects are never the same.
    return {name: value for name, value in after.items() if _shown(value) != _shown(before.get(name))}


def _shown(value: Any) -> str:
    return str(getattr(value, "__name__", "")) or text_of(value)


def _listed(settings: Mapping[str, Any]) -> str:
    texts = [f"{name}={' '.join(_shown(value).split())}" for name, value in settings.items()]
    shown = [text if len(text) <= _SHOWN_LENGTH else text[: _SHOWN_LENGTH - 1] + "…" for text in texts]
    return ", ".join(shown[:_SHOWN_SETTINGS] + (["…"] if len(shown) > _SHOWN_SETTINGS else []))
