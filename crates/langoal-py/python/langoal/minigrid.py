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

_CLASSES = np.zeros((11, len(COLOURS), 3), np.uint8)
for (code, state), kind in KINDS.items():
    _CLASSES[code, :, state] = [CELLS.index((kind, "" if kind in SCENERY else colour)) for colour in COLOURS]


def read(observation: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """MiniGrid's own observation as the agent takes it, and an `info` with the mission."""
    image = observation["image"]
    view = _CLASSES[image[..., 0], image[..., 1], image[..., 2]].T
    # MiniGrid draws what is carried in the agent's own cell.
    carried = view[-1, len(view) // 2]
    shown = {"view": view, "carried": carried if carried >= len(SCENERY) else 0, "mission": observation["mission"]}
    return shown, {"scene": Scene(mission=observation["mission"])}


class MiniGrid(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A MiniGrid level with named cells and deeds. An episode that ends with a reward has the deed `success`."""

    action_names = ("turn left", "turn right", "move forward", "pick up", "drop", "toggle", "done")
    grid_cells = CELLS
    deeds = DEEDS

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        side = env.get_wrapper_attr("agent_view_size")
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
        observation, reward, terminated, truncated, _ = self.env.step(action)
        shown, info = self._show(observation)
        happened = {
            f"pick up {self._carried}": not carried,
            f"drop {carried}": not self._carried,
            f"open {faced}": self.action_names[action] == "toggle" and self._faced != faced,
            "success": terminated and float(reward) > 0,
        }
        info["deeds"] = [deed for deed, holds in happened.items() if holds and deed in DEEDS]
        return shown, reward, terminated, truncated, info


def make(env_id: str) -> MiniGrid:
    """The level with this id, which may begin with `minigrid:`."""
    return MiniGrid(gymnasium.make(PREFIX + env_id.removeprefix(PREFIX), disable_env_checker=True))
