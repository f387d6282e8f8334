"""A Gymnasium environment as the trainer drives it."""

import json
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from . import _native, _scene, _spaces

Env = gymnasium.Env[Any, Any]
Shown = tuple[list[NDArray[Any]], str | None, float, bool, bool, list[int]]
"""The observation's fields, the scene as JSON, the reward, `terminated`, `truncated` and the deeds' indices."""


def _task_name(env: Env) -> str:
    """The environment's id or class, inside the wrappers that change its observations, actions or rewards."""
    if not isinstance(env, gymnasium.Wrapper):
        return env.spec.id if env.spec else type(env).__name__
    inner = _task_name(env.env)
    changes = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper, gymnasium.RewardWrapper)
    return f"{type(env).__name__}({inner})" if isinstance(env, changes) else inner


class Adapters:
    """Makes the adapters of one run, and closes their environments."""

    def __init__(self, make: Callable[[], Env], deeds: Sequence[str]) -> None:
        self._make = make
        self._envs: list[Env] = []
        # The spelling that results and logs use.
        self.deeds = [deed.strip().lower().replace(" ", "_") for deed in deeds]

    def _env(self) -> Env:
        env = self._make()
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"env must make a gymnasium.Env, not {reprlib.repr(env)}")
        if any(env is other for other in self._envs):
            raise ValueError("env must make a new environment each time, since several are played side by side")
        self._envs.append(env)
        return env

    def describe(self) -> tuple[str, str]:
        """The task's name, and its spec as JSON."""
        env = self._env()
        names = env.get_wrapper_attr("action_names") if env.has_wrapper_attr("action_names") else []
        spec = {
            "space": {"fields": _spaces.fields(env.observation_space)},
            "deeds": self.deeds,
            "action_names": [str(name) for name in names],
            "movement": False,
        }
        return _task_name(env), json.dumps(spec | _spaces.actions(env.action_space))

    def __call__(self) -> "Adapter":
        return Adapter(self._env(), self.deeds)

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()  # type: ignore[no-untyped-call,unused-ignore]


class Adapter:
    """One environment, with the deeds of its episode."""

    def __init__(self, env: Env, deeds: list[str]) -> None:
        self._env = env
        self._fields = _spaces.fields(env.observation_space)
        self._actions = env.action_space
        self._deeds = [_native.name(deed) for deed in deeds]
        self._done: set[int] = set()

    def reset(self, seed: int) -> Shown:
        self._done.clear()
        result = self._env.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(f"reset must return (observation, info), not {reprlib.repr(result)}")
        observation, info = result
        return _spaces.pack(self._fields, observation), self._scene(info), 0.0, False, False, []

    def step(self, action: int | list[float]) -> Shown:
        space = self._actions
        taken: Any = action
        if isinstance(space, gymnasium.spaces.Box):
            # The trainer's bounds are float32, which may lie just outside the space's own.
            taken = np.asarray(action, space.dtype).reshape(space.shape).clip(space.low, space.high)
        observation, reward, terminated, truncated, info = self._env.step(taken)
        deeds = self._indices(info.get("deeds", ())) if self._deeds else []
        self._done.update(deeds)
        fields = _spaces.pack(self._fields, observation)
        return fields, self._scene(info), float(reward), bool(terminated), bool(truncated), deeds

    def _indices(self, names: str | Sequence[str]) -> list[int]:
        plain = [_native.name(str(name)) for name in ([names] if isinstance(names, str) else names)]
        for name in plain:
            if name not in self._deeds:
                raise ValueError(f'info["deeds"] holds {name!r}, which is not one of {self._deeds}')
        return [self._deeds.index(name) for name in plain]

    def _scene(self, info: dict[str, Any]) -> str | None:
        if not self._deeds:
            return None
        scene = info.get("scene", _scene.Scene())
        if not isinstance(scene, _scene.Scene):
            raise TypeError(f'info["scene"] must be a langoal.Scene, not {reprlib.repr(scene)}')
        phrases = [deed.replace("_", " ") for deed in self._deeds]
        achieved = [phrases[deed] for deed in sorted(self._done)]
        return _scene.to_json(scene, achieved, [phrase for phrase in phrases if phrase not in achieved])
