"""`Env`, `Recorder` and `constants` beside the package `crafter`."""

import json
import pathlib
import random
import zlib

import crafter
import numpy as np
import pytest
from crafter_reference import Forager, Reference, rules, usual_table
from ruamel.yaml import YAML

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


def test_the_recorder_writes_the_reference_s_files(tmp_path):
    for name, module in {"ours": crafter_env, "theirs": crafter}.items():
        env = module.Recorder(crafter_env.Env(seed=2, length=60, reward=False), tmp_path / name, save_video=False)
        env.reset()
        for action in random_actions(60):
            env.step(action)
    env._file.close()
    assert (tmp_path / "ours/stats.jsonl").read_text() == (tmp_path / "theirs/stats.jsonl").read_text()
    [ours], [theirs] = (list(tmp_path.glob(f"{name}/*.npz")) for name in ["ours", "theirs"])
    assert ours.name.split("-")[1:] == theirs.name.split("-")[1:]
    with np.load(ours) as our_arrays, np.load(theirs) as their_arrays:
        assert_same(dict(our_arrays), dict(their_arrays))


def test_the_private_views_are_the_reference_s():
    def read(env):
        player, world = env._player, env._world
        material, occupant = world[player.pos + player.facing]
        return {
            "player": (player.pos, tuple(player.facing), player.sleeping, player.health),
            "counts": (player.inventory.copy(), player.achievements.copy(), set(env._unlocked)),
            "options": (env._step, env._episode, env._area, env._view, env._size, env._length),
            "maps": (
                env._sem_view(),
                world._mat_map,
                world._mat_ids,
                world._mat_names,
                round(float(world.daylight), 9),
            ),
            "ids": {str(kind).split("objects.")[1]: index for kind, index in env._sem_view._obj_ids.items()},
            "faced": (material, type(occupant).__name__, world[-1, 0]),
            "objects": sorted((type(each).__name__, each.pos.tolist()) for each in world.objects),
        }

    ours, theirs = (kind(seed=3, area=(32, 24)) for kind in [crafter_env.Env, Reference])
    assert ours._player is ours._unlocked is ours._step is None
    assert_same(ours.reset(), theirs.reset())
    forager = Forager(theirs, random.Random(0))
    for _ in range(200):
        step_both(ours, theirs, ours.action_names.index(forager.act()))
        assert_same(read(ours), read(theirs))


def test_an_assigned_seed_or_episode_chooses_the_reference_s_world():
    ours, theirs = (kind(seed=1, area=(16, 16)) for kind in [crafter_env.Env, Reference])
    for name, value in [("_seed", 8), ("_seed", 9), ("_episode", 40)]:
        setattr(ours, name, value)
        setattr(theirs, name, value)
        assert_same(ours.reset(), theirs.reset())


def test_a_file_of_rules_gives_the_reference_s_game(tmp_path):
    table = usual_table()
    table["items"]["wood"]["initial"] = 4
    table["collect"]["grass"] = {"require": {"wood": 2}, "receive": {"stone": 2, "coal": 1}, "leaves": "sand"}
    table["collect"]["sand"] = {"require": {}, "receive": {"sapling": 1}, "probability": 0.5, "leaves": "grass"}
    table["make"]["iron_sword"] = {"uses": {"coal": 1}, "nearby": [], "gives": 2}
    YAML().dump(table, tmp_path / "data.yaml")
    ours = crafter_env.Env(seed=0, area=(24, 24), rules=tmp_path / "data.yaml")
    with rules(table):
        theirs = Reference(seed=0, area=(24, 24))
        assert_same(ours.reset(), theirs.reset())
        for action in [5, 16, *random_actions(200)]:
            step_both(ours, theirs, action)
    assert {"make_iron_sword", "collect_coal"} <= ours._unlocked


def test_edits_of_constants_apply_when_the_reference_s_do(monkeypatch):
    ours, theirs = (kind(seed=0, area=(24, 24)) for kind in [crafter_env.Env, Reference])
    assert_same(ours.reset(), theirs.reset())
    for constants in [crafter_env.constants, crafter.constants]:
        monkeypatch.setitem(constants.collect["grass"], "receive", {"sapling": 1, "diamond": 3})
        monkeypatch.setitem(constants.collect["grass"], "probability", 1)
        monkeypatch.setitem(constants.items["health"], "max", 5)
        monkeypatch.setitem(constants.items["health"], "initial", 4)
    step_both(ours, theirs, ours.action_names.index("do"))
    assert (ours._player.inventory["diamond"], ours._player.health) == (3, 5)
    assert_same(ours.reset(), theirs.reset())
    assert ours._player.health == 4
