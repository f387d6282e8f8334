"""Scores `langoal verify` on wishes. Any further arguments go to it, such as --llm-model NAME or --cosine 0.3.

Each line of the file holds a wish, a tab, and the goals that meet it between bars, or `-` if none does.
"""

import argparse
import json
import subprocess
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wishes", type=Path, default="results/wishes.tsv")
    parser.add_argument("--langoal", default="target/release/langoal")
    args, flags = parser.parse_known_args()
    cases = [line.split("\t") for line in args.wishes.read_text().splitlines()]
    wishes = "\n".join(wish for wish, _ in cases)
    printed = subprocess.check_output([args.langoal, "verify", "--json", *flags], input=wishes, text=True)
    readings = [json.loads(line)["goal"] or "-" for line in printed.splitlines()]
    for title, is_impossible in [("read right", False), ("refused, of those that no goal meets", True)]:
        pairs = zip(readings, cases, strict=True)
        right = [reading in goals.split("|") for reading, (_, goals) in pairs if (goals == "-") == is_impossible]
        print(f"{title}: {sum(right)} of {len(right)}")


if __name__ == "__main__":
    main()
