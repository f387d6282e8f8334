import gymnasium
import numpy as np
import pytest

import langoal
from helpers import DOMAIN, Corridor


def play(agent, env, seed):
    observation, _ = env.reset(seed=seed)
    agent.reset()
    total = 0.0
    while True:
        observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
        total += reward
        if terminated or truncated:
            return total


@pytest.mark.parametrize(("name", "steps", "solved"), [("CartPole-v1", 100_000, 475), ("Pendulum-v1", 200_000, -250)])
def test_a_classic_task_is_solved_and_played_from_its_folder(tmp_path, name, steps, solved):
    assert langoal.train(name, tmp_path, steps=steps, progress=False).plain.reward > solved
    agent = langoal.Agent(tmp_path)
    env = gymnasium.make(name)
    assert np.mean([play(agent, env, seed) for seed in range(20)]) > solved


def test_a_python_guide_teaches_goals_that_can_then_be_ordered(tmp_path):
    rng = np.random.default_rng(0)
    scenes = []

    def guide(scene):
        scenes.append(scene)
        return str(rng.choice(scene.unreached))

    settings = {"guide.goals": 1, "language.threshold": 0.95}
    options = {"agent": "llmv-age", "domain": DOMAIN, "guide": guide, "settings": settings, "progress": False}
    langoal.train(Corridor, tmp_path, steps=30_000, **options)
    assert list(scenes[0].unreached) == ["go west", "go east"]

    agent = langoal.Agent(tmp_path)
    for order, action in [("go west", 0), ("go east", 1)]:
        taken = []
        for _ in range(20):
            agent.reset()
            agent.follow(order)
            taken.append(agent.act({"place": 3}))
        assert taken.count(action) >= 17
