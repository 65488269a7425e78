"""The options that commands share. `question_options` gathers them into one `Question`."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable
from typing import Any

import click

from rltui.analysis.ranking.rank import SCOPES
from rltui.model import UsageError
from rltui.query.question import Question

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

DEFAULT_PATH = "~/ray_results"
MODES = click.Choice(["max", "min"])

_SCOPES = click.Choice(SCOPES)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

_METRIC_HELP = "Rank by this: a name, a unique ending, an expression, or an alias such as return."
_METRIC = click.option("-m", "--metric", metavar="NAME", help=_METRIC_HELP)
_METRICS = click.option(
    "-m",
    "--metric",
    metavar="NAME",
    multiple=True,
    help=f"{_METRIC_HELP} Repeat it for more; the first ranks.",
)
_MODE = click.option("--mode", type=MODES, help="Whether higher or lower is better.")
_SCOPE = click.option(
    "--scope", type=_SCOPES, help="Which results give a trial's value; `all` takes its best. [last]"
)
_SELECTION = [
    click.option("--trial", metavar="ID", help="Only this trial: its id, folder name or a unique ending."),
    click.option("--where", metavar="EXPR", help="Only matching trials, as in 'lr < 0.01'."),
    click.option("--staging", metavar="DIR", type=click.Path(), help="Ray's temporary folder. [/tmp/ray]"),
]
_TWO_STEP = [
    click.option("--trial-metric", metavar="NAME", help="Pick the trial first, by this metric."),
    click.option("--trial-mode", type=MODES, help="Pick the trial first, in this direction."),
    click.option("--trial-scope", type=_SCOPES, help="Pick the trial first, by this scope. Ray uses `last`."),
]
_SIZE = re.compile(r"(\d+\.?\d*(?:e\+?\d{1,2})?) ?(?:([kmgtp])(i)?)?b?", re.I)


def refuse_two_forms(form: str | None, as_json: bool) -> None:
    if form and as_json:
        raise UsageError(f"--{form} cannot be combined with --json.", "Choose one.")


def _refuse_scope(context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not context.params.get("config"):  # `best --config` ranks trials
        raise UsageError(
            "--scope does not apply here: a checkpoint is scored by the result it was saved with.",
            f"To pick the trial first, use --trial-scope {value}.",
        )
    return value


_NO_SCOPE = click.option("--scope", hidden=True, callback=_refuse_scope)


def output_option(name: str, metavar: str, help: str) -> Decorator:
    """Return the required `-o`, which reaches the command as `name`."""
    return click.option("-o", "--output", name, metavar=metavar, type=click.Path(), required=True, help=help)


def question_options(
    *, ranks: bool = True, checkpoints: bool = False, browsing: bool = False, several_metrics: bool = False
) -> Decorator:
    """Add PATH, `--staging`, `--trial` and `--where`, and pass the command a `question`.

    `ranks` adds `--metric`, `--mode` and `--scope`. A command that ranks `checkpoints` gets the
    two-step options in place of `--scope`. `browsing` gets both, and needs no PATH. With `several_metrics`,
    `--metric` may repeat, and the command gets all but the first as `more_metrics`.
    """
    name, kind = "[PATH]..." if browsing else "PATH...", click.Path(readable=False)
    options = [click.argument("paths", metavar=name, nargs=-1, type=kind, required=not browsing)]
    if ranks:
        options += [_METRICS if several_metrics else _METRIC, _MODE, _NO_SCOPE if checkpoints else _SCOPE]
    if checkpoints or browsing:
        options += _TWO_STEP
    options += _SELECTION

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_question(**given: Any) -> Any:
            if several_metrics:
                names = given["metric"] or (None,)
                given |= {"metric": names[0], "more_metrics": names[1:]}
            fields = {f.name: given.pop(f.name) for f in dataclasses.fields(Question) if f.name in given}
            fields["paths"] = fields["paths"] or (DEFAULT_PATH,)
            return command(question=Question(**fields), **given)

        decorated: Callable[..., Any] = with_question
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


class Bytes(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A size such as 64GiB. A number without a unit is in bytes, and is refused below `bare_minimum`."""

    name = "size"

    def __init__(self, bare_minimum: int = 0) -> None:
        self._bare_minimum = bare_minimum

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        found = _SIZE.fullmatch(text := str(value).strip().replace("_", ""))
        amount, prefix, binary = found.groups() if found else ("0", None, None)
        power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
        size = float(amount) * math.pow(1024 if binary else 1000, power)
        if not 1 <= size < 1e18:
            self.fail(f"{value!r} is not a size. Write it like 64GiB or 500MB.", param, ctx)
        if text == amount and size < self._bare_minimum:
            self.fail(f"{text} needs a unit, such as {text}GiB or {text}MiB.", param, ctx)
        return int(size)


def _count(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"{value:g} is not a count. Give 0 or more.")
    return value


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the three options, and pass those given to the command as `cluster_size`, keyed by Ray's names."""

    @click.option("--cpus", type=float, callback=_count, metavar="N", help="The cluster's CPUs.")
    @click.option("--gpus", type=float, callback=_count, metavar="N", help="The cluster's GPUs.")
    @click.option("--memory", type=Bytes(1_000_000), help="The memory that trials may use, as in 64GiB.")
    @functools.wraps(command)
    def with_cluster_size(cpus: float | None, gpus: float | None, memory: int | None, **others: Any) -> Any:
        given = {"CPU": cpus, "GPU": gpus, "memory": memory}
        known = {name: value for name, value in given.items() if value is not None}
        return command(cluster_size=known, **others)

    return with_cluster_size
