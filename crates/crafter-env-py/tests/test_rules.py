"""`rules`, and edits of `constants`, in every kind of environment."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from crafter_env import Env, GymnasiumEnv, VectorEnv, constants

KINDS = [Env, GymnasiumEnv, VectorEnv]


def first_wood(env):
    env.reset()
    return env.step([0] if isinstance(env, VectorEnv) else 0)[-1]["inventory"]["wood"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_environment_keeps_the_rules_of_a_file_that_is_gone(kind, tmp_path, monkeypatch):
    file = tmp_path / "rules.yaml"
    file.write_text("items: {wood: {initial: 3}}")
    env = kind(rules=file)
    file.unlink()
    monkeypatch.setitem(constants.items["wood"], "initial", 7)
    assert first_wood(env) == first_wood(pickle.loads(pickle.dumps(env))) == 3
    with pytest.raises(FileNotFoundError, match=r"rules\.yaml"):
        kind(rules=file)


@pytest.mark.parametrize("kind", KINDS)
def test_constants_are_followed_and_a_pickle_keeps_them(kind, monkeypatch):
    env = kind()
    monkeypatch.setitem(constants.items["wood"], "initial", np.int64(7))
    assert first_wood(copy.deepcopy(env)) == first_wood(env) == first_wood(kind()) == 7
    saved = pickle.dumps(env)
    monkeypatch.undo()
    assert (first_wood(env), first_wood(pickle.loads(saved))) == (0, 7)


@pytest.mark.parametrize("kind", KINDS)
def test_an_edit_that_cannot_be_followed_is_an_error(kind, monkeypatch):
    env = kind()
    monkeypatch.setattr(constants, "walkable", [*constants.walkable, "water"])
    with pytest.raises(ValueError, match=r"constants has been edited.*walkable cannot be changed"):
        env.reset()


def test_a_bad_table_is_an_error_and_an_unreachable_achievement_a_warning():
    with pytest.raises(ValueError, match=r"make\.wood_sword\.gives is -1"):
        Env(rules={"make": {"wood_sword": {"gives": -1}}})
    with pytest.raises(TypeError, match="rules must be a file or a mapping, not 3"):
        Env(rules=3)
    with pytest.warns(UserWarning, match="unreachable: defeat_zombie"):
        env = gymnasium.make("Crafter-v1", rules={"creatures": {"zombie": 0}})
    assert constants.cells.index("zombie") not in env.reset(seed=0)[1]["semantic"]
