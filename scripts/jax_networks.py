"""The langoal agent's networks on Crafter's tile codes, in JAX, with the shapes of the Rust ones."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Tree = dict[str, Any]

ACTIONS, DEEDS, CAPTIONS = 17, 22, 27
COLUMNS, ROWS, CELLS, CENTRE = 9, 7, 63, 31
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]
# The fields after the map, as (name, first column, slots, classes, ways of copying).
FIELDS = [("heading", 63, 1, 5, 2), ("light", 64, 1, 4, 6), ("gauges", 65, 16, 10, 2)]
CODES = 81
DISTANCES = np.array([abs(cell % COLUMNS - 4) + abs(cell // COLUMNS - 3) for cell in range(CELLS)]).clip(1, 6) - 1
# A grounded policy reads the cells within four steps, in a view that is turned to face up.
NEAR = [(x, y) for y in range(-4, 5) for x in range(-4, 5) if 1 <= abs(x) + abs(y) <= 4]
# The classes of its other ids: the pointer, the path to each of 14 objects, and what is unexplored each way.
PATH_CLASSES = [82, 9, 6] + [12] * 14 + [4] * 4
HUD_FEATURES = 3 + 16 * 10


def turned_cells() -> Array:
    """For each heading, the place in the view of each of `NEAR`, or `CELLS` if it lies outside."""
    places = []
    for ahead_x, ahead_y in [*MOVES, (0, -1)]:
        offsets = [(-x * ahead_y - y * ahead_x, x * ahead_x - y * ahead_y) for x, y in NEAR]
        places.append([CENTRE + x + COLUMNS * y if abs(y) <= ROWS // 2 else CELLS for x, y in offsets])
    return jnp.array(places)


def hud(codes: Array) -> list[Array]:
    return [1.0 * (codes[:, 64:65] > np.arange(3)), jax.nn.one_hot(codes[:, 65:], 10).reshape(len(codes), -1)]


def linear(p: Tree, x: Array) -> Array:
    blocks, inputs, _ = p["w"].shape
    if blocks == 1:
        return jnp.asarray(x @ p["w"][0] + p["b"])
    y = jnp.einsum("nbi,bio->nbo", x.reshape(len(x), blocks, inputs), p["w"])
    return jnp.asarray(y.reshape(len(x), -1) + p["b"])


def norm(gain: Array, x: Array) -> Array:
    return jax.nn.silu(gain * x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-4))


def mlp(layers: list[Tree], x: Array) -> Array:
    for layer in layers:
        x = norm(layer["gain"], linear(layer, x)) if "gain" in layer else linear(layer, x)
    return x


def probs(logits: Array, classes: int, unimix: float = 0.01) -> Array:
    pure = jax.nn.softmax(logits.reshape(len(logits), -1, classes))
    return pure * (1 - unimix) + unimix / classes


def sample(key: Array, p: Array) -> Array:
    drawn = (jnp.cumsum(p, -1)[..., :-1] <= jax.random.uniform(key, (*p.shape[:2], 1))).sum(-1)
    return (jax.nn.one_hot(drawn, p.shape[-1]) + p - jax.lax.stop_gradient(p)).reshape(len(p), -1)


def cross_entropy(logits: Array, ids: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), ids[..., None], -1)[..., 0]


class Networks:
    """Builds the parameters from a run's config, and applies them."""

    def __init__(self, config: Tree, gather: bool) -> None:
        self.model, self.policy = config["model"], config["policy"]
        self.classes: int = config["train"]["tile_codes"]
        self.gather = gather
        self.rng = np.random.default_rng(0)
        self.bins = np.linspace(-1, 1, self.model["bins"], dtype=np.float32) * self.model["bin_range"]
        self.bins = np.sign(self.bins) * np.expm1(np.abs(self.bins))

    def linear(self, inputs: int, outputs: int, blocks: int = 1) -> Tree:
        weight = self.rng.normal(0, (blocks / inputs) ** 0.5, (blocks, inputs // blocks, outputs // blocks))
        return {"w": jnp.asarray(weight, jnp.float32), "b": jnp.zeros(outputs)}

    def mlp(self, inputs: int, hidden: int, layers: int, outputs: int = 0) -> list[Tree]:
        stack = [self.linear(hidden if i else inputs, hidden) | {"gain": jnp.ones(hidden)} for i in range(layers)]
        return stack + ([self.linear(hidden, outputs)] if outputs else [])

    def stem(self, features: int, dense: int, outputs: int) -> Tree:
        table = jnp.asarray(self.rng.normal(0, 1 / 32, (features, outputs)), jnp.float32)
        return {"table": table, "gain": jnp.ones(outputs)} | (self.linear(dense, outputs) if dense else {})

    def level(self, name: str, dense: int, outputs: int) -> Tree:
        hidden, layers, bins = (self.policy[name][key] for key in ("hidden", "layers", "bins"))
        heads = {"actor": self.linear(hidden, outputs), "values": self.linear(hidden, 3 * bins)}
        if name == "worker":
            heads["gate"] = self.linear(hidden, 1)
        features = (len(NEAR) + 1) * (self.classes + 1) + sum(PATH_CLASSES) + 1 + HUD_FEATURES
        return {"stem": self.stem(features, dense, hidden), "rest": self.mlp(hidden, hidden, layers - 1)} | heads

    def parameters(self) -> Tree:
        m, goals = self.model, self.policy["goals"]
        deter, hidden, stoch = m["deter"], m["hidden"], m["latents"] * m["classes"]
        code, seen = goals["latents"] * goals["classes"], DEEDS + deter + CAPTIONS
        stages = m["prior_stages"]
        model = {
            "encoder": self.stem((CELLS + 2) * self.classes + 5 + HUD_FEATURES, 0, hidden),
            "input": self.mlp(deter + stoch + ACTIONS + hidden, hidden, 1),
            "from_input": self.linear(hidden, deter),
            "from_state": self.linear(deter, deter, m["blocks"]),
            "gain": jnp.ones(deter),
            "gates": self.linear(deter, 3 * deter, m["blocks"]),
            "prior": self.linear(deter, hidden) | {"gain": jnp.ones(hidden)},
            "stages": [self.linear(hidden, stoch // stages) for _ in range(stages)],
            "told": [self.linear(stoch // stages, hidden) for _ in range(stages - 1)],
            "posterior": self.mlp(deter + 2 * hidden, hidden, 1, stoch),
            "decoder": self.mlp(deter + stoch, hidden, m["decoder_layers"]),
            "cells": self.linear(hidden, CELLS * m["cell_width"]),
            "map": self.linear(m["cell_width"], self.classes),
            "map_gates": self.linear(hidden, 5),
            "heads": self.mlp(deter + stoch + DEEDS + 1, hidden, m["head_layers"]),
            "reward": self.linear(hidden, m["bins"]),
            "terminal": self.linear(hidden, 2),
            "goal": self.linear(hidden, CAPTIONS),
            "reached": self.mlp(2 * deter + stoch, hidden // 2, m["head_layers"], CAPTIONS),
        }
        for name, _, slots, classes, ways in FIELDS:
            model |= {name: self.linear(hidden, slots * classes), f"{name}_gates": self.linear(hidden, slots * ways)}
        autoencoder = {
            "encoder": self.mlp(2 * deter, goals["hidden"], goals["layers"], code),
            "decoder": self.mlp(code + deter, goals["hidden"], goals["layers"], deter),
        }
        levels = {"worker": self.level("worker", seen + deter, ACTIONS), "manager": self.level("manager", seen, code)}
        return {"model": model, "goals": autoencoder} | levels

    def embed(self, p: Tree, codes: Array) -> Array:
        """The egocentric encoder. The cells go through either a gather or a one-hot product."""
        cells, heading, split = codes[:, :CELLS], codes[:, CELLS], CELLS * self.classes
        scales = jnp.array([1.5, 0.7, 0.4, 0.3, 0.2, 0.15])[DISTANCES][:, None]
        if self.gather:
            y = (p["table"][cells + np.arange(CELLS) * self.classes] * scales).sum(1)
        else:
            y = (jax.nn.one_hot(cells, self.classes) * scales).reshape(len(codes), -1) @ p["table"][:split]
        around = [CENTRE + dx + COLUMNS * dy for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]
        faced = jax.nn.one_hot(cells[:, np.array([CENTRE + dx + COLUMNS * dy for dx, dy in MOVES])], self.classes)
        rest = [
            0.7 * jax.nn.one_hot(cells[:, np.array(around)], self.classes).sum(1),
            2 * (faced * jax.nn.one_hot(heading, 4)[..., None]).sum(1),
            jax.nn.one_hot(heading, 5),
            *hud(codes),
        ]
        y = y + jnp.concatenate(rest, -1) @ p["table"][split:]
        return norm(p["gain"], y)

    def embed_grounded(self, p: Tree, codes: Array, dense: Array) -> Array:
        """A policy's first layer. Cells stand in for the ids of paths, so JAX is spared the search for those."""
        classes = self.classes + 1
        padded = jnp.pad(codes[:, :CELLS], ((0, 0), (0, 1)), constant_values=self.classes)
        cells = jnp.take_along_axis(padded, turned_cells()[codes[:, CELLS]], 1)
        split = len(NEAR) * classes
        if self.gather:
            y = p["table"][cells + np.arange(len(NEAR)) * classes].sum(1)
        else:
            y = jax.nn.one_hot(cells, classes).reshape(len(codes), -1) @ p["table"][:split]
        around = np.array([index for index, (dx, dy) in enumerate(NEAR) if max(abs(dx), abs(dy)) == 1])
        paths = codes[:, : len(PATH_CLASSES)] % np.array(PATH_CLASSES) + np.cumsum([0, *PATH_CLASSES[:-1]])
        y = y + p["table"][split + paths].sum(1)
        rest = [0.7 * jax.nn.one_hot(cells[:, around], classes).sum(1), 1.0 * (codes[:, CELLS, None] == 4), *hud(codes)]
        y = y + jnp.concatenate(rest, -1) @ p["table"][split + sum(PATH_CLASSES) :]
        return norm(p["gain"], y + linear(p, dense))

    def advance(self, p: Tree, deter: Array, stoch: Array, action: Array, seen: Array) -> Array:
        x = mlp(p["input"], jnp.concatenate([deter, stoch, action, seen], -1))
        gates = linear(p["gates"], norm(p["gain"], linear(p["from_input"], x) + linear(p["from_state"], deter)))
        gates = gates.reshape(len(x), self.model["blocks"], 3, -1)
        reset, candidate, update = (gates[:, :, i].reshape(len(x), -1) for i in range(3))
        return jnp.asarray(deter + jax.nn.sigmoid(update - 1) * (jnp.tanh(jax.nn.sigmoid(reset) * candidate) - deter))

    def prior(self, p: Tree, deter: Array, draw: Callable[[int, Array], Array]) -> tuple[Array, Array]:
        """The probabilities and the latents. `draw` turns a stage's index and probabilities into its latents."""
        hidden, chances, drawn = linear(p["prior"], deter), [], []
        for index, stage in enumerate(p["stages"]):
            chances.append(probs(linear(stage, norm(p["prior"]["gain"], hidden)), self.model["classes"]))
            drawn.append(draw(index, chances[-1]))
            if index < len(p["told"]):
                hidden += linear(p["told"][index], 4 * drawn[-1])
        return jnp.concatenate(chances, 1), jnp.concatenate(drawn, 1)

    def decode(self, p: Tree, features: Array, previous: Array) -> list[Array]:
        """The logits of each field, `[N, slots, classes]`, with the copies of `previous` added."""
        hidden, n, strength = mlp(p["decoder"], features), len(features), self.model["copy_strength"]
        logits = linear(p["map"], linear(p["cells"], hidden).reshape(n * CELLS, -1)).reshape(n, CELLS, -1)
        gates = strength * jax.nn.softmax(linear(p["map_gates"], hidden))
        grid = jnp.pad(previous[:, :CELLS].reshape(n, ROWS, COLUMNS), ((0, 0), (1, 1), (1, 1)), constant_values=-1)
        for way, (dx, dy) in enumerate([(0, 0), *MOVES]):
            moved = grid[:, 1 + dy : 1 + dy + ROWS, 1 + dx : 1 + dx + COLUMNS].reshape(n, CELLS)
            logits += gates[:, way, None, None] * jax.nn.one_hot(moved, self.classes)
        fields = [logits]
        for name, first, slots, classes, ways in FIELDS:
            logits = linear(p[name], hidden).reshape(n, slots, classes)
            gates = strength * jax.nn.softmax(linear(p[f"{name}_gates"], hidden).reshape(n, slots, ways))
            for way, step in enumerate([0, 1, -1, 2, -2][: ways - 1]):
                logits += gates[..., way, None] * jax.nn.one_hot(previous[:, first : first + slots] + step, classes)
            fields.append(logits)
        return fields

    def act(self, p: Tree, codes: Array, dense: Array) -> tuple[Array, Array]:
        """A level's logits for its action and, `[N, 3, bins]`, for its values."""
        hidden = self.embed_grounded(p["stem"], codes, dense)
        hidden = hidden + mlp(p["rest"], hidden)
        logits = linear(p["actor"], hidden)
        if "gate" in p:
            logits += jax.nn.one_hot(codes[:, 0] % ACTIONS, ACTIONS) * (3 + linear(p["gate"], hidden))
        return logits, linear(p["values"], hidden).reshape(len(codes), 3, -1)

    def mean(self, logits: Array) -> Array:
        return jnp.dot(jax.nn.softmax(logits), self.bins)

    def two_hot_loss(self, logits: Array, values: Array) -> Array:
        above = (self.bins <= values[..., None]).sum(-1).clip(1, len(self.bins) - 1)
        low, high = jnp.asarray(self.bins)[above - 1], jnp.asarray(self.bins)[above]
        share, logs = ((values - low) / (high - low)).clip(0, 1), jax.nn.log_softmax(logits)
        picked = jnp.take_along_axis(logs, jnp.stack([above - 1, above], -1), -1)
        return -(picked[..., 0] * (1 - share) + picked[..., 1] * share)
