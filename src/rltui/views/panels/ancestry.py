"""The table, the charts and the summary of a PBT trial's line of descent."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from string import ascii_lowercase

import numpy as np

from rltui.analysis.compare.ancestry import Ancestor
from rltui.analysis.compare.importance import sampled_on_log_scale
from rltui.analysis.ranking.metric import Metric
from rltui.analysis.ranking.parameters import identity, is_number, real_differences, short_names
from rltui.model import Trial, lookup, text
from rltui.views.chart.spec import ChartSpec, Curve, Mark, Marker
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

Namer = Callable[[Trial], str]


def ancestor_columns(line: Sequence[Ancestor], metric: Metric, name: Namer) -> list[Column[Ancestor]]:
    """Return the columns for a row for each ancestor: when it trained, with what, and where it got to."""
    donors = {id(child): name(parent.trial) for parent, child in pairwise(line)}
    colours = _colours(line)

    def swatch(ancestor: Ancestor) -> Cell:
        slot = colours[ancestor.trial.id]
        return Cell(f"━{ascii_lowercase[slot : slot + 1] if len(colours) > 1 else '━'}", slot)

    def origin(ancestor: Ancestor) -> str:
        unknown = "the start" if ancestor.donor is None else text.printable(ancestor.donor) or "unknown"
        return donors.get(id(ancestor), unknown)

    def value(ancestor: Ancestor) -> float | None:
        return next(reversed(_points(ancestor, metric).values()), None)

    def setting(key: str, title: str) -> Column[Ancestor]:
        return Column(f"param:{key}", title, lambda ancestor: lookup(ancestor.config, key), numeric=True)

    return [
        Column("curve", "", lambda _: None, swatch, priority=90),
        Column("trial", "trial", lambda a: name(a.trial), priority=ESSENTIAL),
        Column("from", "from iter", lambda a: a.iterations[0], numeric=True, priority=ESSENTIAL),
        Column("to", "to", lambda a: a.iterations[1], numeric=True, priority=ESSENTIAL),
        Column("donor", "weights from", origin, priority=80),
        *(setting(key, title) for key, title in short_names(_settings(line)).items()),
        Column("value", text.printable(metric.label), value, numeric=True, priority=ESSENTIAL, tone="bold"),
    ]


def descent_chart(line: Sequence[Ancestor], metric: Metric, name: Namer) -> ChartSpec:
    """Chart the metric along the line of descent, with a curve for each trial that carried the weights."""
    colours = _colours(line)
    points: dict[Trial, list[tuple[float, float]]] = {}
    markers: dict[Trial, list[Marker]] = {}
    handed_over: list[tuple[int, float]] = []
    for ancestor in line:
        own = [*handed_over, *_points(ancestor, metric).items()]
        earlier = points.setdefault(ancestor.trial, [])
        earlier += [(own[0][0], np.nan), *own] if earlier and own else own
        markers.setdefault(ancestor.trial, []).extend(Marker(at, Mark.EXPLOIT) for at, _ in handed_over)
        handed_over = own[-1:]
    curves = (
        Curve(name(t), [x for x, _ in own], [y for _, y in own], colours[t.id], markers=tuple(markers[t]))
        for t, own in sorted(points.items(), key=lambda pair: colours[pair[0].id])
    )
    return ChartSpec(tuple(curves), "iteration")


def descent_schedules(line: Sequence[Ancestor]) -> dict[str, ChartSpec]:
    """Return a step chart for each numeric parameter that changed along the line of descent."""
    charts = {}
    x = [edge for ancestor in line for edge in (ancestor.iterations[0] - 1, ancestor.iterations[1])]
    for key, label in short_names(_changed(line)).items():
        if all(map(is_number, values := [lookup(ancestor.config, key) for ancestor in line])):
            steps = Curve(label, x, np.repeat(np.array(values, dtype=np.float64), 2))
            charts[label] = ChartSpec((steps,), "iteration", log_y=sampled_on_log_scale(values))
    return charts


def descent_summary(line: Sequence[Ancestor], name: Namer) -> str:
    first, last = line[0], name(line[-1].trial)
    if len(line) == 1 and first.donor is None:
        return f"{last} never copied another trial, so it kept its first settings throughout."
    if first.donor is not None:
        return (
            f"The line cannot be followed back past iteration {first.iterations[0]} of {name(first.trial)}."
        )
    copies = "once" if len(line) == 2 else f"{len(line) - 1} times"
    return f"The weights of {last} began in {name(first.trial)}, and were cloned {copies} on the way."


def _points(ancestor: Ancestor, metric: Metric) -> dict[int, float]:
    rows = ((at, ancestor.trial.history.row(at)) for at in ancestor.rows)
    values = ((row.iteration or at + 1, metric.of(row)) for at, row in rows)
    return {at: v for at, v in values if v is not None and (v == v or not metric.skips_nan)}


def _colours(line: Sequence[Ancestor]) -> dict[str, int]:
    return {key: at for at, key in enumerate(dict.fromkeys(one.trial.id for one in reversed(line)))}


def _settings(line: Sequence[Ancestor]) -> list[str]:
    return list(dict.fromkeys([*_changed(line), *line[-1].trial.params])) if line else []


def _changed(line: Sequence[Ancestor]) -> list[str]:
    configs = [ancestor.config for ancestor in line]
    names = dict.fromkeys([*(line[-1].trial.params if line else ()), *real_differences(configs)])
    return [name for name in names if len({identity(lookup(config, name)) for config in configs}) > 1]
