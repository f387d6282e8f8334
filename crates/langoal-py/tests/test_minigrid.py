import gymnasium
import minigrid  # noqa: F401  It registers the levels.
import pytest

import langoal

LEVEL = "BabyAI-GoToLocal-v0"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("minigrid")
    settings = {"eval.episodes": 50}
    return out, langoal.train(f"minigrid:{LEVEL}", out, agent="langoal", steps=4000, settings=settings, progress=False)


def test_a_level_is_learned_with_no_glue_and_evaluated_again(run):
    out, result = run
    assert result.plain.success["success"] >= 90
    assert langoal.evaluate(out) == result


def test_an_agent_takes_the_level_s_own_observations(run):
    env = gymnasium.make(LEVEL)
    agent = langoal.Agent(run[0])
    steps = []
    for seed in range(20):
        agent.reset()
        observation, _ = env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = env.step(agent.act(observation))
        steps.append(env.unwrapped.step_count)
    # Visiting every thing in turn takes about 30.
    assert sum(steps) / len(steps) < 14


def test_ppo_reads_the_mission_and_the_run_says_what_is_grounded(tmp_path, capsys):
    langoal.train(f"minigrid:{LEVEL}", tmp_path, agent="ppo", steps=256, settings={"eval.episodes": 2})
    said = capsys.readouterr().err
    assert "`mission` as a text" in said
    assert "grounding: turned view, episode map" in said


def test_the_adapter_names_what_was_done():
    env = langoal.minigrid.make("MiniGrid-DoorKey-5x5-v0")
    env.reset(seed=0)
    env.action_space.seed(0)
    seen = set()
    for _ in range(3000):
        _, _, terminated, truncated, info = env.step(env.action_space.sample())
        if "pick up key" in info["deeds"] or "open locked door" in info["deeds"]:
            assert env.unwrapped.carrying.type == "key"
        seen.update(info["deeds"])
        if terminated or truncated:
            env.reset()
    assert seen == {"pick up key", "drop key", "open locked door", "open closed door", "success"}
