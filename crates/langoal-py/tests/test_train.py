import json
import os
import signal
import traceback

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import langoal
from helpers import DOMAIN, Corridor, train


def test_ctrl_c_saves_and_the_run_ends_as_if_left_alone(tmp_path):
    class Interrupted(Corridor):
        total = 0

        def step(self, action):
            Interrupted.total += 1
            if Interrupted.total == 200:
                os.kill(os.getpid(), signal.SIGINT)
            return super().step(action)

    with pytest.raises(KeyboardInterrupt):
        train(Interrupted, tmp_path / "stopped", steps=40_000)
    assert any((tmp_path / "stopped/checkpoints").iterdir())
    assert not (tmp_path / "stopped/final.json").exists()
    assert train(Corridor, tmp_path / "stopped", steps=40_000) == train(Corridor, tmp_path / "alone", steps=40_000)
    assert (tmp_path / "stopped/stats.jsonl").read_text() == (tmp_path / "alone/stats.jsonl").read_text()


def raised_in(error):
    return [frame.name for frame in traceback.extract_tb(error.tb)]


def test_an_exception_in_the_environment_keeps_its_traceback(tmp_path):
    class Broken(Corridor):
        def step(self, action):
            return 1 / 0

    with pytest.raises(ZeroDivisionError) as error:
        train(Broken, tmp_path)
    assert raised_in(error)[-1] == "step"


def test_an_exception_in_the_guide_keeps_its_traceback(tmp_path):
    def broken_guide(scene):
        raise LookupError("no idea")

    with pytest.raises(LookupError, match="no idea") as error:
        train(Corridor, tmp_path, domain=DOMAIN, guide=broken_guide)
    assert raised_in(error)[-1] == "broken_guide"


@pytest.mark.parametrize(
    ("attribute", "space", "named"),
    [
        ("observation_space", spaces.Text(5), "Text"),
        ("observation_space", spaces.Dict({"pair": spaces.Tuple([spaces.Discrete(2)])}), "Tuple space of `pair`"),
        ("action_space", spaces.MultiBinary(2), "MultiBinary"),
        ("action_space", spaces.Box(-np.inf, np.inf, (1,)), "finite bounds"),
    ],
)
def test_an_unsupported_space_is_refused_by_name(tmp_path, attribute, space, named):
    with pytest.raises((TypeError, ValueError), match=named):
        train(type("Odd", (Corridor,), {attribute: space}), tmp_path)


@pytest.mark.parametrize(("place", "named"), [(9, "place"), (1.5, "dtype"), ([1, 2], "shape")])
def test_a_wrong_observation_is_named(tmp_path, place, named):
    with pytest.raises((TypeError, ValueError), match=named):
        train(lambda: gymnasium.wrappers.TransformObservation(Corridor(), lambda _: {"place": place}, None), tmp_path)


def test_a_misspelt_setting_gets_a_suggestion(tmp_path):
    with pytest.raises(ValueError, match=r"train\.envs"):
        train(Corridor, tmp_path, {"train.env": 2})


def test_crafter_trains_under_a_python_guide(tmp_path):
    result = train("crafter", tmp_path, guide=lambda scene: "chop a tree" if "tree" in scene.nearby else None)
    assert result.plain.reached_goal > 0
    assert json.loads((tmp_path / "final.json").read_text())["step"] == result.step


def test_the_reference_recorder_fills_a_replay(tmp_path):
    crafter = pytest.importorskip("crafter")
    env = crafter.Recorder(crafter.Env(seed=0, length=40), tmp_path / "play", save_stats=False, save_video=False)
    env.reset()
    while not env.step(5)[2]:
        pass
    textures = os.path.join(os.path.dirname(crafter.__file__), "assets")
    settings = {"recordings": tmp_path / "play", "textures": textures}
    assert "40 recorded steps" in train("crafter", tmp_path / "run", settings, agent="dreamer").setting


def test_the_built_in_agent_takes_verified_orders():
    agent = langoal.Agent()
    agent.follow("drink some water")
    assert agent.act(np.zeros((64, 64, 3), np.uint8)) in range(17)
    with pytest.raises(ValueError, match="do not collect wood"):
        agent.follow("do not collect wood")
    with pytest.raises(ValueError, match="shape"):
        agent.act(np.zeros((32, 32, 3), np.uint8))
