"""A user's functions of each training step: intrinsic rewards, and a captioner."""

import copy
import json
import numbers
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._scene import COUNTED, Scene


@dataclass(frozen=True)
class Step:
    """One training step of one environment, in that environment's own terms.

    On Crafter an observation is the frame, or under `obs = "symbolic"` a dictionary of arrays. An info has the `deeds`,
    the `scene`, the `semantic` map and `player_pos`.

    Attributes:
        observation: Before the action.
        info: What came with that observation.
        action: As the environment took it.
        reward: The environment's.
        terminated: Whether the episode ended for good.
        truncated: Whether the environment cut it short.
        next_observation: After the action.
        next_info: What came with that.
        episode: A number that tells the episode from the others, which are played side by side with it.
    """

    observation: Any
    info: Mapping[str, Any]
    action: Any
    reward: float
    terminated: bool
    truncated: bool
    next_observation: Any
    next_info: Mapping[str, Any]
    episode: int


Reward = Callable[[Step], float]
Captioner = Callable[[Step], str | None]


def snapshot(value: Any) -> Any:
    """A copy of the data in `value`, which an environment may overwrite. Other objects are kept as they are."""
    if type(value) in (list, tuple):
        return type(value)(map(snapshot, value))
    if isinstance(value, Mapping):
        return {key: snapshot(part) for key, part in value.items()}
    return copy.deepcopy(value) if isinstance(value, np.ndarray | Scene) else value


def crafter_step(parts: tuple[Any, ...]) -> Step:
    def shown(fields: dict[str, Any], scene: str, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        stated: dict[str, Any] = {
            name: dict(part) if name in COUNTED else part for name, part in json.loads(scene).items()
        }
        return fields.get("image", fields), info | {"scene": Scene(**stated)}

    episode, before, action, (reward, terminated, truncated, deeds), after = parts
    observation, info = shown(*after)
    return Step(*shown(*before), action, reward, terminated, truncated, observation, info | {"deeds": deeds}, episode)


class Batched:
    """A function of one step as the trainer calls it: on a batch, with its results checked, and with its state."""

    def __init__(self, function: Reward | Captioner, name: str | None, step_of: Callable[[Any], Step]) -> None:
        """`name` is that of a reward, or None for a captioner."""
        self._is_reward = name is not None
        self._name = f"the intrinsic reward {name}" if self._is_reward else "the captioner"
        if not callable(function):
            raise TypeError(f"{self._name} must be a function of a langoal.Step, not {reprlib.repr(function)}")
        if hasattr(function, "save") != hasattr(function, "restore"):
            raise TypeError(f"{self._name} must have both `save` and `restore`, or neither")
        self._function: Any = function
        self._step_of = step_of

    def __call__(self, steps: list[Any]) -> list[Any]:
        return [self._checked(self._function(self._step_of(step))) for step in steps]

    def _checked(self, result: Any) -> Any:
        if not self._is_reward and (result is None or isinstance(result, str)):
            return result
        # NumPy's flags, and arrays and tensors of one number, count too.
        number = result.item() if hasattr(result, "item") and np.prod(getattr(result, "shape", 0)) == 1 else result
        if self._is_reward and isinstance(number, numbers.Real):
            return float(number)
        wanted = "a number" if self._is_reward else "a text or None"
        raise TypeError(f"{self._name} must return {wanted}, not {reprlib.repr(result)}")

    def save(self) -> bytes:
        state = self._function.save() if hasattr(self._function, "save") else b""
        if not isinstance(state, bytes):
            raise TypeError(f"`save` of {self._name} must return bytes, not {reprlib.repr(state)}")
        return state

    def restore(self, state: bytes) -> None:
        if hasattr(self._function, "restore"):
            self._function.restore(state)
        elif state:
            raise ValueError(f"the run has saved a state of {self._name}, which now has no `restore`")
