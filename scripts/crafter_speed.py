"""Times random play in `crafter==1.8.3` and in crafter-env, in turns, with resets included.

Both draw every frame with the reference's textures. Speeds are steps for each second of CPU time.
First build our side: `cargo build --release --example random_play`.
"""

import argparse
import json
import random
import resource
import shutil
import statistics
import subprocess
import time

import crafter  # type: ignore[import-untyped]
import numba  # Without it the reference makes its worlds far more slowly, and the comparison would be unfair.

from crafter_reference import ACTIONS, ASSETS


def reference_speed(episodes: int, seed: int) -> float:
    env, policy = crafter.Env(seed=seed), random.Random(seed)
    env.reset()  # Compiles the noise and fills the texture cache, off the clock.
    steps, start = 0, time.process_time()
    for _ in range(episodes):
        env.reset()
        done = False
        while not done:
            done = env.step(policy.randrange(len(ACTIONS)))[2]
            steps += 1
    return steps / (time.process_time() - start)


def children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def our_speed(program: str, observation: str, episodes: int, seed: int) -> float:
    start = children_cpu_time()
    output = subprocess.check_output([program, observation, str(episodes), str(seed), str(ASSETS)])
    return float(json.loads(output)["steps"]) / (children_cpu_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="target/release/examples/random_play")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=10, help="of the reference a round; ours plays 100 times more")
    args = parser.parse_args()
    if min(args.rounds, args.episodes) < 1:
        parser.error("--rounds and --episodes must be 1 or more")
    if not shutil.which(args.program):
        parser.error(f"{args.program} is no program: run `cargo build --release --example random_play`")

    speeds: dict[str, list[float]] = {"reference": [], "pixels": [], "symbolic": []}
    for seed in range(args.rounds):
        speeds["reference"].append(reference_speed(args.episodes, seed))
        for observation in ("pixels", "symbolic"):
            speeds[observation].append(our_speed(args.program, observation, 100 * args.episodes, seed))

    print(f"median of {args.rounds} rounds; the reference draws pixels and has numba {numba.__version__}")
    for name, rounds in speeds.items():
        median = statistics.median(rounds)
        ratio = median / statistics.median(speeds["reference"])
        print(f"{name:10}{median:9,.0f} steps/s ({min(rounds):,.0f} to {max(rounds):,.0f}), {ratio:.0f}x")


if __name__ == "__main__":
    main()
