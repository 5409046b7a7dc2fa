"""`sluice inspect`, and the ranks that inputs get when the file has none."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from text_graphs import FLOAT, collection, constant, dims, loop, meta_graph, node, placeholder, variable

MODELS = Path(__file__).with_name("models")


def make_training_graph(x="x", label="label"):
    """Least squares, as TensorFlow 1 would name it, with an unused branch for accuracy."""
    return (
        variable("w", 1.0, 2, 1)
        + node("init", "NoOp", "^w/Assign", T=None)
        + node("prediction", "MatMul", x, "w/read")
        + node("error", "Sub", "prediction", label)
        + node("loss", "L2Loss", "error")
        + node("is_close", "Less", "error", "rate")
        + constant("rate", 0.5)
        + node("gradients/loss_grad/mul", "Identity", "error")
        + node("gradients/prediction_grad/w", "MatMul", x, "gradients/loss_grad/mul", transpose_a="b: true")
        + node("step/update", "ApplyGradientDescent", "w", "rate", "gradients/prediction_grad/w")
        + node("step", "NoOp", "^step/update", T=None)
    )


TRAINING = placeholder("x", -1, 2) + placeholder("label") + make_training_graph()


def inspect(workspace, graph, *flags):
    (workspace.folder / "graph.pbtxt").write_text(graph)
    return json.loads(workspace.sluice("inspect", "graph.pbtxt", "--json", *flags).stdout)


def get_flags(report):
    assert not any(command["problem"] for command in report["commands"])
    return [" ".join(command["arguments"][2:-2]) for command in report["commands"]]


def get_shapes(rows):
    return {row["name"]: row["shape"] for row in rows}


def test_the_printed_commands_infer_and_train(workspace):
    assert get_flags(inspect(workspace, TRAINING)) == [
        "--init init --feed x:0 --fetch prediction:0",
        "--init init --entry train --feed x:0 --feed label:0=?x? --fetch loss:0 --run step",
    ]
    for line in workspace.sluice("inspect", "graph.pbtxt").stdout.splitlines():
        if line.startswith("  sluice "):
            workspace.sluice(*shlex.split(line)[1:])
    assert workspace.execute("./predict", "--input", "x=[[1,2]]").stdout.endswith("[[3]]\n")
    call = ["--call", "train", "--input", "x=[[1,0]]", "--input", "label=[[5]]"]
    assert [line.split()[-1] for line in workspace.execute("./train", *call, *call).stdout.splitlines()] == [
        "8",
        "2",
    ]


def test_collections_name_the_step_and_the_losses(workspace):
    graph = TRAINING + node("marked", "NoOp", "^step", T=None) + node("later", "NoOp", "^marked", T=None)
    graph += node("penalty", "L2Loss", "w/read")
    report = inspect(
        workspace, meta_graph(graph, collection("train_op", "marked"), collection("losses", "penalty:0"))
    )
    assert (report["format"], report["text"], report["train_ops"]) == ("MetaGraph", True, ["marked"])
    assert get_flags(report)[1].endswith("--fetch penalty:0 --fetch loss:0 --run marked")


@pytest.mark.parametrize(
    ("source", "op", "types"),
    [("IteratorV2", "IteratorGetNext", "output_types"), ("FIFOQueueV2", "QueueDequeueV2", "component_types")],
)
def test_a_pipeline_is_offered_as_feeds(workspace, source, op, types):
    graph = node("source", source, T=None) + node(
        "batch", op, "source", T=None, **{types: f"list {{ {FLOAT} {FLOAT} }}"}
    )
    report = inspect(workspace, graph + make_training_graph("batch", "batch:1"))
    assert get_flags(report) == [
        "--init init --feed batch:0 --fetch prediction:0",
        "--init init --entry train --feed batch:0 --feed batch:1=?x? --fetch loss:0 --run step",
    ]
    assert [(row["name"], row["source"]) for row in report["inputs"]] == [("batch:0", op), ("batch:1", op)]


def test_an_unsupported_op_is_listed_and_cut_out(workspace):
    graph = placeholder("file") + node("image", "Mystery", "file") + constant("w", 1.0, 2, 2)
    report = inspect(workspace, graph + node("y", "MatMul", "image", "w"))
    assert report["unsupported"] == [{"op": "Mystery", "node": "image", "count": 1}]
    assert get_flags(report) == ["--feed image:0 --fetch y:0"]


def test_a_command_that_fails_says_why(workspace):
    graph = placeholder("x", 2, 3) + node("y", "MatMul", "x", "x")
    [command] = inspect(workspace, graph)["commands"]
    assert "node 'y' (MatMul)" in command["problem"]
    assert "does not compile yet" in workspace.sluice("inspect", "graph.pbtxt").stdout


def test_nodes_have_inferred_shapes(workspace):
    graph = TRAINING + constant("axis", 0) + node("unused", "ExpandDims", "w/read", "axis")
    shapes = get_shapes(inspect(workspace, graph, "--nodes", "*")["tensors"])
    assert shapes["prediction:0"] == [None, 1] and shapes["loss:0"] == [] and shapes["unused:0"] == [1, 2, 1]
    printed = workspace.sluice("inspect", "graph.pbtxt", "--nodes", "ini", "--nodes", "r?te").stdout
    assert [line.split() for line in printed.splitlines()] == [
        ["init", "no", "output", "NoOp"],
        ["rate:0", "float32[]", "Const", "=", "0.5"],
    ]
    assert "no name" in workspace.sluice("inspect", "graph.pbtxt", "--nodes", "absent", status=1).stderr


def test_the_drawing(workspace):
    inspect(workspace, TRAINING.replace("prediction", "a<b&c"), "--svg", "graph.svg")
    drawing = ElementTree.parse(workspace.folder / "graph.svg")
    assert {"x", "a<b&c"} <= {text.text.removesuffix(":0") for text in drawing.findall(".//{*}text")}
    said = workspace.sluice("inspect", "graph.pbtxt", "--svg", "graph.pbtxt", status=1).stderr
    assert "is a file of the model" in said


@pytest.mark.parametrize(
    "model", ["frozen.pb", "checkpoint_v1/model.ckpt.meta", "tf1_saved_model", "tf2_saved_model"]
)
def test_each_format_gets_a_command_that_compiles(workspace, model):
    report = json.loads(workspace.sluice("inspect", MODELS / model, "--json").stdout)
    workspace.sluice(*report["commands"][0]["arguments"])
    assert "float32[?,3]" in workspace.execute("./predict", "--help").stdout
    assert all(row["source"] for row in report["variables"])


@pytest.mark.parametrize(
    "path",
    [
        "checkpoint_v1",
        "checkpoint_v1/model.ckpt-00000-of-00002",
        "checkpoint_v2/checkpoint",
        "checkpoint_v2/model.ckpt",
        "checkpoint_v2/model.ckpt.data-00001-of-00002",
    ],
)
def test_a_checkpoint_lists_its_keys(workspace, path):
    report = json.loads(workspace.sluice("inspect", MODELS / path, "--json").stdout)
    assert report["format"] == "checkpoint" and [200, 3] in get_shapes(report["tensors"]).values()


def test_a_checkpoint_shows_its_scalars(workspace):
    (workspace.folder / "graph.pbtxt").write_text(variable("rate", 0.25) + variable("w", 1.0, 2))
    inits = ["--run", "rate/Assign", "--run", "w/Assign"]
    workspace.sluice("run", "graph.pbtxt", *inits, "--", "--call", "main", "--save", "saved")
    assert workspace.sluice("inspect", "saved").stdout == "rate  float32[]   = 0.25\nw     float32[2]\n"
    assert workspace.sluice("inspect", "saved", "--nodes", "w").stdout == "w  float32[2]\n"
    variables = json.loads(workspace.sluice("inspect", "graph.pbtxt", "--checkpoint=saved", "--json").stdout)
    assert [row["value"] for row in variables["variables"]] == ["0.25", None]


def test_the_program_is_not_named_like_the_model(workspace):
    shutil.copytree(MODELS / "tf1_saved_model", workspace.folder / "predict")
    workspace.sluice(
        *json.loads(workspace.sluice("inspect", "predict", "--json").stdout)["commands"][0]["arguments"]
    )


def test_what_a_loop_compares_is_a_scalar(workspace):
    graph = "".join(map(placeholder, ["first", "limit", "factor"])) + loop(
        "y", "first", "limit", ["Mul", "factor"]
    )
    report = inspect(workspace, graph)
    assert get_flags(report) == ["--feed first:0 --feed limit:0 --feed factor:0 --fetch y:0"]
    assert report["commands"][0]["notes"] == []
    assert get_shapes(report["inputs"]) == {"first:0": [], "limit:0": [], "factor:0": []}


def test_a_permutation_gives_a_rank(workspace):
    order = f"tensor {{ dtype: DT_INT32 tensor_shape {{ {dims(3)} }} int_val: [2, 0, 1] }}"
    graph = placeholder("x") + node("order", "Const", T=None, dtype="type: DT_INT32", value=order)
    report = inspect(workspace, graph + node("y", "Transpose", "x", "order"))
    assert get_flags(report) == ["--feed x:0 --fetch y:0"]
    assert get_shapes(report["inputs"]) == {"x:0": [None] * 3}


def test_a_fed_rate_and_what_only_broadcasts_are_scalars_in_training(workspace):
    graph = TRAINING.replace(
        constant("rate", 0.5), placeholder("base") + node("rate", "Mul", "base", "decay")
    )
    graph += placeholder("decay") + node("shape", "Shape", "label")
    graph += node("axes", "BroadcastGradientArgs", "shape", "shape", T="type: DT_INT32")
    (workspace.folder / "graph.pbtxt").write_text(graph)
    flags = (
        "--init init --feed x --feed label --feed base --feed decay --run step --run axes --stop-after lower"
    )
    said = workspace.sluice("compile", "graph.pbtxt", *flags.split()).stderr
    assert said.count("is taken as a scalar") == 1 and "'label'" in said
