"""Small environments for the tests."""

import gymnasium
import numpy as np
from gymnasium import spaces

import langoal

DOMAIN = langoal.Domain.from_toml('goals = [{ name = "ring bell" }, { name = "open door" }]')
SMALL = {"train": {"envs": 4, "rollout": 16}, "eval.episodes": 4}


class Fixed(gymnasium.Env):
    """Shows `show()`, or else samples of its space, for five steps."""

    def __init__(self, observations=None, actions=None, show=None):
        self.observation_space = spaces.Box(-1, 1, (2,)) if observations is None else observations
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.show = show or self.observation_space.sample
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return self.show(), 1.0, False, self.steps == 5, {}


class Corridor(gymnasium.Env):
    """A bell at one end and a door at the other. There is no reward, and the goal is only in the mission."""

    observation_space = spaces.Discrete(5)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 2
        self.steps = 0
        self.scene = langoal.Scene(mission=self.np_random.choice(["ring the bell", "open the door"]))
        return self.place, {"scene": self.scene}

    def step(self, action):
        self.place += 2 * action - 1
        self.steps += 1
        deeds = {0: ["ring bell"], 4: ["open door"]}.get(self.place, [])
        return np.int64(self.place), 0.0, bool(deeds), self.steps == 8, {"deeds": deeds, "scene": self.scene}


class Quiz(gymnasium.Env):
    """Ten questions with two answers, of which `show(answer, rng)` gives the right one away. Guessing scores 5."""

    action_space = spaces.Discrete(2)

    def __init__(self, observations, show):
        self.observation_space = observations
        self.show = show

    def ask(self):
        self.answer = int(self.np_random.integers(2))
        return np.asarray(self.show(self.answer, self.np_random), self.observation_space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.ask(), {}

    def step(self, action):
        reward = float(action == self.answer)
        self.steps += 1
        return self.ask(), reward, self.steps == 10, False, {}


def train(env, out, steps=200, settings=None, **arguments):
    return langoal.train(env, out, steps=steps, settings=SMALL | (settings or {}), progress=False, **arguments)
