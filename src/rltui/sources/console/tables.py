"""Split Ray's tables into cells, whether ruled with bars or aligned in a box, and name their columns."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from rltui.model.metrics import ITERATION, TIME_TOTAL
from rltui.sources.console.values import scalar

_CELL = re.compile(r"\S+(?: {1,2}\S+)*")
_ALWAYS_SHORTENED = {"iter": ITERATION, "total time (s)": TIME_TOTAL}
_BEFORE_ITERATION = {"acc": "mean_accuracy", "loss": "mean_loss"}
_AFTER_ITERATION = {"ts": "timesteps_total", "reward": "episode_reward_mean"}
_METRIC_NAME = re.compile(
    r"(?:^|[-_/])(?:m?(?:log)?loss|acc|accuracy|reward|return|score|auc|f1|r?mse|mae|objective|"
    r"iteration|total_s)(?:_mean|_max|_min)?$"
)


def is_rule(text: str) -> bool:
    return not text.strip("+-|╭╮╰╯├┤─")


def cells(lines: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of a table that starts with its top border."""
    rules = [at for at, line in enumerate(lines) if is_rule(line)]
    body = rules[1] if len(rules) > 1 else len(lines)
    heading, rows = lines[1:body], [line for line in lines[body:] if not is_rule(line)]
    if not heading:
        return [], []
    if lines[0].count("+") > 2:
        edges = [at for at, character in enumerate(lines[0]) if character == "+"]
        # A long name in the header is wrapped over several lines.
        parts = [_between_bars(line, edges) for line in heading]
        return list(map("".join, zip(*parts, strict=True))), [_between_bars(row, edges) for row in rows]
    columns = list(_CELL.finditer(heading[0][1:-1]))
    return [column[0] for column in columns], [_aligned(row[1:-1], columns) for row in rows]


def _between_bars(line: str, edges: Sequence[int]) -> list[str]:
    found = line[1:].split("|")[:-1]
    if len(found) != len(edges) - 1:  # a cell holds a bar
        found = [line[start + 1 : end] for start, end in pairwise(edges)]
    return [cell.strip() for cell in found]


def _aligned(row: str, columns: Sequence[re.Match[str]]) -> list[str]:
    texts: list[str] = _CELL.findall(row)
    if len(texts) == len(columns) or len(columns) < 2:
        return texts
    # Some cells are empty. Text starts where its heading does; a number ends before its heading does.
    placed, column = [""] * len(columns), 0
    for cell in _CELL.finditer(row):
        while column < len(columns) and columns[column].end() <= cell.start():
            column += 1
        if column < len(columns):
            placed[column] = cell[0]
            column += 1
    return placed


def column_names(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    known_params: Collection[str],
    is_reported: Callable[[str], bool],
) -> tuple[dict[int, str], dict[int, str]]:
    """Return a trial table's parameter and metric names by column, spelled as in result.json."""
    start = 3 if header[2:3] == ["loc"] else 2
    names = list(header)
    shortened = [at for at in range(start, len(names)) if names[at] in _ALWAYS_SHORTENED]

    def may_be_metric(at: int) -> bool:
        numeric = all(not isinstance(scalar(row[at]), str) for row in rows if row[at])
        return numeric and header[at] not in known_params

    if shortened:
        first = shortened[0]
        while first > start and names[first - 1] in _BEFORE_ITERATION and may_be_metric(first - 1):
            first -= 1
            names[first] = _BEFORE_ITERATION[names[first]]
        usual = {**_ALWAYS_SHORTENED, **_AFTER_ITERATION}
        names[first:] = [usual.get(name, name) for name in names[first:]]
    else:
        # The user chose the columns, or no result has come. A waiting trial has only its parameters.
        waiting = [row for row in rows if row[1] == "PENDING"]
        first = len(names)
        for at in reversed(range(start, len(names))):
            blank = any(not any(row[at:]) for row in waiting)
            named = len(waiting) < len(rows) and _METRIC_NAME.search(names[at]) is not None
            if blank or (named and may_be_metric(at) and not any(row[at] for row in waiting)):
                first = at
        # Metrics come last. A column further left may be a parameter that the trial reports too.
        while first > start and may_be_metric(first - 1) and is_reported(names[first - 1]):
            if any(row[first - 1] for row in waiting):
                break
            first -= 1
    return {at: names[at] for at in range(start, first)}, {at: names[at] for at in range(first, len(names))}
