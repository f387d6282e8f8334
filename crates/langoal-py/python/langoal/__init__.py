"""Reinforcement learning guided by a language model, with the trainer and the verifier in Rust.

`train` learns Crafter or a Gymnasium environment into a run's folder, `evaluate`, `watch` and `diagnose` look at the
run, `Agent` plays what was learned, and `Domain` and `Pddl` verify goals and plans.
"""

import importlib.metadata

from . import minigrid
from ._agent import Agent, Imagined
from ._results import Evaluation, ModelUse, Scores
from ._runs import diagnose, evaluate, watch
from ._scene import Scene
from ._train import train
from ._verify import Domain, Pddl, PlanVerdict, Verdict

__all__ = [
    "Agent",
    "Domain",
    "Evaluation",
    "Imagined",
    "ModelUse",
    "Pddl",
    "PlanVerdict",
    "Scene",
    "Scores",
    "Verdict",
    "diagnose",
    "evaluate",
    "minigrid",
    "train",
    "watch",
]
__version__ = importlib.metadata.version("langoal")
