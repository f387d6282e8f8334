"""Read-only stand-ins for the reference's `_world` and `_sem_view`, which wrappers read."""

from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _game, _native, constants
from .objects import Arrow, Cow, Object, Plant, Player, Skeleton, Zombie

_MATERIALS = (None, *constants.materials)
_KINDS: dict[int, type[Object]] = dict(enumerate([Player, Cow, Zombie, Skeleton, Arrow, Plant], len(_MATERIALS)))


class _View:
    __slots__ = ("_game",)

    def __init__(self, game: _native.Game) -> None:
        self._game = game

    @property
    def _mat_ids(self) -> dict[str | None, int]:
        return {name: index for index, name in enumerate(_MATERIALS)}


class SemanticView(_View):
    __slots__ = ()

    @property
    def _obj_ids(self) -> dict[type[Object], int]:
        return {kind: index for index, kind in _KINDS.items()}

    def __call__(self) -> NDArray[np.uint8]:
        return self._game.semantic()


class World(_View):
    __slots__ = ()

    @property
    def _mat_names(self) -> dict[int, str | None]:
        return dict(enumerate(_MATERIALS))

    @property
    def _mat_map(self) -> NDArray[np.uint8]:
        return _game.read_only(self._game.ground())

    @property
    def area(self) -> tuple[int, ...]:
        return self._game.semantic().shape

    @property
    def daylight(self) -> float:
        return self._game.daylight()

    @property
    def objects(self) -> list[Object]:
        """The player, and then the others by position."""
        cells = self._game.semantic()
        others = np.argwhere(cells > len(_MATERIALS)).tolist()
        return [Player(self._game), *(_KINDS[cells[x, y]]((x, y)) for x, y in others)]

    def __getitem__(self, pos: Iterable[SupportsIndex]) -> tuple[str | None, Object | None]:
        """The material at (x, y), and whoever stands there."""
        x, y = map(int, pos)
        cells = self._game.semantic()
        if not (0 <= x < cells.shape[0] and 0 <= y < cells.shape[1]):
            return None, None
        material = _MATERIALS[self._game.ground()[x, y]]
        kind = _KINDS.get(cells[x, y])
        if kind is None:
            return material, None
        return material, Player(self._game) if kind is Player else kind((x, y))
