"""How an environment's spaces, seeds and masks are read."""

import json
import zlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import langoal
from langoal._adapter import Adapters
from toys import Fixed, Quiz, train


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def interface(env, read=None):
    adapters = Adapters(lambda: env, [])
    adapters.describe(None, read)
    return adapters.interface


@pytest.mark.parametrize(
    ("space", "read", "words"),
    [
        (pixels(16, 12, 3), None, "an image of 16×12 with 3"),
        (pixels(3, 16, 12), None, "an image of 16×12 with 3"),
        (pixels(4, 16, 12, 3), None, "an image of 16×12 with 12"),
        (pixels(2, 3, 16, 12), None, "an image of 16×12 with 6"),
        (pixels(16, 12), None, "an image of 16×12 with 1"),
        (pixels(8, 6, 6), "channels-first", "an image of 6×6 with 8"),
        (pixels(4, 6, 9), "channels-last", "an image of 4×6 with 9"),
        (pixels(4, 4, 2), "classes", "32 id(s) of 256 classes"),
        (spaces.Box(0, 1, (10, 10, 4), bool), None, "an image of 10×10 with 4"),
        (spaces.Box(0, 1, (3, 8, 8)), None, "an image of 8×8 with 3"),
        (spaces.Box(-1, 4, (5, 5), np.int8), None, "25 id(s) of 6 classes"),
        (spaces.Box(0, 4, (5, 3), np.int64), "grid", "a 5×3 grid of ids of 5 classes"),
        (spaces.Box(-1, 1, (4, 3)), None, "12 number(s);"),
        (spaces.Box(np.float32([0, 1e4, 0]), np.float32([1, 2e4, 1e-5])), None, "3 number(s);"),
        (spaces.Box(280, 320, (2,)), "raw", "2 number(s);"),
        (spaces.Discrete(5, start=-2), None, "1 id(s) of 5 classes"),
        (spaces.MultiDiscrete([365, 7], start=[1, -3]), None, "2 id(s) of 365 classes"),
        (spaces.MultiDiscrete([10**9, 7]), None, "2 id(s) of 1000000000 classes"),
    ],
)
def test_a_space_is_read_as_its_line_says_and_nothing_is_lost(space, read, words):
    found = interface(Fixed(space), read)
    assert words in str(found)
    observation = space.sample()
    restored = found.reading.unpack(found.reading.pack(found.reading.split(observation)))
    rounding = 1 / 255 if "image" in words else 0
    np.testing.assert_allclose(restored, observation, rtol=1e-5, atol=rounding + 1e-11)


def test_images_of_several_sizes_share_a_field_and_come_back_apart():
    space = spaces.Dict(head=pixels(16, 16, 3), arm=spaces.Tuple([pixels(2, 8, 20), spaces.Discrete(3)]))
    reading = interface(Fixed(space)).reading
    observation = space.sample()
    restored = reading.unpack(reading.pack(reading.split(observation)))
    assert len(reading.fields()) == 2
    np.testing.assert_equal(
        restored, {"head": observation["head"]} | dict(zip(["arm.0", "arm.1"], observation["arm"], strict=True))
    )


def spot(answer, rng):
    stack = np.zeros((4, 8, 8), np.uint8)
    stack[answer, rng.integers(2, 6), 2:6] = 255
    return stack


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (pixels(4, 8, 8), spot),
        (pixels(5, 5, 2), lambda answer, _: np.pad([[[3 + answer, 1]]], [(2, 2), (2, 2), (0, 0)])),
        (spaces.Box(-np.inf, np.inf, (1,), np.float64), lambda answer, _: [1.7e9 + answer]),
        (spaces.Box(-np.inf, np.inf, (2,)), lambda answer, rng: [1e-6 * answer, rng.normal()]),
    ],
)
def test_untidy_observations_are_learned(tmp_path, space, show):
    settings = {"eval.episodes": 20}
    result = langoal.train(lambda: Quiz(space, show), tmp_path, steps=12_000, settings=settings, progress=False)
    assert result.plain.reward >= 9


def test_a_code_that_no_sample_showed_is_kept_apart_or_refused():
    [part] = interface(Fixed(pixels(8, 8), show=lambda: np.ones((8, 8), np.uint8))).reading.parts
    codes = np.arange(64, dtype=np.uint8).reshape(8, 8)
    assert (part.unpack(part.pack(codes)) == codes).all()
    with pytest.raises(ValueError, match=r"holds 64.*train anew"):
        part.pack(codes + 1)


@pytest.mark.filterwarnings("ignore:the actions of")
@pytest.mark.parametrize(
    "actions",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[3, 2], [2, 2]], start=[[0, 1], [-1, 5]]),
        spaces.MultiDiscrete([5] * 8),
        spaces.MultiBinary(3),
        spaces.Box(-3, 900, (2,), np.int32),
        spaces.Box(np.float32([-np.inf, 3, 1]), np.float32([np.inf, np.inf, 1])),
        spaces.Box(0, 1, ()),
        spaces.Dict(gear=spaces.Discrete(3), more=spaces.Tuple([spaces.Box(0, 1, (2,)), spaces.MultiBinary(2)])),
    ],
)
def test_every_action_lies_in_its_space(tmp_path, actions):
    observations = spaces.Tuple([spaces.Text(9), spaces.Discrete(2), spaces.Dict(a=spaces.Discrete(2))])
    train(lambda: Fixed(observations, actions), tmp_path, 64)
    agent = langoal.Agent(tmp_path)
    assert actions.contains(agent.act(observations.sample()))
    agent.reset()
    batch = gymnasium.vector.utils.batch_space
    assert batch(actions, 3).contains(agent.act_batch(batch(observations, 3).sample()))


def test_a_wrapper_that_clips_actions_keeps_the_bounds_inside():
    env = gymnasium.wrappers.ClipAction(Fixed(actions=spaces.Box(-2, 5, (1,))))
    assert interface(env).actions.spec()["bounds"] == [[-2, 5]]


class Masked(Fixed):
    """Allows one option of each choice, which changes at every step."""

    def __init__(self, options, in_info):
        super().__init__(actions=spaces.MultiDiscrete(options))
        self.in_info = in_info
        if not in_info:
            self.action_masks = lambda: np.concatenate(self.masks())

    def masks(self):
        return tuple(np.int8(np.arange(count) == self.steps % count) for count in self.action_space.nvec)

    def reset(self, **options):
        return super().reset(**options)[0], {"action_mask": self.masks()} if self.in_info else {}

    def step(self, action):
        assert list(action) == [mask.argmax() for mask in self.masks()]
        return *super().step(action)[:4], {"action_mask": self.masks()} if self.in_info else {}


@pytest.mark.parametrize(
    ("agent", "options", "in_info"),
    [
        ("ppo", [40], True),
        ("ppo", [3, 4], False),
        ("ppo", [9] * 5, True),
        ("random", [3], False),
        ("dreamer", [3], True),
    ],
)
def test_a_mask_is_obeyed_in_training_after_resuming_and_in_play(tmp_path, agent, options, in_info):
    for steps in (100, 200) if agent == "dreamer" else (1000, 3000):
        train(lambda: Masked(options, in_info), tmp_path, steps, {"train.envs": 2}, agent=agent)
    env = Masked(options, in_info=True)
    env.step(langoal.Agent(tmp_path).act(*env.reset()))


class Seeded(Fixed):
    def __init__(self, seeds):
        super().__init__(pixels(3, 8, 8))
        self.seeds = seeds

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return super().reset(seed=seed)


def test_seeds_fit_numpy_s_old_generator(tmp_path):
    seeds = []
    train(lambda: Seeded(seeds), tmp_path)
    assert 2**24 < max(seeds) < 2**31
    assert len(set(seeds)) == len(seeds)


def test_a_run_without_a_stored_reading_keeps_its_seeds_and_its_fields(tmp_path):
    train(lambda: Seeded([]), tmp_path, read="channels-last")
    [checkpoint] = (tmp_path / "checkpoints").iterdir()
    description = json.loads((checkpoint / "agent.json").read_text())
    del description["spec"]["interface"]
    after = json.dumps(description).encode()
    (checkpoint / "agent.json").write_bytes(after)
    manifest = json.loads((checkpoint / "manifest.json").read_text())
    for file in manifest["files"]:
        file |= {"bytes": len(after), "crc32": zlib.crc32(after)} if file["name"] == "agent.json" else {}
    (checkpoint / "manifest.json").write_text(json.dumps(manifest))

    seeds = []
    with pytest.warns(UserWarning, match="went otherwise"):
        train(lambda: Seeded(seeds), tmp_path, 400)
    assert min(seeds) > 2**32
    assert "an image of 3×8 with 8" in langoal.Agent(tmp_path).reading


def test_the_line_is_shown_and_a_run_keeps_its_reading(tmp_path, capsys):
    def env(side=8):
        return Fixed(spaces.Dict(view=pixels(3, side, side), log=spaces.Sequence(spaces.Discrete(2))))

    langoal.train(env, tmp_path, steps=64, read={"log": "ignore"})
    assert "`view` as an image of 8×8 with 3 channel(s)" in capsys.readouterr().err.splitlines()[0]
    with pytest.raises(ValueError, match="cannot change read"):
        langoal.train(env, tmp_path, read={"log": "ignore", "view": "classes"})
    with pytest.raises(ValueError, match="another environment"):
        langoal.train(lambda: env(6), tmp_path)
    for read, words in [({"veiw": "image"}, "parts are"), ({"view": "picture"}, "use one of")]:
        with pytest.raises(ValueError, match=words):
            langoal.train(env, tmp_path / "other", read=read)
