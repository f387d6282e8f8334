"""Environments that follow other libraries' conventions, or that can exist only once."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import langoal
from langoal._actions import Actions, tree_of
from langoal._adapter import Adapters
from toys import DOMAIN, Corridor, Fixed, Quiz, train


def quiz():
    return Quiz(spaces.Discrete(2), lambda answer, _: answer)


@pytest.mark.parametrize("agent", ["ppo", "dreamer"])
def test_an_environment_that_exists_once_trains_resumes_and_is_evaluated(tmp_path, agent):
    only = quiz()
    for steps in [40, 100]:
        result = train(lambda: only, tmp_path, steps, {"train.envs": 1}, agent=agent)
    assert langoal.evaluate(tmp_path, lambda: only) == result == langoal.evaluate(tmp_path, quiz)


def test_an_episode_goes_on_after_another_has_had_its_environment():
    adapters = Adapters(quiz, [])
    adapters.describe(None)

    def play(is_disturbed):
        own, other = adapters(True), adapters(True)
        own.reset(1)
        steps = []
        for _ in range(10):
            if is_disturbed:
                other.reset(2)
            shown, *outcome = own.step(0)
            steps.append((shown[0][0].item(), outcome))
        return steps

    assert play(is_disturbed=True) == play(is_disturbed=False)


class PlainCorridor(Corridor):
    def reset(self, **options):
        place, info = super().reset(**options)
        return place, {"scene": {"mission": str(info["scene"].mission), "nearby": {"bell": 2}}}

    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"scene": {"mission": str(info["scene"].mission), "nearby": {"bell": self.place}}}


def test_a_scene_may_be_a_dictionary_also_in_a_vector_environment(tmp_path):
    scenes = []

    def guide(scene):
        scenes.append(scene)
        return "ring bell"

    train(PlainCorridor, tmp_path, domain=DOMAIN, guide=guide)
    assert {scene.mission for scene in scenes} == {"ring the bell", "open the door"}
    scenes.clear()
    observations, infos = gymnasium.vector.SyncVectorEnv([PlainCorridor] * 2).reset(seed=0)
    langoal.Agent(tmp_path, guide=guide).act_batch(observations, infos)
    assert [(scene.mission, scene.nearby) for scene in scenes] == [
        (own, {"bell": 2}) for own in infos["scene"]["mission"]
    ]
    with pytest.raises(TypeError, match="keys among"):
        langoal.Agent(tmp_path, guide=guide).act(2, {"scene": {"near": {}}})


class Graded(gymnasium.Wrapper):
    """A step is a success if its answer is right."""

    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated, truncated, {"is_success": np.float32(reward)}


def test_is_success_at_the_end_of_an_episode_is_the_success_rate(tmp_path):
    settings = {"eval.episodes": 100}
    guessed = train(lambda: Graded(quiz()), tmp_path / "random", agent="random", settings=settings)
    assert 30 < guessed.plain.success["success"] < 70
    for steps in [100, 3000]:
        learned = train(lambda: Graded(quiz()), tmp_path / "ppo", steps, settings)
    assert learned.plain.success["success"] > 85


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiBinary(3), np.int8([0, 2, 1])),
        (spaces.MultiBinary((2, 2)), np.int8([[2, 2], [1, 0]])),
        (spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2)]), (np.int8([1, 2]), None)),
        (spaces.Dict(a=spaces.Discrete(3), b=spaces.MultiBinary(1)), {"b": np.int8([0]), "a": np.int8([0, 1, 1])}),
    ],
)
def test_a_mask_allows_what_gymnasium_samples_under_it(space, mask):
    actions = Actions(tree_of(space, Fixed(actions=space)))
    flags = actions.mask(mask)
    allowed = [actions.take(int(index), flags) for index in np.flatnonzero(actions.allowed(flags))]
    space.seed(0)
    sampled = [space.sample(mask) for _ in range(200)]
    own, expected = ({tuple(spaces.flatten(space, action)) for action in some} for some in [allowed, sampled])
    assert own == expected


def test_words_stay_apart_however_long_a_text_is():
    adapters = Adapters(lambda: Fixed(spaces.Text(4096), show=lambda: "go to the door " * 5), [])
    adapters.describe(None)
    [part] = adapters.interface.reading.parts
    words = ["and", "then", "next", "after", "before", *(f"word{n}" for n in range(200))]
    texts = words + ["go " * length + word for length in [30, 500] for word in words]
    assert len({part.pack(text).tobytes() for text in texts}) == len(texts)
    assert (part.pack("Go left, then on")[:8] == part.pack("go left")[:8]).all()
