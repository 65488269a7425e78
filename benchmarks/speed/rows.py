"""New results from real ones: the same keys, types and NaNs, with other numbers."""

import json
import math
import random
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SECONDS_PER_ROW = 5


def read_rows(trial: Path) -> list[Json]:
    return [json.loads(line) for line in (trial / "result.json").read_text().splitlines()]


def numbers(tree: Json, prefix: str = "") -> dict[str, float]:
    """Every number outside the config, under Ray's slash-joined name."""
    found: dict[str, float] = {}
    for key, value in tree.items():
        if isinstance(value, int | float):
            found[prefix + key] = value
        elif isinstance(value, dict) and (prefix or key != "config"):
            found.update(numbers(value, f"{prefix}{key}/"))
    return found


def next_row(model: Json, iteration: int, level: float, now: float, rng: random.Random) -> Json:
    """Measurements are `level` times the model's, give or take a tenth."""

    def varied(tree: Json) -> Json:
        copy = dict(tree)
        for key, value in tree.items():
            if type(value) is dict:
                copy[key] = value if key == "config" else varied(value)
            elif type(value) in (int, float) and math.isfinite(value):
                if key.endswith("_lifetime"):
                    copy[key] = type(value)(value * iteration / model["training_iteration"])
                elif type(value) is float and (key.endswith("_mean") or not value.is_integer()):
                    copy[key] = value * level * (0.9 + 0.2 * rng.random())
        return copy

    elapsed = float(iteration * SECONDS_PER_ROW)
    return varied(model) | {
        "done": False,
        "training_iteration": iteration,
        "iterations_since_restore": iteration,
        "timestamp": int(now),
        "date": time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(now)),
        "time_this_iter_s": float(SECONDS_PER_ROW),
        "time_total_s": elapsed,
        "time_since_restore": elapsed,
    }
