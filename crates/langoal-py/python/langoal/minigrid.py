"""MiniGrid and BabyAI for `train("minigrid:ID", out, agent="langoal")`, and an example of a task with missions.

It reads the agent's own view, what it carries and the mission, and nothing else of the level. It names the cells, the
actions and the deeds. What the deeds need and do is learned from play.
"""

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from ._scene import Scene

PREFIX = "minigrid:"
COLOURS = ["red", "green", "blue", "purple", "yellow", "grey"]
KINDS = {
    (1, 0): "floor",
    (2, 0): "wall",
    (3, 0): "floor",
    (4, 0): "open door",
    (4, 1): "closed door",
    (4, 2): "locked door",
    (5, 0): "key",
    (6, 0): "ball",
    (7, 0): "box",
    (8, 0): "goal",
    (9, 0): "lava",
}
"""By MiniGrid's codes of an object and its state."""
SCENERY = ["", "floor", "wall", "lava"]
CELLS = [(kind, "") for kind in SCENERY] + [
    (k, colour) for k in KINDS.values() if k not in SCENERY for colour in COLOURS
]
DEEDS = [
    *(f"pick up {kind}" for kind in ["key", "ball", "box"]),
    *(f"open {kind}" for kind in ["closed door", "locked door", "box"]),
    *(f"drop {kind}" for kind in ["key", "ball", "box"]),
    "success",
]

_AGENT = 10
_NOT_ITS_VIEW = "the MiniGrid adapter reads the agent's own view as symbols: leave out the wrappers that change it"
_CLASSES = np.zeros((_AGENT, len(COLOURS), 3), np.uint8)
for (code, state), kind in KINDS.items():
    _CLASSES[code, :, state] = [CELLS.index((kind, "" if kind in SCENERY else colour)) for colour in COLOURS]


def read(observation: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """MiniGrid's own observation as the agent takes it, and an `info` with the mission."""
    image = observation["image"]
    if image[..., 0].max() >= _AGENT:
        raise ValueError(_NOT_ITS_VIEW)
    view = _CLASSES[image[..., 0], image[..., 1], image[..., 2]].T
    # MiniGrid draws what is carried in the agent's own cell.
    carried = view[-1, len(view) // 2]
    shown = {"view": view, "carried": carried if carried >= len(SCENERY) else 0, "mission": observation["mission"]}
    return shown, {"scene": Scene(mission=observation["mission"])}


def is_level(env: gymnasium.Env[Any, Any]) -> bool:
    """Whether `env` is a MiniGrid or BabyAI level, in any wrappers."""
    return any(base.__name__ == "MiniGridEnv" for base in type(env.unwrapped).__mro__)


class _Outcome(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps the level's own verdict, before any wrapper adds a bonus or a cost to its reward."""

    has_won: bool | None = None

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.has_won = float(result[1]) > 0 if result[2] else None
        return result


class MiniGrid(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A MiniGrid level with named cells and deeds.

    An episode has the deed `success` if the level itself ends it with a reward, or as `info["is_success"]` says.
    """

    action_names = ("turn left", "turn right", "move forward", "pick up", "drop", "toggle", "done")
    grid_cells = CELLS
    deeds = DEEDS

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        side = env.get_wrapper_attr("agent_view_size")
        parts = getattr(env.observation_space, "spaces", {})
        if "image" not in parts or "mission" not in parts or parts["image"].shape != (side, side, 3):
            raise ValueError(_NOT_ITS_VIEW)
        innermost: gymnasium.Wrapper[Any, Any, Any, Any] = self
        while isinstance(innermost.env, gymnasium.Wrapper):
            innermost = innermost.env
        innermost.env = self._outcome = _Outcome(innermost.env)
        self.grid_eye = side // 2, side - 1
        self.action_names = self.action_names[: getattr(env.action_space, "n", 0)]  # type: ignore[assignment]
        spaces = {
            "view": gymnasium.spaces.MultiDiscrete(np.full((side, side), len(CELLS))),
            "carried": gymnasium.spaces.Discrete(len(CELLS)),
            "mission": gymnasium.spaces.Text(4096),
        }
        self.observation_space = gymnasium.spaces.Dict(spaces)
        self._faced = self._carried = ""

    def _show(self, observation: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        shown, info = read(observation)
        column, row = self.grid_eye
        self._faced, _ = CELLS[shown["view"][row - 1, column]]
        self._carried, _ = CELLS[shown["carried"]]
        return shown, info

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._show(self.env.reset(seed=seed, options=options)[0])

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        faced = self._faced
        carried = self._carried
        observation, reward, terminated, truncated, given = self.env.step(action)
        # A wrapper may end the episode by rules of its own.
        has_won = float(reward) > 0 if self._outcome.has_won is None else self._outcome.has_won
        shown, info = self._show(observation)
        happened = {
            f"pick up {self._carried}": not carried,
            f"drop {carried}": not self._carried,
            f"open {faced}": self.action_names[action] == "toggle" and self._faced != faced,
            "success": (terminated or truncated) and given.get("is_success", terminated and has_won),
        }
        info["deeds"] = [deed for deed, holds in happened.items() if holds and deed in DEEDS]
        return shown, reward, terminated, truncated, info


def make(env_id: str) -> MiniGrid:
    """The level with this id, which may begin with `minigrid:`."""
    return MiniGrid(gymnasium.make(PREFIX + env_id.removeprefix(PREFIX), disable_env_checker=True))
