"""`--cpus`, `--gpus` and `--memory`: the cluster's size, which Ray does not record."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import click

_SIZE = re.compile(r"(\d+\.?\d*(?:e\+?\d{1,2})?) ?(?:([kmgtp])(i)?)?b?", re.I)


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
        return command(
            cluster_size={name: value for name, value in given.items() if value is not None}, **others
        )

    return with_cluster_size
