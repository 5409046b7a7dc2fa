"""What a loop or its unrolled form costs grows no faster than its job. Memory is capped, not measured."""

import numpy as np
import pytest

from graphs import RESOURCE, Graph, Shape, Tensor
from layers import multiply, normal, weights

STRING = np.dtype(object)


def call_under_cap(workspace, graph, outputs, megabytes):
    workspace.compile(graph, outputs, "--races=ignore")
    command = ["prlimit", f"--data={megabytes << 20}", "./model", "--threads=1"]
    inputs = {tensor.name: tensor.value for tensor in graph.inputs}
    return workspace.call(command, inputs, [tensor.name for tensor in outputs])


def count_to(graph, limit):
    return graph.constant(0), graph.input(np.int32(limit))


def take_step(graph, sequence, index, axis=0):
    types = {"Tparams": sequence.value.dtype, "Tindices": np.int32, "Taxis": np.int32}
    return graph.op("GatherV2", [sequence, index, axis], sequence.value.take(0, axis), **types)


def test_a_long_sequence_is_not_multiplied_whole(workspace):
    graph = Graph()
    sequence, kernel = graph.input(normal(4000, 1, 8), (0,)), graph.input(weights(8, 30_000))

    def step(index, largest, enter):
        product = multiply(graph, take_step(graph, enter(sequence), index), enter(kernel))
        return [graph.op("Maximum", [product, largest], largest.value)]

    first = graph.constant(np.zeros((1, 30_000), np.float32))
    [result] = call_under_cap(workspace, graph, graph.loop(*count_to(graph, 4000), [first], step), 100)
    np.testing.assert_allclose(result[0, :99], (sequence.value[:, 0] @ kernel.value[:, :99]).max(0), 1e-5)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("is_backward", [False, True], ids=["forward", "backward"])
@pytest.mark.parametrize(("begin", "end"), [(0, 301), (290, 295), (7, 7)])
def test_steps_are_multiplied_by_windows(workspace, axis, is_backward, begin, end):
    graph = Graph()
    steps = normal(301, 3, 5)
    sequence, kernel = graph.input(np.moveaxis(steps, 0, axis).copy(), (0, 1)), weights(5, 6)

    def step(index, state, enter):
        if is_backward:
            index = graph.op("Sub", [enter(graph.constant(300)), index], index.value)
        product = multiply(
            graph, take_step(graph, enter(sequence), index, axis), enter(graph.constant(kernel))
        )
        return [graph.op("Sub", [product, state], state.value)]

    expected = normal(3, 6)
    bounds = graph.input(np.int32(begin)), graph.input(np.int32(end))
    [state] = graph.loop(*bounds, [graph.input(expected, (0,))], step)
    for index in range(begin, end):
        expected = steps[300 - index if is_backward else index] @ kernel - expected
    workspace.check(graph, [Tensor(state.name, expected)])
    optimized = workspace.sluice(
        "compile", *workspace.describe(graph, [state]), "--stop-after=optimize"
    ).stdout
    assert optimized.index("scf.if") < optimized.index("prim.matmul")


def test_strings_of_earlier_trips_are_freed(workspace):
    graph = Graph()
    nothing = np.array(b"", STRING)

    def spell(number):
        return graph.op("AsString", [number], nothing)

    def join(*parts):
        return graph.op("StringJoin", parts, nothing, N=len(parts))

    handle = graph.op("TensorArrayV3", [20_000], dtype=STRING, element_shape=Shape(()))
    from_outside = spell(graph.input(np.int32(-1)))

    def trip(index, text, first, flow, enter):
        word = spell(index)
        array = enter(handle, dtype=RESOURCE)
        flow = graph.op("TensorArrayWriteV3", [array, index, word, flow], flow.value, T=STRING)
        is_first = graph.op("Equal", [index, enter(graph.constant(0))], np.True_)
        kept = graph.op("SelectV2", [is_first, join(word, word), first], nothing, T=STRING)
        return [join(text, word, enter(from_outside)), kept, flow]

    initial = [from_outside, from_outside, Tensor(f"{handle.name}:1", np.float32(0))]
    text, first, flow = graph.loop(*count_to(graph, 20_000), initial, trip)
    words = graph.op("TensorArrayGatherV3", [handle, [0, 77, 19_999], flow], dtype=STRING)
    results = call_under_cap(workspace, graph, [text, first, words, from_outside], 50)
    assert results[0] == b"-1" + b"".join(b"%d-1" % index for index in range(20_000))
    assert [result.tolist() for result in results[1:]] == [b"00", [b"0", b"77", b"19999"], b"-1"]


def test_a_list_of_a_million_scalars(workspace):
    graph = Graph()
    handle = graph.op("TensorArrayV3", [0], dtype=np.int32, dynamic_size=True)

    def trip(index, flow, enter):
        array = enter(handle, dtype=RESOURCE)
        return [graph.op("TensorArrayWriteV3", [array, index, index, flow], flow.value, T=np.int32)]

    [flow] = graph.loop(*count_to(graph, 1_000_000), [Tensor(f"{handle.name}:1", np.float32(0))], trip)
    some = graph.op("TensorArrayGatherV3", [handle, [5, 999_999], flow], dtype=np.int32)
    assert call_under_cap(workspace, graph, [some], 150)[0].tolist() == [5, 999_999]


def test_a_ref_variable_that_grows_in_a_loop(workspace):
    graph = Graph()
    block = np.ones(500, np.float32)
    variable = graph.op("VariableV2", [], block, dtype=np.float32, shape=Shape((None,)))
    filled = graph.op("Assign", [variable, block], block, validate_shape=False)
    first_view = graph.op("Identity", [filled], block)

    def trip(index, view, enter):
        longer = graph.op(
            "ConcatV2", [view, enter(graph.constant(block)), enter(graph.constant(0))], block, N=2
        )
        return [graph.op("Assign", [enter(filled, op="RefEnter"), longer], block, validate_shape=False)]

    [last_view] = graph.loop(*count_to(graph, 1000), [first_view], trip)
    both = graph.op("ConcatV2", [first_view, last_view, 0], block, N=2)
    assert call_under_cap(workspace, graph, [graph.op("Sum", [both, 0])], 100) == [500 + 1001 * 500]


@pytest.mark.parametrize("axis", [0, 1])
def test_the_steps_of_an_unrolled_loop_share_their_kernels(workspace, axis):
    graph = Graph()
    x, state, kernel = (
        graph.input(normal(12, 12, 32)),
        graph.input(normal(12, 32)),
        graph.input(weights(32, 32)),
    )
    steps = graph.op("Unpack", [x], num=12, axis=axis)
    for index in range(12):
        product = multiply(graph, state, kernel)
        step = Tensor(f"{steps.name}:{index}", x.value.take(index, axis))
        state = graph.op("AddV2", [product, step], product.value + step.value)
    plan = workspace.sluice("compile", *workspace.describe(graph, [state]), "--stop-after=schedule").stdout
    # One packs the weights, one is for the first step, and one for all others.
    assert plan.count("exec.kernel") == 3
    workspace.check(graph, [state])
