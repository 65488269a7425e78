"""Formats the memory plan as a table, and one trial's part of it as a line."""

from operator import attrgetter

from rich.text import Text

from rltui.analysis.memory.plan import Need, Plan
from rltui.analysis.memory.trend import Verdict
from rltui.model import text
from rltui.views.glyphs import meter
from rltui.views.palette import Palette
from rltui.views.panels.findings import wrapped
from rltui.views.tables.layout import ESSENTIAL, Cell, Column, style_of, table_lines

_BASES_SHOWN = 6
_UNEVEN = 2
"""If trials' needs differ by this factor or more, one limit for all of them wastes a lot of memory."""
_VERDICTS: dict[Verdict, tuple[str, str]] = {
    "unknown": ("", ""),
    "level": ("steady", ""),
    "filling": ("filling", "RAM use rises as the buffer fills, and should stop rising when it is full."),
    "shared": ("other trials", "RAM use rose after this buffer was full, while other trials' were filling."),
    "slowed": ("slowed", "RAM use grew mostly while the buffer filled, and only a little since."),
    "leak": ("leak?", "RAM use kept rising after the buffer was full."),
}
"""Each verdict's word in the table, and its explanation under the table."""


def summary_line(need: Need, palette: Palette) -> Text:
    """Return the trial panel's line, as in `1.41k/50k 3% · 44 MiB when full · node RAM 7→9% steady`."""
    full = "size unknown" if need.buffer_bytes is None else f"{text.size(need.buffer_bytes)} when full"
    line = Text(f"{_steps(need)} {_share(need):.0%} · {full}")
    if need.trend.last is not None:
        trend = _trend_cell(need)
        line.append(" · node RAM ").append(trend.text, style_of(trend.tone, palette))
    return line


def plan_lines(plan: Plan, width: int, palette: Palette) -> list[Text]:
    if not plan.needs:
        return []
    needs = sorted(plan.needs, key=lambda need: -(need.total_bytes or 0))
    lines = [*table_lines(_columns(), needs, width, palette), Text()]
    for note in _notes(needs):
        lines += wrapped(Text(text.printable(note), palette.muted), width)
    return lines + _concurrency_lines(plan, width, palette)


def _columns() -> list[Column[Need]]:
    def size_column(key: str, title: str) -> Column[Need]:
        return Column(key, title, attrgetter(key), numeric=True, priority=90, shown=text.size)

    return [
        Column("trial", "trial", lambda need: need.trial.id, priority=ESSENTIAL, keeps_end=True),
        Column("steps", "steps", _share, lambda need: Cell(_steps(need)), numeric=True, priority=80),
        Column("fill", "fill", _share, _fill_cell, priority=40),
        size_column("buffer_bytes", "full buffer"),
        size_column("total_bytes", "total"),
        Column("ram", "node RAM", lambda need: need.trend.last, _trend_cell, priority=70),
    ]


def _steps(need: Need) -> str:
    return f"{text.count(need.replay.stored)}/{text.count(need.replay.buffer.capacity)}"


def _share(need: Need) -> float:
    return (need.replay.stored or 0) / need.replay.buffer.capacity


def _fill_cell(need: Need) -> Cell:
    return Cell(f"{meter(_share(need), 8)} {_share(need):4.0%}")


def _trend_cell(need: Need) -> Cell:
    trend = need.trend
    if trend.first is None or trend.last is None:
        return Cell(text.MISSING, "muted")
    word, tone = _VERDICTS[trend.verdict][0], {"unknown": "muted", "leak": "warning"}.get(trend.verdict, "")
    return Cell(f"{trend.first:.0f}→{trend.last:.0f}% {word}".rstrip(), tone)


def _notes(needs: list[Need]) -> list[str]:
    bases: dict[str, list[str]] = {}
    for need in needs:
        if need.observation is not None:
            bases.setdefault(need.basis, []).append(need.trial.id)
    notes = [f"{text.listing(ids, 1)}: {basis}." for basis, ids in list(bases.items())[:_BASES_SHOWN]]
    if len(bases) > _BASES_SHOWN:
        notes.append("`rltui memory --json` shows how every trial's size was estimated.")
    if any(need.trend.last is not None for need in needs):
        notes.append("Node RAM covers the whole machine, from the start (or from a full buffer) until now.")
    verdicts = {need.trend.verdict for need in needs}
    return notes + [f'"{word}": {why}' for v, (word, why) in _VERDICTS.items() if why and v in verdicts]


def _concurrency_lines(plan: Plan, width: int, palette: Palette) -> list[Text]:
    fitting = plan.max_concurrent_trials
    if plan.available is None or not fitting:
        return []
    memory = f"{text.size(plan.available.amount)} (from {plan.available.source('memory')})"
    if fitting == plan.room:
        memory += " and the CPUs and GPUs given"
    verb = "fits" if fitting == 1 else "fit"
    lines = [
        Text(),
        *wrapped(Text(f"{text.plural(fitting, 'trial')} {verb} at once in {memory}:"), width),
        Text.assemble("    ", (f"max_concurrent_trials={fitting}", f"bold {palette.accent}")),
    ]
    totals = [need.total_bytes or 0 for need in plan.needs]
    if fitting < len(totals) and max(totals) >= _UNEVEN * min(totals):
        advice = "This assumes the largest trials. Use rltui.tune.with_memory to run more small ones at once."
        lines += wrapped(Text(advice), width)
    return lines
