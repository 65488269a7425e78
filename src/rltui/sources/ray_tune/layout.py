"""Ray's file names, and how to tell from a listing what a folder is."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rltui.storage import Entry

RESULTS = "result.json"
PROGRESS = "progress.csv"
PARAMS = "params.json"
ERRORS = "error.txt"
TUNER = "tuner.pkl"
TRAIN_SNAPSHOT = "checkpoint_manager_snapshot.json"
STORAGE_MARKER = ".validate_storage_marker"
RLLIB_MANIFEST = "rllib_checkpoint.json"
EVENTS_PREFIX = "events.out.tfevents."
POLICY_PREFIX = "pbt_policy_"
SEARCH_STATE_PREFIX = "basic-variant-state-"

_TRIAL_FILES = frozenset({RESULTS, PROGRESS, PARAMS, "params.pkl", ERRORS, "error.pkl", TRAIN_SNAPSHOT})
_EXPERIMENT_FILES = frozenset({TUNER, "trainer.pkl", STORAGE_MARKER})
_CHECKPOINT_FILES = frozenset({RLLIB_MANIFEST, ".is_checkpoint", "algorithm_state.pkl", ".tune_metadata"})
_CHECKPOINT_NAME = re.compile(r"checkpoint_(\d+|\d{4}-\d\d-\d\d_[\d.-]+)")
_TRIAL_ID = re.compile(r"_([0-9a-f]{5}_\d{5}|[0-9a-f]{8})(?:_|$)")


def is_state_file(name: str) -> bool:
    return name.startswith("experiment_state") and name.endswith(".json")


def is_trial_file(name: str) -> bool:
    return name in _TRIAL_FILES or name.startswith(EVENTS_PREFIX)


def is_experiment_file(name: str) -> bool:
    return name in _EXPERIMENT_FILES or is_state_file(name) or name.startswith(POLICY_PREFIX)


@lru_cache(maxsize=1024)  # every trial has the same few
def is_checkpoint_name(name: str) -> bool:
    return _CHECKPOINT_NAME.fullmatch(name) is not None


def is_train_checkpoint_name(name: str) -> bool:
    """Return whether it is a name that Ray Train v2 gives by default, which holds a date."""
    return is_checkpoint_name(name) and "-" in name


def natural_order(name: str) -> list[str]:
    """Return a sort key by which `epoch=9` comes before `epoch=10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def is_scratch_checkpoint(name: str) -> bool:
    """Return whether it is a copy left by a restore, or the empty folder of a pause before any save."""
    return name.startswith(("checkpoint_tmp", "checkpoint_-"))


def is_experiment(entries: Iterable[Entry]) -> bool:
    return any(is_experiment_file(name) for name, is_folder in entries if not is_folder)


def is_trial(entries: Iterable[Entry]) -> bool:
    return any(is_checkpoint_name(name) if is_folder else is_trial_file(name) for name, is_folder in entries)


def is_checkpoint(name: str, entries: Iterable[Entry]) -> bool:
    return is_checkpoint_name(name) or any(entry.name in _CHECKPOINT_FILES for entry in entries)


def trial_id_in(folder_name: str) -> str | None:
    """Return the trial id in a folder name that Ray generated. The rows and the state are more reliable."""
    found = _TRIAL_ID.findall(folder_name)
    return next((trial_id for trial_id in found if "_" in trial_id), found[0] if found else None)
