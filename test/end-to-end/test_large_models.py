"""Models that are large enough for shards of code and lazy weights, and loops that widen many variables."""

import shutil

import numpy as np
import pytest

from conftest import SLUICE
from graphs import Graph, Tensor
from layers import normal, weights


@pytest.fixture(scope="module")
def network():
    """Each layer has a shape of its own, and so a kernel. The first weights are packed, and large."""
    graph = Graph()
    x = graph.input(normal(7, 300), name="x")
    for width in [260, *range(20, 80, 2)]:
        matrix = weights(x.shape[1], width)
        x = graph.op("MatMul", [x, matrix], x.value @ matrix)
        x = graph.op("Tanh", [x], np.tanh(x.value))
    return graph, [x]


@pytest.mark.parametrize("output", ["model", "libmodel.so", "libmodel.a", "model.o"])
def test_the_bytes_do_not_depend_on_the_compilers_threads(workspace, network, output):
    contents = set()
    for jobs in [1, 2, 7]:
        workspace.compile(*network, f"--jobs={jobs}", to=output)
        contents.add((workspace.folder / output).read_bytes())
    assert len(contents) == 1


@pytest.mark.parametrize("flags", [[], ["--cpu=portable"], ["--sanitize=address"]])
def test_shards_and_lazy_weights_compute_the_model(workspace, network, flags):
    workspace.check(*network, *flags)


@pytest.mark.skipif(not shutil.which("strip"), reason="binutils are not installed")
def test_a_stripped_program_keeps_its_weights(workspace, network):
    graph, [y] = network
    workspace.compile(graph, [y])
    workspace.execute("strip", "model")
    [result] = workspace.call(["./model"], {"x": graph.inputs[0].value}, [y.name])
    np.testing.assert_allclose(result, y.value, atol=1e-4)


def make_shift_register(count, trips):
    """In each trip the first variable grows, and each other one takes the value of the one before."""
    graph = Graph()
    x = graph.input(np.float32([1]), name="x")

    def trip(index, first, *rest):
        *others, enter = rest
        longer = graph.op("ConcatV2", [first, enter(x), enter(graph.constant(0))], x.value, N=2)
        return [longer, first, *others[:-1]]

    exits = graph.loop(graph.constant(0), graph.input(np.int32(trips), name="trips"), [x] * count, trip)
    for place, tensor in enumerate(exits):
        tensor.value = np.ones(1 + max(trips - place, 0), np.float32)
    return graph, exits


@pytest.mark.parametrize("count", [6, 100])
@pytest.mark.parametrize("trips", [0, 3, 9])
def test_a_growing_shape_passes_from_variable_to_variable(workspace, count, trips):
    """The larger loop carries its buffers and sizes in memory."""
    workspace.check(*make_shift_register(count, trips))


@pytest.mark.parametrize("taken", [False, True])
def test_a_branch_with_many_results(workspace, taken):
    graph = Graph()
    x = graph.input(normal(40), (0,), "x")
    switch = graph.op("Switch", [x, graph.input(np.bool_(taken), name="taken")], x.value)
    outputs = []
    for number in range(100):
        sides = [graph.op("Mul", [switch, np.float32(number)], x.value * number)]
        longer = [Tensor(f"{switch.name}:1", x.value), np.float32([number]), 0]
        sides.append(graph.op("ConcatV2", longer, np.append(x.value, np.float32(number)), N=2))
        outputs.append(graph.op("Merge", sides, sides[taken].value, N=2))
    workspace.check(graph, outputs)


def test_a_loop_that_widens_thousands_of_variables_is_lowered(workspace):
    """Lowering the loop once for each variable would run into the cap."""
    graph, exits = make_shift_register(5000, 1)
    entry = workspace.describe(graph, exits[-1:])
    workspace.execute(
        "prlimit", "--cpu=60", SLUICE, "compile", *entry, "--stop-after=lower", "-o", "low.mlir"
    )
    assert (workspace.folder / "low.mlir").read_text().count("tensor<?xf32>") > 5000
