"""Gradients that a file names or holds, and what a graph does only while it is trained."""

import numpy as np
import pytest

from conftest import needs_cuda
from test_functions import RECORDINGS, check_case, read_cases
from text_graphs import FLOAT, collection, constant, meta_graph, node, placeholder, variable

CASES = read_cases("custom_gradients")
VERSIONS = "versions { producer: 1994 }"


def differentiate(workspace, name, *flags):
    sources = ",".join(key.removeprefix("grad/") for key in CASES[name] if key.startswith("grad/"))
    entry = [RECORDINGS / "custom_gradients", f"--signature={name}", f"--grad=y0,{sources}"]
    check_case(workspace, [workspace.compiler, "run", *entry, *flags, "--"], CASES[name])


@pytest.mark.parametrize("flags", [[], ["--interpret"]], ids=["compiled", "interpreted"])
@pytest.mark.parametrize("name", CASES)
def test_a_saved_model_gives_tensorflows_gradient(workspace, name, flags):
    differentiate(workspace, name, *flags)


@needs_cuda
def test_a_custom_gradient_on_a_gpu(gpu_workspace):
    differentiate(gpu_workspace, "open_loop", "--target=cuda")


def overridden(name, op, gradient, *inputs):
    return node(name, op, *inputs, _gradient_op_type=f's: "{gradient}"')


def write(workspace, text):
    (workspace.folder / "graph.pbtxt").write_text(text)
    return "graph.pbtxt"


X = np.float32([0.5, -2])


def find_gradient(workspace, graph, *flags, output="grad/x"):
    model = write(workspace, placeholder("x", 2) + graph + VERSIONS)
    command = [workspace.compiler, "run", model, "--feed=x", "--grad=y,x", *flags, "--"]
    return workspace.call(command, {"x": X}, [output])[0].tolist()


@pytest.mark.parametrize(
    ("op", "gradient", "inputs", "expected"),
    [
        ("Sign", "Identity", ["x"], [1, 1]),
        ("Sign", "Square", ["x"], [1, -4]),
        ("Square", "StopGradient", ["x"], [0, 0]),
        ("Mul", "Add", ["x", "x"], [2, 2]),
        # These two read the node's output, which is [-0.5, 2].
        ("Neg", "Relu", ["x"], [0, 1]),
        ("Neg", "Tanh", ["x"], [0.75, -3]),
    ],
)
def test_a_node_takes_the_gradient_of_the_op_that_it_names(workspace, op, gradient, inputs, expected):
    assert find_gradient(workspace, overridden("y", op, gradient, *inputs)) == expected


def test_overridden_nodes_may_stand_in_any_order(workspace):
    graph = overridden("y", "Round", "Square", "sign") + overridden("sign", "Sign", "Identity", "x")
    assert find_gradient(workspace, graph) == [2, -2]


def test_a_custom_gradient_is_differentiated_again(workspace):
    graph = overridden("y", "Sign", "Square", "x")
    assert find_gradient(workspace, graph, "--grad=grad/x,x", output="grad/grad/x") == [2, 2]


def define(name, arguments, op):
    ports = "".join(f'input_arg {{ name: "{argument}" {FLOAT} }} ' for argument in arguments)
    body = node("result", op, *arguments).replace("node {", "node_def {")
    output = "z" if len(arguments) == 2 else "y"
    return (
        f'function {{ signature {{ name: "{name}" {ports} output_arg {{ name: "out" {FLOAT} }} }} {body} '
        f'ret {{ key: "out" value: "result:{output}:0" }} }}'
    )


def test_a_function_with_a_gradient_function(workspace):
    functions = define("f", ["a"], "Floor") + define("g", ["a", "dy"], "Sub")
    library = f'library {{ {functions} gradient {{ function_name: "f" gradient_func: "g" }} }}'
    assert find_gradient(workspace, node("y", "f", "x", T=None) + library) == (X - 1).tolist()


def test_a_gradient_that_the_file_lacks_is_refused_where_it_is_needed(workspace):
    graph = overridden("clip", "Square", "CustomGradient-7", "x") + node("y", "Mul", "clip", "x")
    assert find_gradient(workspace, graph, "--plain-gradient=cl*") == (3 * X * X).tolist()
    entry = ["compile", "graph.pbtxt", "--feed=x", "-o", "model"]
    error = workspace.sluice(*entry, "--grad=y,x", status=1).stderr
    assert "node 'clip'" in error and "custom gradient 'CustomGradient-7'" in error
    assert workspace.sluice(*entry, "--fetch=y").stderr == ""
    assert workspace.sluice(*entry, "--grad=y,clip").stderr == ""


def add_tower(name, update):
    """Subtracts the mean of its input, and moves `moving_mean` half of the way there."""
    return (
        placeholder(f"{name}/x", 2)
        + node(f"{name}/mean", "Mean", f"{name}/x", "zero")
        + node(f"{name}/centred", "Sub", f"{name}/x", f"{name}/mean")
        + node(f"{name}/loss", "Mul", f"{name}/centred", "w/read")
        + node(f"{name}/gap", "Sub", "average/read", f"{name}/mean")
        + node(f"{name}/step", "Mul", f"{name}/gap", "half")
        + node(f"{name}/{update}", "AssignSub", "average", f"{name}/step")
    )


@pytest.mark.parametrize("update", ["AssignMovingAvg", "listed"])
def test_minimize_runs_the_updates_of_its_own_statistics(workspace, update):
    graph = variable("w", 1.0) + variable("average", 0.0) + constant("zero", 0) + constant("half", 0.5)
    graph += add_tower("a", update) + add_tower("b", update)
    listed = [collection("update_ops", "a/listed:0", "b/listed:0")] if update == "listed" else []
    entry = [write(workspace, meta_graph(graph, *listed)), "--init=w/Assign", "--init=average/Assign"]
    entry += ["--feed=a/x", "--minimize=a/loss", "--fetch=average"]
    done = workspace.sluice("run", *entry, "--", "--input=a/x=[6,10]", "--repeat=2")
    assert "average float32[] = 6\n" in done.stdout and done.stderr == ""


@pytest.mark.parametrize("model", ["batch_norms_in_branches", "batch_norms_in_functions"])
def test_minimize_updates_the_statistics_of_tensorflows_layers(workspace, model):
    arrays = dict(np.load(RECORDINGS / f"{model}.npz"))
    entry = [RECORDINGS / f"{model}.pb", "--init=init", "--feed=x", "--bind=training=true", "--minimize=loss"]
    fetches = [f"--fetch={name}" for name in arrays if name != "x"]
    assert len(fetches) == 4
    check_case(workspace, [workspace.compiler, "run", *entry, *fetches, "--"], arrays)


SWITCHED_OFF = (
    node("off", "Const", T=None, dtype="type: DT_BOOL", value="tensor { dtype: DT_BOOL bool_val: false }")
    + node("training", "PlaceholderWithDefault", "off", T=None, dtype="type: DT_BOOL", shape="shape {}")
    + constant("size", 2, 1)
    + node("noise", "RandomUniform", "size", T="type: DT_INT32", dtype=FLOAT)
    + node("hidden", "SelectV2", "training", "noise", "x")
)


@pytest.mark.parametrize(
    ("layer", "said"),
    [
        (
            constant("bn/moving_mean", 1.0) + node("hidden", "Sub", "x", "bn/moving_mean"),
            "keeps its statistics",
        ),
        (
            node("dropout/Identity", "Identity", "x") + node("hidden", "Neg", "dropout/Identity"),
            "drops nothing",
        ),
        (SWITCHED_OFF, "--bind 'training=true'"),
    ],
    ids=["batch norm", "dropout", "switch"],
)
def test_minimize_says_when_a_model_lacks_its_training_behaviour(workspace, layer, said):
    graph = placeholder("x", 2) + variable("w", 1.0) + layer + node("loss", "Mul", "hidden", "w/read")
    entry = ["compile", write(workspace, graph + VERSIONS), "--init=w/Assign", "--feed=x", "-o", "model"]
    assert said in workspace.sluice(*entry, "--minimize=loss").stderr
    assert workspace.sluice(*entry, "--grad=loss,w").stderr == ""
