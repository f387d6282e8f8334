"""A Gymnasium environment as the trainer drives it."""

import functools
import json
import reprlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from . import _choose, minigrid
from ._actions import Actions, tree_of
from ._functions import Step, snapshot
from ._identity import Env, make_with_arguments, task_name
from ._interface import Interface
from ._scene import SUCCESS, Narrator
from ._spaces import WHOLE

Shown = tuple[list[NDArray[Any]], str | None, list[int], list[bool] | None]
"""The observation's fields, the scene as JSON, the deeds' indices, and which actions are allowed."""
Result = tuple[Any, float, bool, bool, Mapping[str, Any]]

MASK = "action_mask"
SAMPLED_EPISODES = 8
SAMPLED_STEPS = 32


def _attribute(env: Env, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else ()


def given_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    return info.get(MASK, observation.get(MASK) if isinstance(observation, Mapping) else None)


class Checked:
    """An environment whose results are checked, with the latest action mask."""

    def __init__(self, env: Env, actions: Actions, reads_masks: bool = True) -> None:
        self.env = env
        self.mask: NDArray[np.bool_] | None = None
        self.user: object = None
        """The adapter whose episode it is in."""
        self._actions = actions
        self._reads_masks = reads_masks
        self._masks = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None

    def reset(self, seed: int) -> Result:
        result = self.env.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(f"reset must return (observation, info), not {reprlib.repr(result)}")
        return self._checked("reset", result[0], 0.0, False, False, result[1])

    def step(self, action: Any) -> Result:
        result = self.env.step(action)
        if not isinstance(result, tuple | list) or len(result) != 5:
            is_old = isinstance(result, tuple | list) and len(result) == 4
            found = "four values, as in the old Gym; split `done` in two" if is_old else reprlib.repr(result)
            raise TypeError(f"step must return (observation, reward, terminated, truncated, info), not {found}")
        return self._checked("step", *result)

    def _checked(self, method: str, observation: Any, reward: Any, ended: Any, cut: Any, info: Any) -> Result:
        info = {} if info is None else info
        if not isinstance(info, Mapping):
            raise TypeError(f"the info from {method} must be a dictionary, not {reprlib.repr(info)}")
        try:
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
            result = observation, reward, bool(ended), bool(cut), info
        except (TypeError, ValueError):
            found = reprlib.repr((reward, ended, cut))
            raise TypeError(f"reward, terminated and truncated must be one number and two flags, not {found}") from None
        if self._reads_masks:
            self.mask = self._actions.mask(self._masks() if callable(self._masks) else given_mask(observation, info))
        return result


def _sampler(env: Checked, actions: Actions) -> _choose.Samples:
    """Samples of `env`, which is played only when they are first asked for."""
    blank = _choose.blank(env.env.observation_space)

    @functools.cache
    def observations(in_play: bool) -> list[dict[str, Any]]:
        rng = np.random.default_rng(0)
        seen = []
        for seed in range(SAMPLED_EPISODES):
            observation, _, terminated, truncated, _ = env.reset(seed)
            for step in range(SAMPLED_STEPS if in_play else 1):
                if step:
                    observation, _, terminated, truncated, _ = env.step(actions.sample(rng, env.mask))
                # An environment may write its next observation into the same array.
                values = blank.split(observation).items()
                seen.append({name: x.copy() if isinstance(x, np.ndarray) else x for name, x in values})
                if terminated or truncated:
                    break
        return seen

    def samples(name: str, in_play: bool) -> list[Any]:
        if any(name not in values for values in observations(in_play)):
            raise ValueError(f"the observation lacks `{name}`, which its space has")
        return [values[name] for values in observations(in_play)]

    return samples


def _reports_success(env: Checked, actions: Actions) -> bool:
    """Whether the start of an episode has `info["is_success"]`, and no deeds."""
    rng = np.random.default_rng(0)
    _, _, terminated, truncated, info = env.reset(SAMPLED_EPISODES)
    for _ in range(SAMPLED_STEPS):
        if "is_success" in info or terminated or truncated:
            break
        _, _, terminated, truncated, info = env.step(actions.sample(rng, env.mask))
    return "is_success" in info and "deeds" not in info


class Adapters:
    """Makes the adapters of one run, and closes their environments."""

    interface: Interface
    steps: dict[int, Step] | None = None
    """If it is set, this holds the latest step of each episode under way, by its seed."""

    def __init__(
        self, env: str | Callable[[], Env], deeds: Sequence[str], renders: bool = False, is_guided: bool = False
    ) -> None:
        if not isinstance(env, str) and not callable(env):
            raise TypeError(f'env must be "crafter", an id or a function that makes one, not {reprlib.repr(env)}')
        self._id = env.rpartition(":")[2] if isinstance(env, str) else None
        self._make = functools.partial(gymnasium.make, env) if isinstance(env, str) else env
        if isinstance(env, str) and env.startswith(minigrid.PREFIX):
            self._id = env
            self._make = functools.partial(minigrid.make, env)
        self._renders = renders
        self._envs: list[Env] = []
        self._latest: Checked | None = None
        self._deeds = deeds
        self._first, self.arguments = make_with_arguments(self._env)
        if is_guided and not deeds:
            self._name_cells()

    def _name_cells(self) -> None:
        """Puts the adapter around a MiniGrid level that has none."""
        if minigrid.is_level(self._first) and not self.has_cells:
            make = self._make
            self._make = lambda: minigrid.MiniGrid(make())
            self._first = self._envs[0] = minigrid.MiniGrid(self._first)

    @property
    def parts(self) -> list[str]:
        return list(getattr(self._first.observation_space, "spaces", {}))

    @property
    def has_cells(self) -> bool:
        return bool(_attribute(self._first, "grid_cells"))

    @property
    def deeds(self) -> list[str]:
        """In the spelling that results and logs use. An environment with named cells brings its own."""
        deeds = self._deeds or (_attribute(self._first, "deeds") if self.has_cells else None) or []
        return [deed.strip().lower().replace(" ", "_") for deed in deeds]

    def _env(self) -> Env:
        env = self._make()
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"env must make a gymnasium.Env, not {reprlib.repr(env)}")
        if any(env.unwrapped is other.unwrapped for other in self._envs):
            raise ValueError("env must make a new environment each time, unless the setting train.envs is 1")
        self._envs.append(env)
        return env

    def describe(self, stored: dict[str, Any] | None, read: str | Mapping[str, str] | None = None) -> tuple[str, str]:
        """The task's name, and its spec as JSON. The `stored` spec of a run that has begun says how it is read."""
        if stored and stored.get("cells"):
            self._name_cells()
        env = self._first
        stated = {WHOLE: read} if isinstance(read, str) else dict(read or {})
        actions = Actions(tree_of(env.action_space, env))
        if stored is None:
            reading = _choose.choose(env.observation_space, stated, _sampler(Checked(env, actions), actions))
            self.interface = Interface(reading, actions, stated, self._id)
            spec = self.interface.spec()
            if not self.deeds and _reports_success(Checked(env, actions), actions):
                self._deeds = [SUCCESS]
        else:
            if not self.deeds and stored["deeds"] == [SUCCESS]:
                self._deeds = [SUCCESS]
            self.interface = Interface.of_spec(stored)
            if read is not None and stated != self.interface.stated:
                raise ValueError(f"a run that has begun cannot change read: it {self.interface}")
            # The trainer refuses a spec that differs from the run's, and names the task if that differs too.
            fits = _choose.fits(self.interface.reading, env.observation_space)
            fits &= not self.interface.version or actions.tree == self.interface.actions.tree
            self.interface.actions = actions
            spec = stored | actions.spec() | ({} if fits else {"interface": "of other spaces"})
        names = _attribute(env, "action_names")
        if self.has_cells:
            spec["cells"] = [
                {"kind": kind, "attribute": attribute} for kind, attribute in _attribute(env, "grid_cells")
            ]
        if eye := _attribute(env, "grid_eye"):
            spec["conventions"] = {"eye": [int(at) for at in eye]}
        spec |= {"deeds": self.deeds, "action_names": [str(name) for name in names], "movement": False}
        return task_name(env), json.dumps(spec)

    def __call__(self, is_single: bool) -> "Adapter":
        """An environment may exist only once. So if one is played at a time, all adapters share the first."""
        if self._latest is None or not is_single:
            env = self._first if is_single else self._env()
            self._prepare_rendering(env)
            self._latest = Checked(env, self.interface.actions, reads_masks=self.interface.version > 0)
        close = (lambda: None) if is_single else functools.partial(self._close, self._latest.env)
        return Adapter(self._latest, self.interface, self.deeds, self.steps, close)

    def _prepare_rendering(self, env: Env) -> None:
        if self._renders and env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = "rgb_array"
        if self._renders and env.render_mode != "rgb_array":
            warnings.warn('the environment has no render_mode "rgb_array", so its observations are drawn', stacklevel=1)

    def _close(self, env: Env) -> None:
        self._envs = [other for other in self._envs if other is not env]
        env.close()  # type: ignore[no-untyped-call,unused-ignore]

    def close(self) -> None:
        while self._envs:
            self._close(self._envs[-1])


class Adapter:
    """One environment, with the deeds of its episode."""

    def __init__(
        self,
        env: Checked,
        interface: Interface,
        deeds: list[str],
        steps: dict[int, Step] | None,
        close: Callable[[], None],
    ) -> None:
        self._env = env
        self._steps = steps
        self.close = close
        self._shown: tuple[Any, Mapping[str, Any]] = None, {}
        self._interface = interface
        self._narrator = Narrator(deeds)
        self._seed = -1
        self._actions: list[int | list[float]] = []

    def reset(self, seed: int) -> tuple[Shown, float, bool, bool]:
        self._env.user = self
        result = self._env.reset(self._interface.seed(seed))
        if self._steps is not None:
            self._steps.pop(self._seed, None)
            self._shown = snapshot((result[0], result[4]))
        self._seed = seed
        self._actions = []
        return self._show(result, is_first=True)

    def step(self, action: int | list[float]) -> tuple[Shown, float, bool, bool]:
        if self._env.user is not self:
            # An evaluation has had the environment meanwhile, so the episode is played again up to here.
            actions = self._actions
            self.reset(self._seed)
            for earlier in actions:
                shown, _, terminated, truncated = self.step(earlier)
                if terminated or truncated:
                    return shown, 0.0, False, True
        self._actions.append(action)
        taken = self._interface.actions.take(action, self._env.mask)
        result = self._env.step(taken)
        if self._steps is not None:
            observation, reward, terminated, truncated, info = result
            before, self._shown = self._shown, (snapshot(observation), snapshot(info))
            self._steps[self._seed] = Step(*before, taken, reward, terminated, truncated, *self._shown, self._seed)
        return self._show(result, is_first=False)

    def _show(self, result: Result, is_first: bool) -> tuple[Shown, float, bool, bool]:
        observation, reward, terminated, truncated, info = result
        reading = self._interface.reading
        scene, deeds = self._narrator.tell(info, is_first, terminated or truncated)
        shown = reading.pack(reading.split(observation)), scene, deeds, self._interface.actions.allowed(self._env.mask)
        return shown, reward, terminated, truncated

    def render(self) -> NDArray[np.uint8] | None:
        env = self._env.env
        if env.render_mode != "rgb_array":
            return None
        picture = np.atleast_3d(np.asarray(env.render()))
        if picture.ndim != 3 or picture.dtype.kind not in "iuf" or picture.shape[2] not in (1, 3, 4):
            raise TypeError(f"render must return an RGB image, not an array of {picture.dtype} {picture.shape}")
        if picture.dtype.kind == "f" and picture.max() <= 1:
            picture = 255 * picture
        return np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3)).clip(0, 255).astype(np.uint8)
