"""What `Env` does beyond the reference: copies, tile sets and errors."""

import copy
import operator
import pathlib
import pickle
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from crafter_reference import ASSETS
from gymnasium.error import ResetNeeded

from crafter_env import Env, VectorEnv
from helpers import assert_same, random_actions, run_python

WITHOUT_CRAFTER = "import sys; sys.modules['crafter'] = None\n"


def future(env):
    """Long enough to pass through a night and a reset."""
    steps = [env.step(action) for action in random_actions(200, seed=1)]
    return steps, env.reset()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("textures", ["crafter", "built-in"])
def test_a_copy_has_the_same_future(clone, textures):
    env = Env(size=(72, 45), reward=False, textures=textures)
    unstarted = clone(env)
    assert_same(unstarted.reset(), env.reset())
    for action in random_actions(100):
        env.step(action)
    env.render(128)
    twin = clone(env)
    assert twin.textures == textures
    assert_same(future(twin), future(env))


def test_a_damaged_pickle_is_an_error():
    data = bytearray(pickle.dumps(Env()))
    data[data.index(b"crafter\0") + 100] ^= 1
    with pytest.raises(ValueError, match="checksum"):
        pickle.loads(data)


def test_rendering_and_changing_results_do_not_change_the_game():
    plain = Env(seed=4)
    busy = Env(seed=4)
    plain.reset()
    busy.reset()
    for action in random_actions(200):
        frame, _, _, info = result = busy.step(action)
        assert_same(result, plain.step(action))
        assert_same(busy.render(), frame)
        busy.render(90)
        frame[:] = info["semantic"][:] = info["player_pos"][:] = info["inventory"]["health"] = 0


def test_a_frame_that_is_not_square_is_in_its_space():
    env = Env(size=(90, 45))
    assert env.reset().shape == env.observation_space.shape == (45, 90, 3)


def test_a_length_may_be_a_whole_float():
    env = Env(length=2e0)
    env.reset()
    assert [env.step(0)[2] for _ in range(2)] == [False, True]


def test_the_tiles_in_use_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ASSETS, "built-in")
    found = Env(seed=0)
    folder = Env(seed=0, textures=pathlib.Path("built-in"))
    built_in = Env(seed=0, textures="built-in")
    assert [found.textures, folder.textures, built_in.textures] == ["crafter", str(tmp_path / "built-in"), "built-in"]
    assert repr(found) == "<crafter_env.Env seed=0 textures='crafter'>"
    frame = found.reset()
    assert np.array_equal(folder.reset(), frame)
    assert not np.array_equal(built_in.reset(), frame)


def test_without_crafter_the_built_in_tiles_are_announced_once(tmp_path):
    code = "import crafter_env; print(crafter_env.Env().textures, crafter_env.Env().textures)"
    stdout, stderr = run_python(WITHOUT_CRAFTER + code, tmp_path)
    assert stdout == "built-in built-in\n"
    assert stderr.count("draws its built-in tiles") == 1


def test_a_script_called_crafter_is_not_the_package(tmp_path):
    (tmp_path / "crafter.py").touch()
    (tmp_path / "assets").mkdir()
    assert run_python("import crafter_env; print(crafter_env.Env().textures)", tmp_path)[0] == "built-in\n"


def test_a_pickle_does_not_change_its_tiles_where_crafter_is_missing(tmp_path):
    (tmp_path / "env.pickle").write_bytes(pickle.dumps(Env()))
    code = "import pickle\ntry: pickle.load(open('env.pickle', 'rb'))\nexcept ImportError as error: print(error)"
    assert "pip install crafter" in run_python(WITHOUT_CRAFTER + code, tmp_path)[0]


def test_with_the_old_gym_installed_it_has_gym_s_types(tmp_path):
    (tmp_path / "gym.py").write_text(
        "import types\n"
        "class Env: pass\n"
        "spaces = types.SimpleNamespace(Box=lambda *args: 'box', Discrete=lambda n: 'discrete')\n"
    )
    code = "import crafter_env, gym; e = crafter_env.Env(); print(isinstance(e, gym.Env), e.observation_space)"
    assert run_python(code, tmp_path)[0] == "True box\n"


def test_a_folder_that_lacks_a_texture_is_an_error_that_names_the_file(tmp_path):
    with pytest.raises(ValueError, match="water.png"):
        Env(textures=tmp_path)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"area": (64, 0)}, ValueError, "the height of area is 0"),
        ({"area": 10**30}, ValueError, "the width of area is 1000"),
        ({"size": (64, 64, 3)}, ValueError, "size must be an integer or (width, height), not (64, 64, 3)"),
        ({"size": 64.5}, TypeError, "the width of size must be an integer, not 64.5"),
        ({"size": 8}, ValueError, "the image's width is 8, but it must be from 9"),
        ({"view": (9, 2)}, ValueError, "the view's height is 2"),
        ({"view": "9"}, TypeError, "the width of view must be an integer, not '9'"),
        ({"length": -1}, ValueError, "length is -1"),
        ({"length": 1.5}, TypeError, "length must be an integer"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"seed": 2**64}, ValueError, "seed is 18446744073709551616"),
        ({"textures": 3}, TypeError, "textures must be"),
        ({"textures": "builtin"}, FileNotFoundError, "builtin' is no folder"),
    ],
)
def test_a_wrong_option_is_named(options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        Env(**options)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (17, ValueError, "action is 17, but it must be from 0 to 16"),
        (-1, ValueError, "action is -1"),
        (1.0, TypeError, "action must be an integer, not 1.0"),
        ("do", TypeError, "not 'do'"),
        (None, TypeError, "not None"),
        (np.array([1, 2]), TypeError, "not array([1, 2])"),
    ],
)
def test_a_wrong_action_is_named_and_moves_nothing(action, error, message):
    env = Env(seed=0)
    env.reset()
    twin = copy.deepcopy(env)
    with pytest.raises(error, match=re.escape(message)):
        env.step(action)
    assert_same(future(env), future(twin))


@pytest.mark.parametrize("action", [np.uint8(1), np.int32(1), np.array(1)])
def test_numpy_s_integers_are_actions(action):
    env = Env(seed=0)
    env.reset()
    assert_same(copy.deepcopy(env).step(action), env.step(1))


def test_stepping_and_rendering_need_a_reset():
    with pytest.raises(ResetNeeded):
        Env().step(0)
    with pytest.raises(ResetNeeded):
        Env().render()


@pytest.mark.parametrize(
    "write",
    [
        lambda env: operator.setitem(env._player.inventory, "wood", 9),
        lambda env: env._player.inventory.update(wood=9),
        lambda env: setattr(env._player, "health", 1),
        lambda env: env._player.pos.fill(1),
        lambda env: setattr(env._player, "action", "do"),
        lambda env: operator.setitem(env._world, (1, 1), "tree"),
        lambda env: env._world._mat_map.fill(2),
        lambda env: setattr(env._world, "daylight", 0),
        lambda env: env._unlocked.add("wake_up"),
        lambda env: setattr(env, "_length", 5),
    ],
)
def test_a_write_that_would_be_ignored_is_an_error(write):
    env = Env(seed=0)
    env.reset()
    with pytest.raises((AttributeError, TypeError, ValueError)):
        write(env)


def test_a_pickle_without_the_episode_s_number_counts_on():
    env = Env(seed=0)
    env.reset()
    env.reset()
    old = copy.deepcopy(env)
    del old._episode, old._constants
    assert_same(pickle.loads(pickle.dumps(old)).reset(), env.reset())


@pytest.mark.parametrize("kind", [Env, VectorEnv])
def test_threads_that_share_an_environment_are_told_so(kind):
    env = kind(area=512)
    with ThreadPoolExecutor(3) as threads:
        errors = [call.exception() for call in [threads.submit(env.reset) for _ in range(12)]]
    assert {str(error).split(":")[0] for error in errors if error} == {"another thread is using this environment"}
