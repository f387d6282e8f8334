"""The game's names and rules, equal to those in `crafter.constants`.

As there, an edit of `items`, `collect`, `place` or `make` applies from the next step of every environment, unless that
was given `rules`. The other lists that the reference has cannot be changed, and an edit of one is an error.
"""

from typing import Any

from . import _native

_tables = _native.tables()

actions: list[str] = _tables["actions"]
"""The 17 actions, by index."""

achievements: list[str] = _tables["achievements"]
"""The 22 achievements."""

items: dict[str, dict[str, int]] = _tables["items"]
"""The 16 inventory slots, each with its `max` and `initial` count."""

materials: list[str] = _tables["materials"]
"""What a tile can be made of."""

walkable: list[str] = _tables["walkable"]
"""The materials that can be stood on safely."""

collect: dict[str, dict[str, Any]] = _tables["collect"]
"""What `do` takes from each material."""

place: dict[str, dict[str, Any]] = _tables["place"]
"""What each thing costs to place, and where it can go."""

make: dict[str, dict[str, Any]] = _tables["make"]
"""The recipe of each tool."""

cells: list[str] = _tables["cells"]
"""The values of `info["semantic"]` and of the symbolic observation's cells, by index. Not in `crafter`."""

directions: list[str] = _tables["directions"]
"""The ways that the player can face in the symbolic observation, by index. Not in `crafter`."""
