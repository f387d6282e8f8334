import gymnasium
import pytest
from minigrid import wrappers
from minigrid.core.world_object import Ball, Key
from minigrid.envs import EmptyEnv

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


@pytest.fixture(scope="module")
def picker(tmp_path_factory):
    out = tmp_path_factory.mktemp("picker")
    settings = {"eval.episodes": 1}
    langoal.train("minigrid:BabyAI-PickupLoc-v0", out, agent="langoal", steps=4000, settings=settings, progress=False)
    return out


def picked_up(agent, mission=""):
    room = EmptyEnv(size=7, agent_start_pos=(1, 3))
    room.reset(seed=0)
    room.mission = mission
    room.grid.set(5, 5, None)
    for place, thing in [((3, 2), Ball("yellow")), ((5, 3), Ball("purple")), ((3, 4), Key("grey"))]:
        room.grid.set(*place, thing)
    observation = room.gen_obs()
    colours = []
    for _ in range(60):
        observation = room.step(agent.act(observation, greedy=True))[0]
        colours += [room.carrying.color] if room.carrying else []
    return list(dict.fromkeys(colours))


@pytest.mark.parametrize(
    ("order", "colours"),
    [
        ("Please pick up the purple ball!", ["purple"]),
        ("before you pick up the yellow ball, pick up the key", ["grey", "yellow"]),
        ("After you pick up the key, pick up the purple ball", ["grey", "purple"]),
        ("Pick up the purple ball. Pick up the key.", ["purple", "grey"]),
        ("pick up the key, pick up the yellow ball", ["grey", "yellow"]),
    ],
)
def test_every_clause_of_an_order_is_carried_out_in_turn(picker, order, colours):
    agent = langoal.Agent(picker)
    agent.follow(order)
    assert picked_up(agent) == colours


@pytest.mark.parametrize(
    "order",
    [
        "never pick up the yellow ball, pick up the key",
        "pick up the ball that is purple",
        "pick up the pink ball",
        "pick up the other ball",
        "go to the ball beside the key",
        "pick up the key and the ball",
        "snatch the key then pick up the ball",
        "go to the key then " * 20 + "pick up the ball",
        "",
    ],
)
def test_an_order_that_is_not_read_whole_is_refused(picker, order):
    with pytest.raises(ValueError, match="is refused"):
        langoal.Agent(picker).follow(order)


def test_a_level_s_mission_in_other_words_is_read_by_the_encoder_or_refused(picker):
    assert picked_up(langoal.Agent(picker), "pick up the ball that is purple") == ["purple"]
    assert picked_up(langoal.Agent(picker), "avoid the lava and pick up the key") == ["grey"]
    with pytest.raises(ValueError, match="is negated"):
        picked_up(langoal.Agent(picker), "do not pick up the key")


@pytest.mark.parametrize("change", [1.0, -2.0])
def test_success_is_the_level_s_own_whatever_is_added_to_its_reward(change):
    level = gymnasium.make("MiniGrid-LavaGapS5-v0")
    env = langoal.minigrid.MiniGrid(gymnasium.wrappers.TransformReward(level, lambda reward: reward + change))
    env.reset(seed=0)
    env.action_space.seed(0)
    ends = set()
    for _ in range(4000):
        _, _, terminated, truncated, info = env.step(env.action_space.sample())
        if terminated:
            ends.add((level.unwrapped.grid.get(*level.unwrapped.agent_pos).type, "success" in info["deeds"]))
        if terminated or truncated:
            env.reset()
    assert ends == {("lava", False), ("goal", True)}


def test_a_level_from_a_function_trains_resumes_and_plays_with_its_own_view(tmp_path):
    def level():
        return gymnasium.make("MiniGrid-Empty-Random-5x5-v0", agent_view_size=3)

    langoal.train(level, tmp_path, agent="langoal", steps=200, settings={"eval.episodes": 2}, progress=False)
    result = langoal.train(level, tmp_path, steps=600, progress=False)
    assert "success" in result.plain.success
    assert langoal.evaluate(tmp_path, level) == result
    assert langoal.Agent(tmp_path).act(level().reset(seed=0)[0]) in range(7)


@pytest.mark.parametrize(
    "wrapper", [wrappers.FullyObsWrapper, wrappers.ImgObsWrapper, wrappers.RGBImgPartialObsWrapper]
)
@pytest.mark.parametrize("size", [5, 7])
def test_a_level_with_another_observation_is_refused(wrapper, size):
    with pytest.raises(ValueError, match="the agent's own view"):
        langoal.minigrid.MiniGrid(wrapper(EmptyEnv(size=size))).reset(seed=0)


def test_a_lock_is_learned_although_no_episode_runs_out_of_time(tmp_path):
    def level():
        return gymnasium.make("MiniGrid-UnlockPickup-v0", max_steps=100_000)

    settings = {"train.envs": 8, "eval.episodes": 8, "eval.max_steps": 1000}
    result = langoal.train(level, tmp_path, agent="langoal", steps=5000, settings=settings, progress=False)
    assert result.plain.success["open_locked_door"] >= 80
