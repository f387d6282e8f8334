import pathlib

import pytest

import langoal

CRAFTER = langoal.Domain.crafter()
EXAMPLES = pathlib.Path(__file__).parents[2] / "plan-verify/examples"


def test_a_goal_is_read_and_judged():
    verdict = CRAFTER.check("build a crafting table", inventory={"wood": 1})
    assert (verdict.goal, verdict.feasible, verdict.reasons) == ("place_table", False, ["need 2 wood, have 1"])
    assert CRAFTER.check("eat stone").goal is None
    assert "collect wood" in CRAFTER.feasible(nearby=["tree"])


def test_a_plan_s_steps_see_what_earlier_ones_left():
    plan = CRAFTER.check_plan(["collect 3 wood", "place a table", "place a table"], nearby=["tree"])
    assert [(step.times, step.feasible) for step in plan] == [(3, True), (1, True), (1, False)]
    assert CRAFTER.steps_to("make a wooden pickaxe", nearby=["tree"])[-1] == "make wood pickaxe"


def test_a_pddl_plan_is_solved_only_when_whole():
    task = langoal.Pddl(EXAMPLES / "library.pddl", EXAMPLES / "atlas.pddl")
    steps = [line for line in (EXAMPLES / "atlas.plan").read_text().splitlines() if line and line[0] != ";"]
    assert task.check_plan(steps).solved
    cut = task.check_plan(steps[:-1])
    assert not cut.solved
    assert cut.unmet


def test_a_plan_is_read_from_its_text_or_its_lines_with_its_cost():
    task = langoal.Pddl(EXAMPLES / "greenhouse.pddl", EXAMPLES / "frost.pddl")
    text = (EXAMPLES / "frost.plan").read_text()
    for plan in [text, text.splitlines(keepends=True), f"Here is the plan:\n\n```pddl\n{text}```"]:
        verdict = task.check_plan(plan)
        assert (verdict.solved, verdict.cost, len(verdict.steps)) == (True, 9.5, 5)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: CRAFTER.check("sleep", inventory={"gold": 1}), ValueError, "gold"),
        (lambda: CRAFTER.check("sleep", inventory={"wood": -1}), ValueError, "is -1"),
        (lambda: CRAFTER.check_plan("collect wood"), TypeError, "not one text"),
        (lambda: langoal.Domain.load("missing.toml"), ValueError, "missing.toml"),
        (lambda: langoal.Domain("crafter"), TypeError, "Domain.crafter"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
