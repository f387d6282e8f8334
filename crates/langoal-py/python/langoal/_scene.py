"""What a guide is shown, and a Python function as a guide."""

import json
import operator
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from . import _native


@dataclass
class Scene:
    """The agent's situation. An environment gives it as `info["scene"]`, and a guide decides from it alone.

    A dictionary with some of these keys does as well.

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
KEYS = [key.name for key in fields(Scene)]
SUCCESS = "success"
"""The deed of an episode that ends with `info["is_success"]`."""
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


class Narrator:
    """Reads the deeds and the scene from each `info` of an episode."""

    def __init__(self, deeds: Sequence[str]) -> None:
        self._deeds = [_native.name(deed) for deed in deeds]
        self._done: set[int] = set()

    def tell(self, info: Mapping[str, Any], is_first: bool, is_last: bool = False) -> tuple[str | None, list[int]]:
        """The scene as JSON, and the indices of the step's deeds. A task without deeds has neither."""
        if not self._deeds:
            return None, []
        deeds = [] if is_first else self._indices(info.get("deeds", ()))
        if is_last and info.get("is_success") and SUCCESS in self._deeds and self._deeds.index(SUCCESS) not in deeds:
            deeds.append(self._deeds.index(SUCCESS))
        self._done = set() if is_first else self._done.union(deeds)
        scene = info.get("scene", Scene())
        if isinstance(scene, Mapping) and set(scene) <= set(KEYS):
            scene = Scene(**scene)
        if not isinstance(scene, Scene):
            found = reprlib.repr(scene)
            raise TypeError(f'info["scene"] must be a langoal.Scene or a dict with keys among {KEYS}, not {found}')
        phrases = [deed.replace("_", " ") for deed in self._deeds]
        achieved = [phrases[deed] for deed in sorted(self._done)]
        return to_json(scene, achieved, [phrase for phrase in phrases if phrase not in achieved]), deeds

    def _indices(self, names: str | Sequence[str]) -> list[int]:
        plain = [_native.name(str(name)) for name in ([names] if isinstance(names, str) else names)]
        for name in plain:
            if name not in self._deeds:
                raise ValueError(f'info["deeds"] holds {name!r}, which is not one of {self._deeds}')
        return [self._deeds.index(name) for name in plain]


def batched(guide: str | Guide | None) -> Callable[[str], list[list[str]]] | None:
    """A guide that is a function, as the trainer calls it: from a JSON list of scenes to the goals for each."""
    if guide is None or isinstance(guide, str):
        return None
    if not callable(guide):
        raise TypeError(f"guide must be a name or a function, not {reprlib.repr(guide)}")

    def goals(parts: dict[str, Any]) -> list[str]:
        parts.update({name: dict(parts[name]) for name in COUNTED})
        withheld = parts.pop("withheld", [])
        parts["unreached"] = [goal for goal in parts["unreached"] if goal not in withheld]
        answer = guide(Scene(**parts))
        if answer is None:
            return []
        texts = [answer] if isinstance(answer, str) else answer
        if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"a guide must return a goal, a list of goals or None, not {reprlib.repr(answer)}")
        return list(texts)

    return lambda scenes: [goals(parts) for parts in json.loads(scenes)]
