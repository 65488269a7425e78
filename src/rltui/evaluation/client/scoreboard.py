"""Builds the standings from the episodes that the players have."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rltui.evaluation.client.player import Player
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.outcome import FEWEST_FRESH, RaceOutcome
from rltui.evaluation.race.standings import Result, Standings, State
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import mean
from rltui.model.text import listing, plural
from rltui.userdata.played import no_better_than, stage_warnings
from rltui.userdata.records import INFO, LENGTH, RETURN, Episode

_NO_FRESH_EPISODES = "The winner is scored on the results that chose it, so it may look too good. Play more."


class Scoreboard:
    """Counts only the episodes that the race asked for, whatever else is stored."""

    def __init__(self, settings: EvaluationSettings, players: Sequence[Player], reverses: bool) -> None:
        self.players = players
        self.field = set(players)  # Those still in the race.
        self.is_timed = settings.is_timed(len(players))
        self._reverses = reverses  # whether the stored results were ranked in the other direction
        self._settings = settings
        self._asked = {fresh: dict.fromkeys(players, 0) for fresh in (False, True)}
        self._shown: dict[Player, tuple[object, Result]] = {}

    def ask(self, player: Player, episodes: int, *, fresh: bool = False) -> None:
        most = self._settings.episodes or episodes
        self._asked[fresh][player] = max(self._asked[fresh][player], min(episodes, most))

    def flags(self) -> frozenset[str]:
        return frozenset().union(*(player.flags for player in self.players))

    def scores(self, player: Player, seeds: Iterable[int]) -> list[float | None]:
        """Return the value that counts for each of these episodes, or None for one that lacks it."""
        flags, episodes, score = self.flags(), player.episodes, self._settings.score
        return [episodes[seed].value(score, flags) for seed in seeds]

    def fail_unscored(self, players: Iterable[Player], fewest: int = 1) -> None:
        """Fail each of these players that has no score, although it has played `fewest` episodes."""
        for player in players:
            seeds = self._ended(player)
            if not player.failure and len(seeds) >= fewest and set(self.scores(player, seeds)) == {None}:
                player.failure = _unscored([player.episodes[seed] for seed in seeds], player, self._settings)

    def current(self, seconds: float = 0.0) -> Standings:
        results = []
        for player in self.players:
            state: State = "playing" if player.busy else "waiting" if player in self.field else "dropped"
            # Summing up thousands of episodes takes a while, and most players have not moved.
            key = state, len(player.episodes), player.in_batch, player.activity, player.failure
            if player not in self._shown or self._shown[player][0] != key:
                self._shown[player] = key, self._result(player, state)
            results.append(self._shown[player][1])
        return replace(self._standings(results), seconds=seconds)

    def cancelled(self) -> Standings:
        results = [self._result(one, "waiting" if one in self.field else "dropped") for one in self.players]
        return replace(self._finished(results), cancelled=True)

    def final(self, outcome: RaceOutcome[int] | None, seconds: float) -> Standings:
        if outcome is None:
            return self._finished([self._result(player, "dropped") for player in self.players])
        champion, mode = self.players[outcome.winner], self._settings.mode
        seeds = self._ended(champion)
        chose, fresh = seeds[: outcome.chosen_on], seeds[outcome.chosen_on :]
        if self.is_timed:
            fresh = self._ended(champion, fresh=True)
        is_fair = len(fresh) - self.scores(champion, fresh).count(None) >= (
            FEWEST_FRESH if self.is_timed else 1
        )
        state: State = "won" if len(self.players) > 1 else "done"
        winner = self._result(champion, state, *((chose, fresh) if is_fair else ()))
        results = [winner]
        for entrant, player in enumerate(self.players):
            if player is not champion:
                rival = self._result(player, "tied" if entrant in outcome.tied else "dropped")
                if rival.mean is not None and winner.mean is not None:
                    rival = replace(rival, lost_with=no_better_than(winner.mean, rival.mean, mode))
                results.append(rival)
        standings = self._finished(results)
        has_rival = sum(result.failure is None for result in results) > 1
        return replace(
            standings,
            decisive=outcome.decisive,
            settled=has_rival and not outcome.unsettled,
            unsettled=outcome.unsettled,
            seconds=seconds,
            warnings=(*standings.warnings, *([_NO_FRESH_EPISODES] if has_rival and not is_fair else [])),
        )

    def _ended(self, player: Player, *, fresh: bool = False) -> list[int]:
        """Return the seeds of the episodes that it was asked for and has played."""
        episodes = player.episodes
        return [seed for seed in self._settings.seeds(self._asked[fresh][player], fresh) if seed in episodes]

    def _result(
        self, player: Player, state: State, chose: Sequence[int] = (), scored_on: Sequence[int] | None = None
    ) -> Result:
        seeds, about = self._ended(player), player.circumstances
        ended = [*seeds, *self._ended(player, fresh=True)]
        played = len(ended) + player.in_batch
        if failure := player.failure:
            return Result(player.candidate, "failed", played=played, route=about.route, failure=failure)
        seeds, flags = list(seeds if scored_on is None else scored_on), self.flags()
        counted = [player.episodes[seed] for seed in seeds]
        policies = sorted({name for episode in counted for name in episode.by_policy})
        values = _values(counted, flags)
        return Result(
            player.candidate,
            state,
            returns=tuple(score for score in self.scores(player, seeds) if score is not None),
            race_returns=tuple(score for score in self.scores(player, chose) if score is not None),
            played=played,
            by_policy={
                n: mean([one.by_policy[n] for one in counted if n in one.by_policy]) for n in policies
            },
            scored=about.scored,
            metrics={name: mean(own) for name, own in values.items()},
            counts={name: len(own) for name, own in values.items()},
            is_rate=self._settings.score in flags,
            rates=tuple(sorted(flags)),
            cut=sum(episode.cut for episode in counted),
            route=about.route,
            activity=player.activity,
            reused=len(player.reused.intersection(ended)),
        )

    def _standings(self, results: list[Result]) -> Standings:
        """Return the results in the picker's order, followed by those without a score."""
        sign = 1 if self._settings.mode == "max" else -1
        if {score for result in results for score in result.returns} == {0, 1}:
            # All scores are 0 or 1, so they are a rate, even for a checkpoint that only scored 0.
            results = [one if any(one.returns) else replace(one, is_rate=True) for one in results]

        def place(result: Result) -> tuple[bool, float, bool, int, int, str]:
            score, candidate = math.inf if result.score is None else -sign * result.score, result.candidate
            ties = -result.episodes, -(candidate.iteration or 0), candidate.trial or ""
            return result.failure is not None, score, result.lost_with is not None, *ties

        return Standings(self._settings, tuple(sorted(results, key=place)))

    def _finished(self, results: list[Result]) -> Standings:
        return replace(self._standings(results), finished=True, warnings=self._warnings(results))

    def _warnings(self, results: Sequence[Result]) -> tuple[str, ...]:
        warnings: list[str] = []
        if self._reverses:
            other = "min" if self._settings.mode == "max" else "max"
            warnings.append(
                f"This score was used with --mode {other} before, so `-m played` is now reversed."
            )
        warnings += dict.fromkeys(
            text for one in self.players if not one.failure for text in one.circumstances.warnings
        )
        warnings += stage_warnings(one.circumstances.stage for one in self.players if one.episodes)
        skipped = dict.fromkeys(call for one in self.players for call in one.skipped_calls)
        # Nearly every script calls ray.init, and no score depends on it.
        if not all(call.startswith("ray.init ") for call in skipped):
            warnings.append(f"Calls that rltui skipped in your code: {', '.join(skipped)}.")
        if endings := dict.fromkeys(place for one in self.players for place in one.import_endings):
            warnings.append(f"Running your code stopped at {', '.join(endings)}.")
        warnings += self._about_episodes()
        failed = sum(result.failure is not None for result in results)
        if 0 < failed < len(results):
            warnings.append(f"{failed} of {len(results)} checkpoints could not be played, and may be better.")
        return tuple(warnings)

    def _about_episodes(self) -> Iterator[str]:
        sound = (player for player in self.players if not player.failure)
        episodes = [
            one.episodes[seed]
            for one in sound
            for fresh in (False, True)
            for seed in self._ended(one, fresh=fresh)
        ]
        total = plural(len(episodes), "episode")
        if cut := [episode.steps for episode in episodes if episode.cut]:
            if self._settings.max_steps:
                yield f"--max-steps cut {plural(len(cut), 'episode')} short, at {cut[0]} steps."
            else:
                yield (
                    f"{len(cut)} of {total} ran for {cut[0]:,} steps and were "
                    "cut. Their scores so far count. The env has no time limit; "
                    "`rltui eval --max-steps` sets another."
                )
        score, flags = self._settings.score, self.flags()
        is_game = len(self.players) > 1 and any(one.circumstances.scored for one in self.players)
        if is_game and {one.value(score, flags) for one in episodes} == {0}:
            yield "In a zero-sum game all score 0. Play them against each other (`rltui eval --versus`)."
        if sat_out := sum(episode.score is None for episode in episodes):
            yield f"The scored policy sat out {sat_out} of {total}, which do not count."
        if lacking := sum(one.score is not None and one.value(score, flags) is None for one in episodes):
            yield f"{lacking} of {total} ended without {score}, and do not count."
        if any(one.played_singly and not one.failure for one in self.players):
            yield "Episodes failed when they ran side by side, so they were played one at a time."
        for player in self.players:
            earlier = player.earlier_failure
            if earlier is not None and not player.failure and earlier.seed not in player.episodes:
                yield f"{player.candidate.name} failed earlier, at seed {earlier.seed}: {earlier.cause}"


def _values(episodes: Sequence[Episode], flags: frozenset[str]) -> dict[str, list[float]]:
    """Return each metric's values, from the episodes that have it."""
    keys = {INFO + key for episode in episodes for key in episode.info or ()}
    values = {
        name: [one.value(name, flags) for one in episodes] for name in (RETURN, LENGTH, *sorted(keys | flags))
    }
    known = {name: [value for value in own if value is not None] for name, own in values.items()}
    return {name: own for name, own in known.items() if own}


def _unscored(episodes: Sequence[Episode], player: Player, settings: EvaluationSettings) -> PlayFailure:
    count = plural(len(episodes), "episode")
    if all(episode.score is None for episode in episodes):
        others = sorted({name for episode in episodes for name in episode.by_policy})
        cause = f"{' and '.join(player.circumstances.scored)} played in none of {count}."
        return PlayFailure(
            "setting", cause, f"Those that played are {listing(others, 8)} (`rltui eval --policy`)."
        )
    offered = listing(list(_values(episodes, frozenset())), 12)
    advice = f"If the env reports it only on a success, there was none. Otherwise score by one of {offered}."
    return PlayFailure("setting", f"None of {count} ended with {settings.score}.", advice)
