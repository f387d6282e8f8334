"""The reference game (`pip install crafter==1.8.3`), made repeatable, and a scripted player for it."""

import collections
import contextlib
import pathlib
import random
import zlib
from collections.abc import Collection, Iterator
from typing import Any

import crafter  # type: ignore[import-untyped]
import numpy as np
from ruamel.yaml import YAML

ASSETS = pathlib.Path(crafter.__file__).parent / "assets"
ACTIONS: list[str] = crafter.constants.actions
CELLS: list[str] = ["outside", *crafter.constants.materials, "player", "cow", "zombie", "skeleton", "arrow", "plant"]
MOVES = {"move_left": (-1, 0), "move_right": (1, 0), "move_up": (0, -1), "move_down": (0, 1)}


def read_table(path: pathlib.Path) -> dict[str, Any]:
    table: dict[str, Any] = YAML(typ="safe", pure=True).load(path)
    return table


def usual_table() -> dict[str, Any]:
    return read_table(ASSETS.parent / "data.yaml")


@contextlib.contextmanager
def rules(table: dict[str, Any]) -> Iterator[None]:
    """Has the reference play as if `table` were its `data.yaml`."""
    before = {name: getattr(crafter.constants, name) for name in table}
    vars(crafter.constants).update(table)
    try:
        yield
    finally:
        vars(crafter.constants).update(before)


class Reference(crafter.Env):  # type: ignore[misc]
    """Despawns in order of creation. The package uses a set that is ordered by memory address."""

    def _balance_chunk(self, chunk: tuple[int, ...], objs: Collection[Any]) -> None:
        super()._balance_chunk(chunk, sorted(objs, key=lambda obj: self._world._obj_map[tuple(obj.pos)]))

    def reset_to(self, episode: int) -> Any:
        self._episode = episode - 1
        return self.reset()

    def state_crc32(self) -> int:
        counts = [*self._player.inventory.values(), *(min(n, 255) for n in self._player.achievements.values())]
        return zlib.crc32(np.asarray(self._sem_view(), np.uint8).tobytes() + bytes(counts))


class Forager:
    """Works up the tool tree with the whole map in sight, to reach the rules that random play never does."""

    def __init__(self, env: Reference, rng: random.Random) -> None:
        self.env = env
        self.rng = rng
        # Each player has its own pastime, so that together they cover fights, farming and lava.
        self.pastime = rng.choice(["diamond", "diamond", "skeleton", "zombie", "farm", "farm", "lava"])

    def act(self) -> str:
        if self.rng.random() < 0.05:
            return self.rng.choice(ACTIONS)
        planned = self.survive() or self.farm() or self.craft() or self.approach({self.pastime})
        return planned or self.rng.choice(ACTIONS)

    def survive(self) -> str | None:
        have = self.env._player.inventory
        return (
            self.approach({"zombie"}, reach=2)
            or (self.approach({"water"}) if have["drink"] < 4 else None)
            or self.approach({"water"} if have["drink"] < 9 else set(), reach=1)
            or (self.approach({"cow"}) if have["food"] < 4 else None)
            or ("sleep" if have["energy"] < 3 else None)
        )

    def farm(self) -> str | None:
        if self.pastime != "farm":
            return None
        plants = [obj for obj in self.env._world.objects if isinstance(obj, crafter.objects.Plant)]
        if any(plant.ripe for plant in plants):
            return self.approach({"ripe"})
        if len(plants) < 3 and self.env._step < 100:
            return self.rng.choice(["place_plant", "do", "do", "do", *MOVES])
        return None

    def craft(self) -> str | None:
        player = self.env._player
        tools = ["wood_pickaxe", "wood_sword", "stone_pickaxe", "stone_sword", "iron_pickaxe", "iron_sword"]
        tool = next((tool for tool in tools if not player.inventory[tool]), None)
        if tool is None:
            return None
        recipe = crafter.constants.make[tool]
        stations = [name for name in recipe["nearby"] if name not in self.env._world.nearby(player.pos, 1)[0]]
        cost = collections.Counter(recipe["uses"])
        for station in stations:
            cost.update(crafter.constants.place.get(station, {}).get("uses", {}))
        lacking = {item for item, count in cost.items() if player.inventory[item] < count}
        if lacking:
            if "sapling" in lacking and self.env._world[player.pos + player.facing][0] == "grass":
                return "do"
            return self.approach(
                {name for name, rule in crafter.constants.collect.items() if lacking & {*rule["receive"]}}
            )
        if not stations:
            return f"make_{tool}"
        if stations[0] not in crafter.constants.place:
            return self.approach({stations[0]})
        ground, occupant = self.env._world[player.pos + player.facing]
        if ground in crafter.constants.walkable and not occupant:
            return f"place_{stations[0]}"
        return self.rng.choice([*MOVES, "do"])

    def approach(self, wanted: set[str], reach: int = 60) -> str | None:
        """The first action on the shortest way to a wanted cell, digging where the tools allow."""
        player = self.env._player
        cells = self.env._sem_view().tolist()
        ripe = {tuple(obj.pos) for obj in self.env._world.objects if getattr(obj, "ripe", False)}
        minable = ["stone", "coal"] if player.inventory["wood_pickaxe"] else []
        passable = {*crafter.constants.walkable, "tree", *minable}
        start = (int(player.pos[0]), int(player.pos[1]))
        queue = collections.deque([(start, "", 0)])
        seen = {start}
        while queue and queue[0][2] < reach:
            (x, y), first, depth = queue.popleft()
            for move, (dx, dy) in MOVES.items():
                pos = (x + dx, y + dy)
                if pos in seen or not (0 <= pos[0] < len(cells) and 0 <= pos[1] < len(cells[0])):
                    continue
                seen.add(pos)
                cell = "ripe" if pos in ripe else CELLS[cells[pos[0]][pos[1]]]
                if cell in wanted:
                    return self.advance(first or move)
                if cell in passable:
                    queue.append((pos, first or move, depth + 1))
        return None

    def advance(self, move: str) -> str:
        player = self.env._player
        blocked = not player.is_free(player.pos + MOVES[move])
        return "do" if blocked and tuple(player.facing) == MOVES[move] else move
