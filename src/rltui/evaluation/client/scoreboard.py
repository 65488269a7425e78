"""Builds the standings from the episodes that the players have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rltui.evaluation.client.player import Player
from rltui.evaluation.race.rounds import Outcome
from rltui.evaluation.race.standings import Result, Standings, State
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import mean
from rltui.model.text import plural

_NO_FRESH_EPISODE = "The winner is scored on the episode that chose it, so it may look too good. Play more."


class Scoreboard:
    """Counts only the episodes that the race asked for, so stored episodes cannot change its result."""

    def __init__(self, settings: EvaluationSettings, players: Sequence[Player], reverses: bool) -> None:
        self._reverses = reverses  # whether the stored results were ranked in the other direction
        self._settings = settings
        self._asked = dict.fromkeys(players, 0)
        self._field = set(players)

    def begin_round(self, field: Sequence[Player], episodes: int) -> None:
        self._field = set(field)
        for player in field:
            self._asked[player] = max(self._asked[player], episodes)

    def current(self) -> Standings:
        states: dict[Player, State] = {one: "playing" if one.busy else "waiting" for one in self._field}
        return self._standings([self._result(one, states.get(one, "dropped")) for one in self._asked])

    def cancelled(self) -> Standings:
        results = [self._result(one, "waiting" if one in self._field else "dropped") for one in self._asked]
        return replace(self._standings(results), finished=True, cancelled=True)

    def final(self, outcome: Outcome[Player] | None) -> Standings:
        if outcome is None:
            return replace(self.current(), finished=True)
        # With one episode each, the winner has no fresh episode to be scored on.
        chosen_on = outcome.chosen_on if outcome.chosen_on < self._settings.episodes else 0
        winner = self._result(outcome.winner, "won" if len(self._asked) > 1 else "done", chosen_on)
        states: Mapping[Player, State] = dict.fromkeys(outcome.tied, "tied")
        rivals = [self._result(p, states.get(p, "dropped")) for p in self._asked if p is not outcome.winner]
        standings = self._standings([winner, *rivals])
        if outcome.chosen_on > chosen_on:
            standings = replace(standings, warnings=(*standings.warnings, _NO_FRESH_EPISODE))
        return replace(standings, finished=True, decisive=outcome.decisive, unsettled=len(outcome.unsettled))

    def _result(self, player: Player, state: State, chosen_on: int = 0) -> Result:
        first = self._settings.seed
        seeds = range(first, first + self._asked[player])
        known, played = player.episodes, sum(seed in seeds for seed in player.ended)
        if failure := player.failure:
            return Result(player.candidate, "failed", played=played, route=player.route, failure=failure)
        episodes = [known[seed] for seed in sorted(known) if seed in seeds]
        counted = episodes[chosen_on:]
        policies = sorted({name for episode in counted for name in episode.by_policy})
        return Result(
            player.candidate,
            state,
            returns=tuple(episode.score for episode in counted),
            race_returns=tuple(episode.score for episode in episodes[:chosen_on]),
            played=played,
            by_policy={name: mean([one.by_policy.get(name, 0.0) for one in counted]) for name in policies},
            cut=sum(episode.cut for episode in counted),
            route=player.route,
            reused=sum(seed in seeds for seed in player.reused),
        )

    def _standings(self, results: list[Result]) -> Standings:
        # Means over different seeds are not comparable, so rank by the lead over the one that played most.
        anchor = max((result.race_returns + result.returns for result in results), key=len)
        sign = 1 if self._settings.mode == "max" else -1

        def place(result: Result) -> tuple[int, float]:
            tier = {"won": 0, "done": 0, "dropped": 2, "failed": 3}.get(result.state, 1)
            leads = [own - other for own, other in zip(result.returns, anchor, strict=False)]
            return tier, -sign * mean(leads) if leads else float("inf")

        return Standings(self._settings, tuple(sorted(results, key=place)), warnings=self._warnings(results))

    def _warnings(self, results: Sequence[Result]) -> tuple[str, ...]:
        warnings = list(dict.fromkeys(one.warning for one in self._asked if one.warning))[:1]
        if self._reverses:
            other = "min" if self._settings.mode == "max" else "max"
            warnings.append(f"This command ran with --mode {other} before, so `-m played` is now reversed.")
        if skipped := dict.fromkeys(call for one in self._asked for call in one.skipped_calls):
            warnings.append(f"Calls that rltui skipped in your code: {', '.join(skipped)}.")
        if endings := dict.fromkeys(place for one in self._asked for place in one.import_endings):
            warnings.append(f"Importing your code stopped at {', '.join(endings)}.")
        if cut := sum(result.cut for result in results):
            limit = self._settings.max_steps
            warnings.append(f"--max-steps cut {plural(cut, 'episode')} short, at {limit} steps.")
        failed = sum(result.failure is not None for result in results)
        if 0 < failed < len(results):
            warnings.append(f"{failed} of {len(results)} checkpoints could not be played, and may be better.")
        return tuple(warnings)
