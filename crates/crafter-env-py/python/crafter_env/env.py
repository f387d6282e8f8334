"""The stand-in for `crafter.Env`."""

import contextlib
import math
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from . import _arguments, _game, _rules, _views, constants
from ._arguments import Size
from ._rules import Rules
from ._screen import Textures
from .objects import Player

# Where the old `gym` is installed the reference is a `gym.Env` with its spaces, and wrappers check for those types.
_Base = object
if not TYPE_CHECKING:
    with contextlib.suppress(ImportError):
        from gym import Env as _Base
        from gym import spaces


class Env(_Base):
    """Crafter with the interface of `crafter.Env`. A pickled or deep-copied one has the same future.

    Of the reference's private attributes, `_seed` and `_episode` choose the next world and may be assigned. `_player`,
    `_world`, `_sem_view`, `_unlocked`, `_step`, `_area`, `_view`, `_size` and `_length` are read-only views.

    Args:
        area: The world, in tiles. Each of the three sizes is (width, height), or one integer for both.
        view: The screen, in tiles. Its last rows show the inventory.
        size: The frame, in pixels.
        reward: If false, every reward is 0. `info["reward"]` is the true reward either way.
        length: The time limit in steps; 0 or None for none.
        seed: From 0 to 2**64 - 1. None draws one from NumPy's global generator.
        textures: `"crafter"` for the tiles of that package, `"built-in"`, or a folder of 16×16 PNG files.
            The default is `"crafter"` if it is installed, and otherwise `"built-in"`.
        rules: Other recipes, starting inventory or creatures' rates: a YAML file in the layout of the reference's
            `data.yaml`, or its content as a mapping. By default the rules are those in `constants`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": _game.RENDER_FPS}
    reward_range = (-math.inf, math.inf)
    _constants: _rules.Constants | None = None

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
        rules: Rules = None,
    ) -> None:
        self._game, self._screen = _game.new_game(area, view, size, length, textures, "pixels")
        self._constants = _rules.give(self._game, rules)
        self._reward = bool(reward)
        self._seed = _arguments.seed(np.random.randint(0, 2**31 - 1) if seed is None else seed)
        self._episode = 0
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
        if self._constants:
            self._constants.apply(self._game)
        episode = _arguments.integer("the episode's number", self._episode + 1, 0, 2**64 - 1)
        self._game.reset(_arguments.seed(self._seed), episode)
        self._episode = episode
        self._started = True
        return self._screen.renderer.draw(self._game)

    def step(self, action: SupportsIndex) -> tuple[NDArray[np.uint8], float, bool, dict[str, Any]]:
        """Plays an action from 0 to 16, also after `done`. Returns the frame, the reward, `done` and `info`.

        `info` has `inventory` and `achievements` (counts by name), `discount` (0 on death, else 1), `semantic` (the
        whole world, indexed [x, y]), `player_pos` and `reward`.
        """
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        if self._constants:
            self._constants.apply(self._game)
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

    @property
    def _player(self) -> Player | None:
        return Player(self._game) if self._started else None

    @property
    def _world(self) -> _views.World:
        return _views.World(self._game)

    @property
    def _sem_view(self) -> _views.SemanticView:
        return _views.SemanticView(self._game)

    @property
    def _unlocked(self) -> frozenset[str] | None:
        player = self._player
        return frozenset(name for name, count in player.achievements.items() if count) if player else None

    @property
    def _step(self) -> int | None:
        return self._game.progress()[1] if self._started else None

    @property
    def _area(self) -> tuple[int, ...]:
        return self._world.area

    @property
    def _view(self) -> NDArray[np.int64]:
        return _game.read_only(np.array(self._screen.view))

    @property
    def _size(self) -> NDArray[np.int64]:
        return _game.read_only(np.array(self._screen.size))

    @property
    def _length(self) -> int | None:
        return self._game.length() or None

    def __setstate__(self, state: dict[str, Any]) -> None:
        # In the pickles of earlier releases, only the game has the episode's number.
        vars(self).update({"_episode": state["_game"].progress()[0] if state["_started"] else 0, **state})

    def __repr__(self) -> str:
        return f"<crafter_env.Env seed={self._seed} textures={self.textures!r}>"
