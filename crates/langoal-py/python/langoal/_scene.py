"""What a guide is shown, and a Python function as a guide."""

import json
import operator
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Scene:
    """The agent's situation. An environment gives it as `info["scene"]`, and a guide decides from it alone.

    Attributes:
        inventory: The count of each item held.
        nearby: Each kind of thing in view, with the steps to the nearest one.
        vitals: The level of each vital, such as health.
        mission: Free text for a language model.
        achieved: The goals reached in this episode. The trainer fills it in from `info["deeds"]`.
        unreached: The other goals, filled in likewise.
    """

    inventory: Mapping[str, int] = field(default_factory=dict)
    nearby: Mapping[str, int] = field(default_factory=dict)
    vitals: Mapping[str, int] = field(default_factory=dict)
    mission: str = ""
    achieved: Sequence[str] = ()
    unreached: Sequence[str] = ()


Guide = Callable[[Scene], str | Sequence[str] | None]
COUNTED = ["inventory", "nearby", "vitals"]


def counts(name: str, values: Mapping[str, int]) -> list[tuple[str, int]]:
    """The pairs of `values`, checked."""
    try:
        pairs = [(str(key), operator.index(count)) for key, count in values.items()]
    except (AttributeError, TypeError):
        raise TypeError(f"{name} must map names to integers, not {reprlib.repr(values)}") from None
    for key, count in pairs:
        if not 0 <= count < 2**32:
            raise ValueError(f"{name}[{key!r}] is {count}, but it must be from 0 to {2**32 - 1}")
    return pairs


def to_json(scene: Scene, achieved: list[str], unreached: list[str]) -> str:
    parts = {name: counts(f"the scene's {name}", getattr(scene, name)) for name in COUNTED}
    parts["nearby"].sort(key=operator.itemgetter(1))
    return json.dumps({**parts, "mission": str(scene.mission), "achieved": achieved, "unreached": unreached})


def batched(guide: Guide) -> Callable[[str], list[list[str]]]:
    """`guide` as the trainer calls it: from a JSON list of scenes to the goals for each."""

    def goals(parts: dict[str, Any]) -> list[str]:
        parts.update({name: dict(parts[name]) for name in COUNTED})
        answer = guide(Scene(**parts))
        if answer is None:
            return []
        texts = [answer] if isinstance(answer, str) else answer
        if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"a guide must return a goal, a list of goals or None, not {reprlib.repr(answer)}")
        return list(texts)

    return lambda scenes: [goals(parts) for parts in json.loads(scenes)]
