"""Made-up games, for the tests of everything but the worker."""

import os
import random
from itertools import permutations

from rltui.evaluation.client.player import Player
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.standings import Result
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.versus.standings import Game, judged, standings_of

HANDS = {("rock", "scissors"), ("scissors", "paper"), ("paper", "rock")}


def hands(first, second, seed):
    won = ((first, second) in HANDS) - ((second, first) in HANDS)
    return won, -won


def noisy(first, second, seed):
    """The names are strengths, and the first seat has an advantage."""
    won = float(first) - float(second) + 2 + random.Random(f"{first} {second} {seed}").gauss(0, 1)
    return won, -won


def table(names, game, seeds, *, varied=True, **settings):
    """Return the judged standings after these seeds. `game` gives the returns of the two seats."""
    games = {
        pair: [Game(game(*pair, seed), 1, False, seed * varied) for seed in range(seeds)]
        for pair in permutations(names, 2)
    }
    entrants = [Result(Candidate(name)) for name in names]
    return judged(standings_of(EvaluationSettings(**settings), entrants, games))


def in_place_of_workers(monkeypatch, game, *, varied=True):
    """Answer requests with `game`, between the texts of the checkpoints' files. Return the games asked."""
    asked = []

    def fields(player):
        (file,) = os.scandir(player.candidate.path)
        with open(file) as held:
            return {"content": player._identify().content, "held": held.read(), "path": player.candidate.path}

    def events(player, seeds, pair, singly):
        about = {"route": "duel", "scored": ["main", "main"], "spaces": "", "config": ""}
        yield {"event": "loaded", "seats": ["left", "right"], **about}
        for seed in seeds:
            asked.append((pair[0]["held"], pair[1]["held"], seed))
            try:
                returns = game(*asked[-1])
            except Exception as error:
                if hasattr(error, "seat"):
                    yield {"event": "suspect", "seat": error.seat}
                raise
            yield {
                "event": "episode",
                "seed": seed,
                "returns": returns,
                "steps": 1,
                "cut": False,
                "moves": seed * varied,
            }

    monkeypatch.setattr(Player, "checkpoint_fields", fields)
    monkeypatch.setattr(Player, "events", events)
    return asked
