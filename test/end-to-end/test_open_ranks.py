"""Inputs and outputs whose rank differs from call to call."""

import numpy as np
import pytest

from conftest import SLUICE
from text_graphs import constant, node, placeholder

ENTRY = ["graph.pbtxt", "--feed=x", "--fetch=y"]


@pytest.fixture(params=["compiled", "interpreted"])
def compute(request, workspace):
    """Gives the function from x to y of a graph."""

    def prepare(graph):
        (workspace.folder / "graph.pbtxt").write_text(graph)
        command = [SLUICE, "run", *ENTRY, "--interpret", "--"]
        if request.param == "compiled":
            workspace.sluice("compile", *ENTRY, "-o", "model")
            command = ["./model"]
        return lambda x: workspace.call(command, {"x": np.float32(x)}, ["y"])[0]

    return prepare


def test_an_input_that_only_broadcasts_takes_any_rank(compute):
    scale = compute(placeholder("x") + constant("w", 2.0, 2) + node("y", "Mul", "x", "w"))
    for x in (5, [1, 2], [[[1], [2], [3]]]):
        np.testing.assert_array_equal(scale(x), np.float32(np.multiply(x, [2, 2])), strict=True)


def test_the_ops_that_follow_bound_an_inputs_rank(compute):
    graph = (
        placeholder("x")
        + constant("w", 1.0, 2, 2)
        + node("sum", "AddV2", "x", "w")
        + node("product", "MatMul", "sum", "w")
    )
    multiply = compute(graph + node("y", "AddV2", "product", "norm") + node("norm", "L2Loss", "x"))
    assert multiply(2).tolist() == [[8, 8], [8, 8]]
    assert multiply([2, 0]).tolist() == [[6, 6], [6, 6]]


def test_a_squeeze_gives_a_batch_of_one_no_axis(compute):
    squeeze = compute(placeholder("x", -1, 1, -1) + node("y", "Squeeze", "x"))
    for shape in ((3, 1, 2), (1, 1, 2), (3, 1, 1), (1, 1, 1), (0, 1, 1)):
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        np.testing.assert_array_equal(squeeze(x), x.squeeze(), strict=True)


def test_a_rank_that_an_op_cannot_take_fails_the_call(workspace):
    graph = (
        placeholder("x", -1, -1)
        + node("squeezed", "Squeeze", "x")
        + node("y", "MatMul", "squeezed", "squeezed")
    )
    (workspace.folder / "graph.pbtxt").write_text(graph)
    workspace.sluice("compile", *ENTRY, "-o", "model")
    said = workspace.execute("./model", "--input=x=[[1,2]]", status=1).stderr
    assert "node 'y' (MatMul): the rank of input 0 is 1, but must be 2" in said


def test_a_gradient_passes_through_a_squeeze(workspace):
    graph = placeholder("x", -1, 1) + node("squeezed", "Squeeze", "x") + node("square", "Square", "squeezed")
    graph += constant("first", 0) + constant("step", 1) + node("rank", "Rank", "square")
    graph += node("axes", "Range", "first", "rank", "step", T=None) + node("y", "Mean", "square", "axes")
    (workspace.folder / "graph.pbtxt").write_text(graph)
    workspace.sluice("compile", *ENTRY, "--grad=y,x", "--grad=square,squeezed", "-o", "model")
    assert "output  y  float32[]" in workspace.execute("./model", "--help").stdout
    for x in (np.float32([[1], [3]]), np.float32([[3]])):
        by_x, by_squeezed = workspace.call(["./model"], {"x": x}, ["grad/x", "grad/squeezed"])
        np.testing.assert_array_equal(by_x, 2 * x / len(x), strict=True)
        np.testing.assert_array_equal(by_squeezed, 2 * x.squeeze(), strict=True)
