"""Training into a run's folder."""

import contextlib
import functools
import json
import os
import reprlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
from tqdm.auto import tqdm

from . import _native, _scene
from ._adapter import Adapters, Env
from ._verify import Domain

CRAFTER = "crafter"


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
    """

    episodes: int
    score: float
    reward: float
    length: float
    reached_goal: float | None
    success: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    """The final policy on fresh episodes: the run's `final.json`.

    Attributes:
        setting: The agent, observation, guide and seed, in words.
        step: The steps that it was trained for.
        plain: Its scores as it plays in training.
        test_time: Its scores with LanGoal's test-time techniques, for the agents that have them.
    """

    setting: str
    step: int
    plain: Scores
    test_time: Scores | None


def _pairs(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys with their values as text, as `--set` takes them."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _pairs(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", "" if value is None else str(value)


def train(
    env: str | Callable[[], Env],
    out: str | os.PathLike[str],
    *,
    agent: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    domain: Domain | None = None,
    deeds: Sequence[str] | None = None,
    guide: str | _scene.Guide | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Evaluation:
    """Trains an agent in the folder `out`, or resumes the run there, and evaluates it.

    Ctrl-C or an exception in `env` or `guide` saves the run, and is then raised as it was. A run refuses to resume on
    another environment or domain.

    Args:
        env: `"crafter"`, a Gymnasium id, or a function that makes a new environment. Every episode must end.
        out: The run's folder, which the `langoal` program's `report` reads.
        agent: As the program's `--agent`. By default `langoal` for Crafter or with a domain or guide, else `ppo`.
        steps: The budget of environment steps. A larger one extends a run.
        seed: The source of all randomness.
        domain: The task's rules. Its goals are the deeds that the environment reports in `info["deeds"]`.
        deeds: The names of those deeds, for a task without a domain.
        guide: `"rules"`, `"nearest"`, `"random"`, `"local"` or `"openai"`, which need a domain; or a function from a
            `Scene` to a goal, a list of goals or None.
        settings: Any keys of a run's `config.toml`, dotted or nested, as in `{"train.envs": 8}`. A Gymnasium
            environment starts from the preset `general`, or `dreamer` for the agents `dreamer` and `director`.
        progress: Whether to show a progress bar.
    """
    if domain is not None and not isinstance(domain, Domain):
        raise TypeError(f"domain must be a langoal.Domain, not {reprlib.repr(domain)}")
    if not (guide is None or isinstance(guide, str) or callable(guide)):
        raise TypeError(f"guide must be a name or a function, not {reprlib.repr(guide)}")
    if isinstance(deeds, str):
        raise TypeError("deeds must be a list of names, not one text")
    function = _scene.batched(guide) if callable(guide) else None
    named = {"agent": agent, "steps": steps, "seed": seed, "guide.kind": "own" if function else guide}
    given = dict(_pairs(settings or {})) | {key: str(value) for key, value in named.items() if value is not None}
    names = list(deeds or (domain.goals if domain else []))

    with contextlib.ExitStack() as stack:
        task = None
        if isinstance(env, str) and env.lower() == CRAFTER:
            if names:
                raise ValueError("Crafter has its own domain and deeds")
        elif not isinstance(env, str) and not callable(env):
            raise TypeError(f'env must be "crafter", an id or a function that makes one, not {reprlib.repr(env)}')
        elif guide is not None and not names:
            raise ValueError("a guide needs a domain or deeds, which say what its goals can be")
        else:
            adapters = Adapters(functools.partial(gymnasium.make, env) if isinstance(env, str) else env, names)
            stack.callback(adapters.close)
            task = (*adapters.describe(), adapters)
        bar = stack.enter_context(tqdm(unit="step", bar_format="{bar:16} {desc}", disable=not progress))
        warned: set[str] = set()

        def report(step: int, budget: int, line: str, notes: list[str]) -> None:
            bar.total = budget
            bar.set_description_str(line, refresh=False)
            bar.update(min(step, budget) - bar.n)
            for note in notes:
                if note not in warned:
                    warned.add(note)
                    warnings.warn(note, stacklevel=3)

        rules = domain._native if domain else None
        result = json.loads(_native.train(out, list(given.items()), task, rules, function, report))
    test_time = Scores(**result["test_time"]) if result["test_time"] else None
    return Evaluation(result["setting"], result["step"], Scores(**result["plain"]), test_time)
