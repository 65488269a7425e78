"""Scores a checkpoint with the user's command, which runs once an episode and prints the score last."""

from __future__ import annotations

import math
import re
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, Iterator, Sequence

from .failure import Failed
from .tail import OutputTail, how_it_ended

_ADVICE = "It must exit with 0 and print the score, alone, as its last line."
_QUOTED_LENGTH = 200


def play(words: Sequence[str], path: str, seeds: Sequence[int]) -> Iterator[dict[str, Any]]:
    for seed in seeds:
        score = _run([_filled(word, path, seed) for word in words], seed)
        yield {"event": "episode", "seed": seed, "score": score}


def _filled(word: str, path: str, seed: int) -> str:
    # In one pass, so that braces in a path stay as they are.
    return re.sub(r"\{(path|seed)\}", lambda found: path if found.group(1) == "path" else str(seed), word)


def _run(words: list[str], seed: int) -> float:
    try:
        process = Popen(words, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    except OSError as error:
        cause = f"The command cannot start {words[0]!r}: {error.strerror}."
        raise Failed("command", cause, "Check its first word; it runs without a shell.") from None
    output, errors = OutputTail(process.stdout), OutputTail(process.stderr)
    try:
        code = process.wait()
    finally:
        process.kill()
    if code != 0:
        said = (errors.last_line() or output.last_line())[:_QUOTED_LENGTH]
        cause = f"For seed {seed}, the command {how_it_ended(code)}" + (f": {said}" if said else ".")
        raise Failed("command", cause, _ADVICE)
    line = output.last_line()
    try:
        score = float(line)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        printed = f"{line[:_QUOTED_LENGTH]!r} last, which is not a finite number" if line else "nothing"
        raise Failed("command", f"For seed {seed}, the command printed {printed}.", _ADVICE)
    return score
