"""Many games with Gymnasium's vector interface, stepped on threads."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _game, _native, _rules
from ._arguments import Size
from ._game import Info, Kind, RenderMode
from ._rules import Rules
from ._screen import Textures

Mask = NDArray[np.bool_]

_MAX_ENVS = 65_536
# Of tiles, and of pixels, over all games: what the most games take at the default sizes. Rust aborts the process
# when an allocation fails, so a mistyped size must be stopped here.
_MAX_TOTAL = _MAX_ENVS * 64 * 64


class VectorEnv(gymnasium.vector.VectorEnv[Any, ArrayLike, NDArray[Any]]):
    """Games that step together on threads, with the GIL released.

    It returns what a `SyncVectorEnv` of `GymnasiumEnv`s does, whatever the number of threads. Every call returns new
    arrays. A pickled or deep-copied environment has the same future.

    Args:
        num_envs: From 1 to 65,536.
        num_threads: By default one for each core that the process may use, and at most `num_envs`.
        autoreset_mode: An `AutoresetMode` or its value. With `"NextStep"`, the step after an end ignores its action
            and returns the first observation. With `"SameStep"`, the last step does, and `info` has `final_obs` and
            `final_info`. With `"Disabled"`, call `reset(options={"reset_mask": ended})`.
        observation, area, view, size, reward, length, textures, render_mode, render_size, rules: As for `GymnasiumEnv`.
        max_episode_steps, disable_env_checker: As for `gymnasium.make`. There is no checker to disable.
    """

    metadata = {
        "render_modes": list(_game.RENDER_MODES),
        "render_fps": _game.RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    _constants: _rules.Constants | None = None
    _max_episode_steps: int | None = None

    def __init__(
        self,
        num_envs: SupportsIndex = 1,
        *,
        num_threads: SupportsIndex | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        observation: Kind = "pixels",
        area: Size = (64, 64),
        view: Size = (9, 9),
        size: Size = (64, 64),
        reward: bool = True,
        length: SupportsIndex | None = 10000,
        textures: Textures = None,
        render_mode: RenderMode | None = None,
        render_size: Size | None = None,
        rules: Rules = None,
        max_episode_steps: SupportsIndex | None = None,
        disable_env_checker: bool | None = None,
    ) -> None:
        self.num_envs = _arguments.integer("num_envs", num_envs, 1, _MAX_ENVS)
        threads = _native.cores() if num_threads is None else _arguments.integer("num_threads", num_threads, 1, 1024)
        self.num_threads = min(threads, self.num_envs)
        if not isinstance(autoreset_mode, AutoresetMode):
            _arguments.choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode

        game, self._screen = _game.new_game(area, view, size, length, textures, observation)
        # For `gymnasium.make`, -1 is no limit.
        if max_episode_steps is not None and max_episode_steps != -1:
            self._max_episode_steps = _arguments.integer("max_episode_steps", max_episode_steps, 1, 2**32 - 1)
            length = min(self._max_episode_steps, game.length() or self._max_episode_steps)
            game, _ = _game.new_game(area, view, size, length, self._screen.textures, observation)
        self._constants = _rules.give(game, rules)
        for name, each in {"area": game.semantic().size, "size": math.prod(self._screen.size)}.items():
            _arguments.integer(f"num_envs × the width × the height of {name}", self.num_envs * each, 1, _MAX_TOTAL)
        self._render_screen = _game.render_screen(render_mode, render_size, self._screen)
        self._kind = observation
        self._reward = bool(reward)
        self._batch: _native.Batch | None = _native.Batch([game] * self.num_envs, self.num_threads)
        self._started = False
        self._ended: Mask = np.zeros(self.num_envs, np.bool_)

        self.single_observation_space = _game.observation_space(observation, game, self._screen)
        self.single_action_space = gymnasium.spaces.Discrete(_arguments.ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def textures(self) -> str:
        """The tiles in use: `"crafter"`, `"built-in"` or a folder's absolute path."""
        return self._screen.textures

    def reset(
        self,
        *,
        seed: SupportsIndex | Sequence[SupportsIndex | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, Info]:
        """Starts an episode in every game, or in those of `options["reset_mask"]`.

        An integer seed gives game `i` the seed `seed + i`. A game without one starts its next episode; at the first
        reset it draws a seed from `np_random`.
        """
        batch = self._open_batch()
        _arguments.options(options, ["reset_mask"])
        if self._constants:
            self._constants.apply(batch)
        seeds = _arguments.seeds(seed, self.num_envs)
        mask = np.ones(self.num_envs, np.bool_)
        if options and "reset_mask" in options:
            mask = _arguments.reset_mask(options["reset_mask"], self.num_envs)
        if not self._started and not mask.all():
            raise ResetNeeded("the first reset() must reset every game, so it takes no reset_mask")
        super().reset(seed=seeds[0])
        if not self._started:
            seeds = [int(self.np_random.integers(2**63)) if each is None else each for each in seeds]
        batch.reset(mask.tolist(), seeds)
        self._started = True
        self._ended &= ~mask
        observations = self._observations(batch, batch.observe(self._renderer))
        return observations, _infos(batch, np.zeros(self.num_envs), self._ended, mask)

    def step(self, actions: ArrayLike) -> tuple[Any, NDArray[np.float64], Mask, Mask, Info]:
        """Plays an action from 0 to 16 in each game. After an error, no game has moved."""
        batch = self._open_batch()
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        if self.autoreset_mode is AutoresetMode.DISABLED and self._ended.any():
            ended = np.flatnonzero(self._ended).tolist()
            raise ResetNeeded(f'games {ended} have ended: call reset(options={{"reset_mask": ...}}) for them')
        if self._constants:
            self._constants.apply(batch)
        array, rewards, terminated, truncated = batch.step(_arguments.actions(actions, self.num_envs), self._renderer)
        if self._max_episode_steps:
            # Gymnasium's `TimeLimit` also truncates a last step that terminates.
            truncated |= batch.steps() >= self._max_episode_steps
        observations = self._observations(batch, array)
        self._ended = terminated | truncated
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            observations, infos = self._reset_ended(batch, observations, rewards, terminated)
        else:
            infos = _infos(batch, rewards, terminated)
        return observations, rewards if self._reward else np.zeros_like(rewards), terminated, truncated, infos

    def render(self) -> tuple[Any, ...] | None:
        """Each game's frame or text, as `render_mode` says."""
        if self.render_mode is None:
            return None
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        games = map(self._open_batch().game, range(self.num_envs))
        return tuple(_game.render(self.render_mode, game, self._render_screen) for game in games)

    def close_extras(self, **kwargs: Any) -> None:
        """Frees the games and ends the threads."""
        self._batch = None

    def _open_batch(self) -> _native.Batch:
        if self._batch is None:
            raise ClosedEnvironmentError("the environment has been closed")
        return self._batch

    @property
    def _renderer(self) -> _native.Renderer | None:
        return self._screen.renderer if self._kind == "pixels" else None

    def _observations(self, batch: _native.Batch, array: NDArray[np.uint8]) -> Any:
        return tuple(batch.describe()) if self._kind == "text" else array

    def _reset_ended(
        self, batch: _native.Batch, observations: Any, rewards: NDArray[np.float64], terminated: Mask
    ) -> tuple[Any, Info]:
        """Same-step autoreset: the ended games' last observation and `info` move to `final_obs` and `final_info`."""
        ended = self._ended
        final_info = _infos(batch, rewards, terminated, ended)
        batch.reset(ended.tolist(), [None] * self.num_envs)
        self._ended = np.zeros_like(ended)

        is_text = self._kind == "text"
        rows = list(observations) if is_text else observations
        final_obs = np.full(self.num_envs, None, dtype=object)
        for index in np.flatnonzero(ended).tolist():
            final_obs[index] = rows[index] if is_text else rows[index].copy()
            rows[index] = _game.observe(self._kind, batch.game(index), self._screen)

        infos = _infos(batch, np.where(ended, 0.0, rewards), self._ended)
        infos.update(final_obs=final_obs, _final_obs=ended, final_info=final_info, _final_info=ended.copy())
        return tuple(rows) if is_text else rows, infos


def _infos(batch: _native.Batch, rewards: NDArray[np.float64], terminated: Mask, mask: Mask | None = None) -> Info:
    """The games' `info` as a dictionary of arrays. Games outside `mask` have zeros."""
    inventory = batch.inventory()
    achievements = batch.achievements()
    arrays: dict[str, NDArray[Any]] = {
        "discount": 1.0 - terminated,
        "semantic": batch.semantic(),
        "player_pos": batch.position(),
        "reward": rewards.copy(),
    }
    if mask is None:
        mask = np.ones(len(terminated), np.bool_)
    else:
        for array in [inventory.T, achievements.T, *arrays.values()]:
            array[~mask] = 0
    counts = {
        "inventory": _with_masks(_game.ITEMS, inventory, mask),
        "achievements": _with_masks(_game.ACHIEVEMENTS, achievements, mask),
    }
    return _with_masks((*counts, *arrays), [*counts.values(), *arrays.values()], mask)


def _with_masks(keys: tuple[str, ...], values: Iterable[Any], mask: Mask) -> Info:
    """Gymnasium pairs each `key` with a `_key`, which says for which games it holds a value."""
    infos = dict(zip(keys, values, strict=False))
    infos.update(zip(_mask_keys(keys), mask[None].repeat(len(keys), axis=0), strict=False))
    return infos


@functools.cache
def _mask_keys(keys: tuple[str, ...]) -> list[str]:
    return [f"_{key}" for key in keys]
