"""What a release stored must open in every later one."""

import json
import pickle
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import langoal

RELEASED = Path(__file__).parents[2] / "langoal-cli/tests/released"


def test_a_minigrid_run_evaluates_as_it_did_and_resumes(tmp_path):
    run = shutil.copytree(RELEASED / "d0e8c85/minigrid", tmp_path / "run")
    then = json.loads((run / "final.json").read_text())
    now = asdict(langoal.evaluate(run))
    for protocol in ["plain", "test_time"]:
        assert {key: now[protocol][key] for key in then[protocol]} == then[protocol]

    episodes = (run / "stats.jsonl").read_text()
    assert langoal.train("minigrid:BabyAI-PickupLoc-v0", run, steps=800, progress=False).step >= 800
    extended = (run / "stats.jsonl").read_text()
    assert extended.startswith(episodes)
    assert len(extended) > len(episodes) > 0


def test_an_agent_that_was_pickled_under_an_order_has_the_future_that_it_had():
    """It has a guide, and had seen the first 25 of these frames."""
    frames = np.load(RELEASED / "2/episode.npz")["image"][25:]
    agent = pickle.loads((RELEASED / "d0e8c85/agent.pickle").read_bytes())
    future = map(json.loads, (RELEASED / "d0e8c85/agent_future.jsonl").read_text().splitlines())
    for frame, then in zip(frames, future, strict=True):
        assert (agent.act(frame), agent.goals, agent.remaining) == (then["action"], then["goals"], then["remaining"])
        assert agent.values == pytest.approx(then["values"], abs=1e-4)
