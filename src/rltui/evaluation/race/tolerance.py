"""How close to the best checkpoint is good enough."""

import math
from typing import NamedTuple

from rltui.model import UsageError


class Tolerance(NamedTuple):
    amount: float
    relative: bool
    """Whether `amount` is a share of the best score, and not a number in the score's units."""

    @classmethod
    def parse(cls, given: str | float) -> "Tolerance":
        text = str(given).strip()
        relative = text.endswith("%")
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < (100 if relative else math.inf):
            advice = "Give a percentage below 100, such as 5%, or a number from 0 up in the score's units."
            raise UsageError(f"The tolerance is {given!r}.", advice)
        return cls(amount / 100 if relative else amount, relative)

    def at(self, score: float) -> float:
        """Return the tolerance in the score's units, where the best scores this."""
        return self.amount * abs(score) if self.relative else self.amount

    def in_units_of(self, unit: float) -> "Tolerance":
        return self if self.relative else self._replace(amount=self.amount / unit)

    def __str__(self) -> str:
        return f"{100 * self.amount:g}%" if self.relative else f"{self.amount:g}"
