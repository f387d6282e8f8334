"""Plays the same fresh seeds and actions in `crafter==1.8.3` and in `langoal replay`, and compares every step.

The reward, the ending, and the checksums of the state and the frame must all be equal. Exits 1 if any differ.
"""

import argparse
import collections
import json
import pathlib
import random
import shutil
import subprocess
import sys
import tempfile
import zlib
from typing import Any

from crafter_reference import ACTIONS, ASSETS, Forager, Reference

Line = dict[str, Any]


def draw_options(index: int, rng: random.Random) -> dict[str, Any]:
    """Two episodes in three use the default world. The rest vary every option."""
    if index % 3 != 2:
        return {"length": rng.choice([300, 1000])}
    view = [rng.randint(4, 13), rng.randint(6, 12)]
    return {
        "length": rng.choice([100, 600]),
        "area": [rng.choice([rng.randint(1, 12), rng.randint(13, 80), rng.randint(13, 40)]) for _ in range(2)],
        "view": view,
        "size": [rng.randint(2 * side, 130) for side in view],
    }


def record(index: int, rng: random.Random) -> tuple[dict[str, Any], list[Line], list[str]]:
    """Plays an episode of the reference. Returns its trace, the lines that a replay must print, and what it reached."""
    options = draw_options(index, rng)
    seed, episode = rng.getrandbits(rng.choice([8, 31, 64])), rng.randint(1, 10_000)
    env = Reference(seed=seed, **options)
    frame, reward, done, dead = env.reset_to(episode), 0.0, False, False
    forager = Forager(env, rng) if index % 4 != 3 else None
    actions: list[int] = []
    lines: list[Line] = []
    while True:
        lines.append(
            {
                "step": len(actions),
                "reward": reward,
                "terminated": dead,
                "truncated": bool(done) and not dead,
                "state_crc32": env.state_crc32(),
                "frame_crc32": zlib.crc32(frame.tobytes()),
            }
        )
        if done:
            return {"seed": seed, "episode": episode, **options, "actions": actions}, lines, sorted(env._unlocked)
        actions.append(ACTIONS.index(forager.act() if forager else rng.choice(ACTIONS)))
        frame, reward, done, info = env.step(actions[-1])
        dead = info["discount"] == 0


def first_difference(langoal: str, trace: pathlib.Path, expected: list[Line]) -> str | None:
    command = [langoal, "replay", str(trace), "--textures", str(ASSETS)]
    replay = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = [json.loads(line) for line in replay.stdout.splitlines()]
    for ours, theirs in zip(lines, expected, strict=False):
        if ours != theirs:
            return f"the reference gives {theirs}, and langoal {ours}"
    if replay.returncode != 0 or len(lines) != len(expected):
        return f"langoal printed {len(lines)} of {len(expected)} lines and exited {replay.returncode}: {replay.stderr}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--langoal", default="target/release/langoal", help="the program to check")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.getrandbits(32), help="repeats a run; fresh by default")
    args = parser.parse_args()
    if args.episodes < 1:
        parser.error("--episodes must be 1 or more")
    if not shutil.which(args.langoal):
        parser.error(f"{args.langoal} is no program: run `cargo build --release`")

    print(f"seed {args.seed}", flush=True)
    folder = pathlib.Path(tempfile.mkdtemp(prefix="crafter-diff-"))
    reached: collections.Counter[str] = collections.Counter()
    steps = deaths = failures = 0
    for index in range(args.episodes):
        trace, expected, unlocked = record(index, random.Random(f"{args.seed}/{index}"))
        path = folder / f"{index}.json"
        path.write_text(json.dumps(trace))
        if difference := first_difference(args.langoal, path, expected):
            print(f"{path}: {difference}", flush=True)
            failures += 1
        else:
            path.unlink()
        steps += len(trace["actions"])
        deaths += expected[-1]["terminated"]
        reached.update(unlocked)
    if not failures:
        folder.rmdir()

    print(f"{args.episodes - failures} of {args.episodes} episodes are equal ({steps} steps, {deaths} deaths)")
    print(f"{len(reached)} achievements reached, in this many episodes: {dict(reached.most_common())}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
