"""Looking at a trained agent in its environment. Its folder is left unchanged."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium

from . import _native, _scene, minigrid
from ._adapter import Adapters
from ._identity import Env
from ._interface import Interface
from ._results import Evaluation, evaluation_of
from ._train import anchored, is_crafter, pairs

Folder = str | os.PathLike[str] | None
MakeEnv = str | Callable[[], Env] | None


@contextlib.contextmanager
def _opened(
    folder: Folder, env: MakeEnv, guide: _scene.Guide | None, settings: list[tuple[str, str]], renders: bool = False
) -> Iterator[tuple[_native.Stored, Any]]:
    """The agent in `folder`, and what it is played with."""
    if isinstance(guide, str):
        raise TypeError("guide must be a function: a run keeps the named guide that it was trained with")
    function = _scene.batched(guide)
    stored = _native.Stored(folder)
    if is_crafter(env) or (env is None and stored.is_crafter):
        yield stored, (settings, None, function)
        return
    if stored.is_crafter:
        raise ValueError("this agent plays the built-in Crafter: leave env out, or drive yours with an Agent")
    spec = json.loads(stored.spec)
    if env is None:
        # No module but MiniGrid is imported because a file names it.
        env = Interface.of_spec(spec).env_id
        if env is None or not (env in gymnasium.registry or env.startswith(minigrid.PREFIX)):
            raise ValueError(f"pass env, as to train: the task {stored.task_name!r} is no id that is registered here")
    home = os.getcwd()
    with contextlib.closing(Adapters(env, spec["deeds"], renders)) as adapters:
        yield stored, (anchored(settings, home), (*adapters.describe(spec), adapters), function)


def evaluate(
    folder: Folder = None,
    env: MakeEnv = None,
    *,
    episodes: int | None = None,
    greedy: bool | None = None,
    frames_only: bool = False,
    guide: _scene.Guide | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Plays fresh episodes. With nothing changed, it repeats the result of `train`.

    Args:
        folder: A run or an exported agent. Without one, the trained Crafter agent that is built in.
        env: As for `train`, with the same spaces. Crafter and a run that was given an id need none.
        episodes: By default the run's `eval.episodes`.
        greedy: Whether to take the likeliest action, instead of drawing one.
        frames_only: Whether a guided agent plays from its observations alone, and chooses its own goals.
        guide: The function that guided the run, if one did.
        settings: Keys that a run may change, such as `threads`.
    """
    given = pairs(settings, {"eval.episodes": episodes, "eval.greedy": greedy})
    with _opened(folder, env, guide, given) as (stored, setup):
        return evaluation_of(stored.evaluate(setup, frames_only))


def diagnose(
    folder: Folder = None,
    env: MakeEnv = None,
    *,
    guide: _scene.Guide | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, float]:
    """Measures how well the world model predicts, and whether goals are followed, as the program's `diagnose` does.

    It plays 64 environments side by side. The arguments are those of `evaluate`.
    """
    with _opened(folder, env, guide, pairs(settings, {})) as (stored, setup):
        return stored.diagnose(setup)


def watch(
    folder: Folder,
    out: str | os.PathLike[str],
    env: MakeEnv = None,
    *,
    seed: int = 0,
    steps: int = 200,
    goals: str | Sequence[str] = (),
    scale: int = 4,
    fps: int = 10,
    greedy: bool | None = None,
    guide: _scene.Guide | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Writes a GIF of an episode from the environment's `render`, beside the model's predictions and the goals.

    The arguments that are not listed are those of `evaluate`.

    Args:
        out: The file to write, which ends in `.gif`.
        seed: Chooses the episode and the agent's draws.
        steps: The most steps to show, up to 10,000.
        goals: Orders for a guided agent, which are followed in turn. After them the guide takes over.
        scale: The side of each picture, in multiples of 64 pixels, up to 8.
        fps: Steps a second, up to 50.
    """
    out = Path(out).absolute()
    orders = [goals] if isinstance(goals, str) else list(goals)
    with _opened(folder, env, guide, pairs(settings, {"eval.greedy": greedy}), renders=True) as (stored, setup):
        stored.watch(setup, out, orders, (seed, steps, scale, fps))
