"""Functions for XLA or for one device, samplers, shared buffers and extreme values, against TensorFlow."""

from pathlib import Path

import numpy as np
import pytest

from conftest import needs_cuda
from graphs import Graph, Shape

RECORDINGS = Path(__file__).parent / "recordings"


def read_cases(model):
    """For each signature, its arrays by name. Those of the inputs start with x."""
    cases = {}
    for key, array in np.load(RECORDINGS / f"{model}.npz").items():
        signature, name = key.split()
        cases.setdefault(signature, {})[name] = array
    return cases


def check_case(workspace, command, arrays):
    inputs = {name: array for name, array in arrays.items() if name.startswith("x")}
    outputs = [name for name in arrays if name not in inputs]
    for name, result in zip(outputs, workspace.call(command, inputs, outputs), strict=True):
        tolerance = 1e-9 if result.dtype == np.float64 else 2e-5
        if result.dtype.kind in "fc":
            np.testing.assert_allclose(result, arrays[name], tolerance, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(result, arrays[name], name, strict=True)


CASES = read_cases("functions")


def run(workspace, name, *flags):
    return [workspace.compiler, "run", RECORDINGS / "functions", f"--signature={name}", *flags, "--"]


@pytest.mark.parametrize("flags", [[], ["--interpret"]], ids=["compiled", "interpreted"])
@pytest.mark.parametrize("name", CASES)
def test_a_function_gives_tensorflows_result(workspace, name, flags):
    check_case(workspace, run(workspace, name, *flags), CASES[name])


@needs_cuda
@pytest.mark.parametrize("name", ["anonymous", "pool", "samplers", "xla_cast", "xla_open_normal"])
def test_a_function_on_a_gpu(gpu_workspace, name):
    check_case(gpu_workspace, run(gpu_workspace, name, "--target=cuda"), CASES[name])


def test_an_anonymous_variable_ends_with_its_call(workspace):
    check_case(workspace, [*run(workspace, "anonymous"), "--repeat=3"], CASES["anonymous"])
    assert "variables" not in workspace.execute(*run(workspace, "anonymous"), "--help").stdout.splitlines()


def test_a_quotient_of_sizes_that_overflows_is_an_error(workspace):
    graph = Graph()
    count = graph.op("Size", [graph.input(np.zeros(3, np.int8), [0], "x")], np.int32(0))
    product = graph.op("Mul", [count, 2**20], np.int32(0))
    workspace.check(graph, [graph.op("FloorDiv", [product, count], np.int32(2**20))])
    long = workspace.save_inputs({"x": np.zeros(2**11, np.int8)})
    assert "overflows int32" in workspace.execute("./model", *long, status=1).stderr


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_qr_and_least_squares_at_an_extreme_scale(workspace, scale):
    matrix = np.float64([[3, 1], [4, 2]])
    graph = Graph(np.float64)
    a = graph.input(matrix * scale, name="a")
    graph.op("Qr", [a], name="qr")
    graph.op("MatrixSolveLs", [a, a, np.float64(0)], name="solution")
    command = [
        workspace.compiler,
        "run",
        *workspace.describe(graph, []),
        "--fetch=qr:1",
        "--fetch=solution",
        "--",
    ]
    r, solution = workspace.call(command, {"a": a.value}, ["qr:1", "solution"])
    np.testing.assert_allclose(r / scale, np.linalg.qr(matrix, "r"))
    np.testing.assert_allclose(solution, np.eye(2), atol=1e-12)


def test_an_update_in_place_of_a_variables_buffer_is_refused(workspace):
    graph = Graph()
    handle = graph.op("VarHandleOp", [], dtype=np.float32, shape=Shape((2, 1)))
    value = graph.op("ReadVariableOp", [handle], dtype=np.float32)
    updated = graph.op("InplaceAdd", [value, [0], np.float32([[1]])], name="update")
    error = workspace.compile(graph, [updated], status=1).stderr
    assert "node 'update' (InplaceAdd): it overwrites the buffer of a variable" in error
