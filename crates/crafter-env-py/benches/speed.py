"""Times random play from Python, in `crafter==1.8.3` and in `crafter_env`, in alternating rounds of one run.

Every row includes resets and the full `info`, and pixels are drawn with the reference's textures. A speed is steps for
each second of the process's CPU time, summed over its threads, so it is the speed of one core. The last column is
steps for each second of wall time. A ratio is taken within each round.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import crafter  # type: ignore[import-untyped]
import gymnasium
import numba  # Without it the reference makes its worlds far more slowly, and the comparison would be unfair.
import numpy as np

import crafter_env

Player = Callable[[], int]
"""Plays for a short while, and returns the steps taken."""

ACTIONS = len(crafter_env.constants.actions)
POLICY = np.random.default_rng(0)


def play_episode(env: Any) -> int:
    env.reset()
    steps = 0
    while True:
        for action in POLICY.integers(ACTIONS, size=256).tolist():
            steps += 1
            if env.step(action)[2]:
                return steps


def play_gymnasium_episode(env: gymnasium.Env[Any, int]) -> int:
    env.reset()
    steps = 0
    while True:
        for action in POLICY.integers(ACTIONS, size=256).tolist():
            steps += 1
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                return steps


def play_vector(envs: crafter_env.VectorEnv) -> int:
    """The step that an environment spends on its reset is not counted."""
    steps = 0
    for actions in POLICY.integers(ACTIONS, size=(50, envs.num_envs)):
        _, _, terminated, truncated, _ = envs.step(actions)
        steps += envs.num_envs - int(np.count_nonzero(terminated | truncated))
    return steps


def vector_player(num_envs: int, num_threads: int, observation: Any = "pixels") -> Player:
    envs = crafter_env.VectorEnv(num_envs, num_threads=num_threads, observation=observation, textures="crafter")
    envs.reset(seed=0)
    # All games start in the cheap daylight. Time them once their episodes have drifted apart.
    for _ in range(10):
        play_vector(envs)
    return functools.partial(play_vector, envs)


def speed(player: Player, seconds: float) -> tuple[float, float]:
    """Steps for each second of CPU time, and of wall time."""
    steps = 0
    wall_start = time.perf_counter()
    start = time.process_time()
    while time.process_time() - start < seconds:
        steps += player()
    return steps / (time.process_time() - start), steps / (time.perf_counter() - wall_start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.0, help="of CPU time for each row in a round")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")

    made = gymnasium.make("Crafter-v1", textures="crafter")
    made.reset(seed=0)
    players: dict[str, Player] = {
        "crafter.Env": functools.partial(play_episode, crafter.Env(seed=0)),
        "Env": functools.partial(play_episode, crafter_env.Env(seed=0, textures="crafter")),
        "gymnasium.make": functools.partial(play_gymnasium_episode, made),
        "VectorEnv(16), 1 thread": vector_player(16, 1),
        "VectorEnv(64), 1 thread": vector_player(64, 1),
        "VectorEnv(64), 2 threads": vector_player(64, 2),
        "VectorEnv(64), 1 thread, symbolic": vector_player(64, 1, "symbolic"),
        "VectorEnv(64), 1 thread, text": vector_player(64, 1, "text"),
    }
    players["crafter.Env"]()  # Compiles the noise and fills the texture cache, off the clock.

    speeds: dict[str, list[float]] = {name: [] for name in players}
    wall_speeds: dict[str, list[float]] = {name: [] for name in players}
    for _ in range(args.rounds):
        for name, player in players.items():
            by_cpu, by_wall = speed(player, args.seconds)
            speeds[name].append(by_cpu)
            wall_speeds[name].append(by_wall)

    print(f"medians of {args.rounds} rounds; the reference has numba {numba.__version__}")
    for name, rounds in speeds.items():
        ratios = [ours / reference for ours, reference in zip(rounds, speeds["crafter.Env"], strict=True)]
        print(
            f"{name:35}{statistics.median(rounds):9,.0f} steps/s"
            f"{statistics.median(ratios):6.0f}x ({min(ratios):.0f} to {max(ratios):.0f})"
            f"{statistics.median(wall_speeds[name]):10,.0f} by the wall clock"
        )


if __name__ == "__main__":
    main()
