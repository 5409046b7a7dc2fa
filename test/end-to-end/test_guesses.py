"""What `sluice inspect` takes for the inputs and outputs of a graph that has no signature."""

import json

import pytest

from test_inspect import get_flags, get_shapes, inspect
from text_graphs import FLOAT, constant, dims, node, placeholder, variable

BOOL = "type: DT_BOOL"
INT = "type: DT_INT32"

LAYER = placeholder("x", -1, 2) + variable("w", 1.0, 2, 2) + node("hidden", "MatMul", "x", "w/read")
LABEL = placeholder("label", -1, 2)
AXES = constant("axes", 0, 1)


def train(loss):
    return (
        node(f"gradients/{loss}_grad/w", "Mul", "error", "w/read")
        + constant("rate", 0.5)
        + node("step", "ApplyGradientDescent", "w", "rate", f"gradients/{loss}_grad/w")
    )


def fit(prediction, label="label"):
    return node("error", "Sub", prediction, label) + node("loss", "L2Loss", "error")


def guess(workspace, graph):
    """The feeds, the fetches and the other candidates."""
    report = inspect(workspace, graph + "versions { producer: 1994 }")
    words = get_flags(report)[0].replace(":0", "").split()
    named = list(zip(words[::2], words[1::2], strict=True))
    feeds, fetches = ([name for flag, name in named if flag == kind] for kind in ["--feed", "--fetch"])
    return feeds, fetches, [row["name"].removesuffix(":0") for row in report["candidates"]]


def test_an_unused_tensor_in_the_middle_is_only_a_candidate(workspace):
    graph = LAYER + LABEL + node("state", "Tanh", "hidden") + node("y", "MatMul", "hidden", "w/read")
    assert guess(workspace, graph + fit("y") + train("loss")) == (["x"], ["y"], ["state"])
    assert "other candidates, for --fetch:\n  state:0" in workspace.sluice("inspect", "graph.pbtxt").stdout


def test_each_head_is_an_output(workspace):
    graph = LAYER + LABEL + node("left", "MatMul", "hidden", "w/read") + node("odds", "Softmax", "left")
    graph += node("right", "MatMul", "hidden", "w/read") + node("miss", "Sub", "right", "label") + fit("left")
    graph += node("other", "L2Loss", "miss") + node("total", "Add", "loss", "other")
    assert guess(workspace, graph + train("total"))[1] == ["odds", "right"]


def test_an_input_that_is_added_late_is_no_label_and_a_summary_no_output(workspace):
    graph = LAYER + LABEL + placeholder("skip", -1, 2) + node("y", "Add", "hidden", "skip")
    graph += node("spread", "L2Loss", "y") + node("root", "Sqrt", "spread")
    graph += node("tag", "Const", T=None, dtype="type: DT_STRING", value="tensor { dtype: DT_STRING }")
    graph += node("summary", "ScalarSummary", "tag", "root") + node("of_loss", "ScalarSummary", "tag", "loss")
    graph += node("all", "MergeSummary", "summary", "of_loss", T=None, N="i: 2")
    assert guess(workspace, graph + fit("y") + train("loss")) == (["x", "skip"], ["y"], [])


def test_an_autoencoder_gives_what_it_rebuilds(workspace):
    assert guess(workspace, LAYER + fit("hidden", "x") + train("loss"))[:2] == (["x"], ["hidden"])


def test_a_penalty_on_a_prediction_is_no_output(workspace):
    graph = LAYER + LABEL + node("y", "Softmax", "hidden") + node("squares", "Square", "y") + fit("y")
    graph += AXES + node("penalty", "Sum", "squares", "axes") + node("total", "Add", "loss", "penalty")
    assert guess(workspace, graph + train("total"))[1] == ["y"]


def test_a_metric_is_no_output_even_where_nothing_trains(workspace):
    graph = LAYER + LABEL + AXES + constant("last", 1) + node("y", "Softmax", "hidden")
    graph += node("ArgMax", "ArgMax", "y", "last") + node("ArgMax_1", "ArgMax", "label", "last")
    graph += node("same", "Equal", "ArgMax", "ArgMax_1", T="type: DT_INT64")
    graph += node("hits", "Cast", "same", T=None, SrcT=BOOL, DstT=FLOAT) + node(
        "accuracy", "Mean", "hits", "axes"
    )
    assert guess(workspace, graph) == (["x"], ["y"], ["accuracy"])


def test_a_difference_that_is_not_summed_is_an_output(workspace):
    assert guess(workspace, LAYER + LABEL + node("y", "Sub", "hidden", "label")) == (
        ["x", "label"],
        ["y"],
        [],
    )


def test_a_moving_average_of_the_loss_is_no_layer(workspace):
    graph = LAYER + LABEL + fit("hidden") + node("total", "AddN", "loss", N="i: 1") + variable("average", 0.0)
    graph += node("gap", "Sub", "average/read", "total") + node("update", "AssignSub", "average", "gap")
    assert guess(workspace, graph + train("total"))[:2] == (["x"], ["hidden"])


def test_a_count_of_results_is_an_output(workspace):
    graph = LAYER + node("scores", "Identity", "hidden") + node("Size", "Size", "scores")
    graph += node("count", "Identity", "Size", T=INT) + node("Shape", "Shape", "scores")
    assert guess(workspace, graph)[1] == ["scores", "count"]


PIPELINE = node("source", "IteratorV2", T=None) + node(
    "next",
    "IteratorGetNext",
    "source",
    T=None,
    output_types=f"list {{ {FLOAT} }}",
    output_shapes=f"list {{ shape {{ {dims(-1, 50)} }} }}",
)


def make_default(name, source, dtype=FLOAT, *sizes):
    return node(
        name, "PlaceholderWithDefault", source, T=None, dtype=dtype, shape=f"shape {{ {dims(*sizes)} }}"
    )


@pytest.mark.parametrize(("default", "flags"), [("true", "--bind is_training:0=false "), ("false", "")])
def test_a_placeholder_before_a_pipeline_is_fed_and_training_is_off(workspace, default, flags):
    graph = PIPELINE + make_default("image", "next", FLOAT, -1, 50) + node("minus", "Neg", "image")
    graph += node(
        "usual", "Const", T=None, dtype=BOOL, value=f"tensor {{ dtype: DT_BOOL bool_val: {default} }}"
    )
    graph += make_default("is_training", "usual", BOOL) + node(
        "y", "SelectV2", "is_training", "minus", "image"
    )
    assert get_flags(inspect(workspace, graph)) == [f"{flags}--feed image:0 --fetch y:0"]


def test_a_default_rate_of_dropout_is_turned_off(workspace):
    graph = placeholder("x", 2) + constant("half", 0.5) + make_default("p", "half") + constant("size", 2, 1)
    graph += node("noise", "RandomUniform", "size", T=INT, dtype=FLOAT) + node("sum", "Add", "p", "noise")
    graph += node("mask", "Floor", "sum") + node("y", "Mul", "x", "mask")
    assert get_flags(inspect(workspace, graph)) == ["--bind p:0=1 --feed x:0 --fetch y:0"]


@pytest.mark.parametrize(
    ("graph", "shape"),
    [
        (PIPELINE.replace('"next"', '"x"') + node("y", "Neg", "x"), [None, 50]),
        (placeholder("x") + constant("w", 1.0, 8, 2) + node("y", "MatMul", "x", "w"), [None, 8]),
        (
            node(
                "x",
                "Placeholder",
                T=None,
                dtype=FLOAT,
                shape="shape {}",
                _output_shapes=f"list {{ shape {{ {dims(-1, 7)} }} }}",
            )
            + node("y", "Neg", "x"),
            [None, 7],
        ),
    ],
    ids=["iterator", "product", "old placeholder"],
)
def test_an_input_shows_the_sizes_that_the_graph_tells(workspace, graph, shape):
    assert get_shapes(inspect(workspace, graph)["inputs"]) == {"x:0": shape}


def test_the_checkpoint_beside_a_graph_is_offered(workspace):
    (workspace.folder / "graph.pbtxt").write_text(variable("other", 3.0))
    workspace.sluice("run", "graph.pbtxt", "--init=other/Assign", "--fetch=other", "--", "--save=net")
    assert "--checkpoint" not in get_flags(inspect(workspace, LAYER))[0]

    (workspace.folder / "graph.pbtxt").write_text(variable("w", 3.0, 2, 2))
    workspace.sluice("run", "graph.pbtxt", "--init=w/Assign", "--fetch=w", "--", "--save=net")
    parts = LAYER.replace('"w', '"w/part_0')
    workspace.sluice(*inspect(workspace, parts)["commands"][0]["arguments"])
    assert workspace.execute("./predict", "--input=x=[[1,1]]").stdout.endswith("[[6, 6]]\n")

    [command] = inspect(workspace, parts + variable("b", 1.0, 2) + node("y", "Add", "hidden", "b"))[
        "commands"
    ]
    assert "the checkpoint lacks 'b'" in json.dumps(command["notes"])
