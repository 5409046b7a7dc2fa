"""`--minimize`, `--loss`, `--batch` and `sluice export`."""

import json
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT, SLUICE, needs_cuda
from graphs import Graph
from test_docs import find_blocks

RECORDINGS = Path(__file__).parent / "recordings"
MODELS = Path(__file__).parent / "models"
RUNS = json.loads((RECORDINGS / "optimizers.json").read_text())
STEP = [RECORDINGS / "optimizers.pb", "--init=init", "--feed=index", "--minimize=loss"]


def read_log(text):
    names, *rows = (line.split(",") for line in text.splitlines())
    return dict(zip(names, np.array(rows, float).T, strict=True))


def compare_run(workspace, run, *flags):
    fetches = ["embedding", "kernel", "global_step"]
    workspace.sluice(
        "compile", *STEP, *run["flags"], *(f"--fetch={name}" for name in fetches), *flags, "-o", "model"
    )
    *weights, step = workspace.call(
        ["./model", "--input=index=@index", "--repeat=100", "--log=log.csv"], {}, fetches
    )
    assert step == 100
    for result, expected in zip(weights, run["weights"], strict=True):
        np.testing.assert_allclose(result.ravel(), expected, 1e-4, 1e-5)
    if run["rates"]:
        log = read_log((workspace.folder / "log.csv").read_text())
        np.testing.assert_allclose(log["learning_rate"], run["rates"], 1e-5, 1e-8)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: " ".join(run["flags"]))
def test_a_hundred_steps_match_tensorflow(workspace, run):
    compare_run(workspace, run)


@needs_cuda
@pytest.mark.parametrize("run", [RUNS[1], RUNS[6]], ids=lambda run: run["flags"][0])
def test_training_on_a_gpu(gpu_workspace, run):
    compare_run(gpu_workspace, run, "--target=cuda")


def test_the_gradient_of_an_embedding_has_only_its_rows(workspace):
    dump = workspace.sluice("compile", *STEP, "--train=embedding", "--stop-after=optimize").stdout
    whole = [line.split()[2] for line in dump.splitlines() if "-> tensor<7x3xf32>" in line]
    assert whole == ["prim.scatter"]


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [
        ("--optimizer=adams", 2, "adam(beta1=0.9"),
        ("--optimizer=adam(beta=1)", 2, "no place for 'beta=1'"),
        ("--optimizer=adam(1)", 2, "beta1 must be below 1"),
        ("--learning-rate=-1", 2, "a number that is not negative"),
        ("--learning-rate=cosine_decay(0.1)", 2, "decay_steps is missing"),
        ("--learning-rate=cosine_decay(0.1, 0)", 2, "decay_steps must be positive"),
        ("--learning-rate=piecewise_constant([2], [1])", 2, "one more value"),
        ("--clip-norm=0", 2, "a positive number"),
        ("--labels=index", 2, "--labels needs --loss"),
        ("--train=nothing*", 1, "'nothing*' matches no variable"),
        ("--minimize=index", 1, "a loss needs floats"),
    ],
)
def test_wrong_flags_say_what_is_right(workspace, flag, status, message):
    assert message in workspace.sluice("compile", *STEP, flag, "-o", "model", status=status).stderr


def make_linear(activation=None, columns=3):
    random = np.random.default_rng(0)
    graph = Graph()
    x = graph.input(random.normal(size=[10, 4]).astype(np.float32), [0], "x")
    kernel = graph.constant(random.normal(size=[4, columns]).astype(np.float32))
    y = graph.op("MatMul", [x, kernel], x.value @ kernel.value, "logits")
    graph.op(activation or "Identity", [y], name="y")
    return graph, x.value, kernel, y.value


CLASSES = np.arange(10) % 3
ONE_HOT = np.eye(3, dtype=np.float32)[CLASSES]


def measure_squares(y):
    """These give a loss and its gradient."""
    return ((y - ONE_HOT) ** 2).mean(), 2 * (y - ONE_HOT) / y.size


def measure_entropy(y):
    softmax = np.exp(y) / np.exp(y).sum(-1, keepdims=True)
    return -np.log(softmax[ONE_HOT > 0]).mean(), (softmax - ONE_HOT) / len(y)


def measure_binary_entropy(y):
    return (np.log1p(np.exp(y)) - y * ONE_HOT).mean(), (1 / (1 + np.exp(-y)) - ONE_HOT) / y.size


@pytest.mark.parametrize(
    ("activation", "flags", "labels", "measure"),
    [
        (None, ["--loss=mse"], ONE_HOT, measure_squares),
        (None, ["--loss=cross-entropy"], CLASSES, measure_entropy),
        ("Softmax", ["--loss=cross-entropy"], CLASSES, measure_entropy),
        ("Softmax", ["--loss=cross-entropy", "--feed=labels=?x3"], ONE_HOT, measure_entropy),
        ("Sigmoid", ["--loss=cross-entropy"], ONE_HOT, measure_binary_entropy),
    ],
)
def test_a_loss_trains_the_constants_of_a_frozen_graph(workspace, activation, flags, labels, measure):
    graph, x, kernel, logits = make_linear(activation)
    step = ["--minimize=y", *flags, "--learning-rate=0.5"]
    assert (
        "name the constants that are weights with --train"
        in workspace.compile(graph, [], *step, status=1).stderr
    )
    workspace.compile(graph, [kernel], *step, "--train=*")
    loss, trained = workspace.call(["./model"], {"x": x, "labels": labels}, ["loss", kernel.name])
    expected, slopes = measure(logits)
    np.testing.assert_allclose(loss, expected, 1e-5)
    np.testing.assert_allclose(trained, kernel.value - 0.5 * x.T @ slopes, 1e-4, 1e-6)


def test_a_label_out_of_range_is_an_error(workspace):
    graph, x, _, _ = make_linear()
    workspace.compile(graph, [], "--fetch=y", "--loss=cross-entropy")
    inputs = workspace.save_inputs({"x": x, "labels": CLASSES + 1})
    assert "the index 3 is not in [0, 3)" in workspace.execute("./model", *inputs, status=1).stderr


def test_batches_give_all_rows_and_the_mean_of_a_scalar(workspace):
    graph, x, _, logits = make_linear()
    workspace.compile(graph, [], "--fetch=y", "--loss=mse")
    for flags in [["--batch=4"], ["--batch=3", "--epochs=2"], ["--batch=50"]]:
        y, loss = workspace.call(["./model", *flags], {"x": x, "labels": ONE_HOT}, ["y", "loss"])
        np.testing.assert_allclose(y, logits, 1e-5, 1e-6)
        np.testing.assert_allclose(loss, ((logits - ONE_HOT) ** 2).mean(), 1e-5)
    inputs = workspace.save_inputs({"x": x, "labels": ONE_HOT[:9]})
    assert "equal numbers of rows" in workspace.execute("./model", *inputs, "--batch=4", status=1).stderr
    assert "need --batch" in workspace.execute("./model", *inputs, "--shuffle", status=2).stderr


def test_each_epoch_is_another_permutation(workspace):
    graph = Graph()
    workspace.compile(graph, [graph.op("Sum", [graph.input(np.int32([0]), name="x"), 0], name="row")])
    inputs = workspace.save_inputs({"x": np.arange(20, dtype=np.int32)})
    log = workspace.execute("./model", *inputs, "--batch=1", "--epochs=3", "--shuffle", "--log=-").stdout
    epochs = read_log(log)["row"].reshape(3, 20)
    assert (np.sort(epochs) == np.arange(20)).all() and len({tuple(epoch) for epoch in epochs}) == 3


def test_a_terminal_shows_the_epoch_and_the_running_loss(workspace):
    graph, x, _, _ = make_linear()
    workspace.compile(graph, [], "--minimize=y", "--loss=mse", "--train=*")
    inputs = workspace.save_inputs({"x": x, "labels": ONE_HOT})
    screen, terminal = pty.openpty()
    command = ["./model", *inputs, "--batch=2", "--epochs=2000000000"]
    with subprocess.Popen(command, cwd=workspace.folder, stderr=terminal) as process:
        os.close(terminal)
        line = os.read(screen, 200).decode()
        process.kill()
    os.close(screen)
    assert line.startswith("\repoch ") and " of 10000000000 calls" in line


@pytest.mark.parametrize(
    "model",
    ["checkpoint_v1/model.ckpt.meta", "checkpoint_v2/model.ckpt.meta", "tf1_saved_model", "tf2_saved_model"],
)
def test_an_exported_model_has_the_trained_weights(workspace, model):
    feed, fetch = ("features", "scores") if "saved" in model else ("x", "y")
    graph = [MODELS / model]
    entry = ["--signature=serving_default"] if "saved" in model else [f"--feed={feed}", f"--fetch={fetch}"]
    inputs = {feed: np.full([2, 200], 0.01, np.float32)}
    labels = {"labels": np.zeros([2, 3], np.float32)}
    workspace.sluice(
        "compile", *graph, *entry, f"--minimize={fetch}", "--loss=mse", "--optimizer=adam", "-o", "model"
    )
    [before] = workspace.call(["./model", "--save=run/model"], inputs | labels, [fetch])
    [after] = workspace.call(["./model", "--restore=run"], inputs | labels, [fetch])
    assert (after**2).sum() < (before**2).sum()
    workspace.sluice("export", MODELS / model, "--checkpoint=run", "-o", "out/trained")
    graph[0] = "out/trained" if "saved" in model else "out/trained.meta"
    np.testing.assert_allclose(
        workspace.call([SLUICE, "run", *graph, *entry, "--"], inputs, [fetch])[0], after, 1e-5
    )
    assert (
        "_sluice"
        not in workspace.sluice(
            "inspect", "out/trained/variables" if "saved" in model else "out", "--nodes=*"
        ).stdout
    )


def test_an_export_patches_text_in_place_and_harms_nothing(workspace):
    graph, x, kernel, _ = make_linear()
    graph.nodes[1] = "# A comment stays.\n\t" + graph.nodes[1].replace("op:", 'device: "/cpu:0"\top:')
    workspace.compile(graph, [kernel], "--minimize=y", "--train=*")
    [trained] = workspace.call(["./model", "--save=run/model"], {"x": x}, [kernel.name])
    export = ["export", "graph.pbtxt", "--checkpoint=run", "-o"]
    workspace.sluice(*export, "trained.pbtxt")
    old, new = (
        (workspace.folder / name).read_text().split("tensor {") for name in ["graph.pbtxt", "trained.pbtxt"]
    )
    assert old[0] == new[0] and old[1].partition("\n")[2] == new[1].partition("\n")[2]
    [exported] = workspace.call(
        [SLUICE, "run", "trained.pbtxt", f"--fetch={kernel.name}", "--"], {}, [kernel.name]
    )
    np.testing.assert_array_equal(exported, trained)
    assert "is a file of the model" in workspace.sluice(*export, "graph.pbtxt", status=1).stderr
    other = ["export", ROOT / "docs/examples/xor.pbtxt", "--checkpoint=run", "-o", "other.pbtxt"]
    assert "holds no variable or constant" in workspace.sluice(*other, status=1).stderr


def test_the_digits_example_learns_and_survives_a_kill(workspace):
    (workspace.folder / "docs").symlink_to(ROOT / "docs")
    script = find_blocks("docs/tasks/learning.md", "sh")[0].replace("\\\n", "")
    programs = {"sluice": SLUICE, "python3": sys.executable}
    lines = [words for line in script.splitlines() if (words := shlex.split(line, comments=True))]
    prepare, compile_, train, resume, classify, export = (
        [programs.get(first, first), *rest] for first, *rest in lines
    )
    for command in [prepare, compile_, [word.replace("run/", "unbroken/") for word in train]]:
        workspace.execute(*command)

    # The program cannot get far ahead of the reader of so small a pipe.
    with subprocess.Popen(
        [*train, "--log=-"], cwd=workspace.folder, stdout=subprocess.PIPE, pipesize=4096
    ) as process:
        for _ in range(333):
            process.stdout.readline()
        process.kill()
    steps_left = len(workspace.execute(*resume, "--log=-").stdout.splitlines()) - 1
    assert 300 < steps_left < 1350 - 299
    states = [
        b"".join(path.read_bytes() for path in sorted((workspace.folder / name).glob("*.data-*")))
        for name in ["unbroken", "run"]
    ]
    assert states[0] == states[1] and len(states[0]) > 70_000

    workspace.execute(*classify)
    guesses = np.load(workspace.folder / "guesses.npy")
    assert (guesses == np.load(workspace.folder / "test_labels.npy")).mean() > 0.95
    workspace.execute(*export)
    frozen = [
        SLUICE,
        "run",
        "trained.pb",
        "--feed=images",
        "--fetch=digit",
        "--",
        "--input=images=test_images.npy",
    ]
    np.testing.assert_array_equal(workspace.call(frozen, {}, ["digit"])[0], guesses)
