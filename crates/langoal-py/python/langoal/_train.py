"""Training into a run's folder."""

import contextlib
import json
import os
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from . import _native, _scene
from ._adapter import Adapters
from ._functions import Batched, Captioner, Reward, Step, crafter_step
from ._identity import Env
from ._results import Evaluation, evaluation_of
from ._verify import Domain

EXTRA = "guide.extra."
UNGUIDED = ("dreamer", "director", "ppo", "random")
PATH_KEYS = {"domain", "recordings", "guide.cache", "guide.model", "language.encoder"}
Read = str | Mapping[str, str] | None


def is_crafter(env: object) -> bool:
    return isinstance(env, str) and env.lower() == "crafter"


def _flatten(settings: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if value is None or isinstance(value, str):
            yield key, value or ""
        elif key.strip().lower().startswith(EXTRA):
            yield key, _as_json(key, value)
        elif isinstance(value, Mapping):
            yield from _flatten(value, f"{key}.")
        else:
            yield key, str(value)


def _as_json(key: str, value: Any) -> str:
    """A field of the requests to a server."""
    try:
        return json.dumps(value, allow_nan=False, default=lambda x: dict(x) if isinstance(x, Mapping) else x.tolist())
    except (AttributeError, TypeError, ValueError):
        raise TypeError(f"{key} must be a value that JSON can hold, not a {type(value).__name__} like this") from None


def pairs(settings: Mapping[str, Any] | None, named: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Dotted keys with their values as text, as `--set` takes them. Those of `named` that are given come last."""
    given = {key: str(value) for key, value in named.items() if value is not None}
    return list((dict(_flatten(settings or {}, "")) | given).items())


def anchored(given: list[tuple[str, str]], home: str) -> list[tuple[str, str]]:
    """The settings with their paths made absolute, if making an environment has left the working folder `home`."""

    def is_path(key: str, value: str) -> bool:
        # The cache is created. Any other value that names no file is a name.
        return key in PATH_KEYS and value != "" and (key == "guide.cache" or Path(home, value).exists())

    has_moved = os.getcwd() != home
    return [(key, str(Path(home, value)) if has_moved and is_path(key, value) else value) for key, value in given]


def _for_missions(given: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The settings of a new run on a grid with named cells."""
    is_flat = dict(given).get("agent", "").strip().lower() in ("dreamer", "director")
    return given if is_flat else [("agent", "langoal"), ("preset", "missions"), *given]


def _read_for_missions(given: Mapping[str, str], read: Read, parts: list[str]) -> Read:
    """A guided agent gets the mission through its goals, and any other as words in its observation."""
    is_guided = given["agent"].strip().lower() not in UNGUIDED
    return {"mission": "ignore"} if read is None and is_guided and "mission" in parts else read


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
    callback: Callable[[int, dict[str, float]], object] | None = None,
    read: str | Mapping[str, str] | None = None,
    label: str | None = None,
    rewards: Mapping[str, Reward] | None = None,
    captioner: Captioner | None = None,
) -> Evaluation:
    """Trains an agent in the folder `out`, or resumes the run there, and evaluates it.

    Ctrl-C or an exception in `env` or any other function of yours saves the run, and is then raised as it was. All are
    called on the calling thread. A run refuses to resume on another environment or domain, on one that was made with
    other arguments, or without its `rewards` and `captioner`. Relative paths start from the working folder at the call.

    Args:
        env: `"crafter"`, a Gymnasium id, `"minigrid:ID"` for a MiniGrid or BabyAI level, or a function that makes a new
            environment.
        out: The run's folder, which the `langoal` program's `report` reads.
        agent: As the program's `--agent`. By default `langoal` for Crafter or with a domain or guide, else `ppo`.
        steps: The budget of environment steps. A larger one extends a run.
        seed: The source of all randomness.
        domain: The task's rules. Its goals are the deeds that the environment reports in `info["deeds"]`.
        deeds: The names of those deeds, for a task without a domain.
        guide: `"rules"`, `"nearest"`, `"random"`, `"local"` or `"openai"`, which learn the rules if there is no
            domain; or a function from a `Scene` to a goal, a list of goals or None.
        settings: Any keys of a run's `config.toml`, dotted or nested, as in `{"train.envs": 8}`. A Gymnasium
            environment starts from the preset `general`, or `dreamer` for the agents `dreamer` and `director`, or
            `missions` if it has `grid_cells`.
        progress: Whether to show how the spaces are read, and a progress bar.
        callback: Called after each iteration with the step and the metrics, which are a line of `metrics.jsonl`. If it
            returns False, the run is saved and evaluated there, and the same call resumes it.
        read: How to read the observation, or its parts by dotted name, where the space does not tell: `"numbers"`,
            `"raw"` (no number is standardised), `"image"`, `"channels-first"`, `"channels-last"`, `"classes"`,
            `"grid"` or `"ignore"`.
        label: A name for the setting, of up to 80 characters, which `report` shows. Runs with different labels are
            never averaged, so label tasks that differ in more than their class and its arguments can tell.
        rewards: Up to 16 intrinsic rewards by name, each a function from a `Step` to a number in the environment's
            units. Training adds them to the environment's reward and logs them as `intrinsic/NAME`. No reported
            return includes them. For one with state, such as visit counts, give an object that also has
            `save() -> bytes` and `restore(bytes)`: checkpoints then keep the state, and the run resumes exactly.
        captioner: For a guided agent, a function from a `Step` to free text, or to None for the built-in caption. It
            may have state too. r_LLM is the caption's cosine with the goal, if that is above the setting
            `language.caption_threshold`. In training the step counts as the deed that is nearest to its caption by the
            same test, or as none.
    """
    if domain is not None and not isinstance(domain, Domain):
        raise TypeError(f"domain must be a langoal.Domain, not {reprlib.repr(domain)}")
    if isinstance(deeds, str):
        raise TypeError("deeds must be a list of names, not one text")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of the step and the metrics, not {reprlib.repr(callback)}")
    if not (read is None or isinstance(read, str | Mapping)):
        raise TypeError(f"read must be a kind, or map parts to kinds, not {reprlib.repr(read)}")
    if not (label is None or isinstance(label, str)):
        raise TypeError(f"label must be a text, not {reprlib.repr(label)}")
    if not (rewards is None or (isinstance(rewards, Mapping) and all(isinstance(name, str) for name in rewards))):
        raise TypeError(f"rewards must map names to functions, not {reprlib.repr(rewards)}")
    latest: dict[int, Step] = {}
    step_of = crafter_step if is_crafter(env) else latest.__getitem__
    intrinsic = [(name, Batched(reward, name, step_of)) for name, reward in (rewards or {}).items()]
    captions = None if captioner is None else Batched(captioner, None, step_of)
    home = os.getcwd()
    out = Path(home, out)
    function = _scene.batched(guide)
    named = {"agent": agent, "steps": steps, "seed": seed, "guide.kind": "own" if function else guide}
    given = pairs(settings, named)
    names = list(deeds or (domain.goals if domain else []))

    with contextlib.ExitStack() as stack:
        task = None
        arguments = None
        if is_crafter(env):
            if names or read:
                raise ValueError("Crafter has its own domain and deeds, and the setting `obs` in place of read")
        else:
            is_guided = guide is not None or dict(given).get("agent", "ppo").strip().lower() not in UNGUIDED
            adapters = stack.enter_context(contextlib.closing(Adapters(env, names, is_guided=is_guided)))
            adapters.steps = latest if intrinsic or captions else None
            if guide is not None and not adapters.deeds:
                raise ValueError("a guide needs a domain or deeds, which say what its goals can be")
            stored = _native.stored_spec(out)
            if adapters.has_cells and not stored:
                given = _for_missions(given)
                read = _read_for_missions(dict(given), read, adapters.parts)
            if not stored and "raw" in ([read] if isinstance(read, str) else dict(read or {}).values()):
                given = [("model.standardize", "false"), *given]
            name, spec = adapters.describe(json.loads(stored) if stored else None, read)
            if not stored and adapters.interface.actions.is_discrete:
                given = [("policy.action_critic.members", "0"), *given]
            is_shifted = any(part.kind == "numbers" and part.origin for part in adapters.interface.reading.parts)
            if is_shifted and not stored and dict(given).get("recordings"):
                raise ValueError(
                    "recordings cannot hold an observation with such huge numbers; centre them in a wrapper"
                )
            task = name, spec, adapters
            arguments = adapters.arguments
            if progress:
                print(f"{name}: {adapters.interface}", file=sys.stderr)
        bar = stack.enter_context(tqdm(unit="step", bar_format="{bar:16} {desc}", disable=not progress))

        def report(step: int, budget: int, line: str, metrics: dict[str, float]) -> bool:
            bar.total = budget
            bar.set_description_str(line, refresh=False)
            bar.update(min(step, budget) - bar.n)
            answer = callback(step, metrics) if callback else None
            return answer is not False and answer is not np.False_

        rules = domain._native if domain else None
        run = out, label, arguments
        functions = function, (intrinsic, captions)
        return evaluation_of(_native.train(run, anchored(given, home), task, rules, functions, report, progress))
