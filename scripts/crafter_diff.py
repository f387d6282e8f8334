"""Plays the same fresh seeds and actions in `crafter==1.8.3` and in `langoal replay`, and compares every step.

The reward, the ending, and the checksums of the state and the frame must all be equal. Exits 1 if any differ.
Two episodes in five are played under random rules, unless `--game` names a table.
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

from ruamel.yaml import YAML

from crafter_reference import ACTIONS, ASSETS, Forager, Reference, read_table, rules, usual_table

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


def draw_rules(rng: random.Random) -> dict[str, Any]:
    """The reference's `data.yaml` with about a third of its entries changed at random."""
    table = usual_table()
    resources = ["drink", "sapling", "wood", "stone", "coal", "iron", "diamond"]
    materials = table["materials"]

    def some(names: Any) -> list[str]:
        return [name for name in names if rng.random() < 0.3]

    def amounts(names: Any) -> dict[str, int]:
        return {name: rng.choice([0, 1, 1, 2, 3, 12]) for name in rng.sample(list(names), rng.randint(0, 2))}

    for name in some(table["items"]):
        most = rng.choice([9, 9, rng.randint(1, 9)])
        table["items"][name] = {"max": most, "initial": rng.randint(1, most)}
    for name in some(materials):
        rule = {"require": amounts(table["items"]), "receive": amounts(resources), "leaves": rng.choice(materials)}
        table["collect"][name] = rule | rng.choice([{}, {"probability": rng.random()}])
    if rng.random() < 0.3:
        del table["collect"][rng.choice(list(table["collect"]))]
    for name in some(table["place"]):
        table["place"][name].update(uses=amounts(table["items"]), where=rng.sample(materials, rng.randint(0, 12)))
    for name in some(table["make"]):
        nearby = rng.sample(["table", "furnace", "grass", "water"], rng.randint(0, 2))
        table["make"][name].update(uses=amounts(table["items"]), nearby=nearby, gives=rng.randint(0, 3))
    return table


def with_changes(path: pathlib.Path) -> dict[str, Any]:
    """The reference's table, with the entries of a file in place of its own."""
    table = usual_table()
    for name, section in read_table(path).items():
        table[name] = table[name] | section if isinstance(section, dict) else section
    return table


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


def first_difference(langoal: str, trace: pathlib.Path, game: pathlib.Path | None, expected: list[Line]) -> str | None:
    command = [langoal, "replay", str(trace), "--textures", str(ASSETS), *(["--game", str(game)] if game else [])]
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
    parser.add_argument(
        "--game", type=pathlib.Path, help="rules for every episode, with whole entries and no `creatures`"
    )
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
        rng = random.Random(f"{args.seed}/{index}")
        game, table = args.game, with_changes(args.game) if args.game else {}
        if not game and index % 5 in (1, 3):
            game, table = folder / f"{index}.yaml", draw_rules(rng)
            YAML().dump(table, game)
        with rules(table):
            trace, expected, unlocked = record(index, rng)
        path = folder / f"{index}.json"
        path.write_text(json.dumps(trace))
        if difference := first_difference(args.langoal, path, game, expected):
            print(f"{path}: {difference}", flush=True)
            failures += 1
        else:
            path.unlink()
            path.with_suffix(".yaml").unlink(missing_ok=True)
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
