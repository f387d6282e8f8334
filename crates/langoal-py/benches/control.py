"""Trains an agent with no settings on a standard task, into runs/control, for `langoal report`.

dm_control needs `pip install "shimmy[dm-control]"`, and MinAtar `pip install minatar`.
"""

import argparse
import importlib
import os
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

import langoal

Env = gymnasium.Env[Any, Any]


class Repeated(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Takes each action some times, and gives the environment a seed that NumPy's `RandomState` accepts."""

    def __init__(self, env: Env, times: int) -> None:
        super().__init__(env)
        self.times = times

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(seed=None if seed is None else seed % 2**32, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self.times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def dm_control(name: str) -> Env:
    os.environ.setdefault("MUJOCO_GL", "disable")
    importlib.import_module("shimmy")
    return Repeated(gymnasium.make(f"dm_control/{name}-v0"), times=2)


def breakout() -> Env:
    """MinAtar's flags as an image, so that convolutions read them."""
    env = Repeated(importlib.import_module("minatar.gym").BaseEnv("breakout", use_minimal_action_set=True), times=1)
    image = gymnasium.spaces.Box(0, 255, (10, 10, 4), np.uint8)
    return gymnasium.wrappers.TransformObservation(env, lambda flags: flags.astype(np.uint8) * 255, image)


TASKS: dict[str, tuple[str | Callable[[], Env], int]] = {
    "pendulum": ("Pendulum-v1", 6_000),
    "cart-pole": ("CartPole-v1", 15_000),
    "acrobot": ("Acrobot-v1", 30_000),
    "swing-up": (lambda: dm_control("cartpole-swingup"), 50_000),
    "walker-walk": (lambda: dm_control("walker-walk"), 50_000),
    "reacher-easy": (lambda: dm_control("reacher-easy"), 50_000),
    "cup-catch": (lambda: dm_control("ball_in_cup-catch"), 50_000),
    "breakout": (breakout, 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--agent", default="dreamer")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4])
    parser.add_argument("--steps", type=int, help="in place of the task's budget")
    parser.add_argument("--set", metavar="KEY=VALUE", nargs="+", default=[], help="settings, for an ablation")
    arguments = parser.parse_args()
    env, steps = TASKS[arguments.task]
    steps = arguments.steps or steps
    name = ",".join([arguments.agent, *arguments.set])
    for seed in arguments.seeds:
        out = f"runs/control/{arguments.task}/{name}/seed-{seed}"
        settings = {"threads": 1, "eval.episodes": 20} | dict(pair.split("=", 1) for pair in arguments.set)
        result = langoal.train(env, out, agent=arguments.agent, steps=steps, seed=seed, settings=settings)
        print(f"{arguments.task}, {name}, seed {seed}: mean return {result.plain.reward:.1f}")


if __name__ == "__main__":
    main()
