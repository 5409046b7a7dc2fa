"""The tiled kernels at the sizes where blocks, edges and threads come into play."""

import math

import numpy as np

import reference
from graphs import Graph
from layers import bias_relu, for_each_target, normal, static_and_dynamic


@for_each_target
@static_and_dynamic
def test_products(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for rows, depth, columns in [
        (1, 70, 200),
        (5, 3, 1),
        (6, 16, 64),
        (100, 67, 90),
        (203, 1500, 130),
        (0, 4, 5),
        (3, 0, 5),
    ]:
        a, b = graph.input(normal(rows, depth), dynamic), graph.input(normal(depth, columns), dynamic)
        outputs.append(bias_relu(graph, graph.op("MatMul", [a, b], a.value @ b.value)))
    workspace.check(graph, outputs, *flags)


@for_each_target
@static_and_dynamic
def test_convolutions(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 13, 31, 6), dynamic)
    outputs = [
        reference.conv(graph, x, graph.constant(normal(3, 3, 6, 70))),
        reference.conv(graph, x, graph.constant(normal(7, 7, 6, 8)), strides=(2, 2)),
        reference.conv(graph, x, graph.constant(normal(1, 1, 6, 24)), strides=(2, 3)),
        reference.conv(graph, x, graph.constant(normal(1, 4, 6, 9)), padding="VALID"),
        reference.conv(graph, x, graph.constant(normal(2, 3, 2, 60)), dilations=(3, 2), padding="VALID"),
    ]
    workspace.check(graph, [bias_relu(graph, output) for output in outputs], *flags)


@for_each_target
@static_and_dynamic
def test_depthwise_convolutions(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(2, 9, 40, 19), dynamic)
    outputs = [
        reference.depthwise(graph, x, graph.constant(normal(3, 3, 19, 1))),
        reference.depthwise(graph, x, graph.constant(normal(5, 5, 19, 2)), strides=(2, 2)),
        reference.depthwise(graph, x, graph.constant(normal(3, 3, 19, 1)), dilations=(12, 12)),
    ]
    workspace.check(graph, [bias_relu(graph, output) for output in outputs], *flags)


def test_results_do_not_depend_on_the_number_of_threads(workspace):
    graph = Graph()
    a, b = graph.input(normal(300, 500), name="a"), graph.input(normal(500, 400), name="b")
    product = graph.op("MatMul", [a, b])
    outputs = [graph.op("Softmax", [product]), graph.op("Sum", [product, 0])]
    workspace.compile(graph, outputs)
    names = [output.name for output in outputs]
    runs = [
        workspace.call(["./model", "--threads", threads], {"a": a.value, "b": b.value}, names)
        for threads in (1, 2, 7)
    ]
    for run in runs[1:]:
        assert [result.tobytes() for result in run] == [result.tobytes() for result in runs[0]]


@for_each_target
def test_conversions_between_all_types(workspace, flags):
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    types = ["bool", *integers, "float16", "float32", "float64"]
    graph = Graph()
    outputs = []
    for source in types:
        x = graph.input((np.arange(19) * 6.75).astype(source))
        outputs += [
            graph.op("Cast", [x], x.value.astype(to), SrcT=x.value.dtype, DstT=np.dtype(to)) for to in types
        ]
    workspace.check(graph, outputs, *flags, tolerance=0)


@for_each_target
def test_nan_and_infinity_pass_through(workspace, flags):
    graph = Graph()
    values = np.tile(np.float32([1, -np.inf, 0, np.inf, -2]), (3, 9))
    values[1, 37] = np.nan
    x = graph.input(values, (1,))
    zero = np.float32(0)
    with np.errstate(invalid="ignore"):
        outputs = [
            graph.op("Relu6", [x], np.clip(values, 0, 6)),
            graph.op("Maximum", [zero, x], np.maximum(zero, values)),
            graph.op("Mul", [x, zero], values * zero),
            graph.op("Sub", [x, x], values - values),
            graph.op("Tanh", [x], np.tanh(values)),
            graph.op("Exp", [x], np.exp(values)),
            graph.op("Min", [x, 1], values.min(1)),
        ]
    workspace.check(graph, outputs, *flags)


@for_each_target
def test_exp_and_erf_keep_their_accuracy(workspace, flags):
    small = np.geomspace(1e-30, 1, 20_000)
    values = np.concatenate([np.linspace(-86.9, 88.72, 200_001), np.linspace(-6, 6, 200_001), small, [0]])
    values = values.astype(np.float32)
    graph = Graph()
    x = graph.input(values, name="x")
    outputs = [graph.op("Exp", [x]), graph.op("Erf", [x])]
    workspace.compile(graph, outputs, *flags)
    results = workspace.call(["./model"], {"x": values}, [output.name for output in outputs])
    for function, result, most in zip((math.exp, math.erf), results, (3, 7), strict=True):
        exact = np.array([function(value) for value in values.tolist()])
        assert (np.abs(result - exact) / np.spacing(np.abs(exact).astype(np.float32))).max() <= most
    assert results[0][-1] == 1
    assert np.all(np.abs(results[1][np.abs(values) >= 5]) == 1)


def test_integer_division_does_not_trap_at_the_limits(workspace):
    graph = Graph()
    least = np.iinfo(np.int32).min
    x, y = graph.input(np.int32([least, -7, 7, -7])), graph.input(np.int32([-1, 2, -2, -2]))
    outputs = [
        graph.op("FloorDiv", [x, y], np.int32([least, -4, -4, 3])),
        graph.op("FloorMod", [x, y], np.int32([0, 1, -1, -1])),
        graph.op("TruncateDiv", [x, y], np.int32([least, -3, -3, 3])),
    ]
    workspace.check(graph, outputs)


def test_sizes_that_depend_on_the_data(workspace):
    graph = Graph()
    x = graph.input(normal(5, 9), (0,))
    positive = graph.op("Greater", [x, np.float32(0)], x.value > 0)
    places = graph.op("Where", [positive], np.argwhere(positive.value))
    chosen = graph.op("GatherNd", [x, places], x.value[positive.value], Tparams=np.float32, Tindices=np.int64)
    largest = graph.op("TopKV2", [chosen, graph.input(np.int32(4))], np.sort(chosen.value)[:-5:-1])
    workspace.check(graph, [places, largest])


def test_a_concatenation_of_many_tensors(workspace):
    graph = Graph()
    x = graph.input(normal(3, 2), (0,))
    parts = [graph.op("Mul", [x, np.float32(factor)], x.value * factor) for factor in range(300)]
    joined = np.concatenate([part.value for part in parts], 1)
    workspace.check(graph, [graph.op("ConcatV2", [*parts, 1], joined, N=len(parts))])


def test_a_long_entry_is_split_into_parts(workspace):
    graph = Graph()
    first = x = graph.input(normal(3, 4), (0,))
    weights = graph.constant(np.linalg.qr(normal(4, 4))[0])
    for _ in range(400):
        x = graph.op("MatMul", [x, weights], x.value @ weights.value)
    workspace.check(graph, [graph.op("AddV2", [x, first], x.value + first.value)])


@for_each_target
@static_and_dynamic
def test_a_stencil_reads_no_padded_copy(workspace, flags, dynamic):
    graph = Graph()
    x = graph.input(normal(9, 37), dynamic)
    padded = graph.op("Pad", [x, [[1, 1], [2, 2]]], np.pad(x.value, [(1, 1), (2, 2)]))
    shifted = [
        graph.op("Slice", [padded, [y, x], [9, 37]], padded.value[y : y + 9, x : x + 37], Index=np.int32)
        for y, x in [(0, 2), (2, 2), (1, 0), (1, 4)]
    ]
    outputs = [graph.op("AddN", shifted, sum(part.value for part in shifted), N=4)]
    assert workspace.list_kernels(graph, outputs, *flags) == ["loop"]
    workspace.check(graph, outputs, *flags)
