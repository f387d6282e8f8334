"""The built-in agent, and files from the reference's own recorder."""

import pathlib

import crafter
import numpy as np
import pytest

import langoal
from toys import SMALL


def test_the_built_in_agent_checks_frames_and_orders():
    agent = langoal.Agent()
    agent.follow("drink some water")
    assert agent.act(np.zeros((64, 64, 3), np.uint8)) in range(17)
    with pytest.raises(ValueError, match=r"\(3, 64, 64\), but it must be \(64, 64, 3\)"):
        agent.act(np.zeros((3, 64, 64), np.uint8))
    with pytest.raises(TypeError, match="dtype float32"):
        agent.act(np.zeros((64, 64, 3), np.float32))
    with pytest.raises(ValueError, match="is refused"):
        agent.follow("do not collect wood")


def test_a_folder_without_an_agent_is_named(tmp_path):
    with pytest.raises(ValueError, match="holds no checkpoint"):
        langoal.Agent(tmp_path)


def test_the_reference_s_recordings_fill_a_replay(tmp_path):
    env = crafter.Recorder(crafter.Env(seed=0, length=40), tmp_path / "recorded", save_stats=False, save_video=False)
    env.reset()
    for action in np.random.default_rng(0).integers(17, size=40):
        env.step(action)
    settings = SMALL | {"recordings": tmp_path / "recorded"}
    with pytest.raises(ValueError, match="set `textures`"):
        langoal.train("crafter", tmp_path / "own", agent="dreamer", steps=100, settings=settings, progress=False)
    settings["textures"] = pathlib.Path(crafter.__file__).parent / "assets"
    result = langoal.train("crafter", tmp_path / "run", agent="dreamer", steps=100, settings=settings, progress=False)
    assert result.setting.endswith("also trained on 40 recorded steps")


def test_an_order_keeps_its_count_until_the_episode_ends():
    agent = langoal.Agent()
    agent.follow("collect 3 wood")
    agent.act(np.zeros((64, 64, 3), np.uint8))
    assert agent.remaining == 3
    agent.reset()
    assert agent.remaining is None


def test_frames_with_other_textures_are_refused():
    frame = crafter.Env(seed=0).reset()
    with pytest.raises(ValueError, match='other textures .* `textures="built-in"`'):
        langoal.Agent().act(frame)
