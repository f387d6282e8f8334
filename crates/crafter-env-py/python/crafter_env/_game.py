"""What the environments share: making a game, observing it, and its `info`."""

import functools
import string
from typing import Any, Literal, SupportsIndex, TypeVar, get_args

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from . import _arguments, _native, _screen, _text, constants
from ._arguments import Size
from ._screen import Screen, Textures

Info = dict[str, Any]
Kind = Literal["pixels", "symbolic", "text"]
RenderMode = Literal["rgb_array", "ansi"]

RENDER_MODES: tuple[str, ...] = get_args(RenderMode)
# The pace at which the reference's window plays.
RENDER_FPS = 5
# Copies, as callers may change the lists in `constants`.
ITEMS = tuple(constants.items)
ACHIEVEMENTS = tuple(constants.achievements)
_MOST_HELD = tuple(item["max"] for item in constants.items.values())

_Scalar = TypeVar("_Scalar", bound=np.generic)

# The largest view with every kind in it, and a full inventory, takes under 1,000 characters.
_TEXT_LENGTH = 1024
_TEXT_CHARACTERS = string.ascii_letters + string.digits + " \n(),./:"


def new_game(
    area: Size, view: Size, size: Size, length: SupportsIndex | None, textures: Textures, kind: Kind
) -> tuple[_native.Game, Screen]:
    """Checks the options. The game must still be reset with a seed."""
    _arguments.choice("observation", kind, get_args(Kind))
    area = _arguments.pair("area", area, 1024)
    view = _arguments.pair("view", view, 128)
    size = _arguments.image_size("size", size)
    # Configuration files write a limit as 1e4, which the reference takes.
    whole_length = int(length) if isinstance(length, float) and length.is_integer() else length
    game = _native.Game(area, view, size, _arguments.integer("length", whole_length or 0, 0, 2**32 - 1))
    return game, Screen(_screen.resolve(textures, observed=kind == "pixels"), view, size)


def observation_space(kind: Kind, game: _native.Game, screen: Screen) -> spaces.Space[Any]:
    if kind == "pixels":
        width, height = screen.size
        return spaces.Box(0, 255, (height, width, 3), np.uint8)
    if kind == "text":
        return _text.Text(_TEXT_LENGTH, charset=_TEXT_CHARACTERS)
    counts = list(_MOST_HELD)
    facing_asleep_daylight = [len(constants.directions) - 1, 1, 255]
    cells = [len(constants.cells) - 1] * (len(game.symbols()) - len(counts) - len(facing_asleep_daylight))
    return spaces.Box(0, np.array(cells + counts + facing_asleep_daylight, np.uint8), dtype=np.uint8)


def observe(kind: Kind, game: _native.Game, screen: Screen) -> NDArray[np.uint8] | str:
    if kind == "pixels":
        return screen.renderer.draw(game)
    return game.symbols() if kind == "symbolic" else game.describe()


def render_screen(mode: str | None, size: Size | None, screen: Screen) -> Screen:
    """Checks Gymnasium's render options, and returns the screen that `render` draws on."""
    _arguments.choice("render_mode", mode, [None, *RENDER_MODES])
    return screen if size is None else screen.at(_arguments.image_size("render_size", size))


def render(mode: str, game: _native.Game, screen: Screen) -> NDArray[np.uint8] | str:
    return game.describe() if mode == "ansi" else screen.renderer.draw(game)


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    array.flags.writeable = False
    return array


@functools.lru_cache(maxsize=256)
def by_name(counts: bytes) -> tuple[dict[str, int], dict[str, int]]:
    """The inventory and the achievements, to be copied. They seldom change, and a copy is quicker than a new one."""
    achievements = np.frombuffer(counts, "<u4", offset=len(ITEMS)).tolist()
    return dict(zip(ITEMS, counts, strict=False)), dict(zip(ACHIEVEMENTS, achievements, strict=True))


def info(game: _native.Game, reward: float, terminated: bool) -> Info:
    """The reference's `info`, with its keys in its order."""
    inventory, achievements = by_name(game.counts())
    return {
        "inventory": inventory.copy(),
        "achievements": achievements.copy(),
        "discount": 0.0 if terminated else 1.0,
        "semantic": game.semantic(),
        "player_pos": game.position(),
        "reward": reward,
    }
