"""Seeded networks whose layers are large enough for blocks, chains and Winograd's convolution."""

import os
import random

import numpy as np
import pytest

import reference
from conftest import needs_mpi
from graphs import Graph
from layers import (
    TARGETS,
    bias_relu,
    concat,
    for_each_gpu_target,
    multiply,
    normal,
    softmax,
    spread,
    transpose,
    weights,
)


class Network:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.graph = Graph()

    def draw_channels(self):
        return self.random.choice([1, 3, 8, 16, 19, 24, 32, 40, 64, 70])

    def add_weights(self, *shape):
        value = weights(*shape)
        is_constant = value.size < 10_000 and self.random.random() < 0.7
        return self.graph.constant(value) if is_constant else self.graph.input(value)

    def draw_window(self, x, keeps_size):
        pick = self.random.choice
        taps = pick([(1, 1), (1, 1), (3, 3), (3, 3), (5, 5), (1, 7), (2, 3)])
        strides = (1, 1) if keeps_size else pick([(1, 1), (1, 1), (2, 2)])
        dilations = pick([(1, 1), (1, 1), (1, 1), (2, 3)]) if strides == (1, 1) else (1, 1)
        fits = min(x.shape[1:3]) > 20 and not keeps_size
        return taps, {
            "strides": strides,
            "dilations": dilations,
            "padding": pick(["SAME", "VALID"]) if fits else "SAME",
        }

    def activate(self, x):
        kind = self.random.choice(["none", "relu", "swish"])
        if kind != "swish":
            return bias_relu(self.graph, x) if kind == "relu" else x
        gate = self.graph.op("Sigmoid", [x], (np.tanh(x.value / 2) + 1) / 2)
        return self.graph.op("Mul", [x, gate], x.value * gate.value)

    def conv(self, x, keeps_size=False, channels=None):
        taps, window = self.draw_window(x, keeps_size)
        channels = channels or self.draw_channels()
        groups = self.random.choice([1, 1, 1, 2]) if x.shape[3] % 2 == channels % 2 == 0 else 1
        kernel = self.add_weights(*taps, x.shape[3] // groups, channels)
        return self.activate(reference.conv(self.graph, x, kernel, **window))

    def separable(self, x, keeps_size=False):
        taps, window = self.draw_window(x, keeps_size)
        x = self.activate(
            reference.depthwise(self.graph, x, self.add_weights(*taps, x.shape[3], 1), **window)
        )
        return reference.conv(self.graph, x, self.add_weights(1, 1, x.shape[3], self.draw_channels()))

    def residual(self, x):
        y = self.conv(self.separable(self.conv(x, True), True), True, x.shape[3])
        return self.graph.op("AddV2", [x, y], x.value + y.value)

    def branches(self, x):
        pooled = reference.pool(
            self.graph, self.random.choice(["MaxPool", "AvgPool"]), x, (3, 3), (1, 1), "SAME"
        )
        parts = self.random.sample([x, pooled, self.conv(x, True), self.separable(x, True)], 2)
        return concat(
            self.graph, parts, self.random.choice([1, 2, 3]) if parts[0].shape == parts[1].shape else 3
        )

    def dense(self, x):
        return self.activate(multiply(self.graph, x, self.add_weights(x.shape[3], self.draw_channels())))

    def attention(self, x):
        scores = multiply(self.graph, x, x, transpose_b=True)
        scale = np.float32(1 / max(np.abs(scores.value).max(), 1))
        shares = softmax(self.graph, self.graph.op("Mul", [scores, scale], scores.value * scale))
        return multiply(self.graph, shares, x, transpose_a=self.random.random() < 0.2)

    def swap_axes(self, x):
        return transpose(self.graph, x, 0, 2, 1, 3)

    def build(self):
        shape = (
            self.random.randint(1, 3),
            self.random.randint(1, 30),
            self.random.randint(1, 50),
            self.draw_channels(),
        )
        x = self.graph.input(normal(*shape), self.random.choice([(), (), (0,), (0, 1, 2)]))
        layers = [
            self.conv,
            self.conv,
            self.separable,
            self.residual,
            self.branches,
            self.dense,
            self.attention,
            self.swap_axes,
        ]
        for _ in range(self.random.randint(1, 4)):
            x = self.random.choice(layers)(x)
        return x


def check_network(workspace, seed, flags):
    network = Network(seed)
    output = network.build()
    workspace.compile(network.graph, [output], *flags)
    inputs = {tensor.name: tensor.value for tensor in network.graph.inputs}
    [result] = workspace.call([*workspace.program, "--threads", 1 + seed % 4], inputs, [output.name])
    np.testing.assert_allclose(
        result, output.value, atol=2e-5 * np.abs(output.value).max(initial=0), strict=True
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", 20))))
def test_a_random_network(workspace, seed):
    check_network(workspace, seed, TARGETS[seed % len(TARGETS)])


@for_each_gpu_target
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", 10))))
def test_a_random_network_on_a_gpu(workspace, seed, flags):
    check_network(workspace, seed, flags)


@needs_mpi
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", 10))))
def test_a_random_network_on_several_ranks(job_workspace, seed):
    check_network(job_workspace, seed, spread(job_workspace, seed))
