"""The script that trains on from a checkpoint, as a new experiment that records its parent."""

import math
import os
from collections.abc import Iterable
from typing import NamedTuple

from rltui.analysis.ranking.parameters import is_number
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.snippet import rllib_subject, training_script, with_registration
from rltui.evaluation.snippet_code import Subject, joined, saved_config
from rltui.evaluation.worker.failure import EMPTY_FILTER
from rltui.export import snippets
from rltui.export.snippets import Code, comment, literal
from rltui.formats.pickles import field
from rltui.model import Checkpoint, Experiment, Trial, UsageError, metrics
from rltui.sources.continued import PARENT_KEY, WARM_UP, parent_record
from rltui.sources.ray_tune.checkpoints.training import Training
from rltui.storage import parent_of

_RATES = ("lr", "actor_lr", "critic_lr", "alpha_lr", "value_lr", "world_model_lr")
_OLDEST_RAY = (2, 7)  # It brought `storage_path` and checkpoints that are plain folders.
_USUAL_ITERATIONS = 10
_CHECKPOINTS = 10  # By default, it saves about this many.
_ALPHA = "learners/default_policy/alpha_value"
_OLD_RATE = "# Loading an optimiser's state brings back its old learning rate, so set a new rate after that."
_DEFAULTS = EvaluationSettings()

_SET_RATES = """
        # Restoring also brings back the old learning rates, while RLlib reports the new ones.
        steps = self.metrics.peek(("env_runners", "num_env_steps_sampled_lifetime"), default=0)

        def set_rates(learner):
            for optimizer, schedule in learner._optimizer_lr_schedules.items():
                learner._set_optimizer_lr(optimizer, float(schedule.update(steps)))

        self.learner_group.foreach_learner(set_rates)
"""
_SET_ALPHA = """
        def set_alpha(learner):  # RLlib does not save the entropy weight, which had reached {alpha:.4g}.
            learner.curr_log_alpha["default_policy"].data.fill_({log_alpha:.6f})

        self.learner_group.foreach_learner(set_alpha)
"""
_RESTORE_OFFLINE = """
    def restore_from_path(self, *args, **kwargs):
        # RLlib's own fails if there are no env runners to send the weights to.
        base = Checkpointable if self.env_runner_group is None else algorithm
        base.restore_from_path(self, *args, **kwargs)

"""
_NOTE_POLICIES = """
        # Restoring also brings back each policy's old settings and learning rates, so note the new ones.
        policies = [self.get_policy(name) for name in self.config.policies]
        optimizers = lambda policy: getattr(policy, "_optimizers", None) or []
        groups = lambda policy: [group for one in optimizers(policy) for group in one.param_groups]
        wanted = [(policy.config, [group["lr"] for group in groups(policy)]) for policy in policies]
"""
_RESET_POLICIES = """
        for policy, (policy.config, rates) in zip(policies, wanted):
            for group, rate in zip(groups(policy), rates):
                group["lr"] = rate
            policy.on_global_var_update({"timestep": policy.global_timestep})  # for a schedule
"""


class Continuation(NamedTuple):
    script: str
    warnings: list[str]
    """What the checkpoint does not bring back. The script says so too."""


def continuation(
    trial: Trial, checkpoint: Checkpoint, settings: EvaluationSettings = _DEFAULTS
) -> Continuation:
    """Return the script. For a checkpoint that is not RLlib's, it says what the user's own code needs."""
    subject = rllib_subject(trial, checkpoint, settings)
    if subject is None:
        warning = "This is not an RLlib checkpoint, so your own code must load it. The script says how."
        return Continuation(
            snippets.assembled(trial, checkpoint, _for_own_code(trial, checkpoint)), [warning]
        )
    if subject.version < _OLDEST_RAY:
        cause = f"Continuing needs a checkpoint of Ray {'.'.join(map(str, _OLDEST_RAY))} or newer."
        advice = (
            "Give this one to tune.run(..., restore=PATH) in your training script; `rltui best` prints it."
        )
        raise UsageError(cause, advice)
    warnings, changeable = _not_restored(subject, checkpoint), _settings(subject, checkpoint)
    top = [*_settings_at_top(trial, checkpoint, changeable), *(comment(f"Warning: {w}") for w in warnings)]
    code = joined(
        ([], ["", *top, ""]),
        with_registration(subject, saved_config(subject)),
        _new_config(subject, checkpoint, changeable),
        _algorithm(subject, checkpoint),
        _run(trial.experiment, checkpoint.iteration),
    )
    return Continuation(snippets.assembled(trial, checkpoint, code), warnings)


def _settings(subject: Subject, checkpoint: Checkpoint) -> dict[str, str]:
    """Return the settings to offer at the top, each with the code for the value to go on with."""
    training = subject.training
    found = {name: training.setting(name) for name in _RATES}
    found["train_batch_size_per_learner"] = training.setting("_train_batch_size_per_learner")
    if not training.new_stack:
        found = {"lr": None if training.setting("optimization") else found["lr"]}
        found["lr_schedule"] = training.setting("lr_schedule")
    settings = {name: repr(value) for name, value in found.items() if _is_numbers(value)}
    steps, warm_up = parent_record(subject.trial, checkpoint, None)["env_steps"], training.setting(WARM_UP)
    if _loses_buffer(training) and steps and isinstance(warm_up, int):
        earlier = field(training.setting(PARENT_KEY), "env_steps")
        warm_up -= earlier if isinstance(earlier, int) and earlier <= warm_up else 0
        settings[WARM_UP] = f"{steps} + {warm_up}  # It fills the buffer again before it learns."
    return settings


def _alpha(subject: Subject, checkpoint: Checkpoint) -> float | None:
    """Return SAC's entropy weight as the checkpoint's result has it. RLlib does not save it."""
    is_sac = subject.training.new_stack and subject.training.setting("initial_alpha")
    return checkpoint.row.finite(_ALPHA) if is_sac and checkpoint.row else None


def _loses_buffer(training: Training) -> bool:
    is_saved = not training.new_stack and training.setting("store_buffer_in_checkpoints")
    return bool(training.setting("replay_buffer_config")) and not (is_saved or training.offline)


def _is_numbers(value: object) -> bool:
    """Return whether it is a rate or a schedule, and so safe to print as code."""
    if isinstance(value, (list, tuple)):
        return bool(value) and all(map(_is_numbers, value))
    return is_number(value)


def _not_restored(subject: Subject, checkpoint: Checkpoint) -> list[str]:
    training, warnings = subject.training, []
    if training.has_empty_filter():
        warnings.append(" ".join(EMPTY_FILTER))
    if _loses_buffer(training):
        warnings.append("The replay buffer is not restored. It starts empty, so the score may dip at first.")
    if training.new_stack and training.setting("initial_alpha") and not _alpha(subject, checkpoint):
        warnings.append("The entropy weight alpha is not restored. It starts again at initial_alpha.")
    if training.setting("_torch_lr_scheduler_classes"):
        warnings.append("The torch learning rate schedulers are not restored. They start again.")
    if training.setting("algorithm_config_overrides_per_module"):
        warnings.append("Some modules have settings of their own, which win over those set here.")
    if not training.new_stack and "torch" not in str(
        training.setting("framework_str") or training.setting("framework")
    ):
        warnings.append("With TensorFlow, the optimiser may keep its old learning rate.")
    return warnings


def _settings_at_top(trial: Trial, checkpoint: Checkpoint, changeable: dict[str, str]) -> list[str]:
    more = checkpoint.iteration or _USUAL_ITERATIONS
    return [
        "# This trains on from that checkpoint as a new experiment, and leaves the old one as it is.",
        f"MORE_ITERATIONS = {more}",
        *(f"{name.upper()} = {value}" for name, value in changeable.items()),
        'OTHER_SETTINGS = {}  # Such as {"gamma": 0.995}.',
        f"CHECKPOINT_EVERY = {math.ceil(more / _CHECKPOINTS)}",
        *_place(trial),
    ]


def _place(trial: Trial) -> list[str]:
    storage = parent_of(trial.experiment.path) if trial.id else os.path.expanduser("~/ray_results")
    stem = trial.experiment.name.partition("-continued-")[0]
    # A second run under the same name would write into the first one's folder.
    return [
        f'NAME = {literal(stem)} + time.strftime("-continued-%m%d-%H%M%S")',
        f"STORAGE_PATH = {literal(storage)}",
    ]


def _new_config(subject: Subject, checkpoint: Checkpoint, names: Iterable[str]) -> Code:
    changes = "".join(f'"{name}": {name.upper()}, ' for name in names)
    script = training_script(subject)
    record = parent_record(subject.trial, checkpoint, script.command.text() if script else None)
    return [], [
        "",
        'config = {name: value for name, value in config.to_dict().items() if name != "class"}',
        f"changes = {{{changes}**OTHER_SETTINGS}}",
        "for name, value in changes.items():",
        '    spellings = [key for key in (name, f"_{name}", name.rstrip("_")) if key in config]',
        '    assert spellings, f"RLlib has no setting called {name}."',
        "    config[spellings[0]] = value",
        "# rltui reads this to draw the two experiments as one curve.",
        f"config[{literal(PARENT_KEY)}] = {snippets.python_value(record)}",
    ]


def _algorithm(subject: Subject, checkpoint: Checkpoint) -> Code:
    """Return a subclass of the saved algorithm that puts right what RLlib's restore gets wrong."""
    new_stack = subject.training.new_stack
    seconds = (checkpoint.row and checkpoint.row.finite(metrics.TIME_TOTAL)) or 0.0
    before, after = ("", _SET_RATES) if new_stack else (_NOTE_POLICIES, _RESET_POLICIES)
    if alpha := _alpha(subject, checkpoint):
        after += _SET_ALPHA.format(alpha=alpha, log_alpha=math.log(abs(alpha)))
    is_offline = new_stack and subject.training.offline
    return ["from ray.rllib.utils.checkpoints import Checkpointable"] if is_offline else [], [
        f"algorithm = saved[{literal('class' if new_stack else 'algorithm_class')}]",
        "",
        "",
        "class Continued(algorithm):",
        *(_RESTORE_OFFLINE.splitlines()[1:] if is_offline else []),
        "    def load_checkpoint(self, folder):",
        *before.splitlines()[1:],
        "        super().load_checkpoint(folder)",
        f"        self._iteration = max(self._iteration, {checkpoint.iteration or 0})",
        f"        self._time_total = max(self._time_total, {seconds:.3f})",
        *after.splitlines()[1:],
        "",
        "",
        "Continued.__name__ = algorithm.__name__",
    ]


def _run(experiment: Experiment, iteration: int | None) -> Code:
    stop = f'"training_iteration": {iteration} + ' if iteration else '"iterations_since_restore": '
    metric, mode = experiment.metric, experiment.mode
    saving = ['"checkpoint_frequency": CHECKPOINT_EVERY', '"checkpoint_at_end": True']
    if metric and mode:
        # rltui ranks the new experiment by these. Tune's own `metric` would fail a result that lacks it.
        saving += [f'"checkpoint_score_attribute": {literal(metric)}', f'"checkpoint_score_order": "{mode}"']
    return ["import time", "from ray import tune"], [
        "tune.run(",
        "    Continued,",
        "    config=config,",
        "    restore=path,",
        "    name=NAME,",
        "    storage_path=STORAGE_PATH,",
        f"    stop={{{stop}MORE_ITERATIONS}},",
        "    checkpoint_config={",
        *(f"        {entry}," for entry in saving),
        "    },",
        ")",
    ]


def _for_own_code(trial: Trial, checkpoint: Checkpoint) -> Code:
    if trial.experiment.producer == "di-engine":
        return [], [
            "# To train on, give your DI-engine script a new exp_name, and have it load this checkpoint:",
            "#     main_config.policy.learn.learner = {'hook': {'load_ckpt_before_run': path}}",
        ]
    if checkpoint.train_run:
        return ["from ray.train import Checkpoint"], [
            "# To train on, give your Trainer a new run name, and put `path` in its train_loop_config.",
            "# Your training function must then load the model, the optimiser and the epoch from it:",
            "with Checkpoint(path).as_directory() as folder:",
            "    ...",
            _OLD_RATE,
        ]
    config = snippets.python_value(dict(trial.config_at(checkpoint)))
    return ["import time", "from ray import tune"], [
        "",
        "# To train on as a new experiment, your trainable must load the checkpoint that Tune gives it:",
        "# - A function calls tune.get_checkpoint() (train.get_checkpoint() before Ray 2.43). If that is not",
        "#   None, it loads the model, the optimiser and the epoch from `with checkpoint.as_directory()`.",
        "# - A Trainable class does that in load_checkpoint(self, folder).",
        _OLD_RATE,
        "from your_script import trainable  # Change this to import yours.",
        "",
        f"CONFIG = {config}",
        *_place(trial),
        "",
        "tune.run(trainable, config=CONFIG, restore=path, name=NAME, storage_path=STORAGE_PATH)",
    ]
