"""Text to paste into a shell or a script. Every name in it is quoted, so none can become code."""

import re
import shlex

from rltui.model import Checkpoint, Trial
from rltui.model.text import printable
from rltui.storage import is_url, join, name_of, parent_of, storage_for

_STATE_BEFORE_2_2 = re.compile(r"checkpoint-\d+")
_MARKER_BEFORE_2_7 = ".is_checkpoint"
_FILES_LISTED = 8

Code = tuple[list[str], list[str]]  # Import lines, and the lines that use them.


def shell(path: str) -> str:
    """Return a variable assignment for sh, bash and zsh."""
    if path.isprintable():
        return f"CHECKPOINT={shlex.quote(path)}"
    # Control characters are written as escapes, because a terminal would act on them.
    octal = "".join(f"\\{byte:03o}" for byte in path.encode(errors="surrogateescape"))
    return f"CHECKPOINT=$(printf '{octal}x'); CHECKPOINT=${{CHECKPOINT%x}}"


def python(trial: Trial, checkpoint: Checkpoint) -> str:
    """Return a script that restores the checkpoint in the version of Ray that wrote it."""
    path = checkpoint.path
    origin = f"Trial {trial.id}"
    if checkpoint.iteration is not None:
        origin += f", iteration {checkpoint.iteration}"
    if trial.experiment.producer == "di-engine":
        imports, lines = _di_engine()
    else:
        imports, lines = _ray(trial, path, [entry.name for entry in storage_for(path).entries(path)])
        if trial.experiment.version:
            origin += f", written by Ray {trial.experiment.version}"
    source_imports, source = _local_path("path", path)
    ordered = sorted({*imports, *source_imports}, key=lambda line: (line.startswith("from"), line))
    return "\n".join([_comment(origin), *ordered, "", *source, *lines]) + "\n"


def _ray(trial: Trial, path: str, names: list[str]) -> Code:
    if any(name.startswith("algorithm_state.") for name in names):
        restore = [*_env_reminder(trial), "algo = Algorithm.from_checkpoint(path)"]
        return ["from ray.rllib.algorithms.algorithm import Algorithm"], restore
    state = next((name for name in names if _STATE_BEFORE_2_2.fullmatch(name)), None)
    if state is not None and trial.algorithm is not None:
        return _rllib_before_2_2(trial, path, state)
    files = [name for name in names if not name.startswith(".")]
    more = ", ..." if len(files) > _FILES_LISTED else ""
    listing = _comment(f"Load what your training code saved there: {', '.join(files[:_FILES_LISTED])}{more}")
    if _MARKER_BEFORE_2_7 not in names:
        return ["from ray.train import Checkpoint"], ["checkpoint = Checkpoint.from_directory(path)", listing]
    if "dict_checkpoint.pkl" in names:
        return ["from ray.air import Checkpoint"], ["state = Checkpoint.from_directory(path).to_dict()"]
    return ["from pathlib import Path"], ["checkpoint = Path(path)", listing]


def _rllib_before_2_2(trial: Trial, path: str, state: str) -> Code:
    imports, params = _local_path("params", join(trial.path or parent_of(path), "params.pkl"))
    imports += ["import os", "import pickle", "import ray"]
    return [*imports, "from ray.tune.registry import get_trainable_cls"], [
        *params,
        'with open(params, "rb") as file:',
        "    config = pickle.load(file)",
        "ray.init(ignore_reinit_error=True)",
        *_env_reminder(trial),
        f"algo = get_trainable_cls({_literal(trial.algorithm or '')})(config=config)",
        f"algo.restore(os.path.join(path, {_literal(state)}))  # this Ray wants the file, not its folder",
    ]


def _di_engine() -> Code:
    return ["import torch"], [
        'state = torch.load(path, map_location="cpu", weights_only=False)',
        "# Then, with the policy built as in training: policy.eval_mode.load_state_dict(state)",
    ]


def _env_reminder(trial: Trial) -> list[str]:
    return [_comment(f"If {trial.env} is your own environment, register it first.")] if trial.env else []


def _local_path(variable: str, path: str) -> Code:
    """Return code that assigns the path to the variable, downloading it first if it is a URL."""
    if not is_url(path):
        return [], [f"{variable} = {_literal(path)}"]
    return ["import fsspec", "import os", "import tempfile"], [
        f"storage, root = fsspec.core.url_to_fs({_literal(path)})",
        f"{variable} = os.path.join(tempfile.mkdtemp(), {_literal(name_of(path))})",
        "for remote in storage.find(root):",
        f"    local = {variable} + remote[len(root):]",
        "    os.makedirs(os.path.dirname(local), exist_ok=True)",
        "    storage.get_file(remote, local)",
    ]


def _literal(text: str) -> str:
    quoted = repr(text)
    return quoted if '"' in text else f'"{quoted[1:-1]}"'


def _comment(text: str) -> str:
    # Python would take "coding: x" in a first comment for the file's encoding.
    return "# " + re.sub(r"coding(?=[:=])", "coding ", printable(text))
