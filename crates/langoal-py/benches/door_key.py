"""MiniGrid's DoorKey: langoal with a small domain and a guide, beside Stable-Baselines3's PPO.

Both get the same observation, actions and reward. A run counts as solved once 90 of the last 100
training episodes reach the goal. It needs `pip install minigrid stable-baselines3`.
"""

import argparse
import collections
import tempfile
import time
from typing import Any

import gymnasium
import minigrid  # noqa: F401  It registers the environments.
import numpy as np
from minigrid.core.constants import OBJECT_TO_IDX
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import langoal

DOMAIN = langoal.Domain.from_toml("""
stations = ["key", "door", "exit"]
goals = [
    { name = "take key", near = ["key"], gives = { key = 1 } },
    { name = "open door", near = ["door"], tools = ["key"] },
    { name = "reach exit", near = ["exit"], after = ["open door"] },
]""")
OPEN_DOOR = len(OBJECT_TO_IDX)
# Chosen on seeds 100 and 101.
SETTINGS = {
    "guide.goals": 1,
    "language.threshold": 0.9,
    "language.repeat_share": 0,
    "train.envs": 8,
    "train.real.epochs": 6,
    "train.real.lambda": 0.9,
    "policy.worker.optimizer.rate": 2e-3,
}


def guide(scene: langoal.Scene) -> str:
    if "open door" in scene.achieved:
        return "reach exit"
    return "open door" if "key" in scene.inventory else "take key"


class FinishedError(Exception):
    """Ends training from inside the environment, alike for both libraries."""


class Tally:
    """The steps and the latest results of all of a run's environments."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.steps = 0
        self.results: collections.deque[bool] = collections.deque(maxlen=100)

    def add(self, ended: bool, won: bool) -> None:
        self.steps += 1
        if ended:
            self.results.append(won)
        if sum(self.results) >= 90 or self.steps >= self.budget:
            raise FinishedError


class DoorKey(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The 7 x 7 view as class ids, with the deeds and the scene in `info`."""

    def __init__(self, name: str, tally: Tally) -> None:
        super().__init__(gymnasium.make(name))
        self.observation_space = gymnasium.spaces.MultiDiscrete([OPEN_DOOR + 1] * 49)
        self._tally = tally
        self._facts: set[str] = set()

    def _show(self, observation: dict[str, Any], won: bool) -> tuple[Any, dict[str, Any]]:
        kinds, _, states = observation["image"].reshape(49, 3).T
        ids = np.where((kinds == OBJECT_TO_IDX["door"]) & (states == 0), OPEN_DOOR, kinds)
        has_key = self.get_wrapper_attr("carrying") is not None
        holds = {"take key": has_key, "open door": OPEN_DOOR in ids, "reach exit": won}
        deeds = [deed for deed, is_true in holds.items() if is_true and deed not in self._facts]
        self._facts.update(deeds)
        return ids.astype(np.uint8), {"deeds": deeds, "scene": langoal.Scene(inventory={"key": 1} if has_key else {})}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._facts.clear()
        return self._show(self.env.reset(seed=seed)[0], won=False)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, _ = self.env.step(action)
        self._tally.add(terminated or truncated, terminated)
        ids, info = self._show(observation, won=terminated)
        return ids, reward, terminated, truncated, info


def train_langoal(name: str, tally: Tally, seed: int) -> None:
    with tempfile.TemporaryDirectory() as out:
        langoal.train(
            lambda: DoorKey(name, tally),
            out,
            agent="llmv-age",
            steps=tally.budget,
            seed=seed,
            domain=DOMAIN,
            guide=guide,
            settings=SETTINGS,
            progress=False,
        )


def train_ppo(name: str, tally: Tally, seed: int) -> None:
    """With RL Baselines3 Zoo's settings for DoorKey. Ids are one-hot, so only rewards are normalised."""
    envs = VecNormalize(DummyVecEnv([lambda: DoorKey(name, tally)] * 8), norm_obs=False)
    PPO("MlpPolicy", envs, n_steps=128, batch_size=64, learning_rate=2.5e-4, seed=seed).learn(tally.budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="MiniGrid-DoorKey-6x6-v0")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--budget", type=int, default=300_000)
    args = parser.parse_args()
    for seed in args.seeds:
        for library, train in [("langoal", train_langoal), ("Stable-Baselines3", train_ppo)]:
            tally = Tally(args.budget)
            began = time.perf_counter()
            try:
                train(args.env, tally, seed)
            except FinishedError:
                pass
            seconds = time.perf_counter() - began
            print(f"{library:18} seed {seed}: {sum(tally.results)} of 100 after {tally.steps} steps, {seconds:.1f} s")


if __name__ == "__main__":
    main()
