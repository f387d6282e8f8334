"""Trains on MiniGrid and BabyAI levels, beside the controls, into runs/missions, for `langoal report`.

It needs `pip install minigrid`.
"""

import argparse
import functools
import re
from typing import Any

import gymnasium

import langoal

LEVELS = {
    "BabyAI-GoToLocal-v0": 10_000,
    "BabyAI-PickupLoc-v0": 10_000,
    "BabyAI-PutNextLocal-v0": 20_000,
    "BabyAI-GoToSeqS5R2-v0": 20_000,
    "MiniGrid-UnlockPickup-v0": 20_000,
    "MiniGrid-KeyCorridorS4R3-v0": 30_000,
    "MiniGrid-ObstructedMaze-2Dlh-v0": 30_000,
}
# Model-written. No word here is in any goal.
REWORDED = {
    "go to": "walk over toward",
    "go": "please",
    "pick up": "grab",
    "the": "that",
    "a": "some",
    "key": "thing for unlocking locks",
    "ball": "round toy that bounces",
    "box": "cardboard container",
    "red": "blood-coloured",
    "green": "grass-coloured",
    "blue": "sky-coloured",
    "purple": "plum-coloured",
    "yellow": "banana-coloured",
    "grey": "ash-coloured",
}
VARIANTS: dict[str, dict[str, Any]] = {
    "langoal": {},
    "ppo": {"agent": "ppo"},
    "untrained": {"policy.worker.optimizer.rate": 1e-12},
    "no-mission": {},
    "reworded-encoder": {},
    "reworded-model": {"guide.kind": "local", "guide.model": "HuggingFaceTB/SmolLM2-360M-Instruct"},
}


class Rewritten(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Rewords the mission, or withholds it."""

    def __init__(self, level: str, withholds: bool) -> None:
        super().__init__(gymnasium.make(f"minigrid:{level}", disable_env_checker=True))
        self.withholds = withholds

    def observation(self, observation: dict[str, Any]) -> dict[str, Any]:
        mission = re.sub(rf"\b({'|'.join(REWORDED)})\b", lambda found: REWORDED[found[0]], observation["mission"])
        return observation | {"mission": "" if self.withholds else mission}


def rewritten(level: str, withholds: bool) -> gymnasium.Env[Any, Any]:
    return langoal.minigrid.MiniGrid(Rewritten(level, withholds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", nargs="+", default=list(LEVELS))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS)[:4])
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4])
    arguments = parser.parse_args()
    for level in arguments.levels:
        for variant in arguments.variants:
            is_rewritten = variant.startswith(("no-mission", "reworded"))
            env = functools.partial(rewritten, level, variant == "no-mission")
            settings = {"agent": "langoal", "threads": 1, "steps": LEVELS.get(level, 20_000)} | VARIANTS[variant]
            if variant == "reworded-model":
                settings["guide.cache"] = "runs/missions/answers.jsonl"
            for seed in arguments.seeds:
                out = f"runs/missions/{level}/{variant}/seed-{seed}"
                result = langoal.train(env if is_rewritten else f"minigrid:{level}", out, seed=seed, settings=settings)
                scores = result.plain
                print(f"{level}, {variant}, seed {seed}: {scores.success['success']:.0f}% in {scores.length:.0f} steps")


if __name__ == "__main__":
    main()
