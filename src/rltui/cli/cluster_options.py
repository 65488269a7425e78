"""`--cpus`, `--gpus` and `--memory`: the cluster's size, which Ray does not record."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import click

_SIZE = re.compile(r"(\d+\.?\d*(?:e\+?\d{1,2})?) ?(?:([kmgtp])(i)?)?b?", re.I)


class Bytes(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        size = _bytes_in(str(value))
        if not 1 <= size < 1e18:
            self.fail(f"{value!r} is not a size. Write it like 64GiB, 500MB or 28224.", param, ctx)
        return int(size)


def _bytes_in(text: str) -> float:
    """0 if it is no size."""
    found = _SIZE.fullmatch(text.strip().replace("_", ""))
    if found is None:
        return 0
    amount, prefix, binary = found.groups()
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    return float(amount) * math.pow(1024 if binary else 1000, power)


def _count(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"{value:g} is not a count. Give 0 or more.")
    return value


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes the command `stated`, by Ray's resource names."""

    @click.option("--cpus", type=float, callback=_count, metavar="N", help="The cluster's CPUs.")
    @click.option("--gpus", type=float, callback=_count, metavar="N", help="The cluster's GPUs.")
    @click.option("--memory", type=Bytes(), help="The memory that trials may use, as in 64GiB.")
    @functools.wraps(command)
    def with_stated(cpus: float | None, gpus: float | None, memory: int | None, **others: Any) -> Any:
        given = {"CPU": cpus, "GPU": gpus, "memory": memory}
        return command(stated={name: value for name, value in given.items() if value is not None}, **others)

    return with_stated
