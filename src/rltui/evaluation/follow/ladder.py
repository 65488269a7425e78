"""The best checkpoint so far, and the results of all that have challenged it. It reads no file."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.evidence import THOROUGH_EPISODES
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import EvaluationSettings
from rltui.userdata.played import no_better_than
from rltui.userdata.records import INFO

_FAILED_COMMANDS = 3  # A command that fails on this many checkpoints, and works on none, is itself at fault.
_EPISODES_TO_WIN = 10
_ABOUT_FAILURES = "could not be played"


class Ladder:
    """Its candidates are private copies. Its results name their originals."""

    def __init__(self, settings: EvaluationSettings) -> None:
        self.champion: Candidate | None = None
        self.warnings: dict[str, str] = {}
        """The newest of each kind, by its text without the numbers."""
        self._settings = settings
        self._results: dict[tuple[str, int | None], Result] = {}
        self._outplayed: set[tuple[str, int | None]] = set()
        """Those that have lost a settled race to the present champion."""
        self._seconds = 0.0

    def __len__(self) -> int:
        return len(self._results)

    @property
    def best(self) -> Result | None:
        """The champion's result. A champion from before a restart has none until it has played."""
        return None if self.champion is None else self._results.get(_key(self.champion))

    def field(self, newcomers: Sequence[Candidate]) -> list[Candidate]:
        """Return the entrants of the next challenge, in the order that breaks ties."""
        if (champion := self.champion) is None:
            return list(newcomers)
        # If the champion's files have changed since it was copied, the later copy is the whole one.
        rewritten = [one for one in newcomers if _key(one) == _key(champion)]
        return [*rewritten, champion, *(one for one in newcomers if one not in rewritten)]

    def needs_time(self, standings: Standings) -> bool:
        """Return whether a timed challenge left an entrant out, or chose a new champion on few episodes."""
        winner = standings.best
        if winner is None:
            return False
        fewest = min(_EPISODES_TO_WIN, self._settings.episodes or _EPISODES_TO_WIN)
        is_hasty = winner.candidate != self.champion and standings.unsettled > 0 and winner.played < fewest
        return is_hasty or any(not result.played and not result.failure for result in standings.results)

    def stopping(self, standings: Standings) -> list[Result]:
        """Return the failures of this challenge that the next checkpoints would meet as well."""
        failed = [result for result in standings.results if result.failure is not None]
        sound = [result for result in (*self._results.values(), *standings.results) if not result.failure]
        trials = {result.candidate.trial for result in sound}
        kinds = {"module", "python", "cluster"}
        if self._settings.command is None or (not sound and len(self) + len(failed) >= _FAILED_COMMANDS):
            kinds.add("command")
        if not self._settings.score.startswith(INFO):  # an early policy may never reach what is reported
            kinds.add("setting")
        return [
            of_original(result)
            for result in failed
            if (result.failure and result.failure.kind in kinds and result.candidate.trial not in trials)
            # Without a score for the champion from before a restart, nothing can be shown to beat it.
            or (result.candidate == self.champion and self.best is None)
        ]

    def record(self, standings: Standings) -> None:
        """Take in a finished challenge."""
        before, winner = self.best, standings.best
        defence = next((one for one in standings.results if one.candidate == self.champion), None)
        excused = defence if defence is not None and defence.failure is not None else None
        # A crash or a timeout must not hand the title to a worse checkpoint.
        if winner and excused and before and self._goodness(winner) <= self._goodness(before):
            winner = None
        if winner is not None and winner.candidate != self.champion:
            self.champion, self._outplayed = winner.candidate, set()
            self._results = {key: _beaten(result) for key, result in self._results.items()}
        if excused is not None and winner is None:
            self.warnings["champion"] = (
                f"The best so far failed later, and keeps its score. {excused.failure}"
            )
        for result in standings.results:
            key, named = _key(result.candidate), of_original(result)
            if self.champion is None or key != _key(self.champion) or result is winner:
                reused = self._results.get(key, result).reused  # its own earlier challenges do not count
                self._results[key] = replace(named if winner else _beaten(named), reused=reused)
        if winner is not None and standings.settled:
            self._outplayed |= {_key(result.candidate) for result in standings.results}
        self._seconds += standings.seconds
        self.warnings = {
            kind: text for kind, text in self.warnings.items() if not text.startswith("The winner")
        }
        self.warnings |= {re.sub(r"[\d,]+", "", w): w for w in standings.warnings if _ABOUT_FAILURES not in w}

    def standings(self, *, cancelled: bool) -> Standings:
        """Return every checkpoint's latest result, with the champion first."""
        settings, warnings = self._settings, tuple(self.warnings.values())
        if (best := self.best) is None or best.mean is None:
            return Standings(settings, tuple(self._results.values()), True, cancelled, warnings=warnings)
        failed = [one for one in self._results.values() if one.failure is not None]
        rivals = [
            replace(
                one,
                lost_with=None if one.mean is None else no_better_than(best.mean, one.mean, settings.mode),
            )
            for one in sorted(self._results.values(), key=self._goodness, reverse=True)
            if one is not best and one.failure is None
        ]
        if failed:
            warnings += (f"{len(failed)} of {len(self)} checkpoints {_ABOUT_FAILURES}, and may be better.",)
        unsettled = sum(not self._is_behind(one, best) for one in rivals)
        return Standings(
            settings,
            (
                replace(best, state="waiting" if cancelled else "won" if len(self) > 1 else "done"),
                *rivals,
                *failed,
            ),
            finished=True,
            cancelled=cancelled,
            settled=bool(rivals) and not unsettled and not cancelled,
            unsettled=unsettled,
            warnings=warnings,
            seconds=self._seconds,
        )

    def _is_behind(self, rival: Result, best: Result) -> bool:
        """Return whether it lost a settled race to the champion, or has played long and lies far below."""
        lower, upper = (rival.high, best.low) if self._settings.mode == "max" else (best.high, rival.low)
        return _key(rival.candidate) in self._outplayed or (
            rival.episodes >= THOROUGH_EPISODES and lower is not None and upper is not None and lower < upper
        )

    def _goodness(self, result: Result) -> float:
        if result.mean is None:
            return float("-inf")
        return result.mean if self._settings.mode == "max" else -result.mean


def of_original(result: Result) -> Result:
    """Return a private copy's result as that of its original."""
    candidate = result.candidate
    return replace(
        result, candidate=replace(candidate, path=candidate.original or result.path, original=None)
    )


def _key(candidate: Candidate) -> tuple[str, int | None]:
    """Return what tells checkpoints apart. A restored trial can save another one at the same path."""
    return candidate.original or candidate.path, candidate.iteration


def _beaten(result: Result) -> Result:
    return result if result.failure else replace(result, state="dropped")
