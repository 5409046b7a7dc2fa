"""The GPU's kernels at the sizes where each way of sharing the work among threads comes into play."""

import re

import numpy as np
import pytest

import reference
from conftest import needs_cuda
from graphs import Graph
from layers import (
    CUDA,
    bias_relu,
    concat,
    for_each_gpu_target,
    multiply,
    normal,
    softmax,
    static_and_dynamic,
    transpose,
    weights,
)
from test_contractions import convolve_back

pytestmark = needs_cuda


@pytest.fixture
def check(gpu_workspace):
    """No kernel may use an atomic."""

    def run(graph, outputs, *flags, **options):
        gpu_workspace.check(graph, outputs, *(flags or CUDA), **options)
        [ptx] = re.findall(rb"\.version \d[^\0]*", (gpu_workspace.folder / "model").read_bytes())
        assert not re.search(rb"\b(atom|red)\.", ptx)

    return run


def add(graph, a, b):
    return graph.op("AddV2", [a, b], a.value + b.value)


def reduce(graph, op, x, *axes):
    function = {"Sum": np.sum, "Max": np.max, "Min": np.min}[op]
    wide = x.value.astype(np.float64) if x.value.dtype.kind == "f" else x.value
    return graph.op(op, [x, axes], function(wide, axes).astype(x.value.dtype))


@static_and_dynamic
def test_vectors_and_single_elements(check, dynamic):
    graph = Graph()
    outputs = [
        bias_relu(graph, graph.input(normal(*shape), dynamic))
        for shape in [(37, 12), (5, 6), (300, 1001), (0, 4)]
    ]
    x = graph.input(normal(9, 16), dynamic)
    outputs += [concat(graph, [x, graph.input(normal(9, width), dynamic), x], 1) for width in (0, 3, 200)]
    check(graph, outputs)


@static_and_dynamic
def test_rows(check, dynamic):
    graph = Graph()
    shapes = [(70, 1), (1030, 10), (1025, 96), (3, 1000), (2, 4001), (2, 5000), (2, 30_000), (1, 9001)]
    outputs = [softmax(graph, graph.input(normal(*shape), dynamic)) for shape in shapes]
    outputs += [
        reduce(graph, "Sum", graph.input(normal(*shape), dynamic), 1, 2)
        for shape in [(5, 7, 9), (2, 3, 9000)]
    ]
    outputs.append(reduce(graph, "Sum", graph.input(normal(3, 0), dynamic), 1))
    check(graph, outputs, tolerance=1e-5)


@static_and_dynamic
def test_columns(check, dynamic):
    graph = Graph()
    shapes = [(3, 5), (49, 2048), (700, 33), (20_000, 3), (9000, 8), (0, 6)]
    outputs = [reduce(graph, "Sum", graph.input(normal(*shape), dynamic), 0) for shape in shapes]
    outputs.append(bias_relu(graph, reduce(graph, "Max", graph.input(normal(30, 4, 50, 12), dynamic), 0, 2)))
    check(graph, outputs, tolerance=1e-5)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float64"])
def test_reductions_of_other_widths(check, dtype):
    graph = Graph()
    x = graph.input((np.abs(normal(300, 260)) * 20).astype(dtype))
    check(graph, [reduce(graph, op, x, *axes) for op in ("Sum", "Max") for axes in [(0,), (1,), (0, 1)]])


@static_and_dynamic
def test_transposes(check, dynamic):
    graph = Graph()
    x = graph.input(normal(19, 3, 45), dynamic)
    outputs = [transpose(graph, x, *axes) for axes in [(2, 1, 0), (1, 2, 0), (0, 2, 1)]]
    a, b = graph.input(normal(70, 33), dynamic), graph.input(normal(70, 33, seed=1), dynamic)
    outputs.append(bias_relu(graph, add(graph, transpose(graph, a, 1, 0), transpose(graph, b, 1, 0))))
    outputs.append(transpose(graph, graph.input(normal(1500, 1400), dynamic), 1, 0))
    check(graph, outputs, tolerance=0)


@static_and_dynamic
def test_scans(check, dynamic):
    graph = Graph()
    outputs = []
    for shape, axis in [((3, 20), 1), ((5, 2500), 1), ((9001,), 0), ((100, 7), 0), ((2, 0), 1)]:
        x = graph.input(normal(*shape), dynamic)
        outputs.append(graph.op("Cumsum", [x, axis], x.value.cumsum(axis, np.float64).astype(np.float32)))
    check(graph, outputs, tolerance=1e-5)


@static_and_dynamic
def test_scatters_add_in_the_order_of_their_indices(check, dynamic):
    graph = Graph()
    outputs = []
    for updates, rows, columns in [(5, 3, 8), (200, 150, 3), (5000, 70, 4)]:
        values = graph.input(normal(updates, columns), dynamic)
        indices = graph.input(np.random.default_rng(0).integers(-1, rows, updates, np.int32), dynamic)
        sums = np.zeros((rows + 1, columns), np.float32)
        np.add.at(sums, indices.value, values.value)
        outputs.append(graph.op("UnsortedSegmentSum", [values, indices, rows], sums[:-1], Tindices=np.int32))
    check(graph, outputs, tolerance=0)


@static_and_dynamic
def test_scatters_with_few_keys_combine_blocks(check, dynamic):
    graph = Graph()
    outputs = []
    for updates, rows, columns in [(128, 1, 1), (3000, 7, 4), (70_000, 2, 1)]:
        values = graph.input(np.round(normal(updates, columns) * 9), dynamic)
        indices = graph.input(
            np.random.default_rng(0).integers(-(rows > 1), rows, updates, np.int32), dynamic
        )
        for op, function, empty in [("Sum", np.add, 0), ("Max", np.maximum, np.finfo(np.float32).min)]:
            totals = np.full((rows + 1, columns), empty, np.float32)
            function.at(totals, indices.value, values.value)
            outputs.append(
                graph.op("UnsortedSegment" + op, [values, indices, rows], totals[:-1], Tindices=np.int32)
            )
    check(graph, outputs, tolerance=0)


def test_top_k_keeps_the_order_of_equal_values(check):
    graph = Graph()
    outputs = []
    for shape, k in [((40, 10), 3), ((2, 700), 700), ((2, 7000), 5), ((1, 4500), 3000)]:
        x = graph.input(np.round(normal(*shape) * 20))
        best = graph.op("TopKV2", [x, k])
        best.name += ":1"
        best.value = np.argsort(-x.value, 1, kind="stable")[:, :k].astype(np.int32)
        outputs.append(best)
    check(graph, outputs)


@for_each_gpu_target
@static_and_dynamic
def test_products(check, flags, dynamic):
    graph = Graph()
    outputs = []
    for rows, depth, columns in [
        (1, 70, 200),
        (5, 3, 1),
        (100, 67, 90),
        (36, 1500, 40),
        (0, 4, 5),
        (3, 0, 5),
    ]:
        a, b = graph.input(normal(rows, depth), dynamic), graph.input(normal(depth, columns), dynamic)
        outputs.append(bias_relu(graph, multiply(graph, a, b)))
    a, b = graph.input(normal(3, 44, 36), dynamic), graph.input(normal(3, 28, 44), dynamic)
    outputs.append(multiply(graph, a, b, transpose_a=True, transpose_b=True))
    turned = transpose(graph, graph.input(normal(7, 9)), 1, 0)
    turned = graph.op("ExpandDims", [turned, 0], turned.value[None])
    outputs.append(multiply(graph, turned, turned, transpose_b=True))
    check(graph, outputs, *flags)


@for_each_gpu_target
def test_large_tiles(check, flags):
    graph = Graph()
    outputs = [
        multiply(graph, graph.input(normal(rows, 20)), weights(20, columns))
        for rows, columns in [(1800, 1790), (26_000, 60), (1100, 1030)]
    ]
    check(graph, outputs, *flags)


@for_each_gpu_target
def test_a_product_with_a_bias_and_an_addend(check, flags):
    graph = Graph()
    x, bias = graph.input(normal(2, 9, 24)), graph.constant(normal(24))
    product = multiply(graph, x, weights(24, 24))
    check(graph, [add(graph, x, add(graph, product, bias))], *flags)


@for_each_gpu_target
@pytest.mark.parametrize("dtype", ["float64", "int32", "int64"])
def test_products_of_other_types(check, flags, dtype):
    graph = Graph()
    a, b = (graph.input(np.round(normal(*shape) * 9).astype(dtype)) for shape in [(70, 50), (50, 38)])
    check(graph, [multiply(graph, a, b)], *flags, tolerance=0)


@for_each_gpu_target
@static_and_dynamic
def test_convolutions(check, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 13, 18, 8), dynamic)
    outputs = [
        reference.conv(graph, x, graph.constant(normal(3, 3, 8, 70))),
        reference.conv(graph, x, graph.input(normal(7, 7, 8, 8)), strides=(2, 2)),
        reference.conv(graph, x, graph.constant(normal(1, 1, 8, 24)), strides=(2, 3)),
        reference.conv(graph, x, graph.constant(normal(2, 3, 2, 20)), dilations=(3, 2), padding="VALID"),
        reference.depthwise(graph, x, graph.constant(normal(3, 3, 8, 2)), strides=(2, 2)),
    ]
    outputs.append(convolve_back(graph, (2, 8, 11, 3), weights(3, 3, 3, 8), (2, 2), "SAME", dynamic))
    check(graph, [bias_relu(graph, output) for output in outputs], *flags)


@for_each_gpu_target
@pytest.mark.parametrize("dynamic", [(), (0,), (0, 1, 2)], ids=["static", "batch", "dynamic"])
def test_gradients_of_filters(check, flags, dynamic):
    graph = Graph()
    outputs = []
    for channels, taps, strides, padding in [
        (4, 3, (1, 1), "SAME"),
        (1, 5, (2, 2), "SAME"),
        (3, 2, (2, 1), "VALID"),
    ]:
        x = graph.input(normal(5, 12, 14, channels), dynamic)
        windows = reference.get_windows(x.value, (taps, taps), strides, (1, 1), padding, 0)
        dy = graph.input(normal(*windows.shape[:3], 8), dynamic)
        value = np.einsum("nhwcij,nhwk->ijck", windows, dy.value).astype(np.float32)
        outputs.append(
            graph.op(
                "Conv2DBackpropFilter", [x, value.shape, dy], value, strides=[1, *strides, 1], padding=padding
            )
        )
    check(graph, outputs, *flags)


def test_nan_and_infinity_stay_where_they_are(check):
    graph = Graph()
    values = normal(1, 9, 9, 16)
    values[0, 2, 2, 3], values[0, 7, 7, 1] = np.nan, np.inf
    x = graph.input(values)
    with np.errstate(invalid="ignore"):
        outputs = [
            bias_relu(graph, reference.conv(graph, x, graph.constant(weights(size, size, 16, 16))))
            for size in (1, 3)
        ]
        outputs += [reduce(graph, "Max", x, 3), reduce(graph, "Min", x, 1)]
    check(graph, outputs)


def test_tf32_is_only_used_when_it_is_asked_for(gpu_workspace):
    graph = Graph()
    x = graph.input(normal(4, 16, 16, 64), name="x")
    outputs = [
        multiply(graph, x, weights(64, 64)),
        reference.conv(graph, x, graph.constant(weights(3, 3, 64, 64))),
    ]
    for flags, least, most in [([], 0, 1e-5), (["--precision=tf32"], 1e-4, 1e-2)]:
        gpu_workspace.compile(graph, outputs, *CUDA, *flags)
        results = gpu_workspace.call(["./model"], {"x": x.value}, [output.name for output in outputs])
        for result, output in zip(results, outputs, strict=True):
            assert least <= np.abs(result - output.value).max() < most
