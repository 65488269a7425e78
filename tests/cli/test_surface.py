"""What scripts depend on. Add to these lists; never take from them."""

import dataclasses
import inspect

import pytest

import rltui
from rltui.analysis.doctor.finding import CODES
from rltui.cli.main import commands
from rltui.tui.actions import ACTIONS
from tests.support import ask, real, run

CHOICE = "--trial --where --staging"
RANKING = f"{CHOICE} -m --metric --mode"
TWO_STEP = "--trial-metric --trial-mode --trial-scope"
CLUSTER = "--cpus --gpus --memory"
EXPORTS = "--link --copy --format"
FLAGS = {
    "browse": f"{RANKING} --scope {TWO_STEP} {CLUSTER}",
    "best": f"{RANKING} {TWO_STEP} --latest --config --strict {EXPORTS} --json",
    "ls": f"{RANKING} --scope --experiments --columns --limit --csv --markdown --json",
    "checkpoints": f"{RANKING} {TWO_STEP} --limit --beyond --json",
    "show": f"{RANKING} --scope --all --config --json",
    "export": f"{RANKING} --scope -o --output",
    "eval": f"{RANKING} {TWO_STEP} {EXPORTS} --json --top --episodes --seed --explore --max-steps --timeout "
    "--python --ignore-version --import --env --env-config --command --workers --address --no-cache --record "
    "--script --env-from --policy --score --seconds --tolerance --versus --follow",
    "doctor": f"{RANKING} --scope {CLUSTER} --fail-on --json",
    "logs": f"{CHOICE} -f --follow -n --lines",
    "memory": f"{CHOICE} {CLUSTER} --observation-bytes --json",
    "compare": f"{RANKING} --scope --group-by --budget --limit --charts --no-charts --csv --markdown --json"
    " --latex",
    "plot": f"{RANKING} --scope --group-by --budget --limit -o --output --x --smooth --log --width --json"
    " --label --no-caption",
    "ship": f"{RANKING} {TWO_STEP} -o --output --latest --strict --policy --episodes --seed --max-steps "
    "--json --timeout --python --ignore-version --script --import --env-from --env --env-config --no-cache",
    "tail": f"{RANKING} --every --only -n --lines",
    "tidy": "",
    "demo": "--tune --train --keep",
    "completion": "",
}
TRIAL = "id experiment path status iteration env_steps value params checkpoints error"
TRIAL += " name stopped_early replaced_by pareto"
EXPERIMENT = "name path health trials planned_trials statuses stopped_early metric mode value best_trial"
EXPERIMENT += " age size"
CHECKPOINT = "path experiment trial iteration value evidence"
NEED = "id buffer_bytes total_bytes basis capacity stored_steps observation_bytes ram_trend"
GROUP = "params trials values reached n failed mean iqm low high"
DOCTOR_CODES = """
    unschedulable out-of-memory env-not-found driver-error trial-error diverged check-failed stalled
    interrupted replay-memory disk-space no-episodes collapsed zero-sum mixed-envs hopeless overfitting
    range-edge pending retried memory-growth best-not-saved few-episodes kl-spike entropy-collapse
    value-function plateau idle-gpu eager-tracing static-graph time-split verbose-output
"""
ACTION_IDS = """
    choose best leader_best all_trials copy copy_config evaluate race versus follow watch
    evaluation_settings metric filter sort reverse columns mark unmark note next_failure columns_left
    columns_right save smoother rougher raw axis log_scale left right zoom_in zoom_out pan_left pan_right
    view budget up down page_up page_down first last next_pane enlarge trials checkpoints metrics compare
    doctor logs back reload theme palette help quit
"""
KEYWORDS = "trial=None, where=None, trial_metric=None, trial_mode=None, trial_scope=None"


def signature(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def test_commands_and_flags():
    found = {}
    for name in commands.list_commands(None):
        shown = [p for p in commands.get_command(None, name).params if not getattr(p, "hidden", True)]
        found[name] = {flag for option in shown for flag in option.opts + option.secondary_opts}
    assert found == {name: set(flags.split()) for name, flags in FLAGS.items()}


@pytest.mark.parametrize(
    ("command", "fields", "entries", "entry_fields"),
    [
        ("ls", "metric mode scope objectives", "trials", TRIAL),
        ("checkpoints", "metric mode", "checkpoints", f"{CHECKPOINT} size"),
        ("best", f"metric mode {CHECKPOINT}", "", ""),
        ("show", f"{TRIAL} metrics", "", ""),
        ("doctor", "", "findings", "code severity trials message evidence advice cause remedy"),
        ("memory", "available_bytes available_from max_concurrent_trials", "trials", NEED),
        ("compare", "metric mode scope budget probability importance", "groups", GROUP),
    ],
)
def test_json_fields(command, fields, entries, entry_fields):
    found = ask(command, real("dqn_buffers" if command == "memory" else "ppo_cartpole"))
    assert found.keys() == {"warnings", *fields.split(), *entries.split()}
    assert not entries or found[entries][0].keys() == set(entry_fields.split())


def test_json_fields_of_experiments():
    found = ask("ls", "--experiments", real("ppo_cartpole"))
    assert found.keys() == {"warnings", "scope", "experiments"}
    assert found["experiments"][0].keys() == set(EXPERIMENT.split())


def test_json_fields_of_the_best_config():
    found = ask("best", real("ppo_cartpole"), "--config")
    assert found.keys() == {
        "warnings",
        "metric",
        "mode",
        "experiment",
        "trial",
        "iteration",
        "value",
        "config",
    }


def test_json_fields_of_a_figure(tmp_path):
    pytest.importorskip("matplotlib")
    found = ask("plot", real("ppo_cartpole"), "-o", tmp_path / "figure.svg")
    assert found.keys() == {"warnings", "path", "panels"}
    assert found["panels"][0].keys() == {"metric", "x", "curves"}
    assert found["panels"][0]["curves"][0].keys() == {"label", "x", "y", "low", "high"}


def test_the_doctors_codes():
    assert CODES.keys() == set(DOCTOR_CODES.split())


def test_the_actions_that_config_toml_names():
    assert ACTIONS.keys() == set(ACTION_IDS.split())


def test_python_names():
    names = "Checkpoint Error Evaluation Experiment __version__ evaluate load registered_by"
    assert " ".join(rltui.__all__) == names
    fields = [" ".join(f.name for f in dataclasses.fields(c)) for c in (rltui.Checkpoint, rltui.Evaluation)]
    assert fields == [
        f"{CHECKPOINT} metric mode warnings",
        "path trial episodes returns mean sd low high training_value policies metrics cut env settled rating",
    ]


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (rltui.load, "path, *more, staging=None"),
        (rltui.Experiment.trials, "self, metric=None, mode=None, *, scope='last', trial=None, where=None"),
        (rltui.Experiment.checkpoints, f"self, metric=None, mode=None, *, {KEYWORDS}"),
        (rltui.Experiment.best_checkpoint, f"self, metric=None, mode=None, *, {KEYWORDS}, latest=False"),
        (
            rltui.Experiment.best_config,
            "self, metric=None, mode=None, *, scope='last', trial=None, where=None",
        ),
        (rltui.Experiment.history, "self, *, trial=None, where=None"),
        (
            rltui.evaluate,
            "checkpoint, episodes=None, *, seed=0, explore=False, max_steps=None, timeout=600.0, "
            "python=None, ignore_version=False, imports=(), env=None, env_config=None, command=None, "
            "mode='max', workers=None, address=None, cache=True, script=None, env_from='training', "
            "policy=None, score='return', top=None, seconds=None, tolerance='5%', versus=False, "
            "follow=False, copy=None",
        ),
        (rltui.registered_by, "script=None, *, imports=(), until=(), protect=None"),
    ],
)
def test_signatures(function, parameters):
    assert signature(function) == f"({parameters})"


@pytest.mark.ray
def test_what_a_training_script_imports():
    from rltui import tune

    assert tune.__all__ == ["CompactReporter", "with_memory"]
    assert signature(tune.CompactReporter.__init__) == "(self, metric=None, mode=None, every=None)"
    assert signature(tune.with_memory) == "(algorithm, bytes_or_function=None)"


def test_version_and_completion():
    assert run("--version").stdout == f"rltui {rltui.__version__}\n"
    assert all("_RLTUI_COMPLETE" in run("completion", shell).stdout for shell in ("zsh", "fish"))
