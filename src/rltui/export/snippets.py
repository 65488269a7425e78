"""Text to paste into a shell or a script. Every name in it is quoted, so none can become code."""

import math
import re
import shlex

from rltui.model import Checkpoint, Trial
from rltui.model.text import printable
from rltui.storage import is_url, name_of, storage_for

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
    """Return a script that opens a checkpoint which is not RLlib's."""
    is_di_engine = trial.experiment.producer == "di-engine"
    return assembled(trial, checkpoint, _di_engine() if is_di_engine else _ray(checkpoint.path))


def assembled(trial: Trial, checkpoint: Checkpoint, code: Code) -> str:
    """Return a script that says where the checkpoint is from, sets `path` to it, and runs the code."""
    origin = f"Trial {trial.id}" if trial.id else checkpoint.name
    if checkpoint.iteration is not None:
        origin += f", iteration {checkpoint.iteration}"
    if trial.experiment.version and trial.experiment.producer != "di-engine":
        origin += f", written by Ray {trial.experiment.version}"
    source_imports, source = local_path("path", checkpoint.path)
    ordered = sorted({*code[0], *source_imports}, key=lambda line: (line.startswith("from"), line))
    return "\n".join([comment(origin), *ordered, "", *source, *code[1]]) + "\n"


def _ray(path: str) -> Code:
    names = [entry.name for entry in storage_for(path).entries(path)]
    files = [name for name in names if not name.startswith(".")]
    more = ", ..." if len(files) > _FILES_LISTED else ""
    listing = comment(f"Load what your training code saved there: {', '.join(files[:_FILES_LISTED])}{more}")
    if _MARKER_BEFORE_2_7 not in names:
        return ["from ray.train import Checkpoint"], ["checkpoint = Checkpoint.from_directory(path)", listing]
    if "dict_checkpoint.pkl" in names:
        return ["from ray.air import Checkpoint"], ["state = Checkpoint.from_directory(path).to_dict()"]
    return ["from pathlib import Path"], ["checkpoint = Path(path)", listing]


def _di_engine() -> Code:
    return ["import torch"], [
        'state = torch.load(path, map_location="cpu", weights_only=False)',
        "# Then, with the policy built as in training: policy.eval_mode.load_state_dict(state)",
    ]


def local_path(variable: str, path: str) -> Code:
    """Return code that assigns the path to the variable, downloading it first if it is a URL."""
    if not is_url(path):
        return [], [f"{variable} = {literal(path)}"]
    return ["import fsspec", "import os", "import tempfile"], [
        f"storage, root = fsspec.core.url_to_fs({literal(path)})",
        f"{variable} = os.path.join(tempfile.mkdtemp(), {literal(name_of(path))})",
        "for remote in storage.find(root):",
        f"    local = {variable} + remote[len(root):]",
        "    os.makedirs(os.path.dirname(local), exist_ok=True)",
        "    storage.get_file(remote, local)",
    ]


def literal(text: str) -> str:
    quoted = repr(text)
    return quoted if '"' in text else f'"{quoted[1:-1]}"'


def python_value(value: object) -> str:
    """Return code for a value that was read from JSON."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{python_value(key)}: {python_value(one)}" for key, one in value.items()) + "}"
        )
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(python_value, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value) if value is None or isinstance(value, (int, float)) else literal(str(value))


def comment(text: str) -> str:
    # Python would take "coding: x" in a first comment for the file's encoding.
    return "# " + re.sub(r"coding(?=[:=])", "coding ", printable(text))
