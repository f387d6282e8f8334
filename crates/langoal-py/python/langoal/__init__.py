"""Reinforcement learning guided by a language model, with the trainer and the verifier in Rust.

`train` learns Crafter or a Gymnasium environment into a run's folder, `Agent` plays what was learned, and `Domain` and
`Pddl` verify goals and plans.
"""

import importlib.metadata

from ._agent import Agent
from ._scene import Scene
from ._train import Evaluation, Scores, train
from ._verify import Domain, Pddl, PlanVerdict, Verdict

__all__ = ["Agent", "Domain", "Evaluation", "Pddl", "PlanVerdict", "Scene", "Scores", "Verdict", "train"]
__version__ = importlib.metadata.version("langoal")
