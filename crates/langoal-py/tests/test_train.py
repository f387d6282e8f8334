import json
import multiprocessing
import os
import signal
import sqlite3
import threading
import traceback

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import langoal
from toys import DOMAIN, SMALL, Corridor, Fixed, train


def mean_return(env_id, folder, episodes=10):
    env = gymnasium.make(env_id)
    agent = langoal.Agent(folder)
    total = 0.0
    for seed in range(episodes):
        agent.reset()
        observation, _ = env.reset(seed=seed)
        ended = False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            total += reward
            ended = terminated or truncated
    return total / episodes


@pytest.mark.parametrize(("env_id", "steps", "solved"), [("CartPole-v1", 100_000, 475), ("Pendulum-v1", 200_000, -250)])
def test_the_defaults_solve_classic_control(tmp_path, env_id, steps, solved):
    assert langoal.train(env_id, tmp_path, steps=steps, progress=False).plain.reward >= solved
    assert mean_return(env_id, tmp_path) >= solved


@pytest.mark.parametrize(("env_id", "critics", "ratio"), [("CartPole-v1", 0, 160), ("Pendulum-v1", 2, 256)])
def test_dreamer_is_sized_by_the_kind_of_actions(tmp_path, env_id, critics, ratio):
    langoal.train(env_id, tmp_path, agent="dreamer", steps=64, settings={"eval.episodes": 1}, progress=False)
    lines = (tmp_path / "config.toml").read_text().splitlines()
    assert {f"members = {critics}", f"ratio = {ratio}.0"} <= set(lines)


def test_a_function_guides_and_the_loaded_agent_takes_orders(tmp_path):
    result = train(Corridor, tmp_path, 4000, agent="llmv-age", domain=DOMAIN, guide=lambda scene: scene.mission)
    assert "guide the task's own" in result.setting
    agent = langoal.Agent(tmp_path)
    for order, way in [("please ring a bell", 0), ("open door", 1)]:
        actions = []
        for _ in range(20):
            agent.reset()
            agent.follow(order)
            actions.append(agent.act(2))
        assert actions.count(way) >= 17
    with pytest.raises(ValueError, match="is refused"):
        agent.follow("do not ring the bell")


def test_a_domain_alone_gives_a_guide_and_the_full_agent(tmp_path):
    result = train(Corridor, tmp_path, domain=DOMAIN)
    assert "agent langoal," in result.setting
    assert set(result.plain.success) == {"ring_bell", "open_door"}
    assert result.test_time.reached_goal is not None


def test_crafter_under_a_function_is_not_called_a_planner(tmp_path):
    scenes = []
    result = train("crafter", tmp_path, guide=lambda scene: scenes.append(scene) or "chop a tree")
    assert "observation pixels, guide the task's own" in result.setting
    assert scenes[0].vitals["health"] == 9
    assert "collect wood" in scenes[0].unreached


@pytest.mark.parametrize("agent", ["ppo", "dreamer"])
def test_every_supported_space_trains_and_plays(tmp_path, agent):
    parts = {
        "image": spaces.Box(0, 255, (16, 16, 3), np.uint8),
        "map": spaces.MultiDiscrete(np.full((3, 5), 4)),
        "heading": spaces.Discrete(4),
        "wide": spaces.Discrete(500),
        "late": spaces.Discrete(3, start=5),
        "inner": spaces.Dict({"flags": spaces.MultiBinary([2, 2]), "matrix": spaces.Box(-9, 9, (2, 3), np.float64)}),
    }
    actions = spaces.Box(0.1, 0.7, (2, 2), np.float64)
    assert train(lambda: Fixed(spaces.Dict(parts), actions), tmp_path, agent=agent).plain.reward == 5
    action = langoal.Agent(tmp_path).act(spaces.Dict(parts, seed=0).sample())
    assert action.shape == (2, 2)
    assert 0.099 < action.min() <= action.max() < 0.701


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"observations": spaces.Dict(a=spaces.Sequence(spaces.Discrete(2)))}, TypeError, "the Sequence space of `a`"),
        ({"actions": spaces.Text(2)}, TypeError, "the Text action space"),
        ({"show": lambda: np.zeros(3)}, ValueError, r"shape \(3,\), but it must hold 2"),
        ({"show": lambda: np.array([0, np.nan])}, ValueError, "`observation` holds NaN"),
        ({"show": lambda: "text"}, TypeError, "must hold numbers"),
        ({"observations": spaces.Discrete(3), "show": lambda: 1.5}, TypeError, "dtype float64"),
        (
            {"observations": spaces.Discrete(3), "show": lambda: 3},
            ValueError,
            "holds 3, but its values must be from 0 to 2",
        ),
        ({"observations": spaces.Discrete(3), "show": lambda: 257}, ValueError, "from 0 to 2"),
    ],
)
def test_a_bad_space_or_observation_is_named(tmp_path, arguments, error, words):
    with pytest.raises(error, match=words):
        train(lambda: Fixed(**arguments), tmp_path)


@pytest.mark.parametrize(
    ("env", "arguments", "error", "words"),
    [
        (Fixed(), {}, TypeError, "a function that makes one"),
        (lambda env=Fixed(): env, {}, ValueError, "a new environment each time"),  # noqa: B008
        (Fixed, {"agent": "pop"}, ValueError, "is not one of"),
        (Fixed, {"guide": "rules"}, ValueError, "needs a domain or deeds"),
        (Corridor, {"deeds": ["ring bell"], "guide": lambda _: None}, ValueError, "'open_door', which is not one of"),
        (Corridor, {"domain": DOMAIN, "guide": lambda _: 3}, TypeError, "a guide must return"),
    ],
)
def test_a_bad_argument_is_named(tmp_path, env, arguments, error, words):
    with pytest.raises(error, match=words):
        train(env, tmp_path, **arguments)


class OwnError(Exception):
    pass


def fail(*_):
    raise OwnError("of the user's")


@pytest.mark.parametrize(
    ("env", "arguments"), [(lambda: Fixed(show=fail), {}), (Corridor, {"domain": DOMAIN, "guide": fail})]
)
def test_the_user_s_exception_comes_back_with_its_traceback(tmp_path, env, arguments):
    with pytest.raises(OwnError) as raised:
        train(env, tmp_path, **arguments)
    assert traceback.extract_tb(raised.tb)[-1].name == "fail"


@pytest.fixture
def ctrl_c_handled():
    """A shell's background job starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_handled")
def test_ctrl_c_saves_and_the_run_resumes_exactly(tmp_path):
    steps = iter(range(10**9))

    class Interrupting(gymnasium.Wrapper):
        def step(self, action):
            if next(steps) == 1000:
                os.kill(os.getpid(), signal.SIGINT)
            return super().step(action)

    with pytest.raises(KeyboardInterrupt):
        train(lambda: Interrupting(gymnasium.make("CartPole-v1")), tmp_path / "stopped", 20_000)
    [saved] = (tmp_path / "stopped/checkpoints").iterdir()
    assert 900 < json.loads((saved / "manifest.json").read_text())["step"] < 20_000
    assert train("CartPole-v1", tmp_path / "stopped", 20_000) == train("CartPole-v1", tmp_path / "whole", 20_000)
    assert (tmp_path / "stopped/stats.jsonl").read_text() == (tmp_path / "whole/stats.jsonl").read_text()


def test_progress_and_warnings_are_shown(tmp_path, capsys):
    with pytest.warns(UserWarning, match="train.ratio will have no effect"):
        langoal.train(Fixed, tmp_path, steps=200, settings=SMALL | {"train.ratio": 3})
    assert "step 200/200" in capsys.readouterr().err


@pytest.mark.parametrize(
    "other",
    ["FrozenLake8x8-v1", lambda: gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda _: -1)],
)
def test_a_run_refuses_another_task_by_name(tmp_path, other):
    train("FrozenLake-v1", tmp_path)
    with pytest.raises(ValueError, match='trained on the task "FrozenLake-v1"'):
        train(other, tmp_path)
    assert train(lambda: gymnasium.make("FrozenLake-v1"), tmp_path, 400).step >= 400


def test_deeds_and_goals_are_matched_however_they_are_spelt(tmp_path):
    class Hyphenated(gymnasium.Wrapper):
        def step(self, action):
            *result, info = super().step(action)
            return *result, info | {"deeds": [deed.replace(" ", "-").title() for deed in info["deeds"]]}

    result = train(lambda: Hyphenated(Corridor()), tmp_path, agent="llmv-age", domain=DOMAIN)
    assert sum(result.plain.success.values()) > 0


def test_a_callback_feeds_a_logger_and_stops_the_run_where_it_can_resume(tmp_path):
    logged = {}

    def callback(step, metrics):
        logged[step] = metrics
        return np.int64(step) < 500

    result = train("CartPole-v1", tmp_path / "stopped", 2000, callback=callback)
    assert 500 <= result.step == max(logged) < 600
    lines = [json.loads(line) for line in (tmp_path / "stopped/metrics.jsonl").read_text().splitlines()]
    assert lines == [pytest.approx({"step": step} | metrics) for step, metrics in logged.items()]
    assert [file.name for file in (tmp_path / "stopped").glob("final*")] == [f"final-step-{result.step}.json"]
    assert train("CartPole-v1", tmp_path / "stopped", 2000) == train("CartPole-v1", tmp_path / "whole", 2000)


def test_a_callback_s_exception_saves_the_run(tmp_path):
    with pytest.raises(OwnError):
        train(Fixed, tmp_path, 2000, callback=fail)
    [saved] = (tmp_path / "checkpoints").iterdir()
    assert 0 < json.loads((saved / "manifest.json").read_text())["step"] <= 64


def test_all_of_the_user_s_code_runs_on_the_calling_thread(tmp_path):
    database = sqlite3.connect(":memory:")
    calls = set()

    def note(name):
        database.execute("select 1")
        calls.add((name, threading.get_ident()))

    class Bound(Corridor):
        def __init__(self):
            note("make")

        def step(self, action):
            note("step")
            return super().step(action)

        def close(self):
            note("close")

    arguments = {"guide": lambda _: note("guide") or "open door", "callback": lambda *_: note("callback")}
    train(Bound, tmp_path, settings={"threads": 3}, domain=DOMAIN, **arguments)
    assert calls == {(name, threading.get_ident()) for name in ["make", "step", "close", "guide", "callback"]}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_trains_and_acts_as_its_parent_did(tmp_path):
    train(Corridor, tmp_path / "parent", domain=DOMAIN)
    agent = langoal.Agent(tmp_path / "parent", guide=lambda scene: ["open door"])
    agent.act_batch([2] * 8)

    def child():
        train(Corridor, tmp_path / "child", domain=DOMAIN)
        agent.act_batch([2] * 8)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(120)
    process.kill()
    assert process.exitcode == 0
    assert (tmp_path / "child/final.json").read_text() == (tmp_path / "parent/final.json").read_text()


def test_an_episode_that_never_ends_is_cut_with_a_warning(tmp_path):
    class Endless(Fixed):
        def step(self, action):
            return self.show(), 1.0, False, False, {}

    with pytest.warns(UserWarning, match="eval.max_steps") as warned:
        result = train(Endless, tmp_path, 400, {"eval.max_steps": 50, "eval.episodes": 100})
    assert (result.plain.length, result.plain.episodes, result.plain.cut, len(warned)) == (50, 4, 4, 2)


@pytest.mark.parametrize(
    ("result", "error", "words"),
    [
        ((0, 0.0, False, {}), TypeError, "not four values, as in the old Gym"),
        (None, TypeError, "step must return"),
        ((0, [1, 2], False, False, {}), TypeError, "one number and two flags"),
        ((0, 0.0, False, False, []), TypeError, "info from step must be a dictionary"),
        ((0, 1e300, False, False, {}), ValueError, "the reward 1e300,"),
        ((0, 0.0, False, False, {"action_mask": [1]}), ValueError, "must hold 2 flags"),
    ],
)
def test_a_wrong_result_of_step_is_named(tmp_path, result, error, words):
    class Wrong(Corridor):
        def step(self, action):
            return result

    with pytest.raises(error, match=words):
        train(Wrong, tmp_path)


class Silent(Corridor):
    def step(self, action):
        return *super().step(action)[:4], {}


@pytest.mark.parametrize(
    ("env", "arguments", "words"),
    [
        (Silent, {}, "reported no deed"),
        (Corridor, {"guide": lambda _: "purple monkey dishwasher"}, 'name no deed, such as "purple monkey'),
        (Corridor, {"guide": lambda _: None}, "it has set none"),
        (Corridor, {"settings": {"train.worker_real": False}}, "the policy gets no update"),
    ],
)
def test_training_that_can_have_no_effect_is_warned_of(tmp_path, env, arguments, words):
    with pytest.warns(UserWarning, match=words) as warned:
        train(env, tmp_path, domain=DOMAIN, **arguments)
    assert len(warned) == 1


@pytest.mark.filterwarnings("ignore:guide.extra will have no effect")
def test_a_server_s_extra_fields_keep_their_types(tmp_path):
    extra = {"flag": False, "stop": ["a", "b"], "bias": {"1.5": np.int64(-3)}, "effort": "low"}
    train(Fixed, tmp_path, settings={"guide.extra.nested": {"on": True}, "guide": {"extra": extra}})
    [stored] = tmp_path.glob("checkpoints/*/agent.json")
    assert json.loads(stored.read_text())["config"]["guide"]["extra"] == extra | {"nested": {"on": True}}


def test_a_named_guide_without_a_domain_guides_under_learned_rules(tmp_path):
    result = train(Corridor, tmp_path, deeds=["ring bell", "open door"], guide="nearest")
    assert "agent langoal" in result.setting
    assert "learned rules" in result.setting
