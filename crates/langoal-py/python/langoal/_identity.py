"""What tells an environment from others of its class: the arguments that it and its wrappers were made with."""

import dataclasses
import enum
import inspect
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import gymnasium
import numpy as np

Env = gymnasium.Env[Any, Any]

UNRELATED = {"seed", "render_mode"}
RECORDERS = {"HumanRendering", "Monitor", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection"}
CREDENTIAL = re.compile("api_?key|credential|password|secret|token", re.IGNORECASE)
LONGEST_VALUE = 24


def task_name(env: Env) -> str:
    """The environment's id or class, inside the wrappers that change its observations, actions or rewards."""
    if not isinstance(env, gymnasium.Wrapper):
        return env.spec.id if env.spec else type(env).__name__
    inner = task_name(env.env)
    changes = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper, gymnasium.RewardWrapper)
    return f"{type(env).__name__}({inner})" if isinstance(env, changes) else inner


def _plain(value: Any) -> Any:
    """What stands for a value that JSON lacks. It must be the same in every process, so an object is its class."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, enum.Enum | range | gymnasium.Space):
        return repr(value)
    if isinstance(value, set | frozenset):
        return sorted(map(_text, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value) if isinstance(value, Mapping) else getattr(value, "__qualname__", type(value).__qualname__)


def _text(value: Any) -> str:
    """Numbers and flags as they are. Any text may be a secret, so only its checksum is kept."""
    try:
        text = json.dumps(value, default=_plain, sort_keys=True)
    except (TypeError, ValueError):
        return type(value).__qualname__
    text = re.sub(r"\.0\b", "", text)
    return text if len(text) <= LONGEST_VALUE and '"' not in text else f"#{zlib.crc32(text.encode()):08x}"


def _given(frame: FrameType) -> dict[str, str]:
    """The arguments of a constructor that has just been called."""
    names, star, stars, values = inspect.getargvalues(frame)
    given = {name: values[name] for name in names} | (values[stars] if stars else {})
    given |= {str(at): value for at, value in enumerate(values[star] if star else ())}
    return {
        name: _text(value)
        for name, value in given.items()
        if name not in UNRELATED
        and not isinstance(value, gymnasium.Env)
        and not (isinstance(value, str) and CREDENTIAL.search(name))
    }


def _defaults(layer: Env, env: Env) -> dict[str, Any]:
    """Those of the layer's constructor, and what the id of the whole `env` implies."""
    defaults = {name: given.default for name, given in inspect.signature(type(layer).__init__).parameters.items()}
    spec = env.unwrapped.spec and gymnasium.registry.get(env.unwrapped.spec.id)
    if spec and layer is env.unwrapped:
        return defaults | spec.kwargs
    return defaults | ({"max_episode_steps": spec.max_episode_steps} if spec else {})


def make_with_arguments(make: Callable[[], Env]) -> tuple[Env, dict[str, str] | None]:
    """A new environment, and the arguments that are not its defaults. They are unknown while a profiler runs.

    An environment need not keep its arguments, so they are seen as its constructors are called.
    """
    if sys.getprofile() is not None:
        return make(), None
    calls: list[tuple[Env, dict[str, str]]] = []

    def note(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name == "__init__" and frame.f_code.co_argcount:
            made = frame.f_locals[frame.f_code.co_varnames[0]]
            # `isinstance` would run code of an object that is not initialised yet.
            if issubclass(type(made), gymnasium.Env):
                calls.append((made, _given(frame)))

    sys.setprofile(note)
    try:
        env = make()
    finally:
        sys.setprofile(None)
    arguments: dict[str, str] = {}
    layer: Any = env
    while isinstance(layer, gymnasium.Env):
        is_wrapper = isinstance(layer, gymnasium.Wrapper)
        defaults = _defaults(layer, env)
        # Later calls for the same object are those of its base classes.
        for name, text in next((given for made, given in calls if made is layer), {}).items():
            if type(layer).__name__ not in RECORDERS and (name not in defaults or text != _text(defaults[name])):
                key = f"{type(layer).__name__}.{name}" if is_wrapper else name
                arguments[key] = f"{arguments[key]}, {text}" if key in arguments else text
        layer = layer.env if isinstance(layer, gymnasium.Wrapper) else None
    return env, arguments
