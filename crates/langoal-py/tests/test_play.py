"""`evaluate`, `watch`, `diagnose` and `Agent`, on trained runs."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

import langoal
from toys import DOMAIN, Corridor, Fixed, Quiz, train


def mission(scene):
    return scene.mission


class Lamp(Quiz):
    """Shows its answer as 300 or 310, and renders it as red or green."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self):
        super().__init__(spaces.Box(0, 1000, (1,)), lambda answer, _: [300 + 10 * answer])

    def render(self):
        assert self.render_mode == "rgb_array"
        return np.full((500, 600, 3), [255, 0, 0] if self.answer else [0, 255, 0], np.uint8)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    results = {
        "pole": train("CartPole-v1", folder / "pole", 3000),
        "lamp": train(Lamp, folder / "lamp", 1500, {"train.ratio": 32}, agent="director"),
        "corridor": train(Corridor, folder / "corridor", 4000, domain=DOMAIN, guide=mission),
    }
    return folder, results


def test_evaluate_repeats_the_final_result_and_changes_no_file(runs):
    folder, results = runs
    files = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    assert langoal.evaluate(folder / "pole") == results["pole"]
    assert langoal.evaluate(folder / "lamp", Lamp) == results["lamp"]
    assert langoal.evaluate(folder / "corridor", Corridor, guide=mission) == results["corridor"]
    greedy = langoal.evaluate(folder / "pole", episodes=9, greedy=True)
    assert (greedy.plain.episodes, greedy.setting) == (9, results["pole"].setting + ", greedy")
    assert langoal.evaluate(episodes=1).plain.success["collect_wood"] == 100
    assert files == {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("run", "arguments", "words"),
    [
        ("lamp", {}, "pass env"),
        ("pole", {"env": "Acrobot-v1"}, "another environment"),
        ("corridor", {"env": Corridor}, "pass it as guide"),
        ("pole", {"guide": mission}, "no function guided"),
    ],
)
def test_what_a_run_lacks_to_be_played_is_named(runs, run, arguments, words):
    with pytest.raises(ValueError, match=words):
        langoal.evaluate(runs[0] / run, **arguments)


def test_diagnose_needs_a_world_model(runs):
    assert langoal.diagnose(runs[0] / "corridor", Corridor, guide=mission)["worker/changes_with_guide"] > 0.5
    with pytest.raises(ValueError, match="no world model"):
        langoal.diagnose(runs[0] / "pole")


def test_watch_shows_the_environment_s_picture_beside_the_model_s_and_the_manager_s(runs, tmp_path):
    langoal.watch(runs[0] / "lamp", tmp_path / "lamp.gif", Lamp, scale=3)
    with Image.open(tmp_path / "lamp.gif") as gif:
        assert (gif.n_frames, gif.width // 192) == (11, 4)
        colours = set()
        for frame in range(gif.n_frames):
            gif.seek(frame)
            colours.add(gif.convert("RGB").getpixel((100, 120)))
    assert colours == {(255, 0, 0), (0, 255, 0)}
    with pytest.raises(ValueError, match="ends in .gif"):
        langoal.watch(runs[0] / "lamp", runs[0] / "lamp/stats.jsonl", Lamp)
    with pytest.warns(UserWarning, match="no render_mode"):
        langoal.watch(runs[0] / "corridor", tmp_path / "corridor.gif", Corridor, guide=mission, goals="open door")


def test_greedy_actions_depend_on_no_seed_and_a_batch_is_its_rows(runs):
    envs = gymnasium.make_vec("CartPole-v1", 32)
    observations = 3 * envs.reset(seed=0)[0]
    batch, single = (langoal.Agent(runs[0] / "pole", seed=seed) for seed in (1, 2))
    actions = batch.act_batch(observations, greedy=True)
    assert set(actions) == {0, 1}
    assert list(actions) == [single.act(observation, greedy=True) for observation in observations]
    assert batch.values[-1] == pytest.approx(single.values, abs=1e-3)
    assert single.values["task"] > 3
    assert list(actions) != list(batch.act_batch(observations))
    with pytest.raises(ValueError, match="call reset first"):
        batch.act(observations[0])
    with pytest.raises(TypeError, match="whole result of `reset`"):
        single.act(gymnasium.make("CartPole-v1").reset())


def test_each_row_has_its_own_guide_s_goal_order_and_episode(runs):
    agent = langoal.Agent(runs[0] / "corridor", guide=mission)
    infos = [{"scene": langoal.Scene(mission=wish)} for wish in ["ring the bell", "open the door", "open the door"]]
    assert list(agent.act_batch([2] * 3, infos, greedy=True)) == [0, 1, 1]
    agent.follow("ring bell", row=2)
    agent.act_batch([1, 3, 3], infos)
    assert agent.goals == [["ring bell"], ["open door"], ["ring bell"]]
    agent.act_batch([0, 4, 2], infos, first=[False, False, True])
    assert agent.goals[2] == ["open door"]

    named = langoal.Agent(runs[0] / "corridor", guide="rules")
    named.act(2, infos[0])
    assert named.goals in (["ring bell"], ["open door"])


def test_an_agent_imagines_in_the_environment_s_units_without_changing_its_episode(runs):
    agent, twin = (langoal.Agent(runs[0] / "lamp") for _ in range(2))
    with pytest.raises(ValueError, match="must observe"):
        agent.imagine()
    assert agent.act([300]) == twin.act([300])
    steps = agent.imagine(5)
    assert len(steps) == 5
    assert all(295 < step.observation[0] < 315 and step.action in (0, 1) for step in steps)
    assert 295 < agent.goal_state[0] < 315
    assert set(agent.values) == {"goal", "task"}
    assert [agent.act([310]) for _ in range(20)] == [twin.act([310]) for _ in range(20)]


def test_an_imagined_walk_follows_its_order_to_the_episode_s_end(runs):
    agent = langoal.Agent(runs[0] / "corridor")
    agent.follow("open door")
    agent.act(2)
    steps = agent.imagine(2)
    assert [(step.action, step.observation) for step in steps] == [(1, 3), (1, 4)]
    assert steps[0].continues > steps[1].continues


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
@pytest.mark.parametrize("acted", [0, 3])
def test_a_copy_has_the_same_future(runs, duplicate, acted):
    def play(agent, steps):
        info = {"scene": langoal.Scene(mission="ring the bell")}
        return [(list(agent.act_batch([2, 1], [info] * 2)), agent.goals, agent.values) for _ in range(steps)]

    agent = langoal.Agent(runs[0] / "corridor", guide=mission, seed=4)
    play(agent, acted)
    agent.follow("open door", row=0)
    play(agent, acted)
    assert play(duplicate(agent), 20) == play(agent, 20)


def test_an_agent_that_is_busy_says_so(runs):
    agent = langoal.Agent(runs[0] / "corridor", guide=lambda _: agent.act(2))
    with pytest.raises(RuntimeError, match="busy in another thread or in its own guide"):
        agent.act(2)


def test_an_agent_whose_goals_depend_on_the_mission_asks_for_a_guide_or_an_order(tmp_path):
    train(Corridor, tmp_path, domain=DOMAIN)
    with pytest.raises(ValueError, match="depend on each episode's mission"):
        langoal.Agent(tmp_path).act(*Corridor().reset(seed=0))
    assert langoal.Agent(tmp_path, guide="rules").act(*Corridor().reset(seed=0)) in (0, 1)


def test_an_agent_whose_weights_are_not_numbers_is_refused(tmp_path):
    train(Fixed, tmp_path / "run")
    checkpoint = max((tmp_path / "run" / "checkpoints").glob("0*"))
    weights = (checkpoint / "weights.safetensors").read_bytes()
    (tmp_path / "agent.json").write_bytes((checkpoint / "agent.json").read_bytes())
    (tmp_path / "weights.safetensors").write_bytes(weights[:-4] + np.float32("nan").tobytes())
    with pytest.raises(ValueError, match="holds NaN"):
        langoal.Agent(tmp_path)
