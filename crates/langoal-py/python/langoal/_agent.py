"""Acting with a trained agent."""

import copy
import json
import os
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _scene, minigrid
from ._adapter import given_mask
from ._interface import Interface

Info = Mapping[str, Any]

NOT_STORED = ""
"""What a pickle holds in place of a URL that it may not store."""


@dataclass(frozen=True)
class Imagined:
    """One step inside the world model.

    Attributes:
        action: What the agent would do.
        observation: What it expects to see then: an array, or a dictionary of them by dotted name.
        reward: The reward that it expects, with any shaping that it was trained under.
        continues: The probability that the episode does not end here.
    """

    action: Any
    observation: Any
    reward: float
    continues: float


def _rows(batch: Any) -> list[Any]:
    """The observations of a list, or of a vector environment's arrays."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, row, strict=True)) for row in zip(*map(_rows, batch.values()), strict=True)]
    if isinstance(batch, tuple) and not all(isinstance(text, str) for text in batch):
        return list(zip(*map(_rows, batch), strict=True))
    return list(batch)


def _info_rows(infos: Sequence[Info] | Info | None, rows: int) -> list[Info]:
    """The infos of a list, or of a vector environment's dictionary, in which `_key` marks the rows with `key`."""
    if infos is not None and not isinstance(infos, Mapping):
        return list(infos)
    given = infos or {}
    used = {key: given[key] for name in ["scene", "deeds", "action_mask"] for key in [name, f"_{name}"] if key in given}
    return [_info_row(used, row) for row in range(rows)]


def _info_row(infos: Info, row: int) -> Info:
    """A vector environment turns each dictionary inside an info, such as a scene, into arrays too."""
    keys = [key for key in infos if not key.startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][row])]
    return {key: _info_row(infos[key], row) if isinstance(infos[key], Mapping) else infos[key][row] for key in keys}


def _stack(actions: list[Any]) -> Any:
    if isinstance(actions[0], dict):
        return {key: _stack([action[key] for action in actions]) for key in actions[0]}
    if isinstance(actions[0], tuple):
        return tuple(_stack(list(part)) for part in zip(*actions, strict=True))
    return np.array(actions)


class Agent:
    """A trained agent at play in one episode, or in a batch of them. A pickled or copied one has the same future.

    After `act_batch`, `goals`, `goal_state` and `values` are lists with an entry for each row.

    Args:
        folder: A run, a checkpoint or an exported agent. Without one, the trained Crafter agent that is built in,
            which reads frames with the built-in tiles.
        seed: The source of its random draws.
        guide: Sets a guided agent's goals while no order stands: a name or a function, as for `train`. It decides
            from the `scene` and the `deeds` in the `info` that `act` is given. An agent that has learned to read its
            scenes needs no `info`. Without a guide, an agent chooses its own goals.
        llm_model: A language model that reads the orders that the word rules cannot, such as "I am parched": a hub
            name, a folder or a GGUF file, or with `llm_url` that server's name for it.
        llm_url: An OpenAI-compatible server, which a copy asks too. A pickle holds no secret: an unpickled agent sends
            `OPENAI_API_KEY` only if `OPENAI_BASE_URL` names the server, and asks none if the URL had credentials.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        seed: int = 0,
        guide: str | _scene.Guide | None = None,
        llm_model: str | None = None,
        llm_url: str | None = None,
    ) -> None:
        if llm_url is not None and llm_model is None:
            raise ValueError("llm_url needs llm_model, the server's name for the model")
        if llm_url is not None and not llm_url.strip():
            raise ValueError("llm_url is empty: name a server, or leave it out for a local model")
        if llm_url is None and llm_model and os.path.exists(llm_model):
            llm_model = os.path.abspath(llm_model)
        self._guide = guide
        self._model = llm_model, llm_url
        self._is_unpickled = False
        self._load(None if folder is None else os.fsdecode(folder), seed)
        self._narrators: list[_scene.Narrator] = []
        self._is_batch = False

    def _load(self, source: str | bytes | None, seed: int) -> None:
        guide = self._guide
        self._native = _native.Agent(source, seed, guide if isinstance(guide, str) else _scene.batched(guide))
        model, url = self._model
        if model is not None and url != NOT_STORED:
            self._native.read_with(model, url, self._is_unpickled)
        spec = json.loads(self._native.spec)
        self._interface = Interface.of_spec(spec)
        self._deeds: list[str] = spec["deeds"]
        self._is_minigrid = [(cell["kind"], cell["attribute"]) for cell in spec.get("cells", ())] == minigrid.CELLS

    def __repr__(self) -> str:
        return f"<langoal.Agent: {self._native.setting}>"

    def __getstate__(self) -> tuple[Any, ...]:
        model, url = self._model
        if url and _native.url_without_secrets(url) != url:
            url = NOT_STORED
        return self._native.to_bytes(), self._guide, (model, url), self._narrators, self._is_batch

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        source, self._guide, self._model, self._narrators, self._is_batch = state
        self._is_unpickled = True
        self._load(source, 0)

    def __copy__(self) -> "Agent":
        """A copy stays in this process, so it keeps the whole URL."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _narrators=copy.deepcopy(self._narrators))
        twin._load(self._native.to_bytes(), 0)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "Agent":
        twin = memo[id(self)] = copy.copy(self)
        twin._guide = copy.deepcopy(self._guide, memo)
        if twin._guide is not self._guide:
            twin._load(self._native.to_bytes(), 0)
        return twin

    @property
    def reading(self) -> str:
        """How the environment's spaces are read, in one line."""
        return str(self._interface)

    def reset(self) -> None:
        """Forgets every episode and order. The next observation is the first of a new episode."""
        self._native.reset()
        self._narrators = []

    def follow(self, goal: str, *, row: int | None = None) -> None:
        """Orders a guided agent to pursue `goal`, in one `row` or in all, until the next order or the next episode.

        With a domain, the verifier reads the order: "drink some water" is understood, and "do not collect wood" is a
        `ValueError`. Without one it must be a deed, or a goal that was met in training. What the word rules cannot
        read goes to `llm_model`. An agent with scenes first does whatever is missing on the way to the goal.
        """
        try:
            self._native.follow(goal, row)
        except ValueError as error:
            if self._model[1] != NOT_STORED:
                raise
            raise ValueError(f"{error}; no model was asked, since the pickle of this agent holds no llm_url") from None

    @property
    def remaining(self) -> int | None:
        """How many more times the first row's order must happen, or None without one.

        It falls whenever the agent's world model sees the deed. An agent without one goes by `info["deeds"]`.
        """
        return self._native.remaining()

    def act(self, observation: Any, info: Info | None = None, *, greedy: bool = False) -> Any:
        """The action to take on seeing `observation`, which lies in the environment's action space.

        Args:
            info: The environment's, for its `action_mask`, `scene` and `deeds`. An agent that was trained under masks
                needs one: for an environment with a method, pass `{"action_mask": env.action_masks()}`.
            greedy: Whether to take the likeliest action, instead of drawing one.
        """
        [action] = self._act([observation], [{} if info is None else info], [False], greedy)
        self._is_batch = False
        return action

    def act_batch(
        self,
        observations: Any,
        infos: Sequence[Info] | Info | None = None,
        *,
        first: ArrayLike = False,
        greedy: bool = False,
    ) -> Any:
        """As `act`, for several episodes side by side. The actions are stacked as a vector environment takes them.

        Args:
            observations: A list, or what a vector environment gives. Their number can change only after `reset`.
            infos: Likewise.
            first: For each row, whether its observation begins a new episode.
        """
        try:
            rows = _rows(observations)
        except (TypeError, ValueError):
            raise TypeError(f"observations must hold one for each row, not {reprlib.repr(observations)}") from None
        info_rows = _info_rows(infos, len(rows))
        if not rows or len(info_rows) != len(rows) or np.shape(first) not in [(), (len(rows),)]:
            raise ValueError(f"a batch needs a row or more, and infos and first must have its {len(rows)} rows")
        actions = self._act(rows, info_rows, np.broadcast_to(first, len(rows)).astype(bool).tolist(), greedy)
        self._is_batch = True
        return _stack(actions)

    def _act(self, observations: list[Any], infos: list[Info], first: list[bool], greedy: bool) -> list[Any]:
        if self._is_minigrid and isinstance(observations[0], Mapping) and "image" in observations[0]:
            observations, infos = map(list, zip(*map(minigrid.read, observations), strict=True))
        reading = self._interface.reading
        actions = self._interface.actions
        fields = [reading.pack(reading.split(observation)) for observation in observations]
        if not all(isinstance(info, Mapping) for info in infos):
            raise TypeError(f"info must be the environment's dictionary, not {reprlib.repr(infos[0])}")
        masks = [actions.mask(given_mask(*pair)) for pair in zip(observations, infos, strict=True)]
        narrators = self._narrators or [_scene.Narrator(self._deeds) for _ in fields]
        if len(narrators) != len(fields):
            raise ValueError(f"the agent is playing {len(narrators)} episode(s), not {len(fields)}; call reset first")
        if not self._narrators:
            self._native.resize(len(fields))
        shown = []
        for row, info in enumerate(infos):
            is_told = "scene" in info or (callable(self._guide) and not self._native.reads_own_scenes)
            scene, deeds = narrators[row].tell(info, first[row]) if is_told or "deeds" in info else (None, [])
            shown.append((fields[row], scene if is_told else None, deeds, actions.allowed(masks[row])))
        taken = self._native.act(shown, first, greedy)
        self._narrators = narrators
        return [actions.take(action, mask) for action, mask in zip(taken, masks, strict=True)]

    def _per_row(self, values: list[Any]) -> Any:
        return values if self._is_batch else values[0]

    @property
    def goals(self) -> Any:
        """The goals in words that the last action was taken under, best first."""
        return self._per_row(self._native.goals())

    @property
    def goal_state(self) -> Any:
        """The manager's goal at the last action, decoded as an `Imagined.observation`. None without a manager."""
        states = self._native.goal_states()
        return self._per_row([self._interface.reading.unpack(state) for state in states]) if states else None

    @property
    def values(self) -> Any:
        """The discounted return that the critic expected at the last action, for each reward: `task` and others."""
        values = self._native.values()
        rows = range(max(len(self._narrators), 1))
        return self._per_row([{name: column[row] for name, column in values.items()} for row in rows])

    def imagine(self, steps: int = 16, *, row: int = 0) -> list[Imagined]:
        """Plays up to 1,024 steps inside the world model, from the last observation. The real episode is unchanged."""
        interface = self._interface
        return [
            Imagined(interface.actions.take(action, None), interface.reading.unpack(fields), reward, continues)
            for action, fields, reward, continues in self._native.imagine(row, steps)
        ]
