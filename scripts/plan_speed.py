"""Times plan-verify and unified-planning's validator on the same plans, in turns, and compares their verdicts.

The plans are the given one and seeded copies of it with a step dropped, two swapped or the end cut off. Times are CPU
time. The peer's clock runs only while it validates plans that it has parsed, and it stops at a plan's first bad step.
Ours also covers starting the process, reading the task and the plans, and every step.

Needs `pip install unified-planning==1.3.0` and `cargo build --release --example check_plans`.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import unified_planning.shortcuts as up  # type: ignore[import-untyped, import-not-found, unused-ignore]
from unified_planning.io import PDDLReader  # type: ignore[import-untyped, import-not-found, unused-ignore]

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "crates/plan-verify/examples"
# Our side checks the plans this many times over, so that its time is long enough to measure.
REPEATS = 100

# The index of the first step that cannot be taken, whether the plan solves the problem, and then its action costs.
Verdict = tuple[int | None, bool, float | None]


def variations(plan: list[str], count: int, rng: random.Random) -> list[list[str]]:
    plans = []
    for number in range(count):
        steps = list(plan)
        at = rng.randrange(len(steps) - 1)
        if number % 4 == 1:
            del steps[at]
        elif number % 4 == 2:
            steps.insert(at, steps.pop(at + 1))
        elif number % 4 == 3:
            del steps[at + 1 :]
        plans.append(steps)
    return plans


def time_peer(problem: Any, plans: list[Any]) -> tuple[float, list[Verdict]]:
    with up.PlanValidator(name="sequential_plan_validator") as validator:
        validator.skip_checks = True
        start = time.process_time()
        results = [validator.validate(problem, plan) for plan in plans]
        seconds = time.process_time() - start
    verdicts = []
    for plan, result in zip(plans, results, strict=True):
        bad = (index for index, action in enumerate(plan.actions) if action is result.inapplicable_action)
        values = (result.metric_evaluations or {}).items()
        costs = (float(value) for metric, value in values if metric.is_minimize_action_costs())
        verdicts.append((next(bad, None), result.status.name == "VALID", next(costs, None)))
    return seconds, verdicts


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_ours(command: list[Path], plans: list[list[str]], with_cost: bool) -> tuple[float, list[Verdict]]:
    lines = "".join(json.dumps(plan) + "\n" for plan in plans) * REPEATS
    start = children_seconds()
    output = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds = (children_seconds() - start) / REPEATS
    verdicts = [json.loads(line) for line in output.splitlines()[: len(plans)]]
    return seconds, [
        (verdict["first_bad"], verdict["solved"], verdict["cost"] if with_cost and verdict["solved"] else None)
        for verdict in verdicts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--domain", type=Path, default=EXAMPLES / "library.pddl")
    parser.add_argument("--problem", type=Path, default=EXAMPLES / "atlas.pddl")
    parser.add_argument("--plan", type=Path, default=EXAMPLES / "atlas.plan", help="two steps or more, one a line")
    parser.add_argument("--plans", type=int, default=100, help="how many variations of it to check")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ours", type=Path, default=ROOT / "target/release/examples/check_plans")
    args = parser.parse_args()

    steps = [line for line in args.plan.read_text().splitlines() if line.startswith("(")]
    if len(steps) < 2 or args.plans < 1 or args.rounds < 1:
        parser.error("it takes a plan of two steps or more, and at least one variation and one round")
    plans = variations(steps, args.plans, random.Random(0))
    # Benchmarks give one name to a type and an object, or to an action and a predicate.
    up.get_environment().error_used_name = False
    reader = PDDLReader()
    problem = reader.parse_problem(str(args.domain), str(args.problem))
    parsed = [reader.parse_plan_string(problem, "\n".join(plan)) for plan in plans]
    with_cost = any(metric.is_minimize_action_costs() for metric in problem.quality_metrics)

    ratios = []
    for _ in range(args.rounds):
        peer_seconds, expected = time_peer(problem, parsed)
        our_seconds, verdicts = time_ours([args.ours, args.domain, args.problem], plans, with_cost)
        if verdicts != expected:
            sys.exit(f"the verdicts differ: {verdicts} against {expected}")
        ratios.append(peer_seconds / our_seconds)
        scale = 1e6 / len(plans)
        print(f"microseconds a plan: peer {scale * peer_seconds:.0f}, ours {scale * our_seconds:.1f}")
    solved = sum(solved for _, solved, _ in expected)
    print(f"the verdicts agree on {len(plans)} plans of up to {len(steps)} steps, of which {solved} solve the problem")
    print(f"median ratio: {statistics.median(ratios):.0f}")


if __name__ == "__main__":
    main()
