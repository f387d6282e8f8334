import collections
import csv
import json
import pickle
import threading

import numpy as np
import pytest

import langoal
from toys import DOMAIN, Corridor, Fixed, train


class Visits:
    """A count-based bonus, which fails once on step number `fuse`."""

    def __init__(self, fuse=0):
        self.counts = collections.Counter()
        self.fuse = fuse

    def __call__(self, step):
        self.counts[int(step.next_observation)] += 1
        self.fuse -= 1
        if self.fuse == 0:
            raise KeyError("mine")
        return self.counts[int(step.next_observation)] ** -0.5

    def save(self):
        return pickle.dumps(self.counts)

    def restore(self, state):
        self.counts = pickle.loads(state)


def test_an_intrinsic_reward_teaches_and_is_in_no_return(tmp_path):
    logged = {}
    rewards = {"left": lambda step: step.observation - step.next_observation}
    result = train(Corridor, tmp_path, 3000, rewards=rewards, callback=lambda _, metrics: logged.update(metrics))
    assert logged["intrinsic/left"] > 0.8
    assert logged["episode/reward"] == result.plain.reward == 0
    assert langoal.evaluate(tmp_path, Corridor) == result
    assert langoal.Agent(tmp_path).act(2, greedy=True) == 0
    assert "Trained with: the intrinsic reward left." in str(langoal.report(tmp_path))


def test_a_failing_function_loses_nothing_and_its_state_resumes(tmp_path):
    train(Corridor, tmp_path / "whole", 400, rewards={"visits": Visits()})
    with pytest.raises(KeyError, match="mine"):
        train(Corridor, tmp_path / "broken", 400, rewards={"visits": Visits(fuse=250)})
    with pytest.raises(ValueError, match="trained with the intrinsic reward visits"):
        train(Corridor, tmp_path / "broken", 400)
    with pytest.raises(ValueError, match="no `restore`"):
        train(Corridor, tmp_path / "broken", 400, rewards={"visits": lambda step: 0})
    steps = []
    train(Corridor, tmp_path / "broken", 400, rewards={"visits": Visits()}, callback=lambda step, _: steps.append(step))
    assert steps[0] >= 250
    for name in ["stats.jsonl", "metrics.jsonl", "final.json"]:
        assert (tmp_path / "broken" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_a_step_keeps_an_observation_that_the_environment_overwrites(tmp_path):
    def make():
        shared = np.zeros(2, np.float32)
        return Fixed(show=lambda: np.add(shared, 1 / 1024, out=shared))

    seen = set()

    def reward(step):
        seen.add((float(step.next_observation[0] - step.observation[0]), threading.get_ident()))
        return np.True_

    train(make, tmp_path, rewards={"any": reward})
    assert seen == {(1 / 1024, threading.get_ident())}


def test_captions_in_other_words_teach_a_task_that_reports_no_deeds(tmp_path):
    class Silent(Corridor):
        def step(self, action):
            return *super().step(action)[:4], {"scene": self.scene}

    def caption(step):
        return {0: "the bell rang", 4: "the door was opened"}.get(step.next_observation)

    arguments = {"agent": "llmv-age", "domain": DOMAIN, "guide": lambda scene: scene.mission}
    assert "a custom captioner" in train(Silent, tmp_path, 4000, captioner=caption, **arguments).setting
    agent = langoal.Agent(tmp_path)
    for order, way in [("ring bell", 0), ("open door", 1)]:
        agent.reset()
        agent.follow(order)
        assert agent.act(2, greedy=True) == way


def test_crafter_shows_its_steps(tmp_path):
    steps = []
    train("crafter", tmp_path, settings={"eval.episodes": 1}, captioner=steps.append, rewards={"none": lambda _: 0})
    step = next(step for step in steps if (step.info["player_pos"] != step.next_info["player_pos"]).any())
    assert step.observation.shape == (64, 64, 3)
    assert step.action in (1, 2, 3, 4)
    assert step.next_info["scene"].vitals["health"] == 9
    assert all(step.next_info["deeds"] for step in steps if step.reward > 0.5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"rewards": len}, TypeError, "must map names"),
        ({"rewards": {"a": 1}}, TypeError, "reward a must be a function"),
        ({"rewards": {"a": lambda _: "1"}}, TypeError, "reward a must return a number"),
        ({"rewards": {"a": lambda _: np.inf}}, ValueError, "reward a failed: it gave inf"),
        ({"captioner": lambda _: 1, "domain": DOMAIN}, TypeError, "must return a text or None"),
        ({"captioner": lambda _: "a"}, ValueError, "needs a guided agent"),
    ],
)
def test_a_wrong_function_is_named(tmp_path, arguments, error, message):
    with pytest.raises(error, match=message):
        train(Corridor, tmp_path, **arguments)


def test_the_best_agent_plays_and_evaluations_close_their_environments(tmp_path):
    alive = set()

    class Counted(Fixed):
        def __init__(self):
            super().__init__()
            alive.add(self)

        def close(self):
            alive.remove(self)

    counts = []
    train(Counted, tmp_path, 500, {"eval.every": 100}, callback=lambda *_: counts.append(len(alive)))
    assert max(counts) == counts[0]
    assert not alive
    best = json.loads((tmp_path / "best" / "evaluation.json").read_text())
    assert langoal.evaluate(tmp_path / "best", Counted).step == best["step"]
    assert langoal.Agent(tmp_path / "best").act(np.zeros(2, np.float32)) in (0, 1)


def test_report_labels_runs_and_writes_their_tables_and_figures(tmp_path):
    for seed in range(2):
        train(Fixed, tmp_path / "runs" / str(seed), seed=seed)
    out = tmp_path / "paper"
    report = langoal.report(tmp_path / "runs", labels={tmp_path / "runs": "PPO"}, csv=out, figures=out)
    assert report.groups[0]["final"]["reward"] == {"mean": 5, "std": 0, "n": 2}
    (row,) = csv.DictReader((out / "final-protocol.csv").read_text().splitlines())
    assert (row["Setting"], row["Reward"], row["Reward std"]) == ("PPO", "5", "0")
    assert ">PPO<" in (out / "episode-reward.svg").read_text()
    with pytest.raises(ValueError, match="not written as .pdf"):
        langoal.report(tmp_path / "runs", svg=out / "a.pdf")


def test_report_names_the_scripted_parts_of_a_grounded_task_and_no_others(tmp_path):
    pytest.importorskip("minigrid")
    train("minigrid:BabyAI-GoToLocal-v0", tmp_path / "grid", agent="langoal")
    train(Corridor, tmp_path / "plain", domain=DOMAIN)
    grid, plain = (group["outside_knowledge"] for group in langoal.report(tmp_path).groups)
    assert {"a scripted action prior", "a scripted procedure for missions"} <= set(grid)
    assert "the recipes" in plain
    assert not any("scripted" in given for given in plain)
