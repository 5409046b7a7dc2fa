"""The ways that a product or a convolution is computed, each at sizes that choose it."""

import numpy as np
import pytest

import reference
from graphs import Graph
from layers import bias_relu, for_each_target, multiply, normal, static_and_dynamic, transpose, weights


@for_each_target
@static_and_dynamic
def test_transposed_operands_in_blocks(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for rows, depth, columns in [(211, 300, 150), (1, 45, 37), (13, 530, 2), (40, 33, 1)]:
        for transpose_a, transpose_b in [(True, False), (False, True)]:
            a = graph.input(normal(depth, rows) if transpose_a else normal(rows, depth), dynamic)
            b = graph.input(normal(columns, depth) if transpose_b else normal(depth, columns), dynamic)
            outputs.append(multiply(graph, a, b, transpose_a, transpose_b))
    workspace.check(graph, outputs, *flags)


@for_each_target
def test_every_edge_of_a_tile(workspace, flags):
    graph = Graph()
    outputs = []
    for rows, columns in [(1, 130), (2, 70), (7, 24), (9, 8), (11, 20), (49, 40), (14, 100), (530, 48)]:
        outputs.append(bias_relu(graph, multiply(graph, graph.input(normal(rows, 9)), weights(9, columns))))
    shared = graph.constant(weights(9, 70))
    outputs += [multiply(graph, graph.input(normal(rows, 9), (0,)), shared) for rows in range(20)]
    workspace.check(graph, outputs, *flags)


@for_each_target
def test_a_depth_that_outgrows_the_cache(workspace, flags):
    graph = Graph()
    image, kernel = graph.input(normal(1, 5, 4, 300)), graph.input(weights(3, 3, 300, 70))
    outputs = [
        bias_relu(graph, multiply(graph, graph.input(normal(520, 2100)), graph.input(weights(2100, 17)))),
        reference.conv(graph, image, kernel, strides=(1, 2)),
        reference.conv(graph, image, kernel, strides=(2, 1), padding="VALID"),
    ]
    workspace.check(graph, outputs, *flags)


@for_each_target
@static_and_dynamic
def test_padding_is_not_copied(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 7, 9, 66), dynamic)
    outputs = [
        reference.conv(graph, x, graph.constant(weights(3, 2, 66, 20)), strides=(2, 1)),
        reference.conv(graph, x, graph.constant(weights(2, 3, 33, 36)), dilations=(9, 2)),
    ]
    assert workspace.list_kernels(graph, outputs, *flags) == ["conv", "conv"]
    workspace.check(graph, outputs, *flags)


@for_each_target
@static_and_dynamic
def test_winograd(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for shape, taps, columns, padding in [
        ((2, 21, 30, 35), 3, 70, "SAME"),
        ((1, 18, 18, 32), 3, 32, "VALID"),
        ((3, 13, 16, 24), 5, 41, "SAME"),
        ((1, 6, 10, 64), 3, 64, "SAME"),
    ]:
        x = graph.input(normal(*shape), dynamic)
        kernel = graph.constant(weights(taps, taps, shape[3], columns))
        outputs.append(bias_relu(graph, reference.conv(graph, x, kernel, padding=padding)))
    assert workspace.list_kernels(graph, outputs, *flags) == ["winograd"] * 4
    assert "winograd" not in workspace.list_kernels(graph, outputs, "--disable", "winograd")
    workspace.check(graph, outputs, *flags, tolerance=1e-5)


@for_each_target
def test_winograd_keeps_nan_and_infinity_in_their_windows(workspace, flags):
    graph = Graph()
    values = normal(2, 22, 23, 32)
    values[0, 5, 6, 3], values[1, 0, 22, 0], values[1, 9, 9, 31], values[1, 10, 11, 7] = (
        np.nan,
        np.inf,
        -np.inf,
        np.inf,
    )
    x = graph.input(values)
    with np.errstate(invalid="ignore"):
        outputs = [reference.conv(graph, x, graph.constant(weights(taps, taps, 32, 33))) for taps in (3, 5)]
    assert workspace.list_kernels(graph, outputs, *flags) == ["winograd"] * 2
    workspace.check(graph, outputs, *flags, tolerance=1e-5)


def test_winograd_with_a_depth_that_outgrows_the_cache(workspace):
    graph = Graph()
    x = graph.input(normal(1, 12, 12, 1100), (1, 2))
    output = reference.conv(graph, x, graph.input(weights(3, 3, 1100, 70)))
    assert "winograd" in workspace.list_kernels(graph, [output])
    workspace.check(graph, [output], "--tune", "x86-64-v4")


def test_winograd_with_a_filter_that_changes(workspace):
    graph = Graph()
    output = reference.conv(graph, graph.input(normal(2, 30, 30, 32)), graph.input(weights(3, 3, 32, 32)))
    assert "winograd" in workspace.list_kernels(graph, [output])
    workspace.check(graph, [output], tolerance=1e-5)
    # The primitive's own meaning agrees.
    workspace.compile(graph, [output], "--stop-after", "optimize", "--dump-weights", to="optimized.mlir")
    inputs = {tensor.name: tensor.value for tensor in graph.inputs}
    [result] = workspace.call(
        [workspace.compiler, "run", "optimized.mlir", "--interpret", "--"], inputs, [output.name]
    )
    np.testing.assert_allclose(result, output.value, atol=5e-5)


def convolve_back(graph, shape, kernel, strides, padding, dynamic):
    """The gradient of a convolution's input, from the matrix of the convolution itself."""
    pixels = np.eye(np.prod(shape[1:]), dtype=np.float32).reshape(-1, *shape[1:])
    scratch = Graph()
    matrix = reference.conv(
        scratch, scratch.input(pixels), scratch.input(kernel), strides, padding=padding
    ).value
    dy = graph.input(normal(shape[0], *matrix.shape[1:]), dynamic)
    value = np.tensordot(dy.value, matrix, ([1, 2, 3], [1, 2, 3])).reshape(shape)
    sizes = graph.op("Shape", [graph.input(np.zeros(shape, np.float32), dynamic)])
    return graph.op(
        "Conv2DBackpropInput", [sizes, kernel, dy], value, strides=[1, *strides, 1], padding=padding
    )


@static_and_dynamic
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_transposed_convolutions(workspace, dynamic, padding):
    graph = Graph()
    outputs = [
        convolve_back(graph, (2, 8, 11, 3), weights(*taps, 3, channels), strides, padding, dynamic)
        for taps, strides, channels in [((3, 3), (2, 2), 32), ((2, 5), (3, 2), 4), ((4, 1), (1, 2), 5)]
    ]
    workspace.check(graph, outputs)


@for_each_target
@static_and_dynamic
def test_transposes(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(19, 3, 45), dynamic)
    outputs = [transpose(graph, x, *axes) for axes in [(2, 1, 0), (1, 2, 0), (0, 2, 1)]]
    outputs.append(
        transpose(graph, graph.input(np.arange(512, dtype=np.int32).reshape(16, 32), dynamic), 1, 0)
    )
    workspace.check(graph, outputs, *flags, tolerance=0)


def round_to_bfloat16(x):
    bits = x.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize("flags", [["--tune", "znver4"], ["--cpu", "portable"]], ids=["tuned", "portable"])
def test_bfloat16_rounds_only_the_factors(workspace, flags):
    def build(prepare):
        graph = Graph()
        rows, image = graph.input(prepare(normal(50, 70)), (0,)), graph.input(prepare(normal(1, 9, 9, 64)))
        kernel = graph.constant(prepare(weights(3, 3, 64, 40)))
        return graph, [
            multiply(graph, rows, prepare(weights(70, 90))),
            reference.conv(graph, image, kernel, (2, 2)),
        ]

    graph, outputs = build(lambda x: x)
    workspace.compile(graph, outputs, "--precision", "bf16", *flags)
    inputs = {tensor.name: tensor.value for tensor in graph.inputs}
    results = workspace.call(["./model"], inputs, [output.name for output in outputs])
    for result, expected in zip(results, build(round_to_bfloat16)[1], strict=True):
        np.testing.assert_allclose(result, expected.value, atol=1e-5)


def test_bfloat16_needs_its_instruction(workspace):
    graph = Graph()
    output = multiply(graph, graph.input(normal(50, 64)), weights(64, 64))
    for cpu in ("znver4", "portable"):
        workspace.compile(graph, [output], "--precision", "bf16", "--cpu", cpu, to="model.s")
        assert "vdpbf16ps" in (workspace.folder / "model.s").read_text()
    flags = ("--precision", "bf16", "--cpu", "x86-64")
    assert "stay in float32" in workspace.compile(graph, [output], *flags).stderr
    workspace.check(graph, [output], *flags, tolerance=1e-5)
