"""The results of an evaluation."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Scores:
    """The results of some episodes.

    Attributes:
        episodes: How many there were.
        score: Crafter's score over the deeds.
        reward: The mean return.
        length: The mean number of steps.
        reached_goal: The share of the guide's goals that were reached, if there were any.
        success: The percentage of episodes in which each deed was done.
        cut: How many episodes had not ended after `eval.max_steps`, and were cut there.
    """

    episodes: int
    score: float
    reward: float
    length: float
    reached_goal: float | None
    success: dict[str, float]
    cut: int = 0


@dataclass(frozen=True)
class Evaluation:
    """The final policy on fresh episodes: the run's `final.json`.

    Attributes:
        setting: The agent, observation, guide and seed, in words.
        step: The steps that it was trained for.
        plain: Its scores as it plays in training.
        test_time: Its scores with LanGoal's test-time techniques, for the agents that have them.
        chosen_by_model: Under a language model, the share of training's goals that it chose for the very scene.
    """

    setting: str
    step: int
    plain: Scores
    test_time: Scores | None
    chosen_by_model: float | None = None


def evaluation_of(text: str) -> Evaluation:
    result = json.loads(text)
    test_time = Scores(**result["test_time"]) if result["test_time"] else None
    plain = Scores(**result["plain"])
    return Evaluation(result["setting"], result["step"], plain, test_time, result.get("chosen_by_model"))
