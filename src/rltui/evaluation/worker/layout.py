"""Finds an RLlib checkpoint's format and Ray version without unpickling it."""

from __future__ import annotations

import json
import os
import pickletools
import re
from typing import NamedTuple

from .failure import COMMAND_ADVICE, DAMAGE_ADVICE, GONE, PYTHON_ADVICE, Failed

MANIFEST = "rllib_checkpoint.json"
STATE = "algorithm_state.pkl"
CONSTRUCTOR = "class_and_ctor_args.pkl"
_METADATA_BYTES = 16 << 20


class Layout(NamedTuple):
    kind: str
    """`modules` on the new API stack, `policies` on the old, `trainer` for the single file before Ray 2.2."""
    path: str
    """The folder, or the file of a `trainer`."""
    ray_version: str | None


def layout_of(path: str) -> Layout:
    if not os.path.exists(path):
        raise Failed("checkpoint", *GONE)
    folder, names = os.path.dirname(path), [os.path.basename(path)]
    if os.path.isdir(path):
        folder, names = path, sorted(os.listdir(path))
    for name in names:
        if re.fullmatch(r"checkpoint-\d+", name) and os.path.isfile(os.path.join(folder, name)):
            file = os.path.join(folder, name)
            return Layout("trainer", file, _version_in_metadata(file + ".tune_metadata"))
    in_msgpack = bool({"algorithm_state.msgpack", "algorithm_state.msgpck"}.intersection(names))
    if (STATE in names or in_msgpack) and CONSTRUCTOR in names:
        return Layout("modules", folder, _version_in_manifest(folder))
    if STATE in names and "policies" in names:
        return Layout("policies", folder, _version_in_manifest(folder))
    if STATE in names and "learner" in names:
        cause = "It has the new API stack's early layout, as in Ray 2.31, which rltui does not support."
        raise Failed("command", cause, COMMAND_ADVICE)
    if in_msgpack:
        cause = "It is a msgpack checkpoint, which holds no runnable config."
        raise Failed("command", cause, COMMAND_ADVICE)
    if resembles_rllib(names) or not names:
        lacking = STATE if STATE not in names else f"{CONSTRUCTOR} or policies/"
        raise Failed("checkpoint", f"The checkpoint is incomplete: it has no {lacking}.", DAMAGE_ADVICE)
    if any(re.fullmatch(r"checkpoint_\d+|experiment_state-.*\.json", name) for name in names):
        advice = "Name one of its checkpoints, such as rltui.load(path).best_checkpoint()."
        raise Failed("checkpoint", "It is an experiment or a trial, not a checkpoint.", advice)
    raise Failed("command", "It is not a checkpoint of an RLlib algorithm.", COMMAND_ADVICE)


def resembles_rllib(names: list[str]) -> bool:
    """Return whether a folder with these entries is an RLlib checkpoint, even an incomplete one."""
    return bool({STATE, "learner_group", "env_runner", "policies"}.intersection(names))


def require_same_ray(layout: Layout, installed: str, python: str) -> None:
    """Refuse a checkpoint from another minor release of Ray, which may fail obscurely or load wrongly."""
    if layout.ray_version and layout.ray_version.split(".")[:2] != installed.split(".")[:2]:
        raise Failed(
            "python",
            f"Ray {layout.ray_version} wrote the checkpoint, but {python} has Ray {installed}.",
            f"{PYTHON_ADVICE} `rltui eval --ignore-version` tries anyway.",
        )


def _version_in_manifest(folder: str) -> str | None:
    # The components also record the version, in case the manifest is damaged or not copied yet.
    for name in (MANIFEST, "learner_group/metadata.json", f"policies/default_policy/{MANIFEST}"):
        try:
            with open(os.path.join(folder, name), "rb") as file:
                version = json.loads(file.read(_METADATA_BYTES))["ray_version"]
        except (OSError, LookupError, RecursionError, TypeError, ValueError):
            continue
        return version if isinstance(version, str) else None
    return None


def _version_in_metadata(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            operations = pickletools.genops(file.read(_METADATA_BYTES))
            texts = [argument for _, argument, _ in operations if isinstance(argument, str)]
        return texts[texts.index("ray_version") + 1]
    except (OSError, LookupError, ValueError):
        return None
