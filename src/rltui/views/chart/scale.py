"""The range of an axis, and round values for its ticks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

Ticks = list[tuple[float, str]]

LIMIT = 1e300
"""Values are clipped to this size (and on a log axis to its inverse), so that arithmetic cannot overflow."""
_MIN_FILL = 0.8
_OVERHANG = 0.4  # How much of a row the dots reach beyond its middle.


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False

    def share(self, value: float) -> float:
        """Return where a value lies on the axis: 0 at its start and 1 at its end."""
        low, high = self.ends
        return ((math.log10(max(value, 1 / LIMIT)) if self.log else value) - low) / (high - low)

    def value_at(self, share: float) -> float:
        low, high = self.ends
        place = low + share * (high - low)
        return 10.0 ** min(max(place, -305), 305) if self.log else place

    @property
    def ends(self) -> tuple[float, float]:
        return (math.log10(self.low), math.log10(self.high)) if self.log else (self.low, self.high)

    def padded(self, share: float) -> "Scale":
        return Scale(self.value_at(-share), self.value_at(1 + share), self.log)


def spanning(low: float, high: float, log: bool = False) -> Scale:
    """Return a scale from low to high, widened if they are nearly equal."""
    if high - low > max(abs(low), abs(high)) * 1e-11 and (log or high - low > 1e3 / LIMIT):
        return Scale(low, high, log)
    if log:
        return Scale(low / 2, high * 2, log)
    room = abs(low) / 10 if abs(low) > 1e4 / LIMIT else 1.0
    return Scale(low - room, high + room)


def vertical(low: float, high: float, rows: int, log: bool) -> tuple[Scale, Ticks]:
    """Return a y scale from the middle of the bottom row to that of the top row, with ticks on exact rows."""
    data = spanning(low, high, log)
    if log or rows < 3:
        found = ticks(data, max(rows // 2, 2))
        return data, found if len(found) > 1 and rows >= 3 else labelled([data.low, data.high], digits=3)
    gaps = rows - 1
    choices = []
    for apart in range(1 if rows < 7 else 2 if rows < 16 else 3, max(min(gaps // 2, 6), 1) + 1):
        for step in _round_steps((data.high - data.low) * apart / gaps, quarters=True):
            row = step / apart
            first, last = math.floor(data.low / row + _OVERHANG), math.ceil(data.high / row - _OVERHANG)
            if (spare := gaps - (last - first)) >= 0:
                # Start on a tick where that fits, and otherwise share the spare rows out.
                first -= first % apart if first % apart <= spare and low != high else spare // 2
                choices.append((row, apart, first, step))
                break
    row, apart, first, step = min(choices)
    # Round ticks on exact rows are not worth a curve squeezed into part of the height.
    if low != high and data.high - data.low < _MIN_FILL * row * gaps:
        # These ticks fall between rows, so those that are under two rows apart would look uneven.
        found = ticks(data, max(gaps // max(apart, 2), 1))
        if len(found) > 1:
            return data, found
        step = next(_round_steps((data.high - data.low) / 20))
        ends = math.floor(data.low / step + 0.1) * step, math.ceil(data.high / step - 0.1) * step
        return Scale(*ends), labelled(ends)
    values = [at // apart * step for at in range(first, first + rows) if at % apart == 0]
    return Scale(first * row, (first + gaps) * row), labelled(values)


def ticks(scale: Scale, max_ticks: int, *, whole: bool = False) -> Ticks:
    """Return up to about `max_ticks` round values. With `whole`, they are all integers."""
    if scale.log and len(values := _log_ticks(scale, max_ticks)) >= 2:
        return labelled(values)
    least = (scale.high - scale.low) / max(max_ticks, 1)
    step = next(_round_steps(max(least, 1) if whole else least))
    first, last = math.ceil(scale.low / step - 1e-6), math.floor(scale.high / step + 1e-6)
    return labelled([at * step for at in range(max(first, 1) if scale.log else first, last + 1)])


def labelled(values: Sequence[float], digits: int = 13) -> Ticks:
    """Give the values short labels in one notation, as in 2.5k, 0.02, 1e-5."""
    sizes = [abs(value) for value in values if value] or [1.0]
    scientific = max(sizes) >= 1e12 or min(sizes) < 1e-4

    def label(value: float) -> str:
        if value == 0:
            return "0"
        if scientific:
            mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
            return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
        for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= unit * (1 - 1e-12) and max(sizes) >= 3000:
                return f"{value / unit:.{digits}g}{suffix}"
        return f"{value:.{max(digits, 4)}g}"

    return [(value, label(value)) for value in values]


def _round_steps(least: float, *, quarters: bool = False) -> Iterator[float]:
    for exponent in count(math.floor(math.log10(least))):
        for leading in (1, 2, 2.5, 5) if quarters else (1, 2, 5):
            if (step := leading * 10.0**exponent) >= least * (1 - 1e-9):
                yield step


def _log_ticks(scale: Scale, max_ticks: int) -> list[float]:
    low, high = scale.ends
    decades = range(math.floor(low), math.ceil(high) + 1)
    for leading in ((1, 2, 5), (1, 3), (1,)):
        values = [digit * 10.0**decade for decade in decades for digit in leading]
        values = [value for value in values if -1e-9 <= scale.share(value) <= 1 + 1e-9]
        if len(values) <= max_ticks:
            return values
    return values[:: math.ceil(len(values) / max(max_ticks, 1))]
