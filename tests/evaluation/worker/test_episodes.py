"""The episode loop, with a policy that needs no checkpoint."""

import random

import numpy as np
import pytest

gym = pytest.importorskip("gymnasium")
pytest.importorskip("ray")

from rltui.evaluation.worker import environments, episodes  # noqa: E402
from rltui.evaluation.worker.agent import Agent, EpisodeState  # noqa: E402
from rltui.evaluation.worker.environments import Environment  # noqa: E402

pytestmark = pytest.mark.ray

DRAWS = {
    "nothing": lambda env: 0.0,
    "its own space": lambda env: float(env.action_space.sample()[0]),
    "numpy": lambda env: np.random.random(),
    "numpy's spare normal": lambda env: np.random.normal(),
    "python": lambda env: random.random(),
    "torch": lambda env: pytest.importorskip("torch").rand(1).item(),
    "a space of its class": lambda env: float(env.shared.sample()[0]),
}


class Lottery(gym.Env):
    """Only the episode of seed 70 draws as it steps, and only once. By then the envs have been refilled."""

    shared = gym.spaces.Box(0, 1, (1,))

    def __init__(self, draw):
        self.draw, self.action_space = draw, gym.spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.left, self.info = seed, self.np_random.integers(1, 40), {}
        self.prize = np.random.normal()
        return 0, {}

    def step(self, action):
        self.left -= 1
        self.info["prize"] = self.prize
        extra = self.draw(self) if (self.seed, self.left) == (70, 0) else 0
        return 0, self.np_random.random() + extra, self.left == 0, False, self.info


class Forgetful(EpisodeState):
    def observe(self, step):
        pass


class Idle(Agent):
    multi_agent = False

    def __init__(self, draw="nothing", env_key=None):
        self.draw, self.env_key = DRAWS[draw], env_key
        self.created, self.sizes = 0, []

    def create_env(self):
        self.created += 1
        return Lottery(self.draw)

    def begin(self, env, observation, info, seed):
        return Forgetful()

    def act(self, episode_states):
        self.sizes.append(len(episode_states))
        return [0] * len(episode_states)


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(episodes, "_REFILL_STEPS", 1500)
    monkeypatch.setattr(episodes, "_REFILL_SECONDS", float("inf"))
    monkeypatch.setattr(episodes, "_CREATION_SECONDS", float("inf"))
    monkeypatch.setattr(episodes, "_QUICK_CREATION_SECONDS", float("inf"))
    monkeypatch.setattr(episodes, "_WIDE_BATCH_SECONDS", float("inf"))


def play(runner, seeds, singly=False):
    events = runner.play({"seeds": list(seeds), "singly": singly, "max_steps": None, "step_limit": None})
    return [event for event in events if event["event"] == "episode"]


def results(events):
    return sorted((event["seed"], event["score"], event["steps"], event["info"]) for event in events)


def batch_ends(events):
    return [count for count, event in enumerate(events, 1) if not event["more"]]


@pytest.mark.parametrize("draw", DRAWS)
def test_an_episode_depends_only_on_its_seed_and_whole_batches_are_the_first_seeds(draw):
    seeds, agent = range(200), Idle(draw)
    events = play(episodes.EpisodeRunner(agent), seeds)
    assert results(events) == results(play(episodes.EpisodeRunner(Idle(draw)), seeds, singly=True))
    ends = batch_ends(events)
    assert ends[-1] == len(seeds)
    assert all(sorted(event["seed"] for event in events[:end]) == list(range(end)) for end in ends)
    assert (len(ends) < 5) == (not agent.shares_generators) == (draw in ("nothing", "its own space"))


def test_a_batch_refills_its_envs_until_its_steps_or_its_time_are_up(monkeypatch):
    monkeypatch.setattr(episodes, "_WIDE_BATCH_SECONDS", 0)
    agent = Idle()
    first, *later = batch_ends(play(episodes.EpisodeRunner(agent), range(200)))
    assert first > 2 * episodes.BATCH
    assert later
    assert agent.created == max(agent.sizes) == episodes.BATCH
    monkeypatch.setattr(episodes, "_REFILL_SECONDS", 0)
    assert batch_ends(play(episodes.EpisodeRunner(agent), range(70))) == [32, 64, 70]


@pytest.mark.parametrize("slow", [None, "_QUICK_CREATION_SECONDS", "_WIDE_BATCH_SECONDS"])
def test_only_an_env_that_is_quick_to_create_and_to_play_gets_wide_batches(monkeypatch, slow):
    if slow:
        monkeypatch.setattr(episodes, slow, 0)
    agent = Idle()
    play(episodes.EpisodeRunner(agent), range(300))
    assert agent.sizes[0] == episodes.BATCH
    assert agent.created == max(agent.sizes) == (episodes.BATCH if slow else episodes.WIDE_BATCH)


@pytest.mark.parametrize(
    ("first", "second", "shared"), [("a", "a", True), ("a", "b", False), (None, None, False)]
)
def test_another_agent_takes_over_the_envs_only_if_it_would_create_the_same(first, second, shared):
    runner, other = episodes.EpisodeRunner(Idle(env_key=first)), Idle(env_key=second)
    before = play(runner, range(5))
    runner.switch_to(other)
    assert play(runner, range(5)) == before
    assert (bool(other.sizes), other.created) == (shared, 0)


def test_only_a_gym_id_with_the_same_config_has_the_same_key():
    def key(spec, **config):
        route = environments.creator_of(spec, {})[1]
        return environments.key_of(Environment(None, lambda: config, route, "", True, []))

    assert key("FrozenLake-v1", map_name="8x8") == key("FrozenLake-v1", map_name="8x8")
    assert len({None, key("FrozenLake-v1"), key("FrozenLake-v1", map_name="8x8"), key("CartPole-v1")}) == 4
    assert key(Lottery) is None
    assert key("FrozenLake-v1", reward=lambda: 1) is None
