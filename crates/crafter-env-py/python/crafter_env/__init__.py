"""The Crafter benchmark, bit for bit, with the game in Rust.

`Env`, `Recorder`, `constants` and `objects` stand in for those of the package `crafter`. Importing this module
registers the Gymnasium ids `Crafter-v1` (pixels), `CrafterSymbolic-v1` and `CrafterText-v1`, for which `gymnasium.make`
gives a `GymnasiumEnv` and `gymnasium.make_vec` a `VectorEnv`.
"""

import importlib.metadata

import gymnasium

from . import constants, objects
from .env import Env
from .gymnasium_env import GymnasiumEnv
from .recorder import Recorder
from .vector_env import VectorEnv

__all__ = ["Env", "GymnasiumEnv", "Recorder", "VectorEnv", "constants", "objects"]
__version__ = importlib.metadata.version("crafter-env")

for _id, _observation in {"Crafter-v1": "pixels", "CrafterSymbolic-v1": "symbolic", "CrafterText-v1": "text"}.items():
    gymnasium.register(
        _id,
        entry_point="crafter_env:GymnasiumEnv",
        vector_entry_point="crafter_env:VectorEnv",
        kwargs={"observation": _observation},
    )
