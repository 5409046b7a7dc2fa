"""Exports networks from Flax and as GraphDefs of the same weights, and times the two programs in turn."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

from race_model import time_program

ROUNDS = 7
HEADS = 6
# The channels and the stride of each block of ResNet-18.
BLOCKS = [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)]


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        def convolve(x: Any, name: str, channels: int, size: int, stride: int) -> Any:
            x = nn.Conv(channels, (size, size), stride, use_bias=False, name=name)(x)
            return nn.BatchNorm(use_running_average=True, name=f"{name}/norm")(x)

        x = nn.max_pool(nn.relu(convolve(x, "stem", 64, 7, 2)), (3, 3), (2, 2), "SAME")
        return nn.Dense(1000, name="head")(stack_blocks(x, convolve, nn.relu).mean((1, 2)))


def stack_blocks(x: Any, convolve: Callable[..., Any], relu: Callable[[Any], Any]) -> Any:
    for index, (channels, stride) in enumerate(BLOCKS):
        y = convolve(relu(convolve(x, f"a{index}", channels, 3, stride)), f"b{index}", channels, 3, 1)
        x = relu(y + (x if stride == 1 else convolve(x, f"skip{index}", channels, 1, stride)))
    return x


def resnet_in_tensorflow(variables: Any, x: Any) -> Any:
    weights, statistics = variables["params"], variables["batch_stats"]

    def convolve(x: Any, name: str, channels: int, size: int, stride: int) -> Any:
        x = tf.nn.conv2d(x, weights[name]["kernel"], stride, "SAME")
        norm = {**weights[f"{name}/norm"], **statistics[f"{name}/norm"]}
        return tf.nn.batch_normalization(x, norm["mean"], norm["var"], norm["bias"], norm["scale"], 1e-5)

    x = tf.nn.max_pool2d(tf.nn.relu(convolve(x, "stem", 64, 7, 2)), 3, 2, "SAME")
    return (
        tf.reduce_mean(stack_blocks(x, convolve, tf.nn.relu), (1, 2)) @ weights["head"]["kernel"]
        + weights["head"]["bias"]
    )


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        for index in range(6):
            x = x + nn.MultiHeadDotProductAttention(HEADS, name=f"attention{index}")(
                nn.LayerNorm(name=f"a{index}")(x)
            )
            hidden = nn.gelu(nn.Dense(4 * x.shape[-1], name=f"up{index}")(nn.LayerNorm(name=f"b{index}")(x)))
            x = x + nn.Dense(x.shape[-1], name=f"down{index}")(hidden)
        return x


def transformer_in_tensorflow(variables: Any, x: Any) -> Any:
    weights = variables["params"]

    def normalize(x: Any, layer: Any) -> Any:
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-6) * layer["scale"] + layer["bias"]

    def project(equation: str, x: Any, layer: Any) -> Any:
        return tf.einsum(equation, x, layer["kernel"]) + layer["bias"]

    for index in range(6):
        attention, y = weights[f"attention{index}"], normalize(x, weights[f"a{index}"])
        q, k, v = (project("btc,chd->bthd", y, attention[name]) for name in ("query", "key", "value"))
        shares = tf.nn.softmax(tf.einsum("bqhd,bkhd->bhqk", q * q.shape[-1] ** -0.5, k))
        x += project("bthd,hdc->btc", tf.einsum("bhqk,bkhd->bqhd", shares, v), attention["out"])
        hidden = project("btc,cd->btd", normalize(x, weights[f"b{index}"]), weights[f"up{index}"])
        x += project("btc,cd->btd", tf.nn.gelu(hidden, approximate=True), weights[f"down{index}"])
    return x


def race(
    network: Any, in_tensorflow: Callable[..., Any], shape: tuple[int, ...], folder: Path, sluice: Path
) -> str:
    random = np.random.default_rng(0)
    x = random.standard_normal(shape, np.float32)
    np.save(folder / "x.npy", x)
    # Biases of 0 and scales of 1 would fold away.
    variables = jax.tree.map(
        lambda value: np.float32(
            value + random.uniform(0, 0.01, value.shape) * (value.ndim < 3 and value.std() == 0)
        ),
        network.init(jax.random.key(0), x),
    )
    spec = [tf.TensorSpec(shape, tf.float32, "x")]
    module = tf.Module()
    held = tf.nest.map_structure(tf.Variable, variables)
    module.weights = tf.nest.flatten(held)
    converted = jax2tf.convert(network.apply, with_gradient=False)
    serve = tf.function(lambda x: {"y": converted(held, x)}, input_signature=spec, autograph=False)
    tf.saved_model.save(module, str(folder / "saved_model"), serve)
    plain = tf.function(
        lambda x: tf.identity(in_tensorflow(variables, x), "y"), input_signature=spec, autograph=False
    )
    (folder / "graph.pb").write_bytes(plain.get_concrete_function().graph.as_graph_def().SerializeToString())

    sources = {"flax": ["saved_model"], "graph": ["graph.pb", "--feed=x", "--fetch=y"]}
    for program, source in sources.items():
        subprocess.run([sluice, "compile", *source, "-o", program], cwd=folder, check=True)
        subprocess.run([f"./{program}", "--input=x=x.npy", "--output=y=y.npy"], cwd=folder, check=True)
        expected = network.apply(variables, x)
        np.testing.assert_allclose(np.load(folder / "y.npy"), expected, atol=1e-4 * np.abs(expected).max())
    rounds = [
        [time_program(folder / program, [folder / "x.npy"], calls=20) for program in sources]
        for _ in range(ROUNDS)
    ]
    flax, graph = np.min(rounds, axis=0) * 1e3
    return f"{flax:.2f} ms from Flax, and {graph:.2f} ms from a GraphDef: {flax / graph:.2f} times as long"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sluice", type=Path, default=Path(__file__).parents[2] / "build/bin/sluice")
    parser.add_argument("--folder", type=Path, help="keep the models and the programs here")
    arguments = parser.parse_args()
    networks = {
        "ResNet-18": (ResNet(), resnet_in_tensorflow, (1, 224, 224, 3)),
        "transformer": (Transformer(), transformer_in_tensorflow, (1, 128, 384)),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, (network, in_tensorflow, shape) in networks.items():
            folder = (arguments.folder or Path(scratch)) / name
            folder.mkdir(parents=True, exist_ok=True)
            print(
                f"{name}: {race(network, in_tensorflow, shape, folder, arguments.sluice.resolve())}",
                flush=True,
            )


if __name__ == "__main__":
    main()
