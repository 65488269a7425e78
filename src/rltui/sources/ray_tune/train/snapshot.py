"""Read Ray Train's snapshot, which holds the metrics that were reported with each kept checkpoint."""

import re
from contextlib import suppress
from typing import Any

from rltui.formats.flatten import Flattener
from rltui.formats.json_text import parse_object
from rltui.model import ReadError, Row
from rltui.model.metrics import ITERATION
from rltui.sources.ray_tune import layout
from rltui.sources.ray_tune.cached_file import CachedFile
from rltui.storage import Storage, join, name_of, parent_of

NAME = "checkpoint_dir_name"
DEEPEST_NAME = 3  # A checkpoint's name may be a path, such as `fold=1/epoch=5`.


def snapshot_file(run: str, flattener: Flattener) -> CachedFile[list[Row]]:
    """Return the run's snapshot as rows, oldest first. Each names its checkpoint."""
    path = join(run, layout.TRAIN_SNAPSHOT)
    return CachedFile(path, lambda content: list(map(flattener.flatten, _reports(content))))


def enclosing_checkpoint(storage: Storage, path: str) -> tuple[str, str] | None:
    """Return the run and the checkpoint, if the path is a checkpoint of Ray Train or lies directly in one."""
    if storage.remote and layout.is_experiment(storage.try_entries(path)):
        return None  # spares the usual case its requests
    run, parts = path, list[str]()
    for _ in range(DEEPEST_NAME + 1):
        run, parts = parent_of(run), [name_of(run), *parts]
        if storage.try_stat(snapshot := join(run, layout.TRAIN_SNAPSHOT)) is None:
            continue
        with suppress(ReadError, ValueError):
            names = {report[NAME] for report in _reports(storage.read(snapshot))}
            name = next((name for name in ("/".join(parts), "/".join(parts[:-1])) if name in names), None)
            return (run, join(run, name)) if name else None
    return None


def _reports(content: bytes) -> list[dict[str, Any]]:
    snapshot = parse_object(content)
    kept, indices = snapshot.get("checkpoint_results"), snapshot.get("checkpoint_report_indices")
    kept = kept if isinstance(kept, list) else []
    # With a score attribute the entries are in order of score, so their order in time must be worked out.
    numbered = isinstance(indices, list) and len(indices) == len(kept) and set(map(type, indices)) == {int}
    latest = snapshot.get("latest_checkpoint_result")
    is_latest = [repr(entry) == repr(latest) for entry in kept]  # as text, since NaN is not equal to itself
    ordered = []
    for at, entry in enumerate(kept if any(is_latest) else [*kept, latest]):
        if (report := _report(entry)) is not None:
            count = {ITERATION: indices[at] + 1} if indices and numbered and at < len(kept) else {}
            order = (
                at == len(kept) or is_latest[at],
                count.get(ITERATION, 0),
                layout.natural_order(report[NAME]),
            )
            ordered.append((order, count | report))
    return [report for _, report in sorted(ordered, key=lambda pair: pair[0])]


def _report(entry: Any) -> dict[str, Any] | None:
    if not (isinstance(entry, dict) and isinstance(entry.get("metrics"), dict)):
        return None
    name = entry.get(NAME)
    inside_run = isinstance(name, str) and {"", ".", ".."}.isdisjoint(re.split(r"[/\\]", name.rstrip("/")))
    return {**entry["metrics"], NAME: str(name).rstrip("/")} if inside_run else None
