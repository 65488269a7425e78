"""The trial panel, which shows one trial's latest result in about ten lines."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile

from rich.cells import cell_len, chop_cells
from rich.text import Text

from rltui.analysis.activity.stalls import start_time
from rltui.analysis.activity.tracebacks import exception_line
from rltui.analysis.doctor.resources import amount_text, requested
from rltui.analysis.ranking.environments import distinct_environments
from rltui.analysis.ranking.metric import implied_mode
from rltui.analysis.ranking.parameters import short_names
from rltui.analysis.ranking.rank import RankedTrial, Ranking
from rltui.model import Checkpoint, Status, Trial, metrics, text
from rltui.sources.continued import recorded_parent
from rltui.storage import name_of
from rltui.views.palette import Palette
from rltui.views.panels.digest import Directions, Readout, ReadoutGroup, digest
from rltui.views.tables.layout import Tone, style_of
from rltui.views.tables.trials import age

_LABEL_LIMIT = 16
_EXCEPTION_LIMIT = 240


def panel_title(trial: Trial, name: str, width: int = 1000) -> str:
    """Return the trial's name, followed by as much of its iteration and its age as fits."""
    parts = [name, *([text.printable(trial.distinct_name)] if trial.distinct_name else [])]
    if trial.iteration is not None:
        parts.append(f"iteration {trial.iteration}")
    if trial.updated is not None:
        parts.append(f"{text.duration(age(trial))} ago")
    while len(parts) > 1 and cell_len(" · ".join(parts)) > width > 0:
        parts.pop()
    return " · ".join(parts)


def panel_lines(trial: Trial, ranking: Ranking, palette: Palette, width: int) -> list[Text]:
    return group_lines(panel_groups(trial, ranking), palette, width)


def panel_groups(
    trial: Trial,
    ranking: Ranking,
    first: Sequence[ReadoutGroup] = (),
    last: Sequence[ReadoutGroup] = (),
    direction_of: Directions = implied_mode,
) -> list[ReadoutGroup]:
    """Return the panel's groups, the most important first. What has gone wrong comes before `first`."""
    groups = [*_status_groups(trial), *first, *digest(trial, ranking, direction_of), *last]
    return [group for group in groups if group.readouts]


def rank_group(trial: Trial, ranked: Sequence[RankedTrial], ranking: Ranking) -> ReadoutGroup:
    """Return the trial's place, and how far it is ahead of the next or behind the leader."""
    at = next((at for at, entry in enumerate(ranked) if entry.trial is trial), None)
    if at is None or len(ranked) < 2 or math.isinf(own := ranking.goodness(ranked[at].value)):
        return ReadoutGroup("rank", [])
    readouts, rival = [Readout("", f"{at + 1} of {len(ranked)}", "bold")], ranked[0 if at else 1]
    gap = abs(own - ranking.goodness(rival.value))
    if not gap:
        readouts.append(Readout("", "tied for the lead", "muted"))
    elif math.isfinite(gap) and len(distinct_environments([trial, rival.trial])) < 2:
        readouts.append(Readout("behind by" if at else "ahead by", text.count(gap), "" if at else "good"))
    return ReadoutGroup("rank", readouts, gap=1)


def background_groups(trial: Trial) -> list[ReadoutGroup]:
    """Return what a panel shows if it has room to spare."""
    seconds, saved = trial.latest(metrics.TIME_TOTAL), trial.checkpoint_count
    trained = [] if seconds is None else [Readout("", text.duration(seconds))]
    trained += [] if trial.env_steps is None else [Readout("", f"{text.count(trial.env_steps)} env steps")]
    groups = [
        ReadoutGroup("total", trained),
        ReadoutGroup("saved", [Readout("", text.plural(saved, "checkpoint"))] if saved else []),
        sentence("needs", _needs(trial) if len(trial.history) else ""),
        sentence("folder", name_of(trial.path or ""), "muted"),
    ]
    return [group for group in groups if group.readouts]


def group_lines(
    groups: Sequence[ReadoutGroup], palette: Palette, width: int, height: int = 1000
) -> list[Text]:
    """Lay out groups under their labels. They wrap if the height allows, and are otherwise cut to a line."""
    indent = _indent(groups, width)
    wrapped = [list(_wrapped(group, indent, width, palette)) for group in groups]
    return _cut_to(height, groups, wrapped, width, palette)


def _cut_to(
    height: int, groups: Sequence[ReadoutGroup], wrapped: Sequence[list[Text]], width: int, palette: Palette
) -> list[Text]:
    spare = max(height - len(wrapped), 0)
    lines = []
    for group, own in zip(groups, wrapped, strict=True):
        kept = own[: 1 + spare]
        spare -= len(kept) - 1
        if len(kept) < len(own) and group.gap == 1:
            kept[-1].truncate(width - 1)
            kept[-1].append("…", palette.muted)
        lines += kept
    return lines


def lines_within(
    groups: Sequence[ReadoutGroup], spare: Sequence[ReadoutGroup], palette: Palette, width: int, height: int
) -> tuple[list[Text], bool]:
    """Lay out groups in this height, and return whether some readouts were left out.

    The last groups make way so that a leading sentence stays whole. Any room left goes to the `spare` groups.
    """
    indent = _indent([*groups, *spare], width)
    wrapped = [list(_wrapped(group, indent, width, palette)) for group in groups]
    if (left := height - sum(map(len, wrapped))) < 0:
        told = len(list(takewhile(lambda group: group.gap == 1, groups)))
        kept = height - min(sum(len(own) - 1 for own in wrapped[:told]), height // 2)
        return _cut_to(height, groups[:kept], wrapped[:kept], width, palette), True
    for group in spare:
        if left and len(own := list(_wrapped(group, indent, width, palette))) <= left:
            wrapped.append(own)
            left -= len(own)
    return [line for own in wrapped for line in own], False


def sentence(label: str, words: str, tone: Tone = "") -> ReadoutGroup:
    """Return a group that wraps between words."""
    return ReadoutGroup(label, [Readout("", word, tone) for word in text.printable(words).split()], gap=1)


def params_group(trial: Trial, checkpoint: Checkpoint | None = None) -> ReadoutGroup:
    """Return the trial's parameters, as they are now or as they were at the checkpoint."""
    values = {name: trial.param_at(name, checkpoint) for name in trial.params} if checkpoint else trial.params
    labels = short_names(list(values))
    return ReadoutGroup("params", [Readout(labels[name], text.setting(v)[:40]) for name, v in values.items()])


def _status_groups(trial: Trial) -> Iterator[ReadoutGroup]:
    if exception := exception_line(trial):
        words = exception[:_EXCEPTION_LIMIT]
        failed = trial.status in (Status.ERROR, Status.UNKNOWN)
        yield sentence("error", words, "bad") if failed else sentence("retried", words, "warning")
    if trial.problems:
        problem = trial.problems[0]
        yield sentence("file", f"{problem.path.rpartition('/')[2]}: {problem.cause}", "warning")
    if (record := recorded_parent(trial)) is not None:
        yield sentence(
            "continues", f"{record.experiment} {record.trial} from iteration {record.iteration}", "muted"
        )
    if trial.replaced_by:
        yield sentence("replaced", f"Tune started it again from scratch as {trial.replaced_by}.", "muted")
    elif trial.stopped_early:
        unit = trial.experiment.clock.removeprefix("training_")
        yield sentence("stopped", f"The scheduler stopped it at {unit} {trial.stop_text}.", "muted")
    elif trial.status is Status.INTERRUPTED:
        yield sentence("stopped", "The training script exited before this trial finished.", "warning")
    if not len(trial.history):
        started = start_time(trial.experiment, [trial])
        waited = f" for up to {text.duration(time.time() - started)}" if started else ""
        pending = f" Pending{waited}." if trial.status is Status.PENDING else ""
        yield sentence("result", f"Nothing reported.{pending}", "muted")
        yield sentence("needs", _needs(trial))


def _needs(trial: Trial) -> str:
    return ", ".join(amount_text(*total) for total in requested(trial).items()) if trial.resources else ""


def _indent(groups: Sequence[ReadoutGroup], width: int) -> int:
    return min(max((cell_len(group.label) for group in groups), default=0), _LABEL_LIMIT, width * 2 // 5) + 1


def _wrapped(group: ReadoutGroup, indent: int, width: int, palette: Palette) -> Iterator[Text]:
    line = Text(text.printable(group.label), no_wrap=True)
    line.truncate(indent - 1, overflow="ellipsis", pad=True)
    line.stylize(palette.muted)
    line.append(" ")
    for readout in group.readouts:
        name = f"{text.printable(readout.name)} " if readout.name else ""
        piece = Text.assemble((name, palette.muted), (readout.value, style_of(readout.tone, palette)))
        gap = 0 if line.cell_len <= indent else 1 if readout.value[:1] in "▲▼" else group.gap
        if gap and line.cell_len + gap + piece.cell_len > width:
            yield line
            line, gap = Text(" " * indent, no_wrap=True), 0
        line.append(" " * gap).append(piece)
        while line.cell_len > width > indent + 1:  # one long word, such as a path
            cut = len(chop_cells(line.plain, width)[0])
            yield line[:cut]
            line = Text(" " * indent, no_wrap=True) + line[cut:]
    yield line
