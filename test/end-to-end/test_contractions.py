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
@pytest.mark.parametrize("columns", [8, 16, 48, 64])
def test_a_deep_product_with_any_number_of_rows(workspace, flags, columns):
    """A tile may be taller than its rows, and must leave the next tile's sums alone."""
    graph = Graph()
    right = graph.input(weights(600, columns))
    outputs = []
    for rows in range(1, 26):
        outputs.append(multiply(graph, graph.input(normal(rows, 600), (0,)), graph.input(right.value)))
        outputs.append(multiply(graph, graph.input(normal(600, rows), (1,)), right, transpose_a=True))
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


def draw_typed(dtype, *shape):
    """Integers are so large that their products wrap."""
    if dtype == np.float64:
        return normal(*shape).astype(dtype) / 3
    return np.random.default_rng(shape).integers(-(2**62), 2**62, shape).astype(dtype)


@for_each_target
@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_tiles_of_other_types(workspace, flags, dtype):
    graph = Graph()
    outputs = [
        multiply(graph, graph.input(draw_typed(dtype, 13, 9)), draw_typed(dtype, 9, 37)),
        multiply(graph, graph.input(draw_typed(dtype, 21, 10), (0,)), draw_typed(dtype, 10, 3)),
        multiply(graph, graph.input(draw_typed(dtype, 5, 9000)), draw_typed(dtype, 9000, 20)),
    ]
    for dynamic in [(), (0, 1)]:
        a, b = (graph.input(draw_typed(dtype, *shape), dynamic) for shape in [(300, 50), (140, 300)])
        outputs.append(multiply(graph, a, b, transpose_a=True, transpose_b=True))
    assert workspace.list_kernels(graph, outputs, *flags) == ["matmul"] * 5
    workspace.check(graph, outputs, *flags, tolerance=1e-13)


@for_each_target
def test_convolutions_in_float64(workspace, flags):
    graph = Graph()
    outputs = []
    for channels, columns in [(3, 20), (40, 4), (33, 9)]:
        x = graph.input(draw_typed(np.float64, 2, 7, 9, channels))
        outputs.append(
            reference.conv(graph, x, graph.constant(draw_typed(np.float64, 3, 2, channels, columns)))
        )
    assert workspace.list_kernels(graph, outputs, *flags).count("conv") == 3
    workspace.check(graph, outputs, *flags, tolerance=1e-13)


@for_each_target
@static_and_dynamic
def test_few_columns_take_several_steps_at_once(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for channels, columns in [(1, 1), (3, 2), (6, 4), (8, 3), (36, 7), (34, 1), (2400, 4)]:
        x = graph.input(normal(1, 5, 19, channels), dynamic)
        outputs.append(
            bias_relu(graph, reference.conv(graph, x, graph.constant(weights(3, 3, channels, columns))))
        )
    for depth, columns in [(4, 3), (30, 8), (31, 5), (20_000, 4)]:
        outputs.append(multiply(graph, graph.input(normal(11, depth), dynamic[:1]), weights(depth, columns)))
    workspace.check(graph, outputs, *flags)


@for_each_target
@static_and_dynamic
def test_a_convolution_reads_a_slice_where_it_lies(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(3, 9, 11, 70), dynamic)
    outputs = []
    for starts, sizes, taps, padding in [
        ((0, 0, 0, 30), (3, 9, 11, 40), 1, "VALID"),
        ((1, 2, 3, 0), (2, 6, 7, 70), 1, "VALID"),
        ((1, 2, 3, 5), (1, 6, 7, 33), 2, "SAME"),
        ((0, 1, 0, 0), (3, 7, 11, 70), 2, "VALID"),
    ]:
        box = tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))
        part = graph.op("Slice", [x, starts, sizes], x.value[box], Index=np.int32)
        outputs.append(
            reference.conv(graph, part, graph.constant(weights(taps, taps, sizes[3], 20)), padding=padding)
        )
    whole = graph.input(normal(2, 24, 25, 70), dynamic)
    part = graph.op(
        "Slice", [whole, (1, 2, 3, 5), (1, 20, 21, 64)], whole.value[1:, 2:22, 3:24, 5:69], Index=np.int32
    )
    outputs.append(reference.conv(graph, part, graph.constant(weights(3, 3, 64, 64))))
    outputs.append(reference.depthwise(graph, part, graph.constant(weights(3, 3, 64, 1))))
    assert sorted(workspace.list_kernels(graph, outputs, *flags)) == ["conv"] * 4 + ["depthwise", "winograd"]
    workspace.check(graph, outputs, *flags)


@pytest.mark.parametrize(
    ("kind", "flags", "bytes_each"),
    [
        ("float16", ["--cpu=x86-64-v3"], 2),
        ("float16", ["--cpu=x86-64"], 4),
        ("bfloat16", ["--cpu=x86-64"], 2),
        ("bfloat16", [], 2),
        ("nearly bfloat16", [], 4),
    ],
)
def test_weights_that_fit_16_bits_stay_small(workspace, kind, flags, bytes_each):
    def measure(columns):
        graph = Graph()
        matrix = weights(256, columns)
        if kind == "float16":
            stored = matrix.astype(np.float16)
            right = graph.op("Cast", [stored], stored.astype(np.float32), SrcT=np.float16, DstT=np.float32)
        else:
            right = (matrix.view(np.uint32) & 0xFFFF0000).view(np.float32)
            right[-1, -1] = 0.1 if kind == "nearly bfloat16" else 0
        outputs = [multiply(graph, graph.input(normal(9, 256), (0,)), right)]
        workspace.check(graph, outputs, *flags, tolerance=1e-6)
        return (workspace.folder / "model").stat().st_size

    assert round((measure(576) - measure(64)) / (256 * 512)) == bytes_each
