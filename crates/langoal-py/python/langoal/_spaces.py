"""From an environment's observations to the trainer's fields, and back."""

import math
import re
import reprlib
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Field = tuple[str, dict[str, dict[str, Any]]]
"""A name, and the kind of field with its sizes, as in `("observation", {"Vector": {"size": 4}})`."""

WHOLE = "observation"
"""The name of the one part of an observation that is no `Dict` or `Tuple`."""
MOST_CLASSES = 256
WORDS = 16
"""Runs whose part is of the kind `words` read the first so many, each as one of `WORD_CLASSES`."""
WORD_CLASSES = 128
WORD_DIGITS = 4
"""A word of a `text` is so many digits of its checksum, each of `WORD_DIGIT_BITS`."""
WORD_DIGIT_BITS = 5
TEXTS = ("text", "words")
DIGIT_BITS = 4


@dataclass
class Part:
    """How one array of an observation is read. Runs store these, so the meaning of a key never changes.

    Attributes:
        kind: `numbers`, `image`, `classes`, `grid`, `one-hot`, `digits`, `text`, `words` or `ignore`.
        shape: The array's own, or the number of a text's words.
        classes: The number of classes of each id.
        origin: What is subtracted first: nothing, one value for all, or one for each.
        unit: What the rest is divided by, likewise.
        axis: An image's axis of rows. The next holds the columns, and all others are channels.
        is_guess: The number of classes was estimated, and not given by the space.
    """

    name: str
    kind: str
    shape: list[int]
    classes: int = 0
    origin: list[float] = field(default_factory=list)
    unit: list[float] = field(default_factory=list)
    axis: int = 0
    is_guess: bool = False

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)
        self._origin = np.array(self.origin or [0], np.int64 if self.classes else np.float64)
        self._unit = np.array(self.unit or [1.0])
        self._shifts = DIGIT_BITS * np.arange(-(-(self.classes - 1).bit_length() // DIGIT_BITS))

    def __str__(self) -> str:
        if self.kind == "image":
            return "an image of {}×{} with {} channel(s)".format(*self.image_shape())
        if self.kind == "numbers":
            changed = np.count_nonzero((self._origin != 0) | (self._unit != 1))
            return f"{self.size} number(s)" + (f", {changed} of them rescaled" if changed else "")
        if self.kind in TEXTS:
            return f"a text of {self.size} words" if self.kind == "text" else f"a text's first {WORDS} words"
        if self.kind == "ignore":
            return "nothing"
        ids = "a {}×{} grid of ids".format(*self.shape) if self.kind == "grid" else f"{self.size} id(s)"
        return f"{ids} of {self.classes} classes" + (" (estimated)" if self.is_guess else "")

    def image_shape(self) -> tuple[int, int, int]:
        height, width = self.shape[self.axis : self.axis + 2]
        return height, width, self.size // (height * width)

    def layout(self, heading: str | None) -> dict[str, dict[str, Any]]:
        """The trainer's field for any part but an image."""
        if self.kind in ("numbers", "one-hot"):
            return {"Vector": {"size": self.size * max(self.classes, 1)}}
        if self.kind == "grid":
            height, width = self.shape
            return {"Grid": {"height": height, "width": width, "classes": self.classes, "heading": heading}}
        slots, classes = {
            "classes": (self.size, self.classes),
            "digits": (self.size * len(self._shifts), 1 << DIGIT_BITS),
            "text": (self.size * WORD_DIGITS, 1 << WORD_DIGIT_BITS),
            "words": (WORDS, WORD_CLASSES),
        }[self.kind]
        return {"Categorical": {"slots": slots, "classes": classes}}

    def pack(self, value: Any) -> NDArray[Any]:
        """`value` as the trainer takes it: float32 for a vector, and bytes for the rest."""
        if self.kind in TEXTS:
            return self._words(value)
        # Most steps of a `Discrete` end here, in a fraction of the time.
        if self.kind == "classes" and self.size == 1 and isinstance(value, int | np.integer):
            index = int(value) - int(self._origin[0])
            if 0 <= index < self.classes:
                return np.array([index], np.uint8)
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"`{self.name}` must hold numbers, not {reprlib.repr(value)}")
        if self.kind in ("image", "grid") and list(array.shape) != self.shape:
            raise ValueError(f"`{self.name}` has the shape {array.shape}, but it must be {tuple(self.shape)}")
        if self.kind == "numbers" and self.size > MOST_CLASSES and array.ndim == 0 and array.dtype.kind in "iu":
            # An agent with no stored reading has a wide `Discrete` as a plain vector.
            return Part(self.name, "one-hot", [], self.size).pack(array)
        if array.size != self.size:
            raise ValueError(f"`{self.name}` has the shape {array.shape}, but it must hold {self.size} numbers")
        if self.kind == "numbers":
            return np.asarray((array.ravel() - self._origin) / self._unit if self.unit else array.ravel(), np.float32)
        if self.kind == "image":
            return self._image(array)
        ids = self._ids(array)
        if self.kind == "one-hot":
            return np.asarray(ids[:, None] == np.arange(self.classes), np.float32).ravel()
        if self.kind == "digits":
            ids = ids[:, None] >> self._shifts & (1 << DIGIT_BITS) - 1
        return ids.astype(np.uint8).reshape(self.shape if self.kind == "grid" else -1)

    def _words(self, text: Any) -> NDArray[np.uint8]:
        if not isinstance(text, str):
            raise TypeError(f"`{self.name}` must be a text, not {reprlib.repr(text)}")
        if self.kind == "text":
            # The checksum of nothing is zero.
            words = words_of(text, self.size)
            sums = np.array(
                [zlib.crc32(word.encode(errors="replace")) for word in words + [""] * (self.size - len(words))]
            )
            digits = sums[:, None] >> WORD_DIGIT_BITS * np.arange(WORD_DIGITS) & (1 << WORD_DIGIT_BITS) - 1
            return np.asarray(digits, np.uint8).ravel()
        words = text.lower().split(maxsplit=WORDS)[:WORDS]
        ids = [1 + zlib.crc32(word.encode(errors="replace")) % (WORD_CLASSES - 1) for word in words]
        return np.array(ids + [0] * (WORDS - len(ids)), np.uint8)

    def _require_integers(self, array: NDArray[Any]) -> None:
        if array.dtype.kind == "f" and (self.kind == "image" or (array != np.rint(array)).any()):
            raise TypeError(f"`{self.name}` has the dtype {array.dtype}, but it must hold integers")

    def _image(self, array: NDArray[Any]) -> NDArray[np.uint8]:
        if self.unit:
            if not np.isfinite(array).all():
                raise ValueError(f"`{self.name}` holds NaN or an infinity")
            array = np.rint((array - self._origin) / self._unit).clip(0, 255)
        elif array.dtype != np.uint8:
            self._require_integers(array)
            if not 0 <= array.min() <= array.max() <= 255:
                raise ValueError(f"`{self.name}` holds {array.min()} to {array.max()}, but it must hold 0 to 255")
        if self.axis:
            array = np.moveaxis(array, [self.axis, self.axis + 1], [0, 1])
        return array.astype(np.uint8, copy=False).reshape(self.image_shape())

    def _ids(self, array: NDArray[Any]) -> NDArray[np.int64]:
        self._require_integers(array)
        ids: NDArray[np.int64] = np.subtract(array.ravel().astype(np.int64), self._origin, dtype=np.int64)
        # Read without a sign, a negative id is too high as well.
        at = int(ids.view(np.uint64).argmax())
        if 0 <= ids[at] < self.classes:
            return ids
        found = array.flat[at]
        least = found - ids[at]
        problem = f"`{self.name}` holds {found}, but its values must be from {least} to {least + self.classes - 1}"
        advice = f', as estimated from samples; train anew with read={{"{self.name}": "classes"}} or another reading'
        raise ValueError(problem + (advice if self.is_guess else ""))

    def unpack(self, values: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `pack`. A text stays the checksums of its words."""
        if self.kind in TEXTS:
            return values
        if self.kind == "image":
            channels = self.shape[: self.axis] + self.shape[self.axis + 2 :]
            values = np.moveaxis(values.reshape(*values.shape[:2], *channels), [0, 1], [self.axis, self.axis + 1])
        elif self.kind == "one-hot":
            values = values.reshape(self.size, -1).argmax(1)
        elif self.kind == "digits":
            values = (values.reshape(self.size, -1).astype(np.int64) << self._shifts).sum(1)
        values = values.ravel() * self._unit if self.unit else values.ravel()
        return (values + self._origin if self.origin else values).reshape(self.shape)


def words_of(text: str, most: int) -> list[str]:
    """The words and punctuation of `text`. The last of `most` holds all the rest, so that longer texts stay apart."""
    return re.sub("[,.;:!?]", r" \g<0> ", text.lower()).strip().split(maxsplit=most - 1)


def leaves(tree: Any, tuples: Collection[str], name: str = "") -> Iterator[tuple[str, Any]]:
    """The parts of a space or an observation, with nested keys joined by dots. `tuples` names the `Tuple`s."""
    if isinstance(tree, Mapping) or name in tuples:
        for key, part in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from leaves(part, tuples, f"{name}.{key}" if name else str(key))
    else:
        yield name or WHOLE, tree


class Reading:
    """How a whole observation is read. Its images share one field, each in channels of its own."""

    def __init__(self, parts: list[Part], tuples: list[str]) -> None:
        self.parts = parts
        self.tuples = tuples
        self._images = [part for part in parts if part.kind == "image"]
        # The first image stands for them all.
        self._fields = [part for part in parts if part.kind != "ignore" and part not in self._images[1:]]

    @classmethod
    def of_fields(cls, fields: list[Field]) -> "Reading":
        """The reading of an agent that has stored none, whose fields are the observation's arrays as they are."""

        def part(name: str, layout: dict[str, dict[str, Any]]) -> Part:
            [(kind, sizes)] = layout.items()
            shape = [sizes[key] for key in ["size", "slots", "height", "width", "channels"] if key in sizes]
            kind = {"Vector": "numbers", "Image": "image", "Grid": "grid"}.get(kind, "classes")
            return Part(name, kind, shape, sizes.get("classes", sizes.get("levels", 0)))

        return cls([part(name, layout) for name, layout in fields], [])

    def __str__(self) -> str:
        return "; ".join(f"`{part.name}` as {part}" for part in self.parts)

    def fields(self) -> list[Field]:
        heading = next((p.name for p in self.parts if (p.name, p.kind, p.shape) == ("heading", "classes", [])), None)
        heights, widths, channels = zip(*[part.image_shape() for part in self._images], (0, 0, 0), strict=True)
        image = {"Image": {"height": max(heights), "width": max(widths), "channels": sum(channels)}}
        return [(part.name, image if part.kind == "image" else part.layout(heading)) for part in self._fields]

    def split(self, observation: Any) -> dict[str, Any]:
        """Each part's value in `observation`, by name."""
        if isinstance(observation, tuple) and self._is_result(observation):
            raise TypeError(
                "this is the whole result of `reset` or `step`; pass the observation alone, as after "
                "`observation, info = env.reset()`"
            )
        if len(self.parts) == 1 and not self.tuples and not isinstance(observation, Mapping):
            return {self.parts[0].name: observation}
        try:
            values = dict(leaves(observation, self.tuples))
        except TypeError:
            raise TypeError(f"the observation lacks a tuple that its space has: {reprlib.repr(observation)}") from None
        for part in self.parts:
            if part.name not in values and part.kind != "ignore":
                raise ValueError(f"the observation lacks `{part.name}`; it has {reprlib.repr(list(values))}")
        return values

    def _is_result(self, given: tuple[Any, ...]) -> bool:
        """Whether `given` ends in an `info`, where an observation has no dictionary."""
        ends_in_info = len(given) in (2, 4, 5) and isinstance(given[-1], dict)
        return ends_in_info and not any(part.name.startswith(f"{len(given) - 1}.") for part in self.parts)

    def pack(self, values: dict[str, Any]) -> list[NDArray[Any]]:
        """An array for each field, from what `split` gave."""
        return [self._canvas(values) if p.kind == "image" else p.pack(values[p.name]) for p in self._fields]

    def _canvas(self, values: dict[str, Any]) -> NDArray[Any]:
        images = [part.pack(values[part.name]) for part in self._images]
        if len(images) == 1:
            return images[0]
        height, width, _ = np.max([image.shape for image in images], 0)
        return np.dstack([np.pad(x, [(0, height - x.shape[0]), (0, width - x.shape[1]), (0, 0)]) for x in images])

    def unpack(self, arrays: list[NDArray[Any]]) -> Any:
        """What a model predicts, in the environment's units: one array, or a dictionary of them by dotted name."""
        values = {part.name: array for part, array in zip(self._fields, arrays, strict=True)}
        rest = values[self._images[0].name] if self._images else np.empty(0)
        for part in self._images:
            height, width, channels = part.image_shape()
            values[part.name] = rest[:height, :width, :channels]
            rest = rest[..., channels:]
        values = {part.name: part.unpack(values[part.name]) for part in self.parts if part.name in values}
        return values[self.parts[0].name] if len(self.parts) == 1 else values
