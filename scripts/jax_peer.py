"""Times the benchmarks' imagination and update in Rust and in JAX, in alternating rounds, and prints the ratios.

It runs `cargo bench --bench training`, which leaves the configs and the counts of parameters and multiply-adds that
this script reads. JAX's batch is random, since the time does not depend on it.
"""

import argparse
import json
import statistics
import subprocess
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from jax_networks import (
    ACTIONS,
    CAPTIONS,
    CODES,
    DEEDS,
    Networks,
    Tree,
    cross_entropy,
    linear,
    mlp,
    probs,
    sample,
)

Work = Callable[[], object]


def flat(x: Array) -> Array:
    return x.reshape(-1, *x.shape[2:])


def join(*parts: Array) -> Array:
    return jnp.concatenate(parts, -1)


def context(before: Array, after: Array) -> Array:
    return join(before, 4 * (after - before).sum(-1, keepdims=True))


def lambda_returns(rewards: Array, discounts: Array, values: Array) -> Array:
    """Over `[T, B, streams]`; `values` has one step more."""

    def back(later: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        reward, discount, value = step
        later = reward + discount[:, None] * (0.05 * value + 0.95 * later)
        return later, later

    return jax.lax.scan(back, values[-1], (rewards, discounts, values[1:]), reverse=True)[1]


def optimize(params: Tree, grads: Tree, moments: Tree) -> tuple[Tree, Tree]:
    def clipped(p: Array, g: Array) -> Array:
        return g * jnp.minimum(1, 0.3 * jnp.maximum(jnp.linalg.norm(p), 1e-3) / (jnp.linalg.norm(g) + 1e-20))

    grads = jax.tree.map(clipped, params, grads)
    squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, moments["squares"], grads)
    momentum = jax.tree.map(lambda m, g, s: 0.9 * m + 0.1 * g / (s**0.5 + 1e-8), moments["momentum"], grads, squares)
    return jax.tree.map(lambda p, m: p - 1e-5 * m, params, momentum), {"squares": squares, "momentum": momentum}


class Peer:
    """One update of the langoal agent."""

    def __init__(self, config: Tree, gather: bool) -> None:
        self.net, self.train, self.model = Networks(config, gather), config["train"], config["model"]
        self.code_classes: int = config["policy"]["goals"]["classes"]

    def batch(self) -> Tree:
        rng, steps = np.random.default_rng(0), (self.train["length"], self.train["batch"])
        data = {
            "deter": rng.normal(0, 0.3, (steps[1], self.model["deter"])),
            "stoch": np.zeros((steps[1], self.model["latents"] * self.model["classes"])),
            "codes": rng.integers(0, 4, (steps[0] + 1, steps[1], CODES)),
            "actions": np.eye(ACTIONS)[rng.integers(0, ACTIONS, steps)],
            "rewards": rng.random(steps),
            "captions": rng.integers(0, CAPTIONS, steps),
            "recall": rng.random((*steps, DEEDS)).round(),
        }
        return {name: jnp.asarray(value) for name, value in data.items()}

    def model_loss(self, p: Tree, data: Tree, key: Array) -> tuple[Array, Tree]:
        net, classes, codes = self.net, self.model["classes"], data["codes"]
        seen = net.embed(p["encoder"], flat(codes)).reshape(*codes.shape[:2], -1)

        def step(state: tuple[Array, Array], x: tuple[Array, ...]) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
            deter = net.advance(p, *state, x[0], x[1])
            posterior = probs(mlp(p["posterior"], join(deter, x[2], 3 * (x[2] - x[1]))), classes)
            stoch = sample(x[3], posterior)
            return (deter, stoch), (state[0], deter, stoch, posterior)

        inputs = (data["actions"], seen[:-1], seen[1:], jax.random.split(key, len(seen) - 1))
        earlier, deter, stoch, post = map(flat, jax.lax.scan(step, (data["deter"], data["stoch"]), inputs)[1])
        features, stages = join(deter, stoch), jnp.split(stop_gradient(stoch), len(p["stages"]), 1)
        prior, recall = net.prior(p, deter, lambda index, _: stages[index])[0], flat(data["recall"])
        hidden, captions = mlp(p["heads"], join(features, context(recall, recall))), flat(data["captions"])
        loss = net.two_hot_loss(linear(p["reward"], hidden), flat(data["rewards"]))
        loss += cross_entropy(linear(p["terminal"], hidden), captions % 2)
        loss += cross_entropy(linear(p["goal"], hidden), captions)
        loss += cross_entropy(mlp(p["reached"], join(earlier, features)), captions)
        for q, r in [(stop_gradient(post), prior), (post, stop_gradient(prior))]:
            loss += jnp.maximum(1, (q * jnp.log(q / r)).sum((1, 2)))
        targets = jnp.split(flat(codes[1:]), [63, 64, 65], -1)
        for logits, target in zip(net.decode(p, features, flat(codes[:-1])), targets, strict=True):
            loss += cross_entropy(logits, target).sum(-1)
        return loss.mean(), {"deter": deter, "stoch": stoch, "codes": flat(codes[1:]), "recall": recall}

    def rebuild(self, p: Tree, origins: Array, states: Array, key: Array) -> Array:
        """Eq. 4's loss for each state, with relative codes."""
        code = probs(mlp(p["encoder"], join(states, origins)), self.code_classes)
        rebuilt = mlp(p["decoder"], join(sample(key, code), origins))
        return ((rebuilt - states) ** 2).sum(-1) + (code * jnp.log(code)).sum((1, 2))

    def decide(self, p: Tree, codes: Array, dense: Array, classes: int, key: Array) -> Tree:
        logits, values = self.net.act(p, codes, dense)
        action = sample(key, chances := probs(logits, classes))
        log_prob = (jnp.log(chances).reshape(action.shape) * action).sum(-1)
        return {"codes": codes, "dense": dense, "action": action, "log_prob": log_prob, "values": self.net.mean(values)}

    def imagine(self, params: Tree, states: Tree, key: Array) -> dict[str, Tree]:
        """Each level's decisions and returns."""
        net, p, interval = self.net, params["model"], self.train["interval"]
        start = {name: value[: self.train["starts"]] for name, value in states.items()}

        def features(s: Tree) -> Array:
            return join(s["deter"], s["stoch"])

        def work(s: Tree, guide: Array, goal: Array, key: Array) -> Tree:
            dense = join(s["recall"], s["deter"], guide, goal - s["deter"])
            return self.decide(params["worker"], s["codes"], dense, ACTIONS, key)

        def manage(s: Tree, key: Array) -> tuple[Tree, Array, Array]:
            hidden = mlp(p["heads"], join(features(s), context(s["recall"], s["recall"])))
            guide = sample(key, probs(linear(p["goal"], hidden), CAPTIONS))
            dense = join(s["recall"], s["deter"], guide)
            decision = self.decide(params["manager"], s["codes"], dense, self.code_classes, key)
            return decision, guide, mlp(params["goals"]["decoder"], join(decision["action"], s["deter"]))

        def segment(s: Tree, key: Array) -> tuple[Tree, tuple[Any, ...]]:
            decision, guide, goal = manage(s, key)

            def step(s: Tree, key: Array) -> tuple[Tree, tuple[Any, ...]]:
                worker = work(s, guide, goal, key)
                deter = net.advance(p, s["deter"], s["stoch"], worker["action"], net.embed(p["encoder"], s["codes"]))
                new = {"deter": deter, "stoch": net.prior(p, deter, lambda _, chances: sample(key, chances))[1]}
                new["codes"] = join(*(field.argmax(-1) for field in net.decode(p, features(new), s["codes"])))
                reached = jax.nn.softmax(mlp(p["reached"], join(s["deter"], features(new))))
                new["recall"] = jnp.maximum(s["recall"], reached[:, :DEEDS] > 0.5)
                near = (goal * deter).sum(-1) / jnp.maximum((goal * goal).sum(-1), (deter * deter).sum(-1))
                arrived = join(features(new), context(s["recall"], new["recall"]))
                return new, (worker, arrived, (reached * guide).sum(-1), near)

            origin = s["deter"]
            s, moves = jax.lax.scan(step, s, jax.random.split(key, interval))
            novelty = self.rebuild(params["goals"], origin, s["deter"], key) / s["deter"].shape[-1]
            return s, (decision, moves, work(s, guide, goal, key)["values"], novelty)

        keys = jax.random.split(key, self.train["horizon"] // interval)
        end, (manager, (worker, arrived, guidance, near), closing, novelty) = jax.lax.scan(segment, start, keys)
        worker, hidden = jax.tree.map(flat, worker), mlp(p["heads"], flat(flat(arrived)))
        task = net.mean(linear(p["reward"], hidden)).reshape(near.shape)
        discounts = 0.95 * jax.nn.softmax(linear(p["terminal"], hidden))[:, 0].reshape(near.shape)
        values = jnp.concatenate([worker["values"], closing[-1:]])
        worker["returns"] = lambda_returns(flat(jnp.stack([task, guidance, near], -1)), flat(discounts), values)
        rewards = jnp.stack([task.sum(1), guidance.sum(1), novelty], -1)
        values = jnp.concatenate([manager["values"], manage(end, key)[0]["values"][None]])
        manager["returns"] = lambda_returns(rewards, discounts.prod(1), values)
        return {"worker": jax.tree.map(flat, worker), "manager": jax.tree.map(flat, manager)}

    def level_loss(self, p: Tree, samples: Tree, classes: int) -> Array:
        logits, values = self.net.act(p, samples["codes"], samples["dense"])
        chances = probs(logits, classes).reshape(logits.shape)
        ratio = jnp.exp((jnp.log(chances) * samples["action"]).sum(-1) - samples["log_prob"])
        advantage = (samples["returns"] - samples["values"]) @ jnp.array([1.0, 0.5, 0.1])
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-4)
        actor = -jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage)
        critic = self.net.two_hot_loss(values, samples["returns"]).sum(-1)
        return (actor + 0.015 * (chances * jnp.log(chances)).sum(-1) + 0.5 * critic).mean()

    def update(self, params: Tree, moments: Tree, data: Tree, key: Array) -> tuple[Tree, Tree]:
        grads: Tree = {}
        grads["model"], states = jax.grad(self.model_loss, has_aux=True)(params["model"], data, key)
        origins, ends = jnp.split(states["deter"], 2)
        grads["goals"] = jax.grad(lambda p: self.rebuild(p, origins, ends, key).mean())(params["goals"])
        samples = self.imagine(params, states, key)
        for level, classes in [("worker", ACTIONS), ("manager", self.code_classes)]:
            grads[level] = jax.grad(self.level_loss)(params[level], samples[level], classes)
        return optimize(params, grads, moments)


def finish(result: object) -> None:
    for leaf in jax.tree.leaves(result):
        leaf.block_until_ready()


def seconds(work: Work) -> float:
    """The median over about a second."""
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1:
        began = time.perf_counter()
        finish(work())
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def compile_peer(config: Tree, gather: bool) -> dict[str, Work]:
    peer = Peer(config, gather)
    key = jax.random.key(0)
    params = peer.net.parameters()
    data = peer.batch()
    count = sum(leaf.size for leaf in jax.tree.leaves(params))
    if count != config["parameters"]:
        raise SystemExit(f"the peer has {count} parameters and the benchmark {config['parameters']}")
    states = jax.jit(peer.model_loss)(params["model"], data, key)[1]
    imagine = jax.jit(peer.imagine)
    update = jax.jit(peer.update, donate_argnums=(0, 1))
    state = [params, {name: jax.tree.map(jnp.zeros_like, params) for name in ("squares", "momentum")}]

    def step() -> object:
        state[:] = update(state[0], state[1], data, key)
        return state

    works: dict[str, Work] = {"imagination": lambda: imagine(state[0], states, key), "update": step}
    for work in works.values():
        finish(work())
    return works


def criterion(target: Path, name: str) -> float:
    """Runs one benchmark for about a second, and returns its median."""
    options = ["--exact", name, "--warm-up-time", "0.3", "--measurement-time", "1", "--nresamples", "1000"]
    command = ["cargo", "bench", "--quiet", "--target-dir", str(target), "--bench", "training", "--", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    estimates = json.loads((target / "criterion" / name / "new/estimates.json").read_text())
    return float(estimates["median"]["point_estimate"]) / 1e9


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", type=Path, default=Path("target"), help="cargo's target folder")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("it takes at least one round")

    print(f"JAX {jax.__version__}; medians of {args.rounds} rounds, with the least and the most\n")
    print("| benchmark | fused ms | JAX ms | times as fast | share of the ceiling |")
    print("|---|--:|--:|--:|--:|")
    for size in ("", "_large"):
        peers: list[dict[str, Work]] = []
        for work in ("imagination", "update"):
            rounds = []
            for _ in range(args.rounds):
                ours = criterion(args.target, f"{work}{size}/fused")
                config = tomllib.loads((args.target / f"tmp/{work}{size}.toml").read_text())
                # JAX gets the faster of its two ways to embed the cells.
                peers = peers or [compile_peer(config, gather) for gather in (True, False)]
                peer = min(seconds(works[work]) for works in peers)
                ceiling = 1024 * 512 * 256 / criterion(args.target, "matmul/fused")
                rounds.append((1e3 * ours, 1e3 * peer, peer / ours, config["multiply_adds"] / ours / ceiling))
            columns = zip(zip(*rounds, strict=True), [".1f", ".1f", ".2f", ".0%"], strict=True)
            print(f"| `{work}{size}` |", " | ".join(spread(list(values), form) for values, form in columns), "|")
    for name in ("update_dreamer", "update_dreamer_imagining", "update_hindsight"):
        times = [[criterion(args.target, f"{own}/fused") for own in (name, "matmul")] for _ in range(args.rounds)]
        done = tomllib.loads((args.target / f"tmp/{name}.toml").read_text())["multiply_adds"]
        shares = spread([done / own / (1024 * 512 * 256 / product) for own, product in times], ".0%")
        print(f"| `{name}` | {spread([1e3 * own for own, _ in times], '.1f')} | | | {shares} |")


if __name__ == "__main__":
    main()
