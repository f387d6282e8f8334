"""Choosing how each part of an observation is read: from its space, from samples, or as the user states."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ._spaces import MOST_CLASSES, TEXTS, Part, Reading, leaves, words_of

KINDS = ["numbers", "raw", "image", "channels-first", "channels-last", "classes", "grid", "ignore"]
MOST_IDS = 1 << 14
MOST_FEATURES = 1 << 16
"""Of ids times their classes, in a reading that nobody asked for."""
MOST_ONE_HOT = 1 << 14
SMALL_CODES = 64
"""Integers that stay below this are codes, and no levels of brightness."""
LARGEST_EXACT = 1e5
LEAST_WORDS = 16
MOST_WORDS = 128
"""A text has room for twice the words of its longest sample, within these."""
PIXEL_RANGES = [(0, 1), (0, 255), (-1, 1), (-0.5, 0.5)]

Samples = Callable[[str, bool], list[Any]]
"""The named part's values at the start of some episodes or, if asked, over their first random steps too."""


def _tuples(space: spaces.Space[Any], name: str = "") -> Iterator[str]:
    if isinstance(space, spaces.Tuple):
        yield name
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _tuples(part, f"{name}.{key}" if name else str(key))


def bounds(space: spaces.Space[Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The least and the most of each value, flat, for a space of arrays."""
    if isinstance(space, spaces.Box):
        return space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, np.int64).ravel(), np.ones(space.shape, np.int64).ravel()
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        start = np.ravel(space.start).astype(np.int64)
        return start, start + np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(int) - 1
    return None


def _compact(values: NDArray[Any], neutral: float) -> list[float]:
    """`values` as a `Part` holds them."""
    listed: list[float] = values.tolist()
    if (values != values[0]).any():
        return listed
    return [] if listed[0] == neutral else listed[:1]


class Leaf:
    """A space of arrays, with the ways to read it."""

    def __init__(self, name: str, space: spaces.Space[Any], limits: tuple[Any, Any], samples: Samples) -> None:
        self.name = name
        self.space = space
        self.shape = [int(side) for side in space.shape or ()]
        self.size = math.prod(self.shape)
        self.low, self.high = limits
        self.is_whole = np.dtype(space.dtype).kind != "f"
        self._samples = samples

    def seen(self, in_play: bool) -> NDArray[np.float64]:
        """Samples, a row each. A value that does not fit the space is refused as it would be in training."""
        check = Part(self.name, "numbers", self.shape)
        values = self._samples(self.name, in_play)
        for value in values:
            check.pack(value)
        return np.nan_to_num(np.array([np.ravel(value) for value in values], np.float64), posinf=0, neginf=0)

    def rows_axis(self) -> int:
        """An image's rows and columns are its two largest adjacent axes."""
        return max(range(len(self.shape) - 1), key=lambda axis: min(self.shape[axis : axis + 2]))

    def guess(self) -> Part:
        if not isinstance(self.space, spaces.Box):
            is_grid = isinstance(self.space, spaces.MultiDiscrete) and len(self.shape) == 2
            return self.ids("grid" if is_grid else "classes")
        rank = len(self.shape)
        side = min(self.shape[self.rows_axis() :][:2]) if rank > 1 else 0
        span = self.high.max() - self.low.min()
        is_bytes = self.space.dtype == np.uint8
        if not self.is_whole:
            is_pixels = (self.low.max(), self.high.min()) in PIXEL_RANGES and span == self.high[0] - self.low[0]
            return self.image() if is_pixels and side >= (8 if rank > 2 else 32) else self.numbers()
        if span == 1 and rank > 2:
            return self.image()
        if is_bytes or rank > 1:
            codes = self.codes(span)
            if codes and self.size <= MOST_IDS and self.size * codes.classes <= MOST_FEATURES:
                return codes
            if codes and rank > 1:
                return self.image(top=self.low.min() + codes.classes - 1)
        return self.image() if span <= 255 and side >= (1 if rank > 2 else 8) else self.numbers()

    def codes(self, span: float) -> Part | None:
        """The reading of integers that are declared to be small, or that are many and seen to be."""
        if span < SMALL_CODES:
            return self.ids("classes")
        if self.size < 16 or self.low.min() != 0 or any(self.seen(play).max() >= SMALL_CODES for play in (False, True)):
            return None
        # There is room for codes that the samples did not show.
        classes = max(16, min(SMALL_CODES, MOST_FEATURES // self.size), 2 * (int(self.seen(True).max()) + 1))
        return Part(self.name, "classes", self.shape, classes, is_guess=True)

    def ids(self, kind: str) -> Part:
        span = (self.high - self.low).max()
        if not span < 2**62 or (kind == "grid" and len(self.shape) != 2):
            raise ValueError(f"`{self.name}` cannot be read as {kind}: that takes finite bounds, and a grid two axes")
        classes = int(span) + 1
        if classes > MOST_CLASSES:
            kind = "one-hot" if self.size * classes <= MOST_ONE_HOT else "digits"
        return Part(self.name, kind, self.shape, classes, _compact(self.low.astype(np.int64), 0))

    def image(self, axis: int | None = None, top: float | None = None) -> Part:
        low = float(self.low.min())
        span = float(self.high.max() if top is None else top) - low
        if len(self.shape) < 2 or not 0 < span < 1e30:
            raise ValueError(f"`{self.name}` cannot be read as an image: that takes two axes, and finite bounds")
        axis = self.rows_axis() if axis is None else max(axis, 0)
        if self.is_whole and (low, span) == (0, 255):
            return Part(self.name, "image", self.shape, axis=axis)
        return Part(self.name, "image", self.shape, origin=[low], unit=[span / 255], axis=axis)

    def numbers(self) -> Part:
        """The trainer standardises numbers, but in 32 bits. So a huge one, such as a time stamp, is shifted first."""
        if max(abs(self.low).max(), abs(self.high).max()) < LARGEST_EXACT:
            return Part(self.name, "numbers", self.shape)
        start = self.seen(False).mean(0)
        origin = np.where(abs(start) < LARGEST_EXACT, 0, start)
        return Part(self.name, "numbers", self.shape, origin=_compact(origin, 0), unit=[1.0] if origin.any() else [])

    def stated(self, kind: str) -> Part:
        if kind in ("classes", "grid"):
            return self.ids(kind)
        if kind == "raw":
            return Part(self.name, "numbers", self.shape)
        if kind == "numbers":
            return self.numbers()
        rank = len(self.shape)
        return self.image({"image": None, "channels-first": rank - 2, "channels-last": rank - 3}[kind])


def blank(space: spaces.Space[Any]) -> Reading:
    """A reading that only tells the parts of an observation of `space` apart."""
    tuples = list(_tuples(space))
    return Reading([Part(name, "ignore", []) for name, _ in leaves(space, tuples)], tuples)


def choose(space: spaces.Space[Any], stated: Mapping[str, str], samples: Samples) -> Reading:
    tuples = list(_tuples(space))
    found = dict(leaves(space, tuples))
    for name, kind in stated.items():
        if name not in found:
            raise ValueError(f"read names `{name}`, but the observation's parts are {list(found)}")
        if kind not in KINDS:
            raise ValueError(f"`{name}` cannot be read as {kind!r}: use one of {KINDS}")

    def part(name: str, space: spaces.Space[Any]) -> Part:
        limits = bounds(space)
        if stated.get(name) == "ignore" or (limits and not limits[0].size):
            return Part(name, "ignore", [])
        if limits:
            leaf = Leaf(name, space, limits, samples)
            return leaf.stated(stated[name]) if name in stated else leaf.guess()
        if name not in stated and all(isinstance(value, str) for value in samples(name, False)):
            longest = max(len(words_of(text, MOST_WORDS)) for text in samples(name, False))
            return Part(name, "text", [min(max(2 * longest, LEAST_WORDS), MOST_WORDS)])
        raise TypeError(
            f"the {type(space).__name__} space of `{name}` is not supported: use Box, Discrete, MultiDiscrete, "
            f'MultiBinary, Text or a Dict or Tuple of them, or pass read={{"{name}": "ignore"}}'
        )

    return Reading([part(name, leaf) for name, leaf in found.items()], tuples)


def fits(reading: Reading, space: spaces.Space[Any]) -> bool:
    """Whether a stored reading is one of `space`."""
    found = dict(leaves(space, list(_tuples(space))))

    def fits_part(part: Part) -> bool:
        leaf = found[part.name]
        limits = bounds(leaf)
        if part.kind in ("ignore", *TEXTS) or not limits:
            return part.kind in ("ignore", *TEXTS)
        if isinstance(leaf, spaces.Box) or part.kind == "image":
            return part.size == limits[0].size
        classes = (limits[1] - (part.origin or 0)).max() + 1 if len(part.origin) in (0, 1, part.size) else 0
        if part.kind == "numbers":
            return part.size in (limits[0].size, classes)
        return (part.size, part.classes) == (limits[0].size, classes)

    return set(found) == {part.name for part in reading.parts} and all(map(fits_part, reading.parts))
