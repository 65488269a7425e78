"""What the title bar and the tab bar say."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from rich.text import Text

from rltui.analysis.activity.progress import overall_progress, trials_started
from rltui.analysis.cluster import Cluster
from rltui.analysis.doctor.resources import amount_text, requested
from rltui.model import Snapshot, Status, text
from rltui.storage import name_of
from rltui.tui.actions import TABS, key_for
from rltui.tui.state.session import Session
from rltui.tui.widgets.bars import Piece
from rltui.views.glyphs import meter
from rltui.views.palette import Palette
from rltui.views.tables.layout import Cell, style_of
from rltui.views.tables.trials import status_counts

_NAME_LIMIT = 30


def title_pieces(session: Session, palette: Palette) -> list[Piece]:
    snapshot = session.snapshot
    names = [experiment.name for experiment in snapshot.experiments] or [name_of(session.question.paths[0])]
    name = Text(text.printable(names[0] if len(names) == 1 else f"{len(names)} experiments"), "bold")
    name.truncate(_NAME_LIMIT, overflow="ellipsis")
    pieces = [Piece(name, 9)]
    about, counts = _summary(snapshot)
    if about:
        pieces.append(Piece(Text(about, palette.muted), 1))
    for cell in counts:
        if session.loading is None or "unknown" not in cell.text:
            priority = 6 if cell.tone == "bad" else 5
            pieces.append(Piece(Text(cell.text, style_of(cell.tone, palette)), priority))
    if saved := session.saved_pick:
        pieces.append(Piece(Text(f"{key_for('best')} picks by {saved}", palette.warning), 10, True))
    if snapshot.waiting_for:
        missing = text.printable(", ".join(name_of(problem.path) for problem in snapshot.waiting_for))
        pieces.append(Piece(Text(f"waiting for {missing}", f"bold {palette.warning}"), 8))
    started, planned = _started(snapshot)
    if session.loading is None and planned and (snapshot.live or started < planned):
        words = "trials" if snapshot.live else "trials started"
        pieces.append(Piece(Text(f"{started} of {planned} {words}", palette.muted), 4, True))
    if snapshot.live and (use := _cluster_use(snapshot, session.clusters)):
        pieces.append(Piece(Text(use, palette.muted), 3, True))
    if (following := session.following) is not None:
        if following.best:
            pieces.append(Piece(Text(f"★ {following.best}", palette.warning), 7, True))
        pieces.append(Piece(Text(f"following: {following.summary}", palette.accent), 8, True, "follow"))
    if session.loading is not None:
        progress = f"loading {meter(session.loading, 10)} {session.loading:.0%}"
        pieces.append(Piece(Text(progress, palette.accent), 8, True))
    elif snapshot.live:
        pieces.append(Piece(Text("live", f"bold {palette.good}"), 8, True))
    return pieces


def tab_pieces(session: Session, active: str, palette: Palette) -> list[Piece]:
    pieces = []
    for tab in TABS:
        style = f"bold reverse {palette.accent}" if tab == active else palette.muted
        label = Text(f" {key_for(tab)} {tab.capitalize()} ", style)
        if tab == "doctor" and (count := _problem_count(session)):
            label.append(f"({count}) ", None if tab == active else palette.warning)
        pieces.append(Piece(label, 9 if tab == active else 5, action=tab))
    shown, total = len(session.view.trials), len(session.snapshot.trials)
    if active == "compare" and shown < total:
        pieces.append(Piece(Text(f"filter: {shown} of {total}", palette.warning), 7, True, "filter"))
    if session.snapshot.live and (found := _overall_progress(session.snapshot)):
        share, seconds = found
        pieces.append(Piece(Text(meter(share, 16), palette.accent), 1, True))
        pieces.append(Piece(Text(f" {share:.0%}", palette.muted), 2, True))
        if seconds is not None:
            pieces.append(Piece(Text(f"  {text.duration(seconds)} left"), 3, True))
    return pieces


@lru_cache(maxsize=1)
def _summary(snapshot: Snapshot) -> tuple[str, Sequence[Cell]]:
    """Return the algorithm and the environment, if all trials share them, and the status counts."""
    kinds = ({t.algorithm for t in snapshot.trials} - {None}, {t.env for t in snapshot.trials} - {None})
    about = " · ".join(text.setting(next(iter(kind))) for kind in kinds if len(kind) == 1)
    return text.printable(about), status_counts(snapshot.trials)


_started = lru_cache(maxsize=1)(trials_started)
_overall_progress = lru_cache(maxsize=1)(overall_progress)


def _cluster_use(snapshot: Snapshot, clusters: Mapping[str, Cluster]) -> str:
    """Return the CPUs and GPUs in use: as Ray reports them, or else as the running trials asked for them."""
    cluster = next((clusters.get(one.path, {}) for one in snapshot.experiments if one.live), {})
    asked = [requested(trial) for trial in snapshot.trials if trial.status is Status.RUNNING]
    parts = []
    for name in ("CPU", "GPU"):
        supply, used = cluster.get(name), sum(amounts.get(name, 0) for amounts in asked)
        used = max(used, supply.used or 0) if supply else used  # Ray's figure is some seconds old
        if supply and not supply.is_guess and 0 < supply.amount >= used:
            parts.append(f"{used:g}/{amount_text(name, supply.amount)}")
        elif used:
            parts.append(amount_text(name, used))
    return " · ".join(parts)


def _problem_count(session: Session) -> int:
    findings = sum(finding.severity != "info" for finding in session.findings or ())
    return findings + len(session.snapshot.all_problems) + (session.doctor_error is not None)
