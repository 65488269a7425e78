"""The Python snippet for a checkpoint. For RLlib's, it registers the env, restores and plays an episode."""

import importlib.metadata
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from rltui.evaluation.scripts import FoundScript, find_script
from rltui.evaluation.settings import EvaluationSettings, WorkerSetup, parse_script
from rltui.evaluation.snippet_code import Subject, joined, restore_and_play
from rltui.export import snippets
from rltui.export.snippets import Code, comment, literal
from rltui.model import Checkpoint, Trial
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import storage_for

_STATE_BEFORE_2_2 = re.compile(r"checkpoint-\d+")
_GYM_ID = re.compile(r".+-v\d+")
_GYMS_OWN = re.compile(r"(CartPole|Pendulum|Acrobot|MountainCar|FrozenLake|Taxi|LunarLander)\w*-v\d+")
"""Any other id may be registered by something that the script imports."""
_WORKER_MAIN = Path(__file__).parent / "worker" / "__main__.py"
_DEFAULTS = EvaluationSettings()


def python_snippet(trial: Trial, checkpoint: Checkpoint, settings: EvaluationSettings = _DEFAULTS) -> str:
    """Return a script that restores the checkpoint in the version of Ray that wrote it."""
    if (subject := rllib_subject(trial, checkpoint, settings)) is None:
        return snippets.python(trial, checkpoint)
    return snippets.assembled(trial, checkpoint, with_registration(subject, restore_and_play(subject)))


def rllib_subject(trial: Trial, checkpoint: Checkpoint, settings: EvaluationSettings) -> Subject | None:
    """Return what a script must know of the checkpoint, or None if it is not RLlib's."""
    path = checkpoint.path
    entries = [] if trial.experiment.producer == "di-engine" else storage_for(path).entries(path)
    names = [entry.name for entry in entries]
    state = next(filter(_STATE_BEFORE_2_2.fullmatch, names), None) if trial.algorithm else None
    if state is None and not any(name.startswith("algorithm_state.") for name in names):
        return None
    return Subject(trial, path, names, Training(path), settings, state)


def training_script(subject: Subject) -> FoundScript | None:
    if subject.settings.script:
        return FoundScript(parse_script(subject.settings.script), "given")
    return find_script(subject.path, subject.training, subject.trial.experiment)


def with_registration(subject: Subject, code: Code) -> Code:
    """Put the code in a block for which the user's env and models are registered, if it needs any."""
    settings, training = subject.settings, subject.training
    needs = training.needs(settings.env, evaluation=subject.plays_evaluation)
    setup = WorkerSetup.of(settings)
    given, found = setup.script, training_script(subject)
    imports = list(setup.imports) or ([] if found else _modules_in(os.getcwd(), training))
    if not imports and not given and not (found and _is_needed(found, needs, training)):
        custom = [name for name in needs if not _GYM_ID.fullmatch(name)]
        advice = "`rltui eval --script 'train.py --flags' --format python` prints this with the registration."
        reminder = [
            comment(f"Register {' and '.join(custom)} first. The script that did was not found:"),
            f"# {advice}",
        ]
        if custom or not training.has_own_code:
            return joined(([], reminder if custom else []), code)
        lines = ["# Keep your env and callbacks from writing into the experiment."]
        return _block(subject, None, [*lines, "with registered_by(protect=path):"], code)
    found = found if given or not imports else None
    arguments = [literal(found.command._replace(python=None).text(os.getcwd()))] if found else []
    arguments += [f"imports=[{', '.join(map(literal, imports))}]"] if imports else []
    arguments += [f"until=[{', '.join(map(literal, needs))}]"] if found and needs else []
    lines = ["# Your code runs only until it has registered the env. It does not train or change files."]
    lines += ["# Add the flags that training had, if any."] if found and found.origin == "pickles" else []
    lines += [f"with registered_by({', '.join(arguments)}, protect=path):"]
    return _block(subject, found, lines, code)


def _block(subject: Subject, script: FoundScript | None, head: list[str], code: Code) -> Code:
    python = subject.settings.python or (script and script.command.python)
    source = _registered_by(subject, needs_no_rltui=bool(python and python != sys.executable))
    return joined(source, (code[0], [*head, *(f"    {line}" if line else "" for line in code[1])]))


def _is_needed(script: FoundScript, needs: list[str], training: Training) -> bool:
    """Return whether the script may register a name, or lies beside a module that the pickles import."""
    folders = {script.command.folder, os.path.dirname(script.command.target)}
    return (
        re.search(r"\bregister(_envs?)?\(", script.source()) is not None
        or any(_modules_in(folder, training) for folder in folders)
        or not all(map(_GYMS_OWN.fullmatch, needs))
    )


def _modules_in(folder: str, training: Training) -> list[str]:
    """Return the modules and packages in the folder that the pickles import."""
    paths = (
        os.path.join(folder, name + end)
        for name in sorted(training.modules)
        for end in (".py", "/__init__.py")
    )
    return list(filter(os.path.isfile, paths))


def _registered_by(subject: Subject, *, needs_no_rltui: bool) -> Code:
    """Import the function from rltui, or load it from its file if the snippet must run in another Python."""
    with suppress(importlib.metadata.PackageNotFoundError):
        own = tuple(map(int, importlib.metadata.version("ray").split(".")[:2]))
        if own == subject.version and not needs_no_rltui:
            return ["from rltui import registered_by"], []
    return ["import runpy"], [
        f'registered_by = runpy.run_path({literal(str(_WORKER_MAIN))})["registered_by"]'
    ]
