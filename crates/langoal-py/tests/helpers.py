"""A small guided task."""

import gymnasium
import numpy as np

import langoal

DOMAIN = langoal.Domain.from_toml('goals = [{ name = "go west" }, { name = "go east" }]')
TINY = {"steps": 600, "train.envs": 4, "train.rollout": 16, "eval.episodes": 2}


class Corridor(gymnasium.Env):
    """Seven cells, with a deed at each end and no reward."""

    observation_space = gymnasium.spaces.Dict({"place": gymnasium.spaces.Discrete(7)})
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 3
        self.steps = 0
        return {"place": self.place}, {}

    def step(self, action):
        self.place = int(np.clip(self.place + 2 * action - 1, 0, 6))
        self.steps += 1
        deeds = {0: ["go west"], 6: ["go east"]}.get(self.place, [])
        return {"place": self.place}, 0.0, bool(deeds), self.steps == 8, {"deeds": deeds}


def train(env, out, settings=(), **options):
    return langoal.train(env, out, settings=TINY | dict(settings), progress=False, **options)
