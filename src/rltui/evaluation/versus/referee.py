"""Has the workers play games, and finds the checkpoint to blame when one fails."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

from rltui.evaluation.client.player import Player
from rltui.evaluation.client.process import Event
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.versus.standings import Game
from rltui.model import Error
from rltui.model.text import plural
from rltui.userdata.records import circumstances_of

_ACTIVITIES = {"started": "restoring", "script": "running the script"}


class Referee:
    """Its methods run on pool threads. Other threads read the attributes, and copy a dict before a loop."""

    def __init__(self, players: Sequence[Player]) -> None:
        self.players = players
        self.games: dict[tuple[str, str], tuple[Game, ...]] = {}
        self.contents: dict[str, str] = {}
        self.activities: dict[Player, str] = {}
        self._loaded: dict[Player, Event] = {}
        self._guarded: dict[str, None] = {}
        self._singly = False

    @property
    def sound(self) -> list[Player]:
        return [player for player in self.players if player.failure is None]

    @property
    def seats(self) -> tuple[str, ...]:
        return next((tuple(self._loaded[one]["seats"]) for one in self.sound if one in self._loaded), ())

    def admit(self, player: Player, seeds: Sequence[int]) -> None:
        """Have a checkpoint play itself in its own env, so that a failure can only be its own."""
        self.activities[player] = "starting"
        try:
            for event in self._events(player, [player, player], seeds):
                self.activities[player] = _ACTIVITIES.get(event["event"], "playing itself")
                if event["event"] == "loaded":
                    self._loaded[player], player.circumstances = event, circumstances_of(event)
            player.check_unchanged()
            self.contents[player.candidate.path] = player.checkpoint_fields()["content"]
        except Error as error:
            player.failure = player.failure or player.as_failure(error)
        finally:
            self.activities[player] = ""

    def turn_away_other_games(self) -> None:
        """Fail the checkpoints whose seats or spaces are not those of most."""
        kinds = {one: (*self._loaded[one]["seats"], self._loaded[one]["spaces"]) for one in self.sound}
        usual = Counter(kinds.values()).most_common(1)
        for player in (one for one, kind in kinds.items() if kind != usual[0][0]):
            cause = "Its game has other seats or spaces than that of the other checkpoints."
            player.failure = PlayFailure("setting", cause, "Choose one game (`rltui eval --where`).")

    def play(self, pair: Sequence[Player], seeds: Sequence[int]) -> None:
        """Add the games of these seeds for a pair in this order of seats, or fail one of the two."""
        while not any(player.failure for player in pair):
            host, singly = next(iter(self.sound), pair[0]), self._singly
            games: dict[int, Game] = {}
            suspect = None
            try:
                for event in self._events(host, pair, seeds):
                    if event["event"] == "suspect":
                        suspect = pair[event["seat"]]
                    elif event["event"] == "episode":
                        first, second = event["returns"]
                        game = Game((first, second), event["steps"], event["cut"], event["moves"])
                        games[event["seed"]] = game
                for player in pair:
                    player.check_unchanged()
            except Error as error:
                if self._fail_changed([host, *pair]):
                    continue
                if not singly and len(seeds) > 1 and getattr(error, "kind", "") in ("episode", "crash"):
                    self._singly = True  # the env's copies may have got in each other's way
                else:
                    self._blame(pair, suspect, seeds, error)
            else:
                key = pair[0].candidate.path, pair[1].candidate.path
                self.games[key] = (*self.games.get(key, ()), *(games[seed] for seed in seeds))
                return

    def warnings(self) -> list[str]:
        sound = [one for one in self.sound if one in self._loaded]
        found = [*dict.fromkeys(text for one in sound for text in one.circumstances.warnings)]
        if len({(self._loaded[one]["config"], one.circumstances.route) for one in sound}) > 1:
            found.append(
                "The checkpoints were trained in different envs or env configs. All games were played in "
                f"that of {sound[0].candidate.name}, which may favour it (`rltui eval --env-config`)."
            )
        found += list(self._guarded)
        if len(sound) > 1 and (failed := len(self.players) - len(self.sound)):
            total = plural(len(self.players), "checkpoint")
            found.append(f"{failed} of {total} could not be played, and may be better.")
        return found

    def _events(self, host: Player, pair: Sequence[Player], seeds: Sequence[int]) -> Iterator[Event]:
        fields = [{**player.checkpoint_fields(), "needs": player.needs} for player in pair]
        with closing(host.events(seeds, pair=fields, singly=self._singly)) as events:
            for event in events:
                if event["event"] == "guarded":
                    notes = {"Calls that rltui skipped in your code:": event["skipped"]}
                    notes["Running your code stopped at"] = event["endings"]
                    self._guarded = {
                        f"{start} {', '.join(own)}.": None for start, own in notes.items() if own
                    }
                yield event

    def _fail_changed(self, players: Sequence[Player]) -> bool:
        """Fail those that are gone or overwritten, and return whether there are any."""
        for player in players:
            try:
                player.check_unchanged()
            except Error as error:
                player.failure = player.failure or player.as_failure(error)
        return any(player.failure for player in players)

    def _blame(
        self, pair: Sequence[Player], suspect: Player | None, seeds: Sequence[int], error: Error
    ) -> None:
        """Fail the suspect, or else those that also fail against themselves, or else the later entrant."""
        if suspect is None:
            for player in pair:
                self.admit(player, seeds)
            if any(player.failure for player in pair):
                return
        loser = suspect or max(pair, key=self.players.index)
        failure, rival = loser.as_failure(error), pair[1 - pair.index(loser)]
        loser.failure = PlayFailure(
            failure.kind, f"Against {rival.candidate.name}: {failure.cause}", failure.advice
        )
