"""From Gymnasium's spaces to the trainer's spec, and from observations to its fields."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Field = tuple[str, dict[str, dict[str, Any]]]
"""A name, and the kind of field with its sizes, as in `("observation", {"Vector": {"size": 4}})`."""

WHOLE = "observation"
"""The name of the one field of an observation that is no `Dict`."""
HEADING = "heading"
MOST_CLASSES = 256


def _kind(name: str, space: spaces.Space[Any], heading: str | None) -> dict[str, dict[str, Any]]:
    shape = space.shape or ()
    size = int(np.prod(shape))
    if isinstance(space, spaces.Box):
        if space.dtype == np.uint8 and len(shape) == 3:
            return {"Image": dict(zip(["height", "width", "channels"], shape, strict=True))}
        return {"Vector": {"size": size}}
    if isinstance(space, spaces.MultiBinary):
        return {"Categorical": {"slots": size, "classes": 2}}
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise TypeError(
            f"the {type(space).__name__} space of `{name}` is not supported: use Box, Discrete, MultiDiscrete, "
            "MultiBinary or a Dict of them"
        )
    if np.min(space.start) < 0:
        raise ValueError(f"the space of `{name}` starts at {np.min(space.start)}, but its values must not be negative")
    classes = int(np.max(space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec)))
    if classes > MOST_CLASSES and isinstance(space, spaces.Discrete):
        return {"Vector": {"size": classes}}
    if len(shape) == 2:
        return {"Grid": {"height": shape[0], "width": shape[1], "classes": classes, "heading": heading}}
    return {"Categorical": {"slots": size, "classes": classes}}


def _leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """The parts of a space or an observation, with the keys of nested dictionaries joined by dots."""
    if not isinstance(tree, Mapping):
        yield name or WHOLE, tree
        return
    for key, part in tree.items():
        yield from _leaves(f"{name}.{key}" if name else str(key), part)


def fields(space: spaces.Space[Any]) -> list[Field]:
    leaves = dict(_leaves("", space))
    heading = HEADING if isinstance(leaves.get(HEADING), spaces.Discrete) else None
    return [(name, _kind(name, leaf, heading)) for name, leaf in leaves.items()]


def actions(space: spaces.Space[Any]) -> dict[str, Any]:
    """The spec's keys for an action space."""
    if isinstance(space, spaces.Discrete):
        if space.start != 0:
            raise ValueError(f"the action space {space} is not supported: its start must be 0")
        return {"actions": int(space.n)}
    if not isinstance(space, spaces.Box):
        raise TypeError(f"the {type(space).__name__} action space is not supported: use Discrete or Box")
    if space.dtype.kind != "f" or not space.is_bounded():
        raise ValueError(f"the action space {space} is not supported: a Box must hold floats within finite bounds")
    return {"actions": space.low.size, "bounds": np.stack([space.low.ravel(), space.high.ravel()], 1).tolist()}


def _numbers(name: str, array: NDArray[Any], size: int) -> NDArray[np.float32]:
    if size > MOST_CLASSES and array.ndim == 0 and array.dtype.kind in "iu":
        if not 0 <= array < size:
            raise ValueError(f"`{name}` is {array}, but it must be from 0 to {size - 1}")
        return np.asarray(np.arange(size) == array, np.float32)
    if array.size != size:
        raise ValueError(f"`{name}` has the shape {array.shape}, but it must hold {size} numbers")
    return array.astype(np.float32).ravel()


def _bytes(name: str, array: NDArray[Any], sizes: dict[str, Any]) -> NDArray[np.uint8]:
    if array.dtype.kind == "f":
        raise TypeError(f"`{name}` has the dtype {array.dtype}, but it must hold integers")
    shape = tuple(sizes[key] for key in ["slots", "height", "width", "channels"] if key in sizes)
    if array.shape != shape and not (shape == (array.size,)):
        raise ValueError(f"`{name}` has the shape {array.shape}, but it must be {shape}")
    # The trainer checks bytes against the number of classes.
    if array.dtype != np.uint8 and not 0 <= array.min() <= array.max() < MOST_CLASSES:
        most = sizes.get("classes", sizes.get("levels", MOST_CLASSES)) - 1
        raise ValueError(f"`{name}` holds {array.min()} to {array.max()}, but its values must be from 0 to {most}")
    return array.astype(np.uint8, copy=False).reshape(shape)


def pack(layout: list[Field], observation: Any) -> list[NDArray[Any]]:
    """An array for each field: float32 for a vector, and bytes for the rest."""
    if len(layout) == 1 and not isinstance(observation, Mapping):
        leaves = {layout[0][0]: observation}
    else:
        leaves = dict(_leaves("", observation))
    arrays: list[NDArray[Any]] = []
    for name, field in layout:
        if name not in leaves:
            raise ValueError(f"the observation lacks `{name}`; it has {reprlib.repr(list(leaves))}")
        array = np.asarray(leaves[name])
        if array.dtype.kind not in "biuf":
            raise TypeError(f"`{name}` must hold numbers, not {reprlib.repr(leaves[name])}")
        [(kind, sizes)] = field.items()
        arrays.append(_numbers(name, array, sizes["size"]) if kind == "Vector" else _bytes(name, array, sizes))
    return arrays
