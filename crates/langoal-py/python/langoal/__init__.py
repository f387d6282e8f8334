"""Reinforcement learning guided by a language model, with the trainer and the verifier in Rust.

`train` learns Crafter or a Gymnasium environment into a run's folder, `evaluate`, `watch` and `diagnose` look at the
run, `report` compares runs, `Agent` plays what was learned, and `Domain` and `Pddl` verify goals and plans.
"""

import importlib.metadata

from . import minigrid
from ._agent import Agent, Imagined
from ._functions import Step
from ._report import Report, report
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
    "Report",
    "Scene",
    "Scores",
    "Step",
    "Verdict",
    "diagnose",
    "evaluate",
    "minigrid",
    "report",
    "train",
    "watch",
]
__version__ = importlib.metadata.version("langoal")
