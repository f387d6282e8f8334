"""Finds a tile set, and draws games with it."""

import functools
import importlib.util
import logging
import os
from collections.abc import Callable
from typing import Any

from . import _native

Textures = str | os.PathLike[str] | None
"""`"crafter"`, `"built-in"`, a folder of PNG files, or None for the first of those two that is installed."""


def _reference_folder() -> str | None:
    """The textures of the package `crafter`, found without importing it."""
    spec = importlib.util.find_spec("crafter")
    if spec is None or spec.origin is None:
        return None
    folder = os.path.join(os.path.dirname(spec.origin), "assets")
    # A script of the user's may be called crafter.py too.
    return folder if spec.submodule_search_locations and os.path.isdir(folder) else None


@functools.cache
def _warn_once() -> None:
    logging.getLogger("crafter_env").warning(
        "crafter_env draws its built-in tiles, so its frames differ from Crafter's. For Crafter's own, run "
        '`pip install crafter==1.8.3`. To keep these without this message, pass textures="built-in".'
    )


def resolve(textures: Textures, *, observed: bool) -> str:
    """`"crafter"`, `"built-in"` or an absolute path. Falling back is logged if the agent observes the pixels."""
    if textures is None:
        if _reference_folder():
            return "crafter"
        if observed:
            _warn_once()
        return "built-in"
    if not isinstance(textures, str | os.PathLike):
        raise TypeError(f'textures must be "crafter", "built-in" or a folder, not {textures!r}')
    if isinstance(textures, str) and textures in ("crafter", "built-in"):
        return textures
    return os.path.abspath(os.path.expanduser(textures))


def _folder(textures: str) -> str | None:
    if textures == "built-in":
        return None
    if textures == "crafter":
        if folder := _reference_folder():
            return folder
        raise ModuleNotFoundError('textures="crafter" needs `pip install crafter==1.8.3`', name="crafter")
    if not os.path.isdir(textures):
        raise FileNotFoundError(f'textures must be "crafter", "built-in" or a folder, and {textures!r} is no folder')
    return textures


class Screen:
    """A renderer that pickles as its arguments, so that an unpickled one has the same tiles or raises."""

    def __init__(self, textures: str, view: tuple[int, int], size: tuple[int, int]) -> None:
        self.textures = textures
        self.view = view
        self.size = size
        self.renderer = _native.Renderer(view, size, _folder(textures))
        self._resized: Screen | None = None

    def at(self, size: tuple[int, int]) -> "Screen":
        """This screen at another size. The latest is kept, as a video asks for the same one at every step."""
        if size == self.size:
            return self
        if self._resized is None or self._resized.size != size:
            self._resized = Screen(self.textures, self.view, size)
        return self._resized

    def __reduce__(self) -> tuple[Callable[..., "Screen"], tuple[Any, ...]]:
        return Screen, (self.textures, self.view, self.size)

    def __deepcopy__(self, memo: object) -> "Screen":
        return self
