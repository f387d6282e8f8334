"""Read-only views of who stands on the map, named as in `crafter.objects`."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _game, _native


class _Counts(dict[str, int]):
    """Refuses changes, as they would not reach the game. A copy is a plain dictionary."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("the player's counts are read-only; Env(rules=...) sets the starting inventory")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Object:
    """A creature, an arrow or a plant, where it stood when it was looked up."""

    __slots__ = ("_pos",)

    def __init__(self, pos: tuple[int, int]) -> None:
        self._pos = pos

    @property
    def pos(self) -> NDArray[np.int64]:
        """[x, y]."""
        return _game.read_only(np.array(self._pos, np.int64))


class Cow(Object):
    __slots__ = ()


class Zombie(Object):
    __slots__ = ()


class Skeleton(Object):
    __slots__ = ()


class Arrow(Object):
    __slots__ = ()


class Plant(Object):
    __slots__ = ()


class Player(Object):
    """The player, as of now."""

    __slots__ = ("_game",)

    def __init__(self, game: _native.Game) -> None:
        self._game = game

    @property
    def pos(self) -> NDArray[np.int64]:
        """[x, y]."""
        return _game.read_only(self._game.position())

    @property
    def facing(self) -> tuple[int, int]:
        """The change in (x, y) of a move forwards."""
        return self._game.facing()

    @property
    def sleeping(self) -> bool:
        return self._game.sleeping()

    @property
    def health(self) -> int:
        return self.inventory["health"]

    @property
    def inventory(self) -> dict[str, int]:
        return _Counts(_game.by_name(self._game.counts())[0])

    @property
    def achievements(self) -> dict[str, int]:
        return _Counts(_game.by_name(self._game.counts())[1])
