"""How an environment's spaces meet the trainer's spec. A run stores this, so it is always played as it was trained."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._actions import Actions
from ._spaces import Part, Reading

VERSION = 1


@dataclass
class Interface:
    """
    Attributes:
        reading: Of the observations.
        actions: Of the action space.
        stated: The user's `read`.
        env_id: The Gymnasium id, if the environment was given as one.
        version: Zero for a run from before interfaces were stored. That has 63-bit seeds and no masks.
    """

    reading: Reading
    actions: Actions
    stated: Mapping[str, str]
    env_id: str | None = None
    version: int = VERSION

    @classmethod
    def of_spec(cls, spec: dict[str, Any]) -> "Interface":
        if spec.get("interface") is None:
            return cls(Reading.of_fields(spec["space"]["fields"]), Actions.of_spec(spec), {}, version=0)
        try:
            stored = json.loads(spec["interface"])
            if stored["version"] > VERSION:
                raise ValueError(f"its version is {stored['version']}, and this module reads version {VERSION}")
            reading = Reading([Part(**part) for part in stored["parts"]], stored["tuples"])
            return cls(reading, Actions(stored["actions"]), stored["stated"], stored["env_id"])
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot use the `interface` in the agent's agent.json: {error}") from None

    def spec(self) -> dict[str, Any]:
        """The spec's keys for a new run."""
        stored = {
            "version": self.version,
            "parts": [dataclasses.asdict(part) for part in self.reading.parts],
            "tuples": self.reading.tuples,
            "actions": self.actions.tree,
            "stated": dict(self.stated),
            "env_id": self.env_id,
        }
        return {"space": {"fields": self.reading.fields()}, "interface": json.dumps(stored)} | self.actions.spec()

    def __str__(self) -> str:
        return f"reads {self.reading}; acts with {self.actions}"

    def seed(self, seed: int) -> int:
        """An episode's seed, which fits NumPy's `RandomState` and a C `int`."""
        return seed % 2**31 if self.version else seed
