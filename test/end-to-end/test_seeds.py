"""Random ops without seeds of their own."""

import numpy as np
import pytest

import sluice
from conftest import needs_mpi
from graphs import Graph, Shape
from test_queues import add_queue, dequeue, enqueue

COUNT = 32


def add_noise(graph):
    graph.op("RandomUniform", [[COUNT]], name="y", dtype=np.float32)
    return []


def add_shuffling_queue(graph):
    queue = add_queue(graph, "RandomShuffleQueueV2")
    enqueue(graph, queue, np.arange(4 * COUNT, dtype=np.int32), "put", "QueueEnqueueManyV2")
    dequeue(graph, queue, "y", COUNT)
    return ["--init=put"]


def add_shuffled_data_set(graph):
    def add(op, inputs, sizes=(), **more):
        return graph.op(op, inputs, output_types=[np.int64], output_shapes=[Shape(sizes)], **more)

    zero, one, count = np.int64([0, 1, COUNT])
    shuffled = add("ShuffleDataset", [add("RangeDataset", [zero, count, one]), count, zero, zero])
    batches = add("BatchDataset", [add("RepeatDataset", [shuffled, -one]), count], [None])
    iterator = add("IteratorV2", [], [None], shared_name="", container="")
    graph.op("MakeIterator", [batches, iterator], name="start")
    add("IteratorGetNext", [iterator], [None], name="y")
    return ["--init=start"]


def write(workspace, add):
    graph = Graph()
    flags = add(graph)
    return [*workspace.describe(graph, []), *flags, "--fetch=y"]


def draw(workspace, *flags):
    return workspace.call([*workspace.program, *flags], {}, ["y"])[0].tolist()


@pytest.mark.parametrize("add", [add_noise, add_shuffling_queue, add_shuffled_data_set])
def test_runs_differ_unless_a_seed_or_a_checkpoint_fixes_them(workspace, add):
    workspace.sluice("compile", *write(workspace, add), "-o", "model")
    assert draw(workspace) != draw(workspace)
    assert draw(workspace, "--seed=0") == draw(workspace, "--seed=0") != draw(workspace, "--seed=1")

    draw(workspace, "--seed=5", "--save=run/five")
    assert draw(workspace, "--restore=run/five") == draw(workspace, "--seed=5", "--repeat=2")
    draw(workspace, "--save=run/fresh")
    assert draw(workspace, "--restore=run/fresh") == draw(workspace, "--restore=run/fresh")


def test_a_given_seed_comes_before_that_of_a_checkpoint(workspace):
    workspace.sluice("compile", *write(workspace, add_noise), "-o", "model")
    draw(workspace, "--seed=5", "--save=run/five")
    assert draw(workspace, "--restore=run", "--seed=6") == draw(workspace, "--seed=6", "--repeat=2")


def test_a_seed_leaves_a_node_with_its_own_alone(workspace):
    graph = Graph()
    workspace.compile(graph, [graph.op("RandomUniform", [[COUNT]], name="y", dtype=np.float32, seed2=3)])
    assert draw(workspace) == draw(workspace, "--seed=9")


def test_a_seed_means_the_same_everywhere(workspace, monkeypatch):
    monkeypatch.setenv("SLUICE_CACHE_DIR", workspace.environment["SLUICE_CACHE_DIR"])
    run = [workspace.compiler, "run", *write(workspace, add_noise)]
    [expected] = workspace.call([*run, "--", "--seed=7"], {}, ["y"])
    [interpreted] = workspace.call([*run, "--seed", "7", "--interpret", "--"], {}, ["y"])
    np.testing.assert_array_equal(interpreted, expected)

    path = workspace.folder / "graph.pbtxt"
    np.testing.assert_array_equal(sluice.compile(path, fetch="y", seed=7)(), expected)
    fresh = sluice.compile(path, fetch="y")
    first = fresh()
    assert (first != sluice.compile(path, fetch="y")()).any()
    fresh.reset()
    np.testing.assert_array_equal(fresh(), first)


@pytest.mark.parametrize("seed", ["-1", "x", "1.5", str(2**63)])
def test_a_bad_seed_is_refused(workspace, seed):
    run = ["run", *write(workspace, add_noise), "--interpret", "--"]
    assert "--seed needs a whole number" in workspace.sluice(*run, f"--seed={seed}", status=2).stderr


@needs_mpi
def test_replicas_agree_on_a_fresh_seed(job_workspace):
    """Each draws its part of the batch. One process then draws it all again, from the saved seed."""
    graph = Graph()
    x = graph.input(np.zeros((COUNT, 4), np.float32), [0], "x")
    noise = graph.op("RandomUniform", [graph.op("Shape", [x], np.int32(0))], dtype=np.float32)
    y = graph.op("AddV2", [x, noise], name="y")
    job_workspace.compile(graph, [y], to="whole")
    job_workspace.compile(graph, [y], "--replicas=2")
    inputs = {"x": x.value}
    [spread] = job_workspace.call([*job_workspace.program, "--save=run/first"], inputs, ["y"])
    job_workspace.sluice("compile", "graph.pbtxt", "--feed=x", "--fetch=y", "-o", "libwhole.so")
    with sluice.load(job_workspace.folder / "libwhole.so") as model:
        model.restore(job_workspace.folder / "run")
        seed = model.get("_sluice/seed")
    np.testing.assert_array_equal(spread, job_workspace.call(["./whole", f"--seed={seed}"], inputs, ["y"])[0])
