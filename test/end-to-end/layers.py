"""What the tests of kernels share."""

import numpy as np
import pytest

from conftest import needs_cuda

TARGETS = [[], ["--tune", "x86-64-v4"], ["--cpu", "x86-64"], ["--cpu", "armv8-a"]]
CUDA = ["--target=cuda"]
GPU_TARGETS = [
    pytest.param(CUDA, id="cuda", marks=needs_cuda),
    pytest.param([*CUDA, "--cuda-libraries=off"], id="cuda-alone", marks=needs_cuda),
]
for_each_target = pytest.mark.parametrize("flags", TARGETS, ids=["native", "wide", "baseline", "arm"])
for_each_gpu_target = pytest.mark.parametrize("flags", GPU_TARGETS)
static_and_dynamic = pytest.mark.parametrize("dynamic", [(), (0, 1, 2)], ids=["static", "dynamic"])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def bias_relu(graph, x):
    bias = normal(x.shape[-1])
    shifted = graph.op("BiasAdd", [x, bias], x.value + bias)
    return graph.op("Relu", [shifted], np.maximum(shifted.value, 0))


def weights(*shape):
    return normal(*shape) / np.float32(np.sqrt(np.prod(shape[:-1])))


def multiply(graph, a, b, transpose_a=False, transpose_b=False):
    b = graph.constant(b) if isinstance(b, np.ndarray) else b
    value = (a.value.swapaxes(-1, -2) if transpose_a else a.value) @ (
        b.value.swapaxes(-1, -2) if transpose_b else b.value
    )
    return graph.op("BatchMatMulV2", [a, b], value, adj_x=transpose_a, adj_y=transpose_b)


def transpose(graph, x, *axes):
    return graph.op("Transpose", [x, axes], x.value.transpose(axes))


def concat(graph, parts, axis):
    value = np.concatenate([part.value for part in parts], axis)
    return graph.op("ConcatV2", [*parts, axis], value, N=len(parts))


def gather(graph, table, indices):
    types = {"Tparams": table.value.dtype, "Tindices": indices.value.dtype, "Taxis": np.int32}
    return graph.op("GatherV2", [table, indices, 0], table.value[indices.value], **types)


def softmax(graph, x):
    powers = np.exp(x.value - x.value.max(-1, keepdims=True, initial=-np.inf))
    return graph.op("Softmax", [x], powers / powers.sum(-1, keepdims=True))


def spread(workspace, seed):
    """Sets the workspace up for one of the ways to use several ranks, and returns its flags."""
    count, flags = [
        (2, ["--ranks=2", f"--random-placement={seed}"]),
        (2, ["--replicas=2"]),
        (3, ["--replicas=3"]),
        (2, ["--ranks=2", "--micro-batches=2"]),
        (3, ["--ranks=3", "--micro-batches=3", f"--random-placement={seed}"]),
    ][seed % 5]
    workspace.use_ranks(count)
    return flags
