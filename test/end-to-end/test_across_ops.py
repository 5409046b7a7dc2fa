"""Optimisations that span several ops: each must happen, and must keep the result."""

import numpy as np
import pytest

import reference
from graphs import Graph, Tensor
from layers import (
    bias_relu,
    concat,
    for_each_target,
    multiply,
    normal,
    softmax,
    static_and_dynamic,
    transpose,
    weights,
)


def attend(graph, queries, keys, values):
    scores = multiply(graph, queries, keys, transpose_b=True)
    mask = graph.op("Sum", [keys, [3]], keys.value.sum(3))
    mask = graph.op("ExpandDims", [mask, 2], mask.value[:, :, None])
    masked = graph.op("AddV2", [scores, mask], scores.value + mask.value)
    return multiply(graph, softmax(graph, masked), values)


@for_each_target
@pytest.mark.parametrize("dynamic", [(), (2,)], ids=["static", "dynamic"])
def test_attention_is_one_kernel(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for queries, keys, size in [(45, 45, 16), (271, 300, 20), (7, 3, 64)]:
        memory = graph.input(normal(2, 2, keys, size, seed=1), dynamic)
        attended = attend(graph, graph.input(normal(2, 2, queries, size), dynamic), memory, memory)
        outputs.append(transpose(graph, attended, 0, 2, 1, 3))
    # The other kernel makes the mask.
    assert workspace.list_kernels(graph, outputs, *flags) == ["rows", "chain"] * 3
    workspace.check(graph, outputs, *flags)


@pytest.mark.parametrize("dynamic", [(), (1,)], ids=["static", "dynamic"])
def test_queries_keys_and_values_are_one_product(workspace, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 10, 24), dynamic)
    heads = []
    for seed in range(3):
        product = multiply(graph, x, normal(24, 48, seed=seed) / 5)
        cut = graph.op("Reshape", [product, [2, -1, 3, 16]], product.value.reshape(2, 10, 3, 16))
        bias = normal(3, 16, seed=seed)
        heads.append(
            transpose(
                graph, graph.op("AddV2", [cut, bias], cut.value + bias) if seed != 1 else cut, 0, 2, 1, 3
            )
        )
    heads[0] = graph.op("Mul", [heads[0], np.float32(0.25)], heads[0].value / 4)
    output = attend(graph, *heads)
    assert workspace.list_kernels(graph, [output]).count("matmul") == 1
    workspace.check(graph, [output])


def bottleneck(graph, x, taps, strides=(1, 1), dilations=(1, 1)):
    wide = bias_relu(graph, reference.conv(graph, x, graph.constant(weights(1, 1, x.shape[3], 52))))
    kernel = graph.constant(normal(*taps, 52, 1) / 3)
    filtered = bias_relu(graph, reference.depthwise(graph, wide, kernel, strides, dilations))
    return reference.conv(graph, filtered, graph.constant(weights(1, 1, 52, x.shape[3])))


@for_each_target
@static_and_dynamic
def test_a_bottleneck_is_one_kernel(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 23, 57, 10), dynamic)
    block = bottleneck(graph, x, (3, 3))
    outputs = [
        graph.op("AddV2", [block, x], block.value + x.value),
        bottleneck(graph, graph.input(normal(1, 40, 50, 8), dynamic), (5, 3), strides=(2, 2)),
        bottleneck(graph, graph.input(normal(3, 5, 30, 4), dynamic), (3, 2), dilations=(3, 1)),
    ]
    assert workspace.list_kernels(graph, outputs, *flags) == ["chain"] * 3
    workspace.check(graph, outputs, *flags)


@static_and_dynamic
def test_branches_write_into_their_concat(workspace, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 17, 25, 32), dynamic)
    inner = concat(
        graph,
        [reference.conv(graph, x, graph.constant(weights(1, 3, 32, 5))), bottleneck(graph, x, (3, 3))],
        3,
    )
    parts = [
        bias_relu(graph, reference.conv(graph, x, graph.constant(weights(3, 3, 32, 40)))),
        x,
        inner,
        reference.pool(graph, "MaxPool", x, (3, 3), (1, 1), "SAME"),
    ]
    output = concat(graph, parts, 3)
    assert workspace.list_kernels(graph, [output]) == ["concat"]
    workspace.check(graph, [output])


def test_a_network_with_channels_first_keeps_one_layout(workspace):
    def convolve(x, kernel):
        scratch = Graph()
        value = reference.conv(
            scratch, Tensor("", x.value.transpose(0, 2, 3, 1)), Tensor("", kernel), padding="VALID"
        ).value
        attributes = {"strides": [1, 1, 1, 1], "padding": "VALID", "data_format": "NCHW"}
        return graph.op("Conv2D", [x, kernel], value.transpose(0, 3, 1, 2), **attributes)

    graph = Graph()
    x = convolve(graph.input(normal(2, 3, 12, 10), (0,)), weights(1, 1, 3, 32))
    for seed in range(3):
        margins = [[0, 0], [0, 0], [1, 0], [0, 0]]
        y = convolve(graph.op("Pad", [x, margins], np.pad(x.value, margins)), weights(2, 1, 32, 32))
        bias = normal(32, seed=seed)
        y = graph.op("BiasAdd", [y, bias], y.value + bias[:, None, None], data_format="NCHW")
        x = graph.op("AddV2", [x, y], x.value + y.value)
    output = graph.op("Sum", [x, [2, 3]], x.value.sum((2, 3)))
    # The input is transposed, and the result summed.
    assert workspace.list_kernels(graph, [output]) == ["loop", *["conv"] * 4, "loop"]
    workspace.check(graph, [output])


@pytest.mark.parametrize("dynamic", [(), (0,)], ids=["static", "dynamic"])
def test_a_recurrent_input_is_multiplied_apart_from_the_state(workspace, dynamic):
    graph = Graph()
    sequence, start, kernel = graph.input(normal(9, 2, 5), dynamic), graph.input(normal(2, 6)), weights(11, 6)

    def cell(step, state, enter):
        types = {"Tparams": np.float32, "Tindices": np.int32}
        row = graph.op("Gather", [enter(sequence), step], sequence.value[0], **types)
        joined = graph.op("ConcatV2", [row, state, enter(graph.constant(1))], normal(2, 11), N=2)
        return [graph.op("Tanh", [multiply(graph, joined, enter(graph.constant(kernel)))])]

    [last] = graph.loop(graph.constant(0), graph.constant(9), [start], cell)
    expected = start.value
    for inputs in sequence.value:
        expected = np.tanh(np.concatenate([inputs, expected], 1) @ kernel)
    output = Tensor(last.name, expected)
    assert workspace.list_kernels(graph, [output]).count("matmul") == 2
    workspace.check(graph, [output])


def test_small_independent_kernels_run_side_by_side(workspace):
    graph = Graph()
    x = graph.input(normal(4, 96), name="x")
    towers = []
    for seed in range(6):
        product = multiply(graph, x, normal(96, 96, seed=seed) / 10)
        hidden = graph.op("Tanh", [product], np.tanh(product.value))
        towers.append(multiply(graph, hidden, normal(96, 80, seed=seed) / 10))
    workspace.compile(graph, towers, to="model.ll")
    assert "strands.run" in (workspace.folder / "model.ll").read_text()
    workspace.check(graph, towers)
    results = workspace.call(
        ["./model", "--threads", 3, "--repeat", 5000], {"x": x.value}, [tower.name for tower in towers]
    )
    for result, tower in zip(results, towers, strict=True):
        np.testing.assert_allclose(result, tower.value, atol=1e-4 * min(np.abs(tower.value).max(), 1))


def test_shared_work_does_not_depend_on_the_number_of_threads(workspace):
    graph = Graph()
    x = graph.input(normal(2, 60, 60, 32), name="x")
    outputs = [bottleneck(graph, x, (3, 3)), reference.conv(graph, x, graph.constant(weights(3, 3, 32, 100)))]
    workspace.compile(graph, outputs)
    names = [output.name for output in outputs]
    runs = [
        workspace.call(["./model", "--threads", threads, "--repeat", 3], {"x": x.value}, names)
        for threads in (1, 2, 7)
    ]
    for run in runs[1:]:
        assert [result.tobytes() for result in run] == [result.tobytes() for result in runs[0]]
