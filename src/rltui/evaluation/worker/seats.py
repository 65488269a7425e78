"""Finds the two seats of a game, and the policy with which a checkpoint plays each."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any, Mapping, Sequence

from . import environments, seeding, spaces
from .agent import Agent, scored_policies
from .failure import Failed
from .inspection import text_of

_RACE_ADVICE = "Race the checkpoints instead (`rltui eval --top 8`)."
_PROBES = 100
"""How many episodes the mapping of agents to policies is asked about. It may draw lots."""
_STEPS_TO_APPEAR = 200
_MAIN = "main"
"""What RLlib's examples of self-play, and most scripts, call the policy that a league is there to train."""


class Contestant:
    """A restored checkpoint that has one policy for each seat, whatever its own mapping was.

    It changes the agent, so it must be the agent's only user.
    """

    def __init__(self, agent: Any, chosen: str | None) -> None:
        self.agent: Agent = agent
        self.warnings: list[str] = []
        if not agent.multi_agent:
            cause = "Cross-play needs a game for two, but this env has a single agent."
            raise Failed("setting", cause, _RACE_ADVICE)
        # The old API stack's agent has actors, and the new one's has modules.
        has_actors = hasattr(agent, "actors")
        names = {str(name): name for name in (agent.actors if has_actors else agent.module.keys())}
        if chosen is not None:
            scored_policies(dict.fromkeys(names, True), None, chosen)
        seeding.seed_all(0)
        env = agent.create_env()
        try:
            start = environments.reset(env, 0)
            self.seats = _seats_of(agent, env, start)
            self._spaces = [_spaces_of(env, seat) for seat in self.seats]
            self._seen = _policies_seen(agent, env, start, self.seats)
        finally:
            with suppress(Exception):
                env.close()
        self.policies = [self._policy_for(place, chosen) for place in (0, 1)]
        self.aliases: list[dict[Any, Any]] = [{}, {}]
        """For each seat that it may have, the ids by which it then knows the agents, if they are others."""
        by_seat = {}
        for place, (seat, policy) in enumerate(zip(self.seats, self.policies)):
            here, there = self._seen[place], self._seen[1 - place]
            if there[policy] and not here[policy]:
                self.warnings.append(
                    f"In training, {policy} never had the seat {seat}, but it plays it here."
                )
                # Connectors go by the agent's id, so it keeps its own id, and the rival gets the opponent's.
                self.aliases[place] = dict(zip(self.seats, reversed(self.seats)))
                policy = next((name for name, _ in here.most_common() if name in names), policy)
            by_seat[seat] = names[policy]

        def mapping(agent_id: Any, *_: Any, **__: Any) -> Any:
            if agent_id not in by_seat:
                raise not_for_two([*by_seat, agent_id])
            return by_seat[agent_id]

        if has_actors:
            agent.mapping = mapping
        else:
            agent.config.policy_mapping_fn = mapping

    def about(self) -> dict[str, Any]:
        """Return the fields of its `loaded` event."""
        environment = self.agent.environment
        return {
            "route": environment.route,
            "stage": environment.stage,
            "warnings": [*environment.warnings, *self.warnings],
            "scored": self.policies,
            "seats": [str(seat) for seat in self.seats],
            "spaces": text_of(self._spaces),
            "config": text_of(sorted(environment.context().items(), key=str)),
        }

    def _policy_for(self, place: int, chosen: str | None) -> str:
        seat, here, there = self.seats[place], self._seen[place], self._seen[1 - place]
        alike = all(map(spaces.same, *self._spaces))
        trained = sorted(self.agent.scored, key=lambda name: (name != _MAIN, -here[name], -there[name], name))
        wanted = trained if chosen is None else [chosen]
        # A policy that only ever sat in the other seat can take this one if the spaces are the same.
        fitting = [name for name in wanted if here[name]] or [n for n in wanted if alike or not there[n]]
        if not fitting and chosen is not None:
            policy = self._policy_for(place, None)
            self.warnings.append(f"The spaces of {chosen} do not fit the seat {seat}, so {policy} plays it.")
            return policy
        if not fitting:
            cause = f"No policy was trained for the seat {seat}, and {wanted[0]} has other spaces."
            raise Failed("setting", cause, _RACE_ADVICE)
        policy = fitting[0]
        if len(fitting) > 1 and policy != _MAIN:
            self.warnings.append(
                f"Several policies were trained for the seat {seat}, and {policy} plays it. "
                "You can choose another (`rltui eval --policy`)."
            )
        return policy


def _seats_of(agent: Agent, env: Any, start: tuple[Any, Any]) -> list[Any]:
    """Return the two agents' ids. If the env does not list them, play until both have appeared."""
    holders = (env, getattr(env, "unwrapped", env))
    lists = (getattr(one, name, None) for name in ("possible_agents", "_agent_ids") for one in holders)
    found = set(start[0])
    # A list that lacks the agents that begin is of something else, such as the players' objects.
    found = next((set(one) for one in lists if one and all(seat in one for seat in found)), found)
    if len(found) < 2:
        state = agent.begin(env, *start, 0)
        for _ in range(_STEPS_TO_APPEAR):
            step = environments.step(env, agent.act([state])[0])
            state.observe(step)
            found.update(step.observation)
            over = state.all_done or step.terminated.get("__all__") or step.truncated.get("__all__")
            if over or len(found) > 1:
                break
    if len(found) != 2:
        raise not_for_two(list(found))
    return sorted(found, key=str)


def not_for_two(agents: Sequence[Any]) -> Failed:
    names = sorted(map(str, agents))
    listed = ", ".join(names[:4] + ["…"] * (len(names) > 4))
    count = "a single agent" if len(names) == 1 else f"{len(names)} agents"
    return Failed(
        "setting", f"Cross-play needs a game for two, but this env has {count} ({listed}).", _RACE_ADVICE
    )


def _policies_seen(
    agent: Agent, env: Any, start: tuple[Any, Any], seats: Sequence[Any]
) -> list[Counter[str]]:
    """Count, for each seat, the policies that the checkpoint's own mapping puts there."""
    seen: list[Counter[str]] = [Counter(), Counter()]
    for seed in range(_PROBES):
        seeding.seed_all(seed)
        # A mapping may need what only training's callbacks provide. Cross-play can do without it.
        with suppress(Exception):
            state = agent.begin(env, *start, seed)
            for own, seat in zip(seen, seats):
                own[state.policy_of(seat)] += 1
    return seen


def _spaces_of(env: Any, seat: Any) -> list[Any]:
    """Return the seat's observation space and action space. One that the env does not tell is None."""
    found = []
    for kind in ("observation", "action"):
        holders = (env, getattr(env, "unwrapped", env))
        known = [getattr(one, f"{kind}_{end}", None) for end in ("spaces", "space") for one in holders]
        space = next((one for one in known if one is not None), None)
        by_seat = getattr(space, "spaces", space)
        found.append(by_seat[seat] if isinstance(by_seat, Mapping) and seat in by_seat else space)
    return found
