"""Acting with a trained agent."""

import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _spaces


class Agent:
    """A trained agent at play in one episode, from observations alone.

    Args:
        folder: A run, a checkpoint or an exported agent. Without one, the trained Crafter agent that is built in,
            which reads frames with the built-in tiles.
        seed: The source of its random draws.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, *, seed: int = 0) -> None:
        self._native = _native.Agent(folder, seed)
        self._fields: list[_spaces.Field] = json.loads(self._native.spec)["space"]["fields"]

    def __repr__(self) -> str:
        return f"<langoal.Agent: {self._native.setting}>"

    def reset(self) -> None:
        """Forgets the episode and the order. The next observation is the first of a new episode."""
        self._native.reset()

    def follow(self, goal: str) -> None:
        """Orders a guided agent to pursue `goal`, until the next order or `reset`.

        With a domain, the verifier reads the order: "drink some water" is understood, and "do not collect wood" is a
        `ValueError`. Without one it must be a deed, or a goal that was met in training.
        """
        self._native.follow(goal)

    @property
    def remaining(self) -> int | None:
        """How many more times the order must happen, or None without one.

        It falls whenever the agent's world model sees the deed. An agent without one sees none.
        """
        return self._native.remaining()

    def act(self, observation: Any) -> int | NDArray[np.float32]:
        """The action to take on seeing `observation`: an integer, or a flat array within the bounds of a `Box`."""
        action = self._native.act(_spaces.pack(self._fields, observation))
        return action if isinstance(action, int) else np.asarray(action, np.float32)
