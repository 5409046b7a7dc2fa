"""`--check-numerics` and `--watch`. The manual's page shows their messages, which test_docs.py compares."""

import numpy as np
import pytest

from conftest import ROOT, needs_cuda
from graphs import Graph
from test_gradients import RECORDED, RECORDINGS

COUNTDOWN = [ROOT / "docs/examples/countdown.pb", "--feed=x", "--fetch=total"]


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_first_node_is_named_with_its_call_and_iteration(gpu_workspace, target):
    gpu_workspace.sluice("compile", *COUNTDOWN, "--check-numerics", f"--target={target}", "-o", "model")
    calls = ["--call=main", "--input=x=[5]", "--call=main", "--input=x=[9,1.5]"]
    error = gpu_workspace.execute("./model", *calls, status=1).stderr
    assert "node 'loop/log' (Log): it gives a NaN in call 2, iteration 2" in error
    assert "input 0: float32[2], from -0.5 to 7" in error


def test_what_the_inputs_explain_passes(workspace):
    graph = Graph()
    x = graph.input(np.float32([1, 2]), name="x")
    masked = graph.op("AddV2", [x, np.float32([0, -np.inf])])
    workspace.compile(graph, [graph.op("Softmax", [masked], name="y")], "--check-numerics")
    assert "[1, 0]" in workspace.execute("./model", "--input=x=[1,2]").stdout
    assert "nan" in workspace.execute("./model", "--input=x=[nan,2]").stdout
    assert "(Softmax): it gives a NaN" in workspace.execute("./model", "--input=x=[-inf,2]", status=1).stderr


def test_an_update_that_overflows_is_named(workspace):
    graph = Graph()
    weights = graph.constant(np.float32([1]))
    graph.op("Mul", [weights, graph.input(np.float32(1), name="x")], name="y")
    workspace.compile(graph, [], "--minimize=y", "--train=*", "--learning-rate=1e30", "--check-numerics")
    assert (
        "(ApplyGradientDescent): it gives an Inf"
        in workspace.execute("./model", "--input=x=1e30", status=1).stderr
    )


def test_a_gradient_in_a_loop_is_named_with_its_iteration(workspace):
    workspace.sluice("compile", *COUNTDOWN[:2], "--grad=roots,x", "--check-numerics", "-o", "model")
    error = workspace.execute("./model", "--input=x=[2]", status=1).stderr
    assert "the gradient of node 'root_loop/root': it gives an Inf in call 1, iteration 2" in error


def test_each_iteration_of_nested_loops_has_a_file(workspace):
    model = [
        RECORDINGS / "gradients_functional.pb",
        "--init=w/Assign",
        "--feed=x",
        "--feed=n",
        "--fetch=nested_loops/y",
    ]
    workspace.sluice(
        "compile", *model, "--watch=nested_loops/*Sigmoid", "--watch=nested_loops/y:0", "-o", "model"
    )
    inputs = {"x": np.array(RECORDED["x"]), "n": np.int32(3)}
    [y] = workspace.call(["./model", "--watch-dir=seen"], inputs, ["nested_loops/y"])
    files = {path.name: path for path in (workspace.folder / "seen").rglob("*.npy")}
    assert files.keys() == {
        "y.call1.npy",
        *(f"Sigmoid.call1.i{i}.i{j}.npy" for i, j in [(1, 0), (2, 0), (2, 1)]),
    }
    np.testing.assert_array_equal(np.load(files["y.call1.npy"]), y)


def test_a_name_cannot_lead_out_of_the_folder(workspace):
    graph = Graph()
    workspace.compile(graph, [graph.op("Neg", [np.float32(1)], name="../up")], "--watch=*up")
    workspace.execute("./model")
    assert np.load(workspace.folder / "watch/_./up.call1.npy") == -1


def test_wrong_uses_and_the_cost_of_none(workspace):
    assert (
        "matches no tensor"
        in workspace.sluice("compile", *COUNTDOWN, "--watch=z*", "-o", "model", status=1).stderr
    )
    assert (
        "needs an executable"
        in workspace.sluice("compile", *COUNTDOWN, "--watch=*", "-o", "a.so", status=2).stderr
    )
    assert "debug_" not in workspace.sluice("compile", *COUNTDOWN, "--emit=llvm").stdout
    assert "debug_" in workspace.sluice("compile", *COUNTDOWN, "--emit=llvm", "--check-numerics").stdout
