"""Where an environment's rules come from: its `rules` argument, or else the module `constants`."""

import copy
import json
import operator
import os
import reprlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _native, constants

Rules = str | os.PathLike[str] | Mapping[str, Any] | None
"""A YAML file in the layout of the reference's `data.yaml`, its content as a mapping, or None for `constants`."""

_SECTIONS = ("actions", "materials", "walkable", "items", "collect", "place", "make", "achievements")
_sections = operator.attrgetter(*_SECTIONS)
_USUAL = copy.deepcopy(_sections(constants))


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"rules hold only mappings, lists, names and numbers, not {reprlib.repr(value)}")


def _set(game: _native.Game | _native.Batch, rules: Rules) -> None:
    if isinstance(rules, Mapping):
        table, warning = _native.parse_rules(json.dumps(rules, default=_plain))
    elif isinstance(rules, str | os.PathLike):
        table, warning = _native.load_rules(os.path.expanduser(rules))
    else:
        raise TypeError(f"rules must be a file or a mapping, not {reprlib.repr(rules)}")
    if warning:
        warnings.warn(warning, stacklevel=5)
    game.set_rules(table)


class Constants:
    """Passes edits of `constants` on to a game, as the reference reads that module at every step."""

    def __init__(self, seen: tuple[Any, ...] | None = None) -> None:
        self._seen = copy.deepcopy(_sections(constants)) if seen is None else seen

    def apply(self, game: _native.Game | _native.Batch) -> None:
        sections = _sections(constants)
        if sections != self._seen:
            try:
                _set(game, dict(zip(_SECTIONS, sections, strict=True)))
            except ValueError as error:
                raise ValueError(f"crafter_env.constants has been edited, and the game {error}") from None
            self._seen = copy.deepcopy(sections)

    def __reduce__(self) -> tuple[Callable[[], "Constants"], tuple[()]]:
        """A pickled game holds its rules, so it follows only the edits that come after it is loaded."""
        return Constants, ()

    def __deepcopy__(self, memo: object) -> "Constants":
        return Constants(self._seen)


def give(game: _native.Game, rules: Rules) -> Constants | None:
    """Gives a new game its rules. Returns what keeps them up to date, if they come from `constants`."""
    if rules is not None:
        _set(game, rules)
        return None
    source = Constants(_USUAL)
    source.apply(game)
    return source
