"""Verifying goals and plans."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from . import _native
from ._scene import counts


@dataclass(frozen=True)
class Verdict:
    """What the verifier makes of one goal or step.

    Attributes:
        text: The phrase as it was given.
        goal: The name of the goal or action that it means, or None if it means none.
        times: How often it asks for that, as in "collect 3 wood".
        feasible: Whether it can be done.
        reasons: Why not.
    """

    text: str
    goal: str | None
    times: int
    feasible: bool
    reasons: list[str]


@dataclass(frozen=True)
class PlanVerdict:
    """What the verifier makes of a plan for a PDDL problem.

    Attributes:
        steps: A verdict for each step. A rejected step changes nothing.
        unmet: What the problem's goal still lacks at the end.
        solved: Whether every step is feasible and the goal holds.
        cost: `total-cost` after the feasible steps, or None if the domain has no action costs.
    """

    steps: list[Verdict]
    unmet: list[str]
    solved: bool
    cost: float | None = None


def _texts(name: str, texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError(f"{name} must be a list of texts, not one text")
    return list(texts)


def _state(inventory: Mapping[str, int] | None, nearby: Iterable[str], achieved: Iterable[str]) -> str:
    held = dict(counts("inventory", inventory or {}))
    return json.dumps({"inventory": held, "nearby": _texts("nearby", nearby), "achieved": _texts("achieved", achieved)})


class Domain:
    """A task's goals with their recipes. Make one with `load`, `from_toml` or `crafter`.

    A state is the items held, the stations that are near, and the goals achieved. A name that the domain lacks, like a
    file that cannot be used, is a `ValueError`.
    """

    def __init__(self, native: _native.Domain) -> None:
        if not isinstance(native, _native.Domain):
            raise TypeError("make a domain with Domain.load(path), Domain.from_toml(text) or Domain.crafter()")
        self._native = native

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Domain":
        """Reads a domain file, in TOML or JSON."""
        return cls(_native.Domain.load(path))

    @classmethod
    def from_toml(cls, text: str) -> "Domain":
        """Reads the text of a domain file."""
        return cls(_native.Domain.from_toml(text))

    @classmethod
    def crafter(cls) -> "Domain":
        """Crafter's 22 achievements."""
        return cls(_native.Domain.crafter())

    @property
    def goals(self) -> list[str]:
        """The goals' names, such as `collect_wood`."""
        return self._native.goals()

    def check(
        self,
        goal: str,
        inventory: Mapping[str, int] | None = None,
        nearby: Iterable[str] = (),
        achieved: Iterable[str] = (),
    ) -> Verdict:
        """Which goal a phrase means, and whether that is feasible in the state."""
        return self.check_plan([goal], inventory, nearby, achieved)[0]

    def check_plan(
        self,
        steps: Iterable[str],
        inventory: Mapping[str, int] | None = None,
        nearby: Iterable[str] = (),
        achieved: Iterable[str] = (),
    ) -> list[Verdict]:
        """A verdict for each step, which sees what the earlier ones left."""
        verdicts = self._native.check_plan(_texts("steps", steps), _state(inventory, nearby, achieved))
        return [Verdict(*verdict) for verdict in verdicts]

    def feasible(
        self, inventory: Mapping[str, int] | None = None, nearby: Iterable[str] = (), achieved: Iterable[str] = ()
    ) -> list[str]:
        """The goals that are feasible in the state, worded like "collect wood"."""
        return self._native.feasible(_state(inventory, nearby, achieved))

    def steps_to(
        self,
        goal: str,
        inventory: Mapping[str, int] | None = None,
        nearby: Iterable[str] = (),
        achieved: Iterable[str] = (),
    ) -> list[str]:
        """The steps that are missing between the state and `goal`."""
        return self._native.steps_to(goal, _state(inventory, nearby, achieved))


class Pddl:
    """A PDDL domain with one of its problems, read from their files."""

    def __init__(self, domain: str | os.PathLike[str], problem: str | os.PathLike[str]) -> None:
        self._native = _native.Pddl(domain, problem)

    def check_plan(self, steps: str | Iterable[str]) -> PlanVerdict:
        """Judges steps such as "(stack a b)" or "stack a on b", from the problem's initial state.

        `steps` is a planner's file or a model's reply, as one text or as its lines. Comments, code fences, markers and
        remarks get no verdict.
        """
        verdicts, unmet, solved, cost = self._native.check_plan([steps] if isinstance(steps, str) else list(steps))
        return PlanVerdict([Verdict(*verdict) for verdict in verdicts], unmet, solved, cost)
