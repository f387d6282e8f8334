"""One game with Gymnasium's interface."""

from typing import Any, SupportsIndex

import gymnasium
from gymnasium.error import ResetNeeded

from . import _arguments, _game, _rules
from ._arguments import Size
from ._game import Info, Kind, RenderMode
from ._rules import Rules
from ._screen import Textures


class GymnasiumEnv(gymnasium.Env[Any, SupportsIndex]):
    """Crafter for Gymnasium. Death terminates an episode, and the time limit truncates it.

    `reset(seed=s)` starts the first episode of `Env(seed=s)`, and each `reset()` after it the next. `info` is that
    of `Env`, after a reset too. A pickled or deep-copied environment has the same future.

    Args:
        observation: `"pixels"`, `"symbolic"` (the cells in view, the inventory, facing, asleep and daylight, as
            bytes) or `"text"` (five lines of English).
        area, view, size, reward, length, textures, rules: As for `Env`.
        render_mode: `"rgb_array"` for a frame, or `"ansi"` for the text.
        render_size: The size of rendered frames, if not `size`. Unlike `size`, it does not change the game.
    """

    metadata = {"render_modes": list(_game.RENDER_MODES), "render_fps": _game.RENDER_FPS}
    _constants: _rules.Constants | None = None

    def __init__(
        self,
        *,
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
    ) -> None:
        self._game, self._screen = _game.new_game(area, view, size, length, textures, observation)
        self._constants = _rules.give(self._game, rules)
        self._render_screen = _game.render_screen(render_mode, render_size, self._screen)
        self._kind = observation
        self._reward = bool(reward)
        self._started = False
        self.render_mode = render_mode
        self.observation_space = _game.observation_space(observation, self._game, self._screen)
        self.action_space = gymnasium.spaces.Discrete(_arguments.ACTIONS)

    @property
    def textures(self) -> str:
        """The tiles in use: `"crafter"`, `"built-in"` or a folder's absolute path."""
        return self._screen.textures

    def reset(self, *, seed: SupportsIndex | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Starts an episode. A first reset without a seed draws one from `np_random`. Any option is an error."""
        _arguments.options(options, [])
        if self._constants:
            self._constants.apply(self._game)
        game_seed = None if seed is None else _arguments.seed(seed)
        super().reset(seed=game_seed)
        if game_seed is None and not self._started:
            game_seed = int(self.np_random.integers(2**63))
        self._game.reset(game_seed)
        self._started = True
        return _game.observe(self._kind, self._game, self._screen), _game.info(self._game, 0.0, False)

    def step(self, action: SupportsIndex) -> tuple[Any, float, bool, bool, Info]:
        """Plays an action from 0 to 16. Returns the observation, the reward, terminated, truncated and `info`."""
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        if self._constants:
            self._constants.apply(self._game)
        reward, terminated, truncated = self._game.step(_arguments.action(action))
        observation = _game.observe(self._kind, self._game, self._screen)
        info = _game.info(self._game, reward, terminated)
        return observation, reward if self._reward else 0.0, terminated, truncated, info

    def render(self) -> Any:
        """The frame or the text, as `render_mode` says. This never changes what happens next."""
        if self.render_mode is None:
            return None
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        return _game.render(self.render_mode, self._game, self._render_screen)
