import pytest

import langoal

CRAFTER = langoal.Domain.crafter()


def test_a_verdict_names_what_is_missing():
    verdict = CRAFTER.check("build a crafting table", inventory={"wood": 1})
    assert (verdict.goal, verdict.feasible, verdict.reasons) == ("place_table", False, ["need 2 wood, have 1"])


def test_a_step_sees_what_earlier_ones_left():
    for count, feasible in [(1, False), (3, True)]:
        plan = CRAFTER.check_plan([f"collect {count} wood", "place a table"], nearby=["tree"])
        assert [step.feasible for step in plan] == [True, feasible]


def test_a_name_that_the_domain_lacks_is_an_error():
    with pytest.raises(ValueError, match="wool"):
        CRAFTER.feasible(inventory={"wool": 1})
    with pytest.raises(TypeError, match="nearby"):
        CRAFTER.feasible(nearby="tree")


def test_a_pddl_plan_is_judged(tmp_path):
    (tmp_path / "domain.pddl").write_text("""(define (domain lamps) (:predicates (wired ?l) (lit ?l))
        (:action wire :parameters (?l) :effect (wired ?l))
        (:action light :parameters (?l) :precondition (wired ?l) :effect (lit ?l)))""")
    (tmp_path / "problem.pddl").write_text(
        "(define (problem one) (:domain lamps) (:objects hall) (:init) (:goal (lit hall)))"
    )
    task = langoal.Pddl(tmp_path / "domain.pddl", tmp_path / "problem.pddl")
    assert task.check_plan(["(wire hall)", "light the hall"]).solved
    verdict = task.check_plan(["(light hall)"])
    assert not verdict.solved
    assert "wired hall" in verdict.steps[0].reasons[0]
