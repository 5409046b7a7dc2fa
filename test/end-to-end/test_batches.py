"""`--batch` gives what one call on all rows would, or refuses."""

import numpy as np
import pytest

from conftest import SLUICE
from graphs import Graph, Shape

X = np.random.default_rng(0).uniform(0.5, 2, [12, 3]).astype(np.float32)
W = np.float32([[1, 2], [3, 4], [5, 7]])
LABELS = np.int32([2, 0, 1, 1, 0, 2, 2, 2, 0, 1, 0, 1])


def start(rows=None):
    """Gives a graph and its input, which has so many rows, or any number."""
    graph = Graph()
    return graph, graph.input(X[:rows], () if rows else [0], "x")


def add_results_of_rows(graph, x):
    turned = graph.op("Transpose", [x, [1, 0]], X.T)
    positive = graph.op("Greater", [x, np.float32(1.9)], X > 1.9)
    return [
        graph.op("MatMul", [x, W], X @ W),
        graph.op("Reshape", [x, [-1]], X.ravel()),
        turned,
        graph.op("Reshape", [turned, [-1]], X.T.ravel()),
        graph.op("ConcatV2", [x, graph.op("Neg", [x]), 0], np.concatenate([X, -X]), N=2),
        graph.op("ArgMax", [x, 1], X.argmax(1)),
        graph.op("TopKV2", [x, 2], -np.sort(-X)[:, :2]),
        graph.op("AsString", [positive], np.where(X > 1.9, b"true", b"false")),
        graph.op("Max", [x, [0]], X.max(0)),
        graph.op("Min", [x, [0, 1]], X.min()),
        graph.op("Any", [positive, [0]], (X > 1.9).any(0)),
        graph.op("Neg", [W], -W),
    ]


def add_sums(graph, x):
    large = graph.op(
        "Cast",
        [graph.op("Greater", [x, np.float32(1)], X > 1)],
        np.int32(X > 1),
        SrcT=np.bool_,
        DstT=np.int32,
    )
    mean = graph.op("Mean", [x, [0, 1]], X.mean())
    return [
        graph.op("Sum", [x, [0, 1]], X.sum()),
        graph.op("Sum", [large, [0]], np.int32((X > 1).sum(0))),
        graph.op("Mean", [x, [0]], X.mean(0)),
        graph.op("AddV2", [mean, np.float32(3)], X.mean() + np.float32(3)),
        graph.op("Prod", [x, [0]], X.prod(0)),
        graph.op("L2Loss", [x], (X * X).sum() / np.float32(2)),
        graph.op("MatMul", [x, x], X.T @ X, transpose_a=True),
    ]


def check(workspace, outputs, *flags, command=("./model",), inputs=None):
    results = workspace.call([*command, *flags], inputs or {"x": X}, [tensor.name for tensor in outputs])
    for tensor, result in zip(outputs, results, strict=True):
        if tensor.value.dtype.kind == "f":
            np.testing.assert_allclose(result, tensor.value, 1e-5, err_msg=tensor.name, strict=True)
        else:
            np.testing.assert_array_equal(result, tensor.value, tensor.name, strict=True)


def refuse(workspace, output, *flags):
    """It makes no call, and so logs none."""
    inputs = workspace.save_inputs({"x": X})
    said = workspace.execute(
        "./model", *inputs, f"--output={output.name}=no.npy", "--log=-", *flags, status=1
    )
    assert not said.stdout and not (workspace.folder / "no.npy").exists() and output.name in said.stderr
    return said.stderr


def test_an_open_batch(workspace):
    graph, x = start()
    size = graph.op("Size", [x], np.int32(X.size))
    count = graph.op("Cast", [size], np.float32(X.size), SrcT=np.int32, DstT=np.float32)
    total = graph.op("Sum", [x, [0, 1]], X.sum())
    outputs = [
        *add_results_of_rows(graph, x),
        *add_sums(graph, x),
        size,
        graph.op("DivNoNan", [total, count], X.mean()),
    ]
    workspace.compile(graph, outputs)
    for flags in ["--batch=5", "--batch=5 --shuffle --epochs=2", "--batch=1", "--batch=50 --shuffle"]:
        check(workspace, outputs, *flags.split())
    check(
        workspace,
        outputs,
        "--batch=5",
        command=[SLUICE, "run", *workspace.describe(graph, outputs), "--interpret", "--"],
    )


def test_a_fixed_batch_that_divides_the_rows(workspace):
    graph, x = start(4)
    outputs = add_results_of_rows(graph, x) + add_sums(graph, x)
    workspace.compile(graph, outputs)
    check(workspace, outputs, "--batch=4", "--shuffle")


@pytest.mark.parametrize("size", [5, 16])
def test_the_last_fixed_batch_is_filled_up(workspace, size):
    graph = Graph()
    x = graph.input(np.zeros([size, 3], np.float32), name="x")
    outputs, sums = add_results_of_rows(graph, x), add_sums(graph, x)
    workspace.compile(graph, outputs + sums)
    check(workspace, outputs, f"--batch={size}", "--shuffle")
    flags = [f"--batch={size}", "--input=x=in_x.npy", f"--output={sums[0].name}=sum.npy"]
    assert f"Give a multiple of {size} rows" in workspace.execute("./model", *flags, status=1).stderr


def test_a_fixed_batch_of_one_row(workspace):
    graph, x = start(1)
    outputs = [
        graph.op("MatMul", [x, W], X @ W),
        graph.op("Squeeze", [x], X),
        graph.op("Sum", [x, [0, 1]], X.sum(1)),
    ]
    workspace.compile(graph, outputs)
    check(workspace, outputs, "--batch=1", "--shuffle")


@pytest.mark.parametrize("rows", [None, 4])
def test_what_mixes_the_rows_is_refused(workspace, rows):
    graph, x = start(rows)
    mean, total = graph.op("Mean", [x, [0]]), graph.op("Sum", [x, [0]])
    column = graph.op("Sum", [x, [1]])
    outputs = [
        graph.op("Sub", [x, mean]),
        graph.op("Sqrt", [total]),
        graph.op("AddV2", [total, np.float32(1)]),
        graph.op("Mul", [mean, mean]),
        graph.op("Cumsum", [x, 0]),
        graph.op("ReverseV2", [x, [0]]),
        graph.op("ArgMax", [x, 0]),
        graph.op("Slice", [x, [0, 0], [1, 3]], Index=np.int32),
        graph.op("MatMul", [x, x], transpose_b=True),
        graph.op("TopKV2", [column, 2]),
        graph.op("Unique", [column]),
        graph.op("Softmax", [column]),
    ]
    fine = graph.op("Neg", [x], -X)
    workspace.compile(graph, [*outputs, fine])
    for output in outputs:
        assert "for all rows" in refuse(workspace, output, "--batch=4")
    assert "--output" in workspace.execute("./model", "--input=x=in_x.npy", "--batch=4", status=1).stderr
    check(workspace, [fine], "--batch=4")


def test_inputs_that_are_walked_together_or_passed_whole(workspace):
    graph, x = start()
    labels, scales = graph.input(LABELS, [0], "labels"), graph.input(W[:, 0], [0], "scales")
    entropy = np.log(np.exp(X).sum(1)) - X[np.arange(12), LABELS]
    losses = graph.op("SparseSoftmaxCrossEntropyWithLogits", [x, labels], entropy, Tlabels=np.int32)
    picked = graph.op(
        "GatherV2",
        [x, labels, 1],
        X[np.arange(12), LABELS],
        batch_dims=1,
        Tparams=np.float32,
        Tindices=np.int32,
        Taxis=np.int32,
    )
    by_class = np.float32([X[np.equal(LABELS, label)].sum(0) for label in range(3)])
    outputs = [
        losses,
        picked,
        graph.op("Mean", [losses, [0]], entropy.mean()),
        graph.op("UnsortedSegmentSum", [x, labels, 3], by_class, Tindices=np.int32),
        graph.op("Mul", [x, scales], X * W[:, 0]),
    ]
    workspace.compile(graph, outputs)
    check(
        workspace,
        outputs,
        "--batch=5",
        "--shuffle",
        "--input=scales=[1,3,5]",
        inputs={"x": X, "labels": LABELS},
    )


def compile_learner(workspace, rows=None):
    graph, x = start(rows)
    total = graph.op("VariableV2", [], np.float32(0), "total", dtype=np.float32, shape=Shape(()))
    graph.op("Assign", [total, np.float32(0)], name="init")
    outputs = [
        graph.op("AssignAdd", [total, graph.op("Sum", [x, [0, 1]])], X.sum()),
        graph.op("Neg", [x], -X),
    ]
    workspace.compile(graph, outputs, "--init=init")
    return outputs


def test_state_is_shown_as_the_last_batch_leaves_it(workspace):
    check(workspace, compile_learner(workspace), "--batch=5", "--shuffle")


def test_no_row_is_learnt_twice_or_left_out(workspace):
    compile_learner(workspace, 5)
    inputs = workspace.save_inputs({"x": X})
    assert "would change its state" in workspace.execute("./model", *inputs, "--batch=5", status=1).stderr


def test_a_later_call_is_refused_before_the_first(workspace):
    graph, x = start()
    workspace.compile(graph, [graph.op("Cumsum", [x, 0], name="y")])
    call = ["--call=main", *workspace.save_inputs({"x": X})]
    assert not workspace.execute("./model", *call, *call, "--batch=4", status=1).stdout


def test_a_run_on_other_arrays_says_that_it_starts_afresh(workspace):
    compile_learner(workspace)
    workspace.execute("./model", *workspace.save_inputs({"x": X}), "--batch=4", "--save=run/model")
    resume = ["./model", "--restore=run", "--batch=4", "--epochs=2", "--input=x=in_x.npy"]
    assert not workspace.execute(*resume).stderr
    workspace.save_inputs({"x": X + 1})
    assert "starts afresh" in workspace.execute(*resume).stderr
    assert not workspace.execute(*resume, "--rewind").stderr


def test_a_finished_run_does_not_pretend_to_write_its_outputs(workspace):
    _, rows = compile_learner(workspace)
    train = ["./model", *workspace.save_inputs({"x": X}), "--batch=4", "--save=run/model"]
    workspace.execute(*train)
    said = workspace.execute(*train, "--restore=run", f"--output={rows.name}=y.npy", status=1).stderr
    assert "nothing to write" in said


def test_a_run_that_resumes_in_its_last_epoch_gives_no_part_for_the_whole(workspace):
    graph, x = start()
    total = graph.op("VariableV2", [], np.float32(0), "total", dtype=np.float32, shape=Shape(()))
    graph.op("Assign", [total, np.float32(0)], name="init")
    checked = graph.op("CheckNumerics", [graph.op("Sqrt", [x])], message="negative", name="rows")
    graph.op("AssignAdd", [total, graph.op("Sum", [checked, [0, 1]])], name="learn")
    workspace.compile(graph, [checked], "--init=init", "--run=learn")
    train = ["./model", *workspace.save_inputs({"x": np.concatenate([X, -X])}), "--batch=4"]
    workspace.execute(*train, "--save=run/model", status=1)
    said = workspace.execute(*train, "--restore=run", "--output=rows=y.npy", status=1).stderr
    assert "before the checkpoint" in said
