"""`--grad`, against what TensorFlow has recorded and against finite differences."""

import json
from pathlib import Path

import numpy as np
import pytest

from conftest import needs_cuda
from graphs import Graph

RECORDINGS = Path(__file__).parent / "recordings"
RECORDED = json.loads((RECORDINGS / "gradients.json").read_text())
FORMS = ["frames", "functional"]


def compile_recorded(workspace, form, case, *flags):
    model = RECORDINGS / f"gradients_{form}.pb"
    entry = ["--init=w/Assign", "--feed=x", "--feed=n", f"--fetch={case}/y", f"--grad={case}/y,x,w"]
    workspace.sluice("compile", model, *entry, *flags, "-o", "model")


def compare_with_recorded(workspace, case):
    for count, expected in zip(RECORDED["counts"], RECORDED["results"][case], strict=True):
        inputs = {"x": np.array(RECORDED["x"]), "n": np.int32(count)}
        results = workspace.call(["./model"], inputs, [f"{case}/y", "grad/x", "grad/w"])
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, wanted, 1e-10, 1e-12)


def estimate_slopes(workspace, inputs, name, output, step=1e-5):
    """Of the output's sum, by central differences. All the calls are made by one run."""
    arguments = []
    others = workspace.save_inputs({key: value for key, value in inputs.items() if key != name})
    shifts = np.eye(inputs[name].size).reshape(-1, *inputs[name].shape) * step
    for index, shift in enumerate([*shifts, *-shifts]):
        np.save(workspace.folder / f"at{index}.npy", inputs[name] + shift)
        arguments += [
            "--call=main",
            *others,
            f"--input={name}=at{index}.npy",
            f"--output={output}=y{index}.npy",
        ]
    workspace.execute("./model", *arguments)
    sums = np.array([np.load(workspace.folder / f"y{index}.npy").sum() for index in range(2 * len(shifts))])
    return ((sums[: len(shifts)] - sums[len(shifts) :]) / (2 * step)).reshape(inputs[name].shape)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", RECORDED["results"])
def test_control_flow_matches_tensorflow(workspace, form, case):
    compile_recorded(workspace, form, case)
    compare_with_recorded(workspace, case)


@needs_cuda
@pytest.mark.parametrize("case", ["nested_loops", "branch_in_loop", "growing", "scanned", "arrays"])
def test_control_flow_on_a_gpu(gpu_workspace, case):
    compile_recorded(gpu_workspace, "frames", case, "--target=cuda")
    compare_with_recorded(gpu_workspace, case)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", sorted(RECORDED["results"].keys() - {"swapped_variables"}))
def test_a_second_gradient_matches_finite_differences(workspace, form, case):
    compile_recorded(workspace, form, case, "--grad=grad/w,x")
    # The recorded point lies on a kink of `called`.
    inputs = {"x": np.array(RECORDED["x"]) + 0.01, "n": np.int32(3)}
    [second] = workspace.call(["./model"], inputs, ["grad/grad/x"])
    np.testing.assert_allclose(second, estimate_slopes(workspace, inputs, "x", "grad/w"), 1e-5, 1e-7)


def add_layers(graph, x, kernel):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
    y = graph.op("Conv2D", [x, kernel], strides=[1, 2, 1, 1], padding="SAME")
    y = graph.op(
        "DepthwiseConv2dNative", [graph.op("Softplus", [y]), kernel], strides=[1, 1, 1, 1], padding="SAME"
    )
    y = graph.op("Mul", [graph.op("MaxPool", [y], **window), graph.op("AvgPool", [y], **window)])
    y = graph.op(
        "Cumprod",
        [graph.op("GatherV2", [y, [2, 0, 2], 2], Tparams=np.float64, Tindices=np.int32, Taxis=np.int32), 2],
    )
    return graph.op("Prod", [graph.op("LogSoftmax", [y]), [3]], name="y")


def test_layers_match_finite_differences(workspace):
    random = np.random.default_rng(0)
    inputs = {"x": random.normal(size=[2, 5, 3, 2]), "kernel": random.normal(size=[2, 2, 2, 2]) / 4}
    graph = Graph(np.float64)
    y = add_layers(graph, graph.input(inputs["x"], [0], "x"), graph.input(inputs["kernel"], name="kernel"))
    workspace.compile(graph, [y], "--grad=y,x,kernel", "--grad=grad/kernel,x")
    results = workspace.call(["./model"], inputs, ["grad/x", "grad/kernel", "grad/grad/x"])
    for result, (name, output) in zip(
        results, [("x", "y"), ("kernel", "y"), ("x", "grad/kernel")], strict=True
    ):
        np.testing.assert_allclose(result, estimate_slopes(workspace, inputs, name, output), 1e-5, 1e-6)


def test_an_inner_tensor_has_a_gradient_although_it_is_constant(workspace):
    graph = Graph()
    x = graph.input(np.float32([1, 2]), name="x")
    inner = graph.op("Square", [np.float32([3, 4])], name="inner")
    y = graph.op("Mul", [inner, graph.op("Mul", [inner, x])], name="y")
    workspace.compile(graph, [y], "--grad=y:0,inner:0")
    [slope] = workspace.call(["./model"], {"x": x.value}, ["grad/inner:0"])
    assert slope.tolist() == [18, 64]


def test_kinks_and_overflows_have_tensorflows_gradients(workspace):
    graph = Graph()
    x = graph.input(np.float32([-200, 0, 200]), name="x")
    expected = {"Relu": [0, 0, 1], "Sigmoid": [0, 0.25, 0], "Softplus": [0, 0.5, 1], "Elu": [0, 1, 1]}
    for op, slopes in expected.items():
        y = graph.op(op, [x], name=op)
        workspace.compile(graph, [y], f"--grad={op},x")
        assert workspace.call(["./model"], {"x": x.value}, ["grad/x"])[0].tolist() == slopes


def test_what_has_no_gradient_is_named(workspace):
    graph = Graph()
    x = graph.input(np.eye(2, dtype=np.float32), name="x")
    graph.op("Qr", [x], name="factors")
    graph.op("PreventGradient", [x], name="guard")
    graph.op("StopGradient", [x], name="stopped")
    graph.op("Shape", [x], name="shape")
    assert "node 'factors' (Qr)" in workspace.compile(graph, [], "--grad=factors,x", status=1).stderr
    assert "node 'guard'" in workspace.compile(graph, [], "--grad=guard,x", status=1).stderr
    assert (
        "needs floats, but 'shape' is int32"
        in workspace.compile(graph, [], "--grad=shape,x", status=1).stderr
    )
    assert "did you mean" in workspace.compile(graph, [], "--grad=stoped,x", status=1).stderr
    assert "so it is zero" in workspace.compile(graph, [], "--grad=stopped,x").stderr
    assert not workspace.call(["./model"], {"x": x.value}, ["grad/x"])[0].any()
