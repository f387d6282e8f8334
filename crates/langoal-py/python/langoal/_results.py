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
class ModelUse:
    """What a language model was asked in training and in the final protocol together.

    Attributes:
        requests: The requests, including those that a cache answered.
        prompt_tokens: The tokens of their prompts.
        completion_tokens: The tokens that the model wrote or scored.
        agreement: The share of spot checks in which the student foresaw the model's answer, if there were any.
    """

    requests: int
    prompt_tokens: int
    completion_tokens: int
    agreement: float | None


@dataclass(frozen=True)
class Evaluation:
    """The final policy on fresh episodes: the run's `final.json`.

    Attributes:
        setting: The agent, observation, guide and seed, in words.
        step: The steps that it was trained for.
        plain: Its scores as it plays in training.
        test_time: Its scores with LanGoal's test-time techniques, for the agents that have them.
        chosen_by_model: Under a language model, the share of all goals that it chose for the very scene.
        model_use: Under a language model, what it was asked.
    """

    setting: str
    step: int
    plain: Scores
    test_time: Scores | None
    chosen_by_model: float | None = None
    model_use: ModelUse | None = None


def evaluation_of(text: str) -> Evaluation:
    result = json.loads(text)
    test_time = Scores(**result["test_time"]) if result["test_time"] else None
    plain = Scores(**result["plain"])
    model_use = ModelUse(**result["model_use"]) if "model_use" in result else None
    return Evaluation(result["setting"], result["step"], plain, test_time, result.get("chosen_by_model"), model_use)
