"""Tables that show configs side by side, and how PBT changed one trial's config over time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rltui.analysis.compare.budget import positions
from rltui.analysis.compare.importance import sampled_on_log_scale
from rltui.analysis.ranking.parameters import identity, is_number, real_differences, setting_of, short_names
from rltui.model import Config, Trial, lookup, text
from rltui.model.metrics import Axis
from rltui.views.chart.spec import ChartSpec, Curve, Mark, Marker

Rows = tuple[list[str], list[list[str]]]  # A header and its rows, as plain text that is safe to show.


class _Stage(NamedTuple):
    iteration: int | None
    donor: str
    config: Config


def config_diff(trials: Sequence[Trial], trial_name: Callable[[Trial], str] | None = None) -> Rows:
    """Return a row for each setting that differs, swept ones first, and a column for each trial."""
    swept = [name for trial in trials for name in trial.params]
    names = dict.fromkeys([*swept, *real_differences([trial.config for trial in trials])])
    rows = [[text.printable(name), *_cells([setting_of(trial, name) for trial in trials])] for name in names]
    several = len({trial.experiment.path for trial in trials}) > 1
    header = [text.printable(f"{t.experiment.name}/{t.id}" if several else t.id) for t in trials]
    header = list(map(trial_name, trials)) if trial_name else header
    return ["setting", *header], [row for row in rows if len(set(row[1:])) > 1]


def schedule(trial: Trial) -> Rows:
    """Return a row for each config that PBT gave the trial, and its source. Empty if it never changed."""
    stages = _stages(trial)
    if len(stages) < 2:
        return [], []
    names = _mutated(trial, stages)
    if not names and not trial.exploits:  # only the address of some object differs between its rows
        return [], []
    columns = [_cells([lookup(stage.config, name) for stage in stages]) for name in names]
    rows = [
        [text.MISSING if iteration is None else str(iteration), text.printable(donor), *cells]
        for (iteration, donor, _), *cells in zip(stages, *columns, strict=True)
    ]
    return ["from iteration", "copied from", *short_names(names).values()], rows


def schedule_charts(trial: Trial, axis: Axis = "iteration") -> dict[str, ChartSpec]:
    """Return a step chart for each numeric parameter that changed."""
    history, configs = trial.history, [config for _, config in trial.configs]
    if len(configs) < 2 or not len(history):
        return {}
    rows = np.array(history.curve, dtype=np.intp)
    x, x_label = positions(trial, axis)
    x = x[rows]
    stage = np.maximum(np.searchsorted([at for at, _ in trial.configs], rows, "right") - 1, 0)
    markers = tuple(Marker(float(at), Mark.EXPLOIT) for at in x[1:][stage[1:] != stage[:-1]])
    charts = {}
    for name, label in short_names(real_differences(configs)).items():
        if all(map(is_number, values := [lookup(config, name) for config in configs])):
            y = np.array(values, dtype=np.float64)[stage]
            steps = Curve(label, np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1], markers=markers)
            charts[name] = ChartSpec((steps,), x_label, log_y=sampled_on_log_scale(values))
    return charts


def _stages(trial: Trial) -> list[_Stage]:
    """Return the trial's configs in order: those in its rows, and then the later ones in PBT's log."""
    waiting = list(trial.exploits)
    stages: list[_Stage] = []
    for at, config in trial.configs:
        donor = ""
        logged = [_swept(trial, exploit.config) for exploit in waiting]
        if stages and _swept(trial, config) in logged:
            place = logged.index(_swept(trial, config))
            donor, waiting = waiting[place].donor, waiting[place + 1 :]
        iteration = trial.history.row(at).iteration if at < len(trial.history) else None
        stages.append(_Stage(iteration, donor, config))
    stages = stages or [_Stage(1, "", _first_config(trial))]
    return stages + [_Stage(e.iteration and e.iteration + 1, e.donor, e.config) for e in waiting]


def _swept(trial: Trial, config: Config) -> Config:
    return {name: lookup(config, name) for name in trial.params}


def _first_config(trial: Trial) -> Config:
    """Return the first config of a trial whose rows show no change, or {} if only its last is known."""
    if trial.first_params:
        return {**trial.params, **trial.first_params}
    has_rows = trial.path is not None and len(trial.history) > 0
    if not has_rows and trial.exploits and _swept(trial, trial.exploits[-1].config) == trial.params:
        return {}
    return {**trial.config, **trial.params}


def _mutated(trial: Trial, stages: Sequence[_Stage]) -> list[str]:
    """Return the names that changed, swept ones first. An exploit copies the donor's other settings too."""
    # Rows hold RLlib's defaults and PBT's log does not, so the two are compared separately.
    in_rows = real_differences([config for _, config in trial.configs])
    in_log = real_differences([exploit.config for exploit in trial.exploits])
    names = dict.fromkeys([*trial.params, *in_rows, *in_log])
    return [name for name in names if len({identity(lookup(s.config, name)) for s in stages}) > 1]


def _cells(values: Sequence[Any]) -> list[str]:
    """Format values briefly, unless that would make different ones look the same."""
    short = [text.MISSING if value is None else text.setting(value) for value in values]
    if len(set(short)) == len({value if is_number(value) else repr(value) for value in values}):
        return short
    return [text.MISSING if value is None else text.printable(repr(value)) for value in values]
