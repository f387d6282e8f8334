"""The Gymnasium ids, one environment at a time."""

import copy
import pathlib
import pickle
import re

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

from crafter_env import Env, GymnasiumEnv, constants
from helpers import assert_same, random_actions, run_python

IDS = ["Crafter-v1", "CrafterSymbolic-v1", "CrafterText-v1"]


@pytest.mark.parametrize("name", IDS)
def test_check_env_passes_without_a_warning(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("options", [{}, {"view": 128, "size": 128}, {"area": 3, "view": (5, 6), "size": (20, 30)}])
def test_observations_stay_in_their_space(name, options):
    env = gymnasium.make(name, **options)
    assert env.reset(seed=0)[0] in env.observation_space
    for action in random_actions(200):
        assert env.step(action)[0] in env.observation_space


@pytest.mark.parametrize("name", IDS)
def test_a_seed_plays_the_episodes_of_env(name):
    env = gymnasium.make(name, length=160, reward=False)
    classic = Env(seed=6, length=160, reward=False)
    actions = iter(random_actions(2000))
    endings = set()
    for seed in [np.int64(6), None, None, None, None, None]:
        env.reset(seed=seed)
        classic.reset()
        done = False
        while not done:
            action = next(actions)
            observation, reward, terminated, truncated, info = env.step(action)
            frame, _, done, classic_info = classic.step(action)
            assert_same((reward, info), (0.0, classic_info))
            assert terminated == (info["inventory"]["health"] == 0)
            assert truncated == (done and not terminated)
            assert name != "Crafter-v1" or np.array_equal(observation, frame)
        endings.add(terminated)
    assert endings == {True, False}


def test_symbols_are_the_view_of_the_semantic_map_then_the_inventory_and_the_state():
    env = gymnasium.make("CrafterSymbolic-v1")
    env.reset(seed=0)
    symbols, _, _, _, info = env.step(constants.actions.index("move_up"))
    x, y = info["player_pos"]
    assert np.array_equal(symbols[:63].reshape(7, 9), info["semantic"][x - 4 : x + 5, y - 3 : y + 4].T)
    assert constants.cells[symbols[31]] == "player"
    assert symbols[63:79].tolist() == list(info["inventory"].values())
    assert constants.directions[symbols[79]] == "up"


def test_environments_without_a_seed_play_different_worlds():
    first, second = (GymnasiumEnv().reset()[1]["semantic"] for _ in range(2))
    assert not np.array_equal(first, second)


def test_render_follows_the_mode():
    frames = gymnasium.make("CrafterText-v1", render_mode="rgb_array", render_size=(180, 90))
    words = gymnasium.make("Crafter-v1", render_mode="ansi")
    classic = Env(seed=0)
    classic.reset()
    text, _ = frames.reset(seed=0)
    words.reset(seed=0)
    assert_same(frames.render(), classic.render((180, 90)))
    assert words.render() == text
    assert text.startswith("You see: grass")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_has_the_same_future(clone):
    env = gymnasium.make("Crafter-v1")
    env.reset()
    env.step(1)
    twin = clone(env)
    for action in random_actions(100):
        assert_same(twin.step(action), env.step(action))
    assert_same(twin.reset(), env.reset())


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="observation is 'rgb', but it must be one of .*'symbolic'"):
        GymnasiumEnv(observation="rgb")
    with pytest.raises(ValueError, match="render_mode is 'human'"):
        GymnasiumEnv(render_mode="human")
    with pytest.raises(ValueError, match="the width of render_size is 5000"):
        GymnasiumEnv(render_size=5000)
    env = GymnasiumEnv()
    with pytest.raises(TypeError, match="seed must be an integer"):
        env.reset(seed=0.5)
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_the_readme_s_examples_run(tmp_path):
    readme = (pathlib.Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    classic, vector = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert run_python(classic + "print(frame.shape)", tmp_path)[0] == "(64, 64, 3)\n"
    assert run_python(vector + "print(frames.shape)", tmp_path)[0] == "(64, 64, 64, 3)\n"
