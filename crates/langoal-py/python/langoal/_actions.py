"""From the trainer's actions to those of a Gymnasium space, and from its masks to the trainer's."""

import functools
import math
import reprlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ._choose import bounds

MOST_ACTIONS = 4096
MOST_LEVELS = 32
"""A `Box` of integers with more levels than this is a rounded number, and no choice."""

Tree = dict[str, Any]
"""An action space as runs store it: `dict` or `tuple` with the parts, or one array's `shape`, `dtype` and bounds."""
Mask = NDArray[np.bool_]


def _finite(space: spaces.Box, env: gymnasium.Env[Any, Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Finite bounds for `space`. `ClipAction` and its like hide those of the environment inside."""
    inner = env.action_space
    while isinstance(env, gymnasium.Wrapper) and not (isinstance(inner, spaces.Box) and inner.is_bounded()):
        env = env.env
        inner = env.action_space
    if isinstance(inner, spaces.Box) and inner.is_bounded() and inner.shape == space.shape:
        return np.maximum(inner.low, space.low).ravel(), np.minimum(inner.high, space.high).ravel()
    warnings.warn(f"the actions of {space} lack finite bounds, so they span 2, from -1 to 1 if they can", stacklevel=1)
    low = np.where(space.bounded_below, space.low, np.where(space.bounded_above, space.high - 2, -1))
    return low.ravel(), np.where(space.bounded_above, space.high, low + 2).ravel()


def tree_of(space: spaces.Space[Any], env: gymnasium.Env[Any, Any]) -> Tree:
    if isinstance(space, spaces.Dict):
        return {"dict": [[key, tree_of(part, env)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"tuple": [[at, tree_of(part, env)] for at, part in enumerate(space)]}
    limits = _finite(space, env) if isinstance(space, spaces.Box) and not space.is_bounded() else bounds(space)
    if not limits:
        raise TypeError(
            f"the {type(space).__name__} action space is not supported: use Discrete, Box, MultiDiscrete, "
            "MultiBinary or a Dict or Tuple of them"
        )
    low, high = limits
    dtype = np.dtype(space.dtype)
    is_choice = dtype.kind != "f" and (not isinstance(space, spaces.Box) or bool((high - low < MOST_LEVELS).all()))
    shape = None if isinstance(space, spaces.Discrete) else [int(side) for side in space.shape or ()]
    return {"shape": shape, "dtype": dtype.name, "low": low.tolist(), "high": high.tolist(), "is_choice": is_choice}


def _arrays(tree: Tree) -> Iterator[Tree]:
    if "shape" in tree:
        yield tree
    for _, part in tree.get("dict", []) + tree.get("tuple", []):
        yield from _arrays(part)


def _build(tree: Tree, values: Iterator[Any]) -> Any:
    if "dict" in tree:
        return {key: _build(part, values) for key, part in tree["dict"]}
    if "tuple" in tree:
        return tuple(_build(part, values) for _, part in tree["tuple"])
    if tree["shape"] is None:
        return int(next(values))
    # The trainer's bounds are float32, which may lie just outside the space's own.
    flat = [min(max(next(values), low), high) for low, high in zip(tree["low"], tree["high"], strict=True)]
    return np.array(flat if tree["dtype"].startswith("float") else np.rint(flat), tree["dtype"]).reshape(tree["shape"])


def _flat(mask: Any) -> NDArray[Any]:
    parts = list(mask.values()) if isinstance(mask, Mapping) else mask
    if isinstance(parts, tuple | list) and any(np.ndim(part) or isinstance(part, Mapping) for part in parts[:1]):
        return np.concatenate([_flat(part) for part in parts])
    return np.ravel(parts)


def _flags(tree: Tree, mask: Any) -> NDArray[Any]:
    """A flag for each option, from a mask that is flat or has the shape of the space."""
    parts = tree.get("dict") or tree.get("tuple")
    if parts and (isinstance(mask, Mapping) or (isinstance(mask, tuple | list) and len(mask) == len(parts))):
        return np.concatenate([_flags(part, mask[key]) for key, part in parts])
    if mask is None:
        return np.ones(sum(Actions(tree).options))
    flags = _flat(mask)
    if tree.get("dtype") == "int8" and Actions(tree).options == [2] * flags.size:
        # Gymnasium's mask of a `MultiBinary` has each value that is fixed, and 2 for one that is free.
        return np.stack([flags != 1, flags != 0], 1).ravel()
    return flags


class Actions:
    """An action space as the trainer has it.

    Choices alone, with up to 4,096 combinations, are one discrete action. Anything else is continuous, with a
    dimension for each number, and one for each option of a choice, of which the highest is taken.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        # The least and the most of each value, and its number of options, or zero if it is no choice.
        self._values = [
            (low, high, int(high - low) + 1 if array["is_choice"] else 0)
            for array in _arrays(tree)
            for low, high in zip(array["low"], array["high"], strict=True)
        ]
        self.options = [options for _, _, options in self._values if options]
        self._combinations = math.prod(self.options)
        are_choices = len(self.options) == len(self._values)
        self.is_discrete = are_choices and (self._combinations <= MOST_ACTIONS or len(self.options) == 1)

    @classmethod
    def of_spec(cls, spec: dict[str, Any]) -> "Actions":
        """The actions of an agent that has stored no space: an index, or a flat array."""
        if not spec["bounds"]:
            return cls({"shape": None, "dtype": "int64", "low": [0], "high": [spec["actions"] - 1], "is_choice": True})
        low, high = map(list, zip(*spec["bounds"], strict=True))
        return cls({"shape": [len(low)], "dtype": "float32", "low": low, "high": high, "is_choice": False})

    def __str__(self) -> str:
        if self.is_discrete:
            return f"one of {self._combinations}" + (" combinations" if len(self.options) > 1 else "")
        numbers = len(self._values) - len(self.options)
        choices = f" and a score for each option of {len(self.options)} choice(s)" if self.options else ""
        return f"{numbers} bounded number(s){choices}"

    def spec(self) -> dict[str, Any]:
        """The spec's keys."""
        if self.is_discrete:
            return {"actions": self._combinations, "bounds": []}
        limits: list[list[float]] = []
        for low, high, options in self._values:
            # The trainer needs room between its bounds, and `_build` clips.
            limits += [[-1, 1]] * min(options, MOST_ACTIONS + 1) or [[low, high if high > low else low + 1 + abs(low)]]
        return {"actions": len(limits), "bounds": limits}

    def mask(self, given: Any) -> Mask | None:
        """A flag for each option of each choice in turn, as both Gymnasium and MaskablePPO have it."""
        if given is None or not self.options:
            return None
        try:
            flags = _flags(self.tree, given)
        except KeyError as missing:
            raise ValueError(f"the action mask lacks {missing}, which the action space has") from None
        if flags.dtype.kind not in "biuf" or flags.size != sum(self.options):
            raise ValueError(f"the action mask must hold {sum(self.options)} flags, not {reprlib.repr(given)}")
        return flags > 0

    def allowed(self, mask: Mask | None) -> list[bool] | None:
        """Which of the trainer's discrete actions `mask` allows."""
        if mask is None or not self.is_discrete:
            return None
        choices = np.split(mask, np.cumsum(self.options[:-1])) if len(self.options) > 1 else [mask]
        flags: list[bool] = functools.reduce(np.logical_and.outer, choices).ravel().tolist()
        return flags

    def sample(self, rng: np.random.Generator, mask: Mask | None) -> Any:
        """A random action of the environment's."""
        if not self.is_discrete:
            return self.take(rng.uniform(*np.transpose(self.spec()["bounds"])).tolist(), mask)
        allowed = np.flatnonzero(self.allowed(mask) or [])
        return self.take(int(rng.choice(allowed if allowed.size else self._combinations)), mask)

    def take(self, action: int | list[float], mask: Mask | None) -> Any:
        """The environment's action for the trainer's."""
        values: list[float] = []
        if isinstance(action, int):
            for low, _, options in reversed(self._values):
                action, option = divmod(action, options)
                values.append(low + option)
            return _build(self.tree, reversed(values))
        dimension = 0
        flag = 0
        for low, _, options in self._values:
            if options:
                scores = np.array(action[dimension : dimension + options])
                scores = scores if mask is None else np.where(mask[flag : flag + options], scores, -2)
                values.append(low + int(scores.argmax()))
            else:
                values.append(action[dimension])
            dimension += options or 1
            flag += options
        return _build(self.tree, iter(values))
