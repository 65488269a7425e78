"""Builds the standings from the episodes that the players have."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from rltui.evaluation.client.player import Player
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.race.rounds import Outcome
from rltui.evaluation.race.standings import Result, Standings, State
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import mean
from rltui.model.text import listing, plural
from rltui.userdata.played import stage_warnings
from rltui.userdata.records import INFO, LENGTH, RETURN, Episode, flags_in

_NO_FRESH_EPISODE = "The winner is scored on the episode that chose it, so it may look too good. Play more."


class Scoreboard:
    """Counts only the episodes that the race asked for, so stored episodes cannot change its result."""

    def __init__(self, settings: EvaluationSettings, players: Sequence[Player], reverses: bool) -> None:
        self._reverses = reverses  # whether the stored results were ranked in the other direction
        self._settings = settings
        self._asked = dict.fromkeys(players, 0)
        self._field = set(players)
        self._counted: dict[Player, Mapping[int, Episode]] = {}
        self._known_flags: set[str] = set()

    def begin_round(self, field: Sequence[Player], episodes: int) -> None:
        self._field = set(field)
        for player in field:
            self._asked[player] = max(self._asked[player], episodes)

    def scores(self, player: Player, seeds: Iterable[int]) -> list[float | None]:
        """Return the value that counts for each of these episodes, or None for one that lacks it."""
        flags = self._flags()
        return [player.episodes[seed].value(self._settings.score, flags) for seed in seeds]

    def fail_unscored(self, field: Sequence[Player]) -> None:
        """Fail each player that has all its episodes, but no score in any of them."""
        settings = self._settings
        seeds = range(settings.seed, settings.seed + settings.fixed_episodes)
        for player in field:
            if not player.failure and all(score is None for score in self.scores(player, seeds)):
                player.failure = _unscored([player.episodes[seed] for seed in seeds], player, settings)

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
        first, count = self._settings.seed, self._settings.fixed_episodes
        fresh = self.scores(outcome.winner, range(first + outcome.chosen_on, first + count))
        chosen_on = outcome.chosen_on if any(score is not None for score in fresh) else 0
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
        about = player.circumstances
        if failure := player.failure:
            return Result(player.candidate, "failed", played=played, route=about.route, failure=failure)
        ended = [seed for seed in sorted(known) if seed in seeds]
        scores, flags = self.scores(player, ended), self._flags()
        counted = [known[seed] for seed in ended[chosen_on:]]
        policies = sorted({name for episode in counted for name in episode.by_policy})
        values = _values(counted, flags)
        return Result(
            player.candidate,
            state,
            returns=tuple(score for score in scores[chosen_on:] if score is not None),
            race_returns=tuple(score for score in scores[:chosen_on] if score is not None),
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
            reused=sum(seed in seeds for seed in player.reused),
        )

    def _flags(self) -> set[str]:
        for player in self._asked:
            if self._counted.get(player) is not (episodes := player.episodes):
                self._counted[player] = episodes
                self._known_flags |= flags_in(episodes.values())
        return self._known_flags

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
            warnings.append(
                f"This score was used with --mode {other} before, so `-m played` is now reversed."
            )
        warnings += dict.fromkeys(
            text for one in self._asked if not one.failure for text in one.circumstances.warnings
        )
        warnings += stage_warnings(one.circumstances.stage for one in self._asked if one.episodes)
        if skipped := dict.fromkeys(call for one in self._asked for call in one.skipped_calls):
            warnings.append(f"Calls that rltui skipped in your code: {', '.join(skipped)}.")
        if endings := dict.fromkeys(place for one in self._asked for place in one.import_endings):
            warnings.append(f"Running your code stopped at {', '.join(endings)}.")
        warnings += self._about_episodes()
        failed = sum(result.failure is not None for result in results)
        if 0 < failed < len(results):
            warnings.append(f"{failed} of {len(results)} checkpoints could not be played, and may be better.")
        return tuple(warnings)

    def _about_episodes(self) -> Iterator[str]:
        first = self._settings.seed
        asked = (
            one.episodes.get(first + n)
            for one, count in self._asked.items()
            if not one.failure
            for n in range(count)
        )
        episodes = [episode for episode in asked if episode is not None]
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
        score, flags = self._settings.score, self._flags()
        if sat_out := sum(episode.score is None for episode in episodes):
            yield f"The scored policy sat out {sat_out} of {total}, which do not count."
        if lacking := sum(one.score is not None and one.value(score, flags) is None for one in episodes):
            yield f"{lacking} of {total} ended without {score}, and do not count."
        if any(one.played_singly and not one.failure for one in self._asked):
            yield "Episodes failed when they ran side by side, so they were played one at a time."
        for player in self._asked:
            earlier = player.earlier_failure
            if earlier is not None and not player.failure and earlier.seed not in player.episodes:
                yield f"{player.candidate.name} failed earlier, at seed {earlier.seed}: {earlier.cause}"


def _values(episodes: Sequence[Episode], flags: set[str]) -> dict[str, list[float]]:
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
    offered = listing(list(_values(episodes, set())), 12)
    advice = f"If the env reports it only on a success, there was none. Otherwise score by one of {offered}."
    return PlayFailure("setting", f"None of {count} ended with {settings.score}.", advice)
