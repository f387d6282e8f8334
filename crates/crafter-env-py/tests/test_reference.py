"""`Env` and `constants` beside the package `crafter`."""

import json
import pathlib
import random
import zlib

import crafter
import numpy as np
import pytest
from crafter_reference import Forager, Reference

import crafter_env
from helpers import assert_same, random_actions

TRACES = pathlib.Path(__file__).parents[2] / "crafter-env/tests/crafter_env/traces"


def step_both(ours, theirs, action):
    frame, reward, done, info = theirs.step(action)
    result = ours.step(action)
    # The reference's `done` may be None or 0.
    assert_same(result, (frame, reward, bool(done), info))
    for key in ["inventory", "achievements"]:
        assert list(result[3][key]) == list(info[key])
    return done


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 0},
        {"seed": np.int64(7), "area": (24, 30), "view": 7, "size": 50, "length": 40, "reward": False},
        {"seed": 2**64 - 1, "area": (20, 20), "view": (11, 8), "size": (70, 40), "length": None},
    ],
)
def test_two_episodes_and_the_steps_after_their_ends_are_the_reference_s(options):
    ours = crafter_env.Env(**options)
    theirs = Reference(**options)
    actions = iter(random_actions(2000))
    for _ in range(2):
        assert_same(ours.reset(), theirs.reset())
        while not step_both(ours, theirs, next(actions)):
            pass
        for _ in range(30):
            step_both(ours, theirs, next(actions))


def test_a_player_who_crafts_gets_the_reference_s_info():
    ours = crafter_env.Env(seed=3, length=250)
    theirs = Reference(seed=3, length=250)
    assert_same(ours.reset(), theirs.reset())
    forager = Forager(theirs, random.Random(0))
    while not step_both(ours, theirs, ours.action_names.index(forager.act())):
        pass
    assert "make_stone_pickaxe" in theirs._unlocked


def test_the_recorded_episodes_replay():
    unlocked = set()
    for path in TRACES.iterdir():
        trace = json.loads(path.read_text())
        env = crafter_env.Env(seed=trace["seed"], length=trace["length"])
        frames = [env.reset() for _ in range(trace["episode"])][-1:]
        for step, action in enumerate(trace["actions"], 1):
            frame, reward, done, info = env.step(action)
            frames.append(frame)
            counts = [*info["inventory"].values(), *(min(count, 255) for count in info["achievements"].values())]
            assert zlib.crc32(info["semantic"].tobytes() + bytes(counts)) == trace["state_crc32"][step]
            assert reward == pytest.approx(trace["reward"][step])
            assert done == (step == len(trace["actions"]))
        assert [zlib.crc32(frame) for frame in frames] == trace["frame_crc32"]
        assert info["discount"] == (trace["ending"] != "death")
        unlocked |= {name for name, count in info["achievements"].items() if count}
    assert unlocked == set(crafter.constants.achievements)


def test_no_seed_draws_the_reference_s_from_numpy():
    np.random.seed(5)
    ours = crafter_env.Env(area=(16, 16))
    np.random.seed(5)
    assert_same(ours.reset(), crafter.Env(area=(16, 16)).reset())


def test_rendering_at_other_sizes_gives_the_reference_s_frames():
    ours = crafter_env.Env(seed=1, area=(16, 16))
    theirs = crafter.Env(seed=1, area=(16, 16))
    ours.reset()
    theirs.reset()
    for size in [None, (512, 512), (100, 60), (512, 512)]:
        assert_same(ours.render(size), theirs.render(size))


@pytest.mark.parametrize(
    "name", ["actions", "achievements", "items", "materials", "walkable", "collect", "place", "make"]
)
def test_constants_are_the_reference_s(name):
    assert_same(getattr(crafter_env.constants, name), getattr(crafter.constants, name))


def test_the_spaces_have_the_reference_s_values():
    ours = crafter_env.Env()
    theirs = crafter.Env()
    assert ours.action_names == theirs.action_names
    assert ours.action_space.n == theirs.action_space.n
    assert ours.observation_space.shape == theirs.observation_space.shape
    assert ours.observation_space.dtype == theirs.observation_space.dtype


def test_the_reference_s_recorder_writes_the_same_files(tmp_path):
    for name, kind in {"ours": crafter_env.Env, "theirs": Reference}.items():
        env = crafter.Recorder(kind(seed=2, area=(24, 24), length=60), tmp_path / name, save_video=False)
        env.reset()
        for action in random_actions(60):
            env.step(action)
        env._file.close()
    assert (tmp_path / "ours/stats.jsonl").read_text() == (tmp_path / "theirs/stats.jsonl").read_text()
    with np.load(*tmp_path.glob("ours/*.npz")) as ours, np.load(*tmp_path.glob("theirs/*.npz")) as theirs:
        assert len(ours["image"]) == 61
        assert_same(dict(ours), dict(theirs))
