"""The stand-in for `crafter.Env`."""

import contextlib
import math
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from . import _arguments, _game, constants
from ._arguments import Size
from ._screen import Textures

# Where the old `gym` is installed the reference is a `gym.Env` with its spaces, and wrappers check for those types.
_Base = object
if not TYPE_CHECKING:
    with contextlib.suppress(ImportError):
        from gym import Env as _Base
        from gym import spaces


class Env(_Base):
    """Crafter with the interface of `crafter.Env`. A pickled or deep-copied one has the same future.

    Args:
        area: The world, in tiles. Each of the three sizes is (width, height), or one integer for both.
        view: The screen, in tiles. Its last rows show the inventory.
        size: The frame, in pixels.
        reward: If false, steps pay 0. `info["reward"]` is the true reward either way.
        length: The time limit in steps; 0 or None for none.
        seed: From 0 to 2**64 - 1. None draws one from NumPy's global generator.
        textures: `"crafter"` for the tiles of that package, `"built-in"`, or a folder of 16×16 PNG files.
            The default is `"crafter"` if it is installed, and otherwise `"built-in"`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": _game.RENDER_FPS}
    reward_range = (-math.inf, math.inf)

    def __init__(
        self,
        area: Size = (64, 64),
        view: Size = (9, 9),
        size: Size = (64, 64),
        reward: bool = True,
        length: SupportsIndex | None = 10000,
        seed: SupportsIndex | None = None,
        *,
        textures: Textures = None,
    ) -> None:
        self._game, self._screen = _game.new_game(area, view, size, length, textures, "pixels")
        self._reward = bool(reward)
        self._seed = _arguments.seed(np.random.randint(0, 2**31 - 1) if seed is None else seed)
        self._started = False
        width, height = self._screen.size
        self.observation_space = spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.action_space: spaces.Discrete[np.int64] = spaces.Discrete(_arguments.ACTIONS)

    @property
    def action_names(self) -> list[str]:
        """The name of each action, by index."""
        return constants.actions

    @property
    def textures(self) -> str:
        """The tiles in use: `"crafter"`, `"built-in"` or a folder's absolute path."""
        return self._screen.textures

    def reset(self) -> NDArray[np.uint8]:
        """Starts the seed's next episode, in a new world, and returns its first frame."""
        self._game.reset(None if self._started else self._seed)
        self._started = True
        return self._screen.renderer.draw(self._game)

    def step(self, action: SupportsIndex) -> tuple[NDArray[np.uint8], float, bool, dict[str, Any]]:
        """Plays an action from 0 to 16, also after `done`. Returns the frame, the reward, `done` and `info`.

        `info` has `inventory` and `achievements` (counts by name), `discount` (0 on death, else 1), `semantic` (the
        whole world, indexed [x, y]), `player_pos` and `reward`.
        """
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        reward, terminated, truncated = self._game.step(_arguments.action(action))
        frame = self._screen.renderer.draw(self._game)
        info = _game.info(self._game, reward, terminated)
        return frame, reward if self._reward else 0.0, terminated or truncated, info

    def render(self, size: Size | None = None) -> NDArray[np.uint8]:
        """Draws the current frame, at another size if one is given. This never changes what happens next."""
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        screen = self._screen if size is None else self._screen.at(_arguments.image_size("size", size))
        return screen.renderer.draw(self._game)

    def close(self) -> None:
        """Does nothing: the environment holds only memory."""

    def __repr__(self) -> str:
        return f"<crafter_env.Env seed={self._seed} textures={self.textures!r}>"
