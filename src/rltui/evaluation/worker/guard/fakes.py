"""What the calls that the guard skips return."""

from __future__ import annotations

from typing import Any, Mapping


class Nothing(str):
    """Accepts any use. It is a string, because scripts build paths from a run's `name`, `id` and `dir`."""

    def __new__(cls, text: str = "rltui") -> Nothing:
        return super().__new__(cls, text)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return Nothing()

    def _anything(self, *args: Any, **kwargs: Any) -> Any:
        return self

    __call__ = __enter__ = __getitem__ = __setitem__ = _anything

    def __exit__(self, *args: Any) -> None:
        pass


class Stored:
    """What `ray.put` returns to a script, so that its env can get the value back without a cluster."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Config(dict):  # type: ignore[type-arg]
    """A run's config keeps its values, because an env may be built from them."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    __setattr__ = dict.__setitem__

    def update(self, values: Any = None, **_: Any) -> None:  # type: ignore[override]
        super().update(values if isinstance(values, Mapping) else getattr(values, "__dict__", {}))

    as_dict = dict.copy


def start_wandb_run(wandb: Any, config: Any) -> Any:
    """Return a run that logs nothing, and bind the module's functions to it as `wandb.init` does."""
    run: Any = Nothing()
    wandb.run, wandb.config = run, _Config()
    wandb.config.update(config)
    run.config = wandb.config
    for name in ("alert", "define_metric", "finish", "log", "log_artifact", "save", "summary", "watch"):
        setattr(wandb, name, Nothing())
    return run
