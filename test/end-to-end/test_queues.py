"""Queues and containers, from the command line and from a host with threads."""

import numpy as np
import pytest

from graphs import Graph, Shape
from test_libraries import HOSTS, STRICT


def add_queue(graph, op="FIFOQueueV2", shapes=((),), **attributes):
    return graph.op(
        op,
        [],
        name="queue",
        component_types=[np.int32],
        shapes=[Shape(sizes) for sizes in shapes],
        **attributes,
    )


def enqueue(graph, queue, item, name, op="QueueEnqueueV2"):
    return graph.op(op, [queue, item], name=name, Tcomponents=[np.int32])


def dequeue(graph, queue, name, *count):
    op = "QueueDequeueManyV2" if count else "QueueDequeueV2"
    return graph.op(op, [queue, *count], np.int32(0), name, component_types=[np.int32])


def test_an_unordered_enqueue_goes_first_and_needs_no_room(workspace):
    graph = Graph()
    queue = add_queue(graph, capacity=1)
    taken = dequeue(graph, queue, "take")
    deep = graph.op("Neg", [graph.op("Neg", [graph.input(np.int32(0), name="x")], np.int32(0))], np.int32(0))
    enqueue(graph, queue, deep, "put")
    warning = workspace.compile(graph, [taken], "--run=put", "--entry=put", "--feed=x", "--run=put").stderr
    assert "a race on the queue 'queue'" in warning
    calls = ["--call=main", "--input=x=1", "--call=put", "--input=x=2", "--call=main", "--input=x=3"]
    assert workspace.execute("./model", *calls).stdout.split()[3::4] == ["1", "2"]
    error = workspace.execute("./model", *calls, "--call=put", "--input=x=4", status=1).stderr
    assert "DEADLINE_EXCEEDED" in error and "is full" in error


def test_a_seeded_shuffle_follows_the_stream_of_its_seeds(workspace):
    graph = Graph()
    queue = add_queue(graph, "RandomShuffleQueueV2", seed=5, seed2=9)
    enqueue(graph, queue, np.arange(8, dtype=np.int32), "put", "QueueEnqueueManyV2")
    words = graph.op("RandomUniformInt", [[8], 0, 840], name="words", seed=5, seed2=9, Tout=np.int32)
    workspace.compile(graph, [dequeue(graph, queue, "take", 8), words], "--init=put")
    taken, draws = workspace.call(["./model"], {}, ["take", "words"])
    # 840 is a multiple of every size that the queue has.
    items = list(range(8))
    for item, draw in zip(taken, draws, strict=True):
        assert item == items[draw % len(items)]
        items[draw % len(items)] = items[-1]
        items.pop()


@pytest.mark.parametrize(
    ("shapes", "item", "message"),
    [
        ([(2,)], [1, 2, 3], "has the shape [3], but the queue takes [2]"),
        ([(2,)], 1, "has the shape [], but the queue takes [2]"),
    ],
)
def test_an_item_must_have_the_queues_shape(workspace, shapes, item, message):
    graph = Graph()
    enqueue(graph, add_queue(graph, shapes=shapes), item, "put")
    workspace.compile(graph, [], "--run=put")
    assert message in workspace.execute("./model", status=1).stderr


def test_a_queue_without_shapes_needs_an_enqueue_to_tell_the_rank(workspace):
    graph = Graph()
    taken = dequeue(graph, add_queue(graph, shapes=[]), "take")
    assert "no entry enqueues on it" in workspace.compile(graph, [taken], status=1).stderr


def compile_sharing_models(workspace):
    """`producer` enqueues and counts. `consumer` extends its graph by a variable, and adds up items."""
    graph = Graph()
    queue = add_queue(graph, capacity=3)
    x = graph.input(np.int32(0), name="x")

    def add_variable(name, first):
        variable = graph.op("VariableV2", [], np.int32(0), name, dtype=np.int32, shape=Shape(()))
        graph.op("Assign", [variable, first], name=f"{name}/init")
        return variable

    total = add_variable("total", 0)
    enqueue(graph, queue, x, "put")
    graph.op("AssignAdd", [total, x], name="add")
    graph.op("QueueCloseV2", [queue], name="close")
    entries = [
        "--entry=put",
        "--feed=x",
        "--run=put",
        "--entry=add",
        "--feed=x",
        "--run=add",
        "--entry=close",
        "--run=close",
    ]
    workspace.sluice(
        "compile",
        graph.write(workspace.folder / "first.pbtxt"),
        "--init=total/init",
        *entries,
        "-o",
        "libproducer.so",
    )
    workspace.sluice(
        "compile", "first.pbtxt", "--fetch=total", "--checkpoint", save_total(workspace), "-o", "libfrozen.so"
    )

    # The variable is read before the dequeue waits, and updated after it.
    early = graph.op("Mul", [total, 0], np.int32(0))
    count = graph.op("AddV2", [early, 1], np.int32(0))
    item = graph.op("Sum", [dequeue(graph, queue, "take", count), 0], np.int32(0))
    graph.op(
        "AssignAdd", [total, graph.op("Mul", [item, add_variable("weight", 2)], np.int32(0))], name="consume"
    )
    inits = ["--init=total/init", "--init=weight/init", "--races=ignore"]
    workspace.sluice(
        "compile",
        graph.write(workspace.folder / "second.pbtxt"),
        *inits,
        "--run=consume",
        "-o",
        "libconsumer.so",
    )


def save_total(workspace):
    workspace.sluice("run", "first.pbtxt", "--run=total/init", "--", "--save=saved/model")
    return "saved"


def test_two_models_share_a_container_across_threads(workspace):
    compile_sharing_models(workspace)
    libraries = ["./libproducer.so", "./libconsumer.so", "./libfrozen.so"]
    workspace.execute(
        "gcc",
        "-std=c99",
        *STRICT,
        HOSTS / "container.c",
        *libraries,
        "-pthread",
        "-Wl,-rpath,.",
        "-o",
        "host",
    )
    assert workspace.execute("./host").stdout == "ok\n"
