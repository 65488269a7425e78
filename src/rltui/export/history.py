"""Exports every result of every trial, as a DataFrame or a file."""

import csv
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rltui.analysis.ranking.parameters import setting_of
from rltui.export.destination import check_destination, writing
from rltui.export.tables import csv_cell, csv_text, strict_json
from rltui.model import Shape, Trial, UsageError, WriteError, lookup
from rltui.query.reader import ProgressDisplay
from rltui.sources.base import no_progress

# For each shape, the frame's columns that its numbers go to, and those that its texts go to.
_Columns = dict[Shape, tuple[NDArray[Any], NDArray[Any]]]

_PARAM_PREFIX = "config/"
_CHUNK_ROWS = 2000


def history_frame(trials: Sequence[Trial], *, params: bool = False) -> pd.DataFrame:
    """Return one row per result: `experiment`, `trial`, `superseded`, every metric, then the text fields.

    With `params`, a `config/<name>` column gives each swept parameter as it was at that result.
    A reported field whose name is already taken gets the prefix `result/`.
    """
    shapes = dict.fromkeys(shape for trial in trials for shape in trial.history.shapes)
    names = list(dict.fromkeys(name for shape in shapes for name in shape.names))
    text_names = list(dict.fromkeys(name for shape in shapes for name in shape.text_names))
    lengths = [len(trial.history) for trial in trials]
    numbers = np.full((sum(lengths), len(names)), np.nan)
    texts = np.empty((sum(lengths), len(text_names)), dtype=object)  # filled with None
    superseded = np.zeros(sum(lengths), dtype=bool)
    number_at, text_at = ({name: at for at, name in enumerate(group)} for group in (names, text_names))
    columns = {
        shape: (
            np.array([number_at[name] for name in shape.names], dtype=np.intp),
            np.array([text_at[name] for name in shape.text_names], dtype=np.intp),
        )
        for shape in shapes
    }
    start = 0
    for trial, length in zip(trials, lengths, strict=True):
        span = slice(start, start + length)
        start = span.stop
        _fill(trial, columns, numbers[span], texts[span])
        if trial.history.restarts:
            superseded[span] = True
            superseded[span][np.array(trial.history.curve, dtype=np.intp)] = False

    def repeated(values: list[str]) -> NDArray[Any]:
        return np.repeat(np.array(values, dtype=object), lengths)

    leading = {
        "experiment": repeated([trial.experiment.name for trial in trials]),
        "trial": repeated([trial.id for trial in trials]),
        "superseded": superseded,
        **(_param_columns(trials) if params else {}),
    }
    taken = set(leading)
    frame = pd.DataFrame(numbers, columns=[_unique_name(name, taken) for name in names], copy=False)
    trailing = {
        _unique_name(name, taken): texts[:, at]
        for at, name in enumerate(text_names)
        # A null in some rows does not make a metric a text field too.
        if name not in number_at or any(text is not None for text in texts[:, at])
    }
    # With the object dtype, rows share their strings, and invalid Unicode is accepted.
    before, after = (
        pd.DataFrame({name: pd.Series(array, dtype=array.dtype, copy=False) for name, array in part.items()})
        for part in (leading, trailing)
    )
    # Before pandas 3, concat needs copy=False to avoid a copy; pandas 3 deprecates that argument.
    options: dict[str, Any] = {"copy": False} if int(pd.__version__.partition(".")[0]) < 3 else {}
    joined: pd.DataFrame = pd.concat([before, frame, after], axis=1, **options)
    return joined


def write_history(
    trials: Sequence[Trial], file: str | os.PathLike[str], progress: ProgressDisplay = no_progress
) -> int:
    """Write the format that the file's ending names, and return the number of rows."""
    target = history_destination(file)
    _refuse_input_file(trials, target)
    frame = history_frame(trials, params=True)
    with writing(target) as temporary:
        _WRITERS[os.path.splitext(target)[1].lower()](frame, str(temporary), progress)
    return len(frame)


def history_destination(file: str | os.PathLike[str]) -> str:
    """Check the file's place and format, and return its absolute path. Call it before a long read."""
    target = check_destination(file)
    ending = os.path.splitext(target)[1].lower()
    if ending not in _WRITERS:
        raise UsageError(f"Cannot tell the format of {target}.", "End its name in .csv, .jsonl or .parquet.")
    if ending == ".parquet" and find_spec("pyarrow") is None:
        raise UsageError("Parquet needs pyarrow.", "Run pip install 'rltui[parquet]', or write .csv.")
    return target


def _refuse_input_file(trials: Sequence[Trial], target: str) -> None:
    """Refuse to replace a file that was opened directly, which may have any name."""
    inputs = {path for trial in trials for path in (trial.path, trial.experiment.path) if path}
    if os.path.realpath(target) in map(os.path.realpath, inputs):
        raise WriteError(f"{target} is the file being read, which rltui never changes.", "Name another file.")


def _fill(trial: Trial, columns: _Columns, numbers: NDArray[Any], texts: NDArray[Any]) -> None:
    """Copy the trial's results into its rows of the frame's two arrays."""
    for block, count in trial.history.blocks():
        sources: tuple[Sequence[Any], ...] = (block.numbers, block.texts)
        for target, values, indexes in zip((numbers, texts), sources, columns[block.shape], strict=True):
            width = len(indexes)
            for first in range(0, count, _CHUNK_ROWS):
                last = min(first + _CHUNK_ROWS, count)
                # Slicing copies. A view would lock these arrays, and the loader thread could not grow them.
                rows = np.asarray(block.positions[first:last])
                part = values[first * width : last * width]
                chunk = np.fromiter(part, object, len(part)) if target is texts else np.asarray(part)
                # A slice is much quicker than a list of rows, and suits any trial with only one shape.
                adjacent = rows[-1] - rows[0] == len(rows) - 1
                where = slice(rows[0], rows[-1] + 1) if adjacent else rows[:, None]
                target[where, indexes] = chunk.reshape(len(rows), width)


def _param_columns(trials: Sequence[Trial]) -> dict[str, NDArray[Any]]:
    columns = {}
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        values, lengths = [], []
        for trial in trials:
            current = setting_of(trial, name)
            spans = [(at, lookup(config, name, current)) for at, config in trial.configs] or [(0, current)]
            starts = [0, *(min(at, len(trial.history)) for at, _ in spans[1:]), len(trial.history)]
            values += [value for _, value in spans]
            lengths += np.diff(starts).tolist()
        columns[_PARAM_PREFIX + name] = np.repeat(_typed_array(values), lengths)
    return columns


def _typed_array(values: list[Any]) -> NDArray[Any]:
    kinds = set(map(type, values))
    given = kinds - {type(None)}
    if given <= {int, float} and all(abs(value) <= 2**53 for value in values if isinstance(value, int)):
        return np.array(values, dtype=np.int64 if kinds == {int} else float)
    if given == {bool}:
        return np.array(values, dtype=bool if kinds == given else object)
    return np.array([v if v is None or isinstance(v, str) else strict_json(v) for v in values], dtype=object)


def _unique_name(name: str, taken: set[str]) -> str:
    name = _encodable(name)
    while name in taken:
        name = f"result/{name}"
    taken.add(name)
    return name


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _chunks(frame: pd.DataFrame, progress: ProgressDisplay) -> Iterator[list[list[Any]]]:
    """Yield chunks of rows as plain values, with whole numbers as integers."""
    for first in range(0, len(frame), _CHUNK_ROWS):
        progress(first / len(frame))
        rows = frame.iloc[first : first + _CHUNK_ROWS].to_numpy(dtype=object).tolist()
        yield [[int(v) if type(v) is float and v % 1 == 0 and abs(v) < 1e15 else v for v in r] for r in rows]


def _write_csv(frame: pd.DataFrame, path: str, progress: ProgressDisplay) -> None:
    with open(path, "x", encoding="utf-8", newline="") as file:
        file.write(csv_text(list(frame.columns), []))
        writer = csv.writer(file, lineterminator="\n")
        for rows in _chunks(frame, progress):
            writer.writerows([csv_cell(v) if type(v) is str or v != v else v for v in row] for row in rows)


def _write_jsonl(frame: pd.DataFrame, path: str, progress: ProgressDisplay) -> None:
    names = list(frame.columns)
    with open(path, "x", encoding="utf-8", newline="") as file:
        for rows in _chunks(frame, progress):
            for row in rows:
                finite = [None if type(v) is float and not math.isfinite(v) else v for v in row]
                file.write(json.dumps(dict(zip(names, finite, strict=True)), allow_nan=False) + "\n")


def _write_parquet(frame: pd.DataFrame, path: str, _: ProgressDisplay) -> None:
    import pyarrow
    import pyarrow.parquet

    def column(values: NDArray[Any]) -> Any:
        if values.dtype != object:
            return pyarrow.array(values)
        return pyarrow.array([_encodable(v) if type(v) is str else v for v in values])

    table = pyarrow.table({_encodable(name): column(frame[name].to_numpy()) for name in frame.columns})
    with open(path, "xb") as file:
        pyarrow.parquet.write_table(table, file)


_WRITERS: dict[str, Callable[[pd.DataFrame, str, ProgressDisplay], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
}
