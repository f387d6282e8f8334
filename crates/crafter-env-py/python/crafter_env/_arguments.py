"""Checks of callers' arguments. Each error names the argument and what would be right."""

import operator
import reprlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import constants

Size = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]
"""(width, height), or one integer for both."""

ACTIONS = len(constants.actions)


def integer(name: str, value: Any, low: int, high: int) -> int:
    """Takes whatever can index a list: Python's and NumPy's integers, and arrays of no dimensions."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {reprlib.repr(value)}") from None
    if not low <= number <= high:
        raise ValueError(f"{name} is {number}, but it must be from {low} to {high}")
    return number


def pair(name: str, value: Size, high: int) -> tuple[int, int]:
    sides = np.asarray(value, dtype=object)
    if sides.shape not in [(), (2,)]:
        raise ValueError(f"{name} must be an integer or (width, height), not {reprlib.repr(value)}")
    width, height = np.broadcast_to(sides, 2)
    return integer(f"the width of {name}", width, 1, high), integer(f"the height of {name}", height, 1, high)


def image_size(name: str, value: Size) -> tuple[int, int]:
    return pair(name, value, 4096)


def choice(name: str, value: object, allowed: Collection[str | None]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is {reprlib.repr(value)}, but it must be one of {list(allowed)}")


def options(value: Mapping[str, Any] | None, known: Collection[str]) -> None:
    if unknown := [key for key in value or () if key not in known]:
        takes = f"only {list(known)}" if known else "none"
        raise ValueError(f"reset() got the options {reprlib.repr(unknown)}, but it takes {takes}")


def seed(value: Any) -> int:
    return integer("seed", value, 0, 2**64 - 1)


def action(value: Any) -> int:
    return integer("action", value, 0, ACTIONS - 1)


def actions(values: ArrayLike, num_envs: int) -> NDArray[np.uintp]:
    array = _one_each("actions", values, num_envs)
    if array.dtype.kind not in "iu":
        raise TypeError(f"actions has the dtype {array.dtype}, but it must hold integers")
    wrong = (array < 0) | (array >= ACTIONS)
    if wrong.any():
        index = wrong.argmax()
        raise ValueError(f"actions[{index}] is {array[index]}, but it must be from 0 to {ACTIONS - 1}")
    return array.astype(np.uintp)


def reset_mask(values: ArrayLike, num_envs: int) -> NDArray[np.bool_]:
    array = _one_each("reset_mask", values, num_envs)
    if array.dtype != np.bool_:
        raise TypeError(f"reset_mask has the dtype {array.dtype}, but it must be bool")
    return array


def seeds(value: Any, num_envs: int) -> list[int | None]:
    """A seed or None for each environment. One integer gives `seed + i`."""
    if value is None:
        return [None] * num_envs
    if np.ndim(value) == 0:
        first = seed(value)
        return [seed(first + index) for index in range(num_envs)]
    each = _one_each("seed", np.asarray(value, dtype=object), num_envs)
    return [None if item is None else seed(item) for item in each]


def _one_each(name: str, values: ArrayLike, num_envs: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (num_envs,):
        raise ValueError(f"{name} has the shape {array.shape}, but it must be {(num_envs,)}")
    return array
