"""Work that has few results, or an order to keep, is still shared among threads, with the same bits."""

import numpy as np
import pytest

from graphs import Graph, Tensor
from layers import gather, normal

REDUCTIONS = {"Sum": np.sum, "Max": np.max, "Min": np.min}


@pytest.mark.parametrize("dynamic", [(), (0,), (0, 1)], ids=["static", "dynamic", "two-dynamic"])
def test_reductions_of_many_terms_to_few_results(workspace, dynamic):
    graph = Graph()
    outputs = []
    for shape, axes in [
        ((200_003,), [0]),
        ((7,), [0]),
        ((9, 130, 130), [0, 1, 2]),
        ((5003, 40), [0]),
        ((3, 9000, 17), [1]),
    ]:
        x = graph.input(normal(*shape) + 1, dynamic)
        for op, reduce in REDUCTIONS.items():
            outputs.append(
                graph.op(op, [x, axes], reduce(x.value.astype(float), tuple(axes)).astype(np.float32))
            )
    counts = graph.input(np.arange(150_001, dtype=np.int32), dynamic)
    outputs.append(graph.op("Sum", [counts, 0], counts.value.sum(dtype=np.int32)))
    nothing = graph.input(np.zeros((0, 40), np.float32), dynamic)
    outputs.append(graph.op("Max", [nothing, 0], np.full(40, -np.inf, np.float32)))
    workspace.check(graph, outputs, tolerance=1e-6)
    workspace.check_threads(graph, outputs)


@pytest.mark.parametrize("dynamic", [(), (0, 1)], ids=["static", "dynamic"])
@pytest.mark.parametrize("segments", [3, 701])
def test_scatters_keep_their_order(workspace, dynamic, segments):
    graph = Graph()
    random = np.random.default_rng(0)
    table = graph.input(normal(segments, 70), dynamic)
    sources, targets = (graph.input(random.integers(0, segments, 9000, np.int32), dynamic) for _ in range(2))
    rows = gather(graph, table, sources)
    messages = graph.op("Square", [rows], rows.value**2)
    sums = np.zeros_like(table.value)
    np.add.at(sums, targets.value, messages.value)
    updates = graph.input(normal(9000, 70), dynamic)
    replaced = table.value.copy()
    replaced[targets.value] = updates.value
    outputs = [
        graph.op("UnsortedSegmentSum", [messages, targets, segments], sums, Tindices=np.int32),
        graph.op(
            "TensorScatterUpdate", [table, targets.value[:, None], updates], replaced, Tindices=np.int32
        ),
    ]
    workspace.check(graph, outputs, tolerance=0)
    workspace.check_threads(graph, outputs)


@pytest.mark.parametrize("count", [4096, 4097, 20_001])
def test_the_indices_of_a_sparse_tensor_are_sorted_in_runs(workspace, count):
    graph = Graph()
    places = np.random.default_rng(0).permutation(count)
    indices = graph.input(np.stack([places // 100, places % 100], 1))
    values = graph.input(places.astype(np.float32))
    order = np.argsort(places)
    reordered = graph.op(
        "SparseReorder", [indices, values, np.int64([300, 100])], indices.value[order], T=np.float32
    )
    outputs = [reordered, Tensor(f"{reordered.name}:1", values.value[order])]
    workspace.check(graph, outputs, tolerance=0)
    workspace.check_threads(graph, outputs)
