"""Times 32 of the guide's questions in the `local` guide and in llama.cpp's server, in alternating rounds.

Start the server first, with the same model as an f32 GGUF file, or with the GGUF file that `--model` names:

    llama-server -m model.gguf --port 8080 --parallel 16 --ctx-size 16384

Each round has new states. Both sides get the same messages, the reply's start "Goal:", greedy decoding and the same
stops. Neither is timed for loading or for the shared system prompt: our time is that of an audit of 33 states less
that of one, and each of the server's slots answers the first question before its clock starts.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

QUESTIONS = 32


def audit(args: argparse.Namespace, seed: int, states: int) -> tuple[float, list[Any]]:
    """The seconds of an audit, and the first round of each exchange in it."""
    with tempfile.TemporaryDirectory() as folder:
        transcript = Path(folder) / "transcript.jsonl"
        command = [args.langoal, "audit", "--guide", "local", "--llm-model", args.model, "--rounds", "0", "--no-rank"]
        command += ["--seed", str(seed), "--states", str(states), "--transcript", transcript]
        began = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - began
        return seconds, [json.loads(line)["rounds"][0] for line in transcript.read_text().splitlines()]


def serve(url: str, questions: list[Any], slots: int) -> tuple[float, list[str]]:
    """The seconds that the server takes for `questions`, and its replies."""

    def ask(question: Any) -> str:
        messages = [*question["messages"], {"role": "assistant", "content": "Goal:"}]
        body = json.dumps({"messages": messages, "max_tokens": 8, "temperature": 0, "stop": ["\n", ","]})
        headers = {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(f"{url}/v1/chat/completions", body.encode(), headers)
        ) as reply:
            return str(json.load(reply)["choices"][0]["message"]["content"])

    began = time.perf_counter()
    with ThreadPoolExecutor(slots) as pool:
        replies = list(pool.map(ask, questions))
    return time.perf_counter() - began, replies


def goal(reply: str) -> str:
    return reply.removeprefix("Goal:").strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--slots", type=int, default=16, help="the server's --parallel")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--langoal", default="target/release/langoal")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    ratios = []
    for seed in range(args.rounds):
        start, _ = audit(args, seed, 1)
        whole, [first, *questions] = audit(args, seed, QUESTIONS + 1)
        if seed == 0:
            serve(args.url, [first] * args.slots, args.slots)
        peer, replies = serve(args.url, questions, args.slots)
        same = sum(goal(question["reply"]) == goal(reply) for question, reply in zip(questions, replies, strict=True))
        ratios.append(peer / (whole - start))
        print(f"{len(questions)} questions: ours {whole - start:.1f} s, the server {peer:.1f} s; {same} replies agree")
    print(f"times as fast: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
