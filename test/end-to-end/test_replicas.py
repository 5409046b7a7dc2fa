"""`--replicas` and `--micro-batches` give what one process gives on the whole batch."""

import re
from pathlib import Path

import numpy as np
import pytest

from conftest import MPIRUN, ROOT, needs_cuda, needs_mpi
from graphs import Graph
from records import write_sample_files

pytestmark = needs_mpi

EXAMPLES = ROOT / "docs/examples"
RECORDINGS = Path(__file__).parent / "recordings"
SPLITS = {
    "two replicas": (2, ["--replicas=2"]),
    "three replicas": (3, ["--replicas=3"]),
    "a pipeline": (2, ["--ranks=2", "--micro-batches=4"]),
    "in turn": (1, ["--micro-batches=3"]),
}
for_each_split = pytest.mark.parametrize(("count", "flags"), SPLITS.values(), ids=SPLITS)


def draw(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


def compare(workspace, entry, count, flags, inputs, outputs, tolerance=2e-5):
    """Takes five steps both ways. Returns the compiler's warnings, and the two results."""
    workspace.sluice("compile", *entry, "-o", "whole")
    expected = workspace.call(["./whole", "--repeat=5"], inputs, outputs)
    said = workspace.sluice("compile", *entry, *flags, "-o", "model").stderr
    workspace.use_ranks(count)
    results = workspace.call([*workspace.program, "--repeat=5"], inputs, outputs)
    for name, result, value in zip(outputs, results, expected, strict=True):
        np.testing.assert_allclose(
            result, value, atol=tolerance * np.abs(value).max(), err_msg=name, strict=True
        )
    return said, results, expected


def make_regression(workspace, reduction, rows, is_open):
    """Two layers with batch norm and dropout between them, and a constant weight for each example."""
    graph = Graph()
    dynamic = [0] if is_open else []
    x, y = graph.input(draw(rows, 6), dynamic, "x"), graph.input(draw(rows, 1), dynamic, "y")
    first, second = graph.constant(draw(6, 300)), graph.constant(draw(300, 1) / 20)
    hidden = graph.op("MatMul", [x, first])
    centred = graph.op("Sub", [hidden, graph.op("Mean", [hidden, [0]])])
    spread = graph.op("Max", [graph.op("Abs", [centred]), [0]])
    hidden = graph.op("Tanh", [graph.op("RealDiv", [centred, spread])])
    shape = graph.op("Shape", [hidden], np.int32(0))
    noise = graph.op("RandomUniform", [shape], dtype=np.float32, seed=1, seed2=2)
    kept = graph.op("Mul", [hidden, graph.op("Floor", [graph.op("AddV2", [noise, np.float32(0.7)])])])
    error = graph.op("SquaredDifference", [graph.op("MatMul", [kept, second], name="guess"), y])
    if not is_open:
        error = graph.op("Mul", [error, np.abs(draw(rows, 1))])
    graph.op(reduction, [error, [0, 1]], name="loss")
    weights = [first.name, second.name]
    entry = [
        *workspace.describe(graph, []),
        "--minimize=loss",
        "--optimizer=momentum",
        "--learning-rate=1e-3",
        "--clip-norm=50",
        "--fetch=guess",
    ]
    entry += [f"{flag}={name}" for name in weights for flag in ["--train", "--fetch"]]
    return entry, {"x": x.value, "y": y.value}, ["loss", "guess", *weights]


@for_each_split
@pytest.mark.parametrize(
    ("reduction", "rows", "is_open"),
    [("Sum", 12, False), ("Mean", 7, False), ("Mean", 11, True), ("Sum", 2, True)],
)
def test_a_derived_step(job_workspace, count, flags, reduction, rows, is_open):
    entry, inputs, outputs = make_regression(job_workspace, reduction, rows, is_open)
    assert compare(job_workspace, entry, count, flags, inputs, outputs)[0] == ""


CONV_NET = [EXAMPLES / "conv_net.pb", "--init=init", "--feed=images", "--feed=labels", "--run=train"]
CONV_NET += ["--fetch=loss", "--fetch=kernel", "--fetch=weights"]
CONV_CALL = (
    {"images": draw(9, 4, 4, 1), "labels": np.arange(9, dtype=np.int32) % 2},
    ["loss", "kernel", "weights"],
)


@for_each_split
def test_an_imported_step(job_workspace, count, flags):
    assert compare(job_workspace, CONV_NET, count, flags, *CONV_CALL)[0] == ""


@needs_cuda
@pytest.mark.parametrize(
    "flags", [["--replicas=2", "--target=cuda"], ["--devices=gpu:0,gpu:1", "--micro-batches=2"]], ids=str
)
def test_a_step_on_two_gpus(job_workspace, flags):
    compare(job_workspace, CONV_NET, 2, flags, *CONV_CALL, tolerance=1e-4)


def test_only_sums_travel_and_each_replica_draws_its_own_numbers(job_workspace):
    entry, _, _ = make_regression(job_workspace, "Mean", 12, False)
    entry.remove("--fetch=guess")
    dump = job_workspace.sluice("compile", *entry, "--replicas=2", "--stop-after=partition").stdout
    assert "mpi_gather" not in dump and "tensor<12x300xf32>" not in dump
    assert re.search(r'"random_uniform".* -> tensor<6x300xf32>', dump)


@pytest.mark.parametrize("flags", [["--replicas=2"], ["--ranks=2", "--micro-batches=2"]], ids=str)
def test_compression_halves_the_traffic_and_rounds(job_workspace, flags):
    entry, inputs, outputs = make_regression(job_workspace, "Mean", 12, False)

    def count_kilobytes(*more):
        report = job_workspace.sluice("compile", *entry, *flags, *more, "--report", "-o", "model").stdout
        return sum(map(float, re.findall(r": (\S+) kB in", report)))

    assert 0.45 < count_kilobytes("--compress=bf16") / count_kilobytes() < 0.7
    _, results, expected = compare(
        job_workspace, entry, 2, [*flags, "--compress=bf16"], inputs, outputs, 0.05
    )
    assert (results[1] != expected[1]).any()


def test_the_compiler_says_what_it_cannot_split(job_workspace):
    graph = Graph()
    x = graph.input(draw(4, 3), name="x")
    total = graph.op("Cumsum", [graph.op("Exp", [x]), 0], np.exp(x.value).cumsum(0), "running_total")
    job_workspace.check(graph, [total], "--replicas=2")
    said = job_workspace.compile(graph, [total], "--replicas=2").stderr
    assert "'running_total' needs the whole batch, because it mixes the examples" in said
    product = graph.op("MatMul", [x, draw(3, 3)])
    assert "batch of 4 has fewer than 5" in job_workspace.compile(graph, [product], "--replicas=5").stderr


def test_inputs_that_meet_must_have_one_batch(job_workspace):
    graph = Graph()
    a, b, other = (graph.input(draw(rows, 2), [0], name) for rows, name in [(4, "a"), (4, "b"), (3, "other")])
    outputs = [graph.op("AddV2", [a, b], a.value + b.value), graph.op("Neg", [other], -other.value)]
    job_workspace.check(graph, outputs, "--replicas=2")
    inputs = job_workspace.save_inputs({"a": a.value, "b": draw(1, 2), "other": other.value})
    assert "but are 1 and 4" in job_workspace.execute(*job_workspace.program, *inputs, status=1).stderr


@pytest.mark.parametrize("source", ["read", "sliced", "mapped"])
def test_the_replicas_together_see_each_record_once(job_workspace, source):
    write_sample_files(job_workspace.folder)
    entry = [RECORDINGS / "batches.meta", "--init=counts/Assign", f"--fetch={source}", "--queue-runners"]
    job_workspace.sluice("compile", *entry, "--replicas=2", "-o", "model")
    [counts] = job_workspace.call([*job_workspace.program, "--repeat=all"], {}, [source])
    assert counts.tolist() == [1] * 40


@pytest.mark.parametrize("source", ["read", "sliced"])
def test_resumed_replicas_neither_repeat_nor_skip_a_record(job_workspace, source):
    write_sample_files(job_workspace.folder)
    entry = [RECORDINGS / "batches.meta", "--init=counts/Assign", f"--fetch={source}", "--queue-runners"]
    job_workspace.sluice("compile", *entry, "--replicas=2", "-o", "model")
    job_workspace.execute(*job_workspace.program, "--repeat=3", "--save=run/model")
    [counts] = job_workspace.call([*job_workspace.program, "--restore=run", "--repeat=all"], {}, [source])
    assert counts.tolist() == [1] * 40
    assert "this number of replicas" in job_workspace.sluice("run", *entry, "--", "--restore=run").stderr


def test_a_reader_takes_only_its_shard(job_workspace):
    entry = [RECORDINGS / "batches.meta", "--init=counts/Assign", "--fetch=read", "--queue-runners"]
    dump = job_workspace.sluice("compile", *entry, "--replicas=2", "--stop-after=partition").stdout
    assert re.search(r'"queue_dequeue".* -> tensor<2xi\d+>', dump)
    assert (
        "must divide"
        in job_workspace.sluice("compile", *entry, "--replicas=3", "-o", "model", status=1).stderr
    )
    entry = [RECORDINGS / "runners.meta", "--init=counts/Assign", "--fetch=count", "--queue-runners"]
    said = job_workspace.sluice("compile", *entry, "--replicas=2", "-o", "model", status=1).stderr
    assert "the shape of this batch is not fixed" in said


def test_the_replicas_stay_identical(job_workspace):
    entry, _, _ = make_regression(job_workspace, "Mean", 11, True)
    job_workspace.sluice("compile", *entry, "--replicas=3", "--compress=bf16", "-o", "libmodel.so")
    host = Path(__file__).parent / "hosts/replica.c"
    job_workspace.execute("gcc", "-I.", host, "-L.", "-lmodel", "-Wl,-rpath,.", "-o", "host")
    printed = job_workspace.execute(MPIRUN, "-n", 3, "./host").stdout.splitlines()
    assert len(printed) == 3 and len(set(printed)) == 1
    first, last = printed[0].split()
    assert first != last
