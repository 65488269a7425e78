"""Plays games between two checkpoints, each through its own connectors."""

from __future__ import annotations

import pickle
import zlib
from typing import Any, Iterator, Mapping, Sequence

from .agent import Agent, EpisodeState
from .environments import Step
from .episodes import EpisodeRunner
from .seats import Contestant, not_for_two


class Arena:
    """Copies of one checkpoint's env, in which one pair after another plays."""

    def __init__(self, host: Contestant) -> None:
        self.host = host
        self._match = _Match(host)
        self._runner = EpisodeRunner(self._match)

    def play(self, pair: Sequence[Contestant], request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield the events of the games between these two, who are in the order of the seats."""
        match = self._match
        match.seat(pair)
        singly = request["singly"] or not all(one.agent.batches for one in pair)
        try:
            for event in self._runner.play({**request, "singly": singly}):
                if event["event"] == "episode":
                    event["returns"] = [event["by_policy"].get(place, 0.0) for place in ("0", "1")]
                    event["moves"] = match.games.pop(event["seed"]).checksum
                yield event
        except Exception:
            if match.suspect is not None:
                yield {"event": "suspect", "seat": match.suspect}
            raise

    def close(self) -> None:
        self._runner.close()


class _View:
    """What one checkpoint remembers of a game. The methods take and return the env's ids of the agents."""

    def __init__(
        self, agent: Agent, aliases: Mapping[Any, Any], env: Any, start: Sequence[Any], seed: int
    ) -> None:
        self._aliases = aliases
        observation, info = map(self.renamed, start)
        self.state = agent.begin(env, observation, info, seed)

    def renamed(self, by_agent: Any) -> Any:
        """Exchange the env's ids for the checkpoint's, or the other way round."""
        if not self._aliases or not isinstance(by_agent, Mapping):
            return by_agent
        return {self._aliases.get(agent_id, agent_id): value for agent_id, value in by_agent.items()}

    def learn_action(self, seat: Any, rival: _View) -> None:
        """Note the rival's real action in that seat. The new API stack keeps actions for its connectors."""
        own, real = getattr(self.state, "action", {}), rival.renamed(getattr(rival.state, "action", {}))
        if seat in real and self._aliases.get(seat, seat) in own:
            own[self._aliases.get(seat, seat)] = real[seat]


class _Game(EpisodeState):
    """One game, as each of the two checkpoints remembers it."""

    def __init__(self, seats: Sequence[Any], views: Sequence[_View], observation: Any) -> None:
        self.views = views
        self.movers: Sequence[int] = ()
        """The seats whose actions the env has yet to accept."""
        self.checksum = 0
        """It is the same for two games only if they went the same way."""
        self._seats = seats
        self.record(observation)

    def record(self, *happened: Any) -> None:
        self.checksum = zlib.crc32(pickle.dumps(happened), self.checksum)

    def observe(self, step: Step) -> None:
        self.movers = ()
        self.record(step.observation, step.reward)
        for view in self.views:
            view.state.observe(Step(*map(view.renamed, step)))
        self.all_done = all(view.state.all_done for view in self.views)

    def policy_of(self, agent_id: Any) -> str:
        """Return the agent's seat, so that an episode's returns are counted by seat."""
        return str(self._seats.index(agent_id)) if agent_id in self._seats else ""


class _Match(Agent):
    """Both checkpoints follow the whole game and choose for both seats, but each is obeyed only in its own.

    Hiding the other seat would save time, but a connector may look at every agent, as it did in training.
    """

    multi_agent = True
    scored = ("0",)

    def __init__(self, host: Contestant) -> None:
        self._host, self._seats = host.agent, host.seats
        self.environment, self.horizon = host.agent.environment, host.agent.horizon
        self.seat([host, host])

    def seat(self, pair: Sequence[Contestant]) -> None:
        self._agents = [one.agent for one in pair]
        self._aliases = [one.aliases[place] for place, one in enumerate(pair)]
        self.generators = [generator for agent in self._agents for generator in agent.generators]
        self.games: dict[int, _Game] = {}
        self._choosing: int | None = None

    @property
    def suspect(self) -> int | None:
        """Return the seat to blame for a failure: the one that was choosing, or whose move was refused."""
        if self._choosing is not None:
            return self._choosing
        movers = next((game.movers for game in self.games.values() if game.movers), ())
        return movers[0] if len(movers) == 1 else None

    def create_env(self) -> Any:
        return self._host.create_env()

    def begin(self, env: Any, observation: Any, info: Any, seed: int) -> EpisodeState:
        sides = zip(self._agents, self._aliases)
        views = [_View(agent, aliases, env, (observation, info), seed) for agent, aliases in sides]
        self.games[seed] = _Game(self._seats, views, observation)
        return self.games[seed]

    def act(self, episode_states: Sequence[Any]) -> Sequence[Any]:
        chosen = []
        for place, agent in enumerate(self._agents):
            self._choosing = place
            chosen.append(agent.act([game.views[place].state for game in episode_states]))
        self._choosing = None
        return [self._joint_action(game, own) for game, own in zip(episode_states, zip(*chosen))]

    def _joint_action(self, game: _Game, chosen: Sequence[Any]) -> dict[Any, Any]:
        chosen = [view.renamed(own) for view, own in zip(game.views, chosen)]
        for agent_id in chosen[0]:
            if agent_id not in self._seats:
                raise not_for_two([*self._seats, agent_id])
        game.movers = [place for place, seat in enumerate(self._seats) if seat in chosen[place]]
        actions = {self._seats[place]: chosen[place][self._seats[place]] for place in game.movers}
        for place in game.movers:
            game.views[1 - place].learn_action(self._seats[place], game.views[place])
        game.record(actions)
        return actions
