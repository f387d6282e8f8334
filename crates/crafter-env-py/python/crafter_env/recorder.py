"""The stand-in for `crafter.Recorder`."""

import datetime
import importlib
import importlib.util
import itertools
import json
import os
import pathlib
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._arguments import Size

_PREFIXES = {"achievements": "achievement_", "inventory": "ainventory_"}


class Recorder:
    """Wraps an `Env`, and writes each episode when it ends, in the reference's formats.

    Steps after `done` are played but not recorded. No file is replaced.

    Args:
        env: An `Env`, or a wrapper with its interface. Other attributes are read from it.
        directory: Made if it is missing. With None, nothing is recorded.
        save_stats: Append a line to `stats.jsonl`.
        save_video: Write an mp4 file. This needs `pip install "imageio[ffmpeg]"`.
        save_episode: Write an npz file with every frame, action and `info`.
        video_size: The video's (width, height).
    """

    def __init__(
        self,
        env: Any,
        directory: str | os.PathLike[str] | None,
        save_stats: bool = True,
        save_video: bool = True,
        save_episode: bool = True,
        video_size: Size = (512, 512),
    ) -> None:
        self._env = env
        self._directory = pathlib.Path(directory).expanduser().absolute() if directory else None
        self._save_stats = save_stats
        self._save_video = save_video and self._directory is not None
        self._save_episode = save_episode
        self._video_size = video_size
        self._recording = False
        if self._save_video and not all(map(importlib.util.find_spec, ["imageio", "imageio_ffmpeg"])):
            raise ModuleNotFoundError('videos need `pip install "imageio[ffmpeg]"`; or pass save_video=False')
        if self._directory:
            self._directory.mkdir(parents=True, exist_ok=True)

    def __getattr__(self, name: str) -> Any:
        if name == "_env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._env, name)

    def reset(self) -> Any:
        """As `Env.reset`. An episode that has not ended is dropped."""
        frame = self._env.reset()
        self._recording = True
        self._rewards: list[float] = []
        self._rows: list[dict[str, Any]] = [{"image": frame}]
        self._video: list[NDArray[np.uint8]] = [self._env.render(self._video_size)] if self._save_video else []
        return frame

    def step(self, action: SupportsIndex) -> tuple[Any, float, bool, dict[str, Any]]:
        """As `Env.step`."""
        frame, reward, done, info = self._env.step(action)
        if self._recording and self._directory:
            self._rewards.append(info["reward"])
            if self._save_episode:
                self._rows.append({"image": frame, "action": action, "done": bool(done), **_flat(info)})
            if self._save_video:
                self._video.append(self._env.render(self._video_size))
            if done:
                self._recording = False
                self._save(self._directory, info["achievements"])
        return frame, reward, done, info

    def _save(self, directory: pathlib.Path, achievements: dict[str, int]) -> None:
        length = len(self._rewards)
        if self._save_stats:
            stats = {"length": length, "reward": round(sum(self._rewards), 1), **_flat({"achievements": achievements})}
            with open(directory / "stats.jsonl", "a") as file:
                file.write(json.dumps(stats) + "\n")
        ending = f"ach{sum(count > 0 for count in achievements.values())}-len{length}"
        time = f"{datetime.datetime.now().astimezone():%Y%m%dT%H%M%S}"
        if self._save_episode:
            first = {key: np.zeros_like(value) for key, value in self._rows[1].items()} | self._rows[0]
            arrays: dict[str, Any] = {key: np.array([row[key] for row in [first, *self._rows[1:]]]) for key in first}
            np.savez_compressed(_new_file(directory, time, f"{ending}.npz"), **arrays)
        if self._save_video:
            importlib.import_module("imageio").mimsave(_new_file(directory, time, f"{ending}.mp4"), self._video)


def _flat(info: dict[str, Any]) -> dict[str, Any]:
    """`info` with a key for each count."""
    flat = {key: value for key, value in info.items() if key not in _PREFIXES}
    for key, prefix in _PREFIXES.items():
        flat.update({prefix + name: count for name, count in info.get(key, {}).items()})
    return flat


def _new_file(directory: pathlib.Path, time: str, ending: str) -> pathlib.Path:
    """Creates a file of a name that is not taken. Hundreds of episodes can end within a second."""
    for repeat in itertools.count():
        path = directory / f"{time}{f'.{repeat}' if repeat else ''}-{ending}"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path
