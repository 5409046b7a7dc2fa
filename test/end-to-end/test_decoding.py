"""Attention in the forms that models give it, and the caches and tables of a decoder."""

import re

import numpy as np
import pytest

import reference
from graphs import Graph
from layers import (
    bias_relu,
    concat,
    for_each_target,
    gather,
    multiply,
    normal,
    softmax,
    static_and_dynamic,
    transpose,
    weights,
)


def einsum(graph, equation, a, b):
    return graph.op("Einsum", [a, b], np.einsum(equation, a.value, b.value), equation=equation, N=2)


def attend(graph, query, keys, values):
    return multiply(graph, softmax(graph, multiply(graph, query, keys, transpose_b=True)), values)


@static_and_dynamic
@pytest.mark.parametrize(
    ("scoring", "mixing", "heads"),
    [("bkhs,bqhs->bhqk", "bhqk,bkhs->bqhs", (3,)), ("bkhs,bqhgs->bhgqk", "bhgqk,bkhs->bqhgs", (3, 2))],
    ids=["keras", "grouped"],
)
def test_einsums_become_one_kernel(workspace, dynamic, scoring, mixing, heads):
    graph = Graph()
    query, keys = (
        graph.input(normal(2, 21, *heads, 16), dynamic[:2]),
        graph.input(normal(2, 37, 3, 16), dynamic[:2]),
    )
    outputs = [einsum(graph, mixing, softmax(graph, einsum(graph, scoring, keys, query)), keys)]
    kernels = workspace.list_kernels(graph, outputs)
    assert "chain" in kernels and "rows" not in kernels
    workspace.check(graph, outputs)


@pytest.mark.parametrize(
    ("scores", "mask"),
    [((2, 9, 20), (2, 1, 20)), ((2, 9, 20), (1, 9, 1)), ((1, 9, 20), (2, 9, 20)), ((2, 1, 1), (2, 9, 20))],
)
def test_a_mask_of_unrelated_dynamic_sizes_joins_the_kernel(workspace, scores, mask):
    graph = Graph()
    batch, queries, length = scores
    query, keys = (graph.input(normal(batch, rows, 8), (0, 1)) for rows in (queries, length))
    product = multiply(graph, query, keys, transpose_b=True)
    scaled = graph.op("Mul", [product, np.float32(0.3)], product.value * np.float32(0.3))
    bias = graph.input(normal(*mask), (0, 1, 2))
    masked = graph.op("AddV2", [scaled, bias], scaled.value + bias.value)
    values = graph.input(normal(2, 20, 8, seed=1), (0, 1))
    weighted = softmax(graph, masked)
    outputs = [einsum(graph, "bqk,bks->bqs", weighted, values)]
    assert "matmul" not in workspace.list_kernels(graph, outputs)
    workspace.check(graph, outputs)


@for_each_target
@static_and_dynamic
def test_a_running_softmax_over_many_keys(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for queries, length, size in [(140, 2048, 16), (600, 1100, 5), (7, 0, 8)]:
        query, keys = (graph.input(normal(2, rows, size), dynamic[:2]) for rows in (queries, length))
        # Later blocks raise the largest logit, or lower it. Whole blocks, and one whole row, are hidden.
        bias = np.outer(np.linspace(-1, 1, queries), np.linspace(0, 60, length)).astype(np.float32)
        bias[1, :1050] = bias[2, 3:] = bias[3] = -np.inf
        bias[4, 900:901] = np.nan
        scores = multiply(graph, query, keys, transpose_b=True)
        logits = graph.op("AddV2", [scores, graph.input(bias, dynamic[:2])], scores.value + bias)
        with np.errstate(invalid="ignore"):
            outputs.append(multiply(graph, softmax(graph, logits), keys))
    workspace.check(graph, outputs, *flags)


def test_a_slice_of_a_cache_is_updated_in_place(workspace):
    graph = Graph()
    cache, key = graph.input(normal(4, 9, 16)), graph.input(normal(4, 1, 16))

    def trip(index, cache, enter):
        zero, one = (enter(graph.constant(number)) for number in (0, 1))
        begin, end = (
            graph.op("Pack", [zero, place], index.value, N=2)
            for place in (index, graph.op("AddV2", [index, one], index.value))
        )
        settings = {"begin_mask": 1, "end_mask": 1, "Index": np.int32}
        inputs = [cache, begin, end, enter(graph.constant([1, 1])), enter(key)]
        return [graph.op("TensorStridedSliceUpdate", inputs, cache.value, **settings)]

    [updated] = graph.loop(graph.constant(2), graph.input(np.int32(7)), [cache], trip)
    updated.value = cache.value.copy()
    updated.value[:, 2:7] = key.value
    workspace.check(graph, [updated])
    workspace.compile(graph, [updated], "--stop-after=schedule", to="plan.mlir")
    assert "exec.own" in (workspace.folder / "plan.mlir").read_text()


@pytest.mark.parametrize("form", ["added", "selected"])
def test_hidden_keys_are_skipped_only_where_the_result_is_the_same(workspace, form):
    graph = Graph()
    rows, length = 1030, 1100
    query, keys, values = (
        graph.input(normal(2, size, 8, seed=seed)) for seed, size in enumerate([rows, length, length])
    )
    shown = graph.input(np.zeros((rows, length), bool))
    scores = multiply(graph, query, keys, transpose_b=True)
    if form == "added":
        bias = graph.op("SelectV2", [shown, np.float32(0), np.float32(-1e4)], T=np.float32)
        logits = graph.op("AddV2", [scores, bias])
    else:
        logits = graph.op("SelectV2", [shown, scores, np.float32(-1e4)], T=np.float32)
    outputs = [graph.op("BatchMatMulV2", [graph.op("Softmax", [logits]), values])]
    assert workspace.list_kernels(graph, outputs).count("chain") == 8
    workspace.compile(graph, outputs)

    def check():
        scores = query.value @ keys.value.swapaxes(1, 2)
        logits = np.where(shown.value, scores, (scores if form == "added" else 0) + np.float32(-1e4))
        with np.errstate(invalid="ignore"):
            powers = np.exp(logits - logits.max(-1, keepdims=True))
            expected = powers / powers.sum(-1, keepdims=True) @ values.value
        np.testing.assert_allclose(workspace.run(graph, outputs)[0], expected, atol=2e-3)

    distances = np.arange(rows)[:, None] - np.arange(length)
    shown.value = (distances >= 0) & (distances < 100)
    check()
    shown.value[500] = False
    check()
    shown.value = distances >= 0
    keys.value[0, 0] *= 1e6
    keys.value[1, -1] *= 1e6
    check()
    keys.value = normal(2, length, 8)
    values.value[0, -1, 3] = np.inf
    check()


@for_each_target
@static_and_dynamic
def test_few_queries_read_the_cache_where_it_lies(workspace, flags, dynamic):
    graph = Graph()
    outputs = []
    for queries, length, size in [(1, 1, 64), (1, 300, 64), (2, 13, 20), (3, 70, 5), (4, 70, 5)]:
        query = graph.input(normal(3, queries, size) / 4, dynamic[:2])
        cache = transpose(graph, graph.input(normal(length, 3, size), dynamic[:2]), 1, 0, 2)
        outputs.append(attend(graph, query, cache, cache))
    deep = graph.input(normal(2, 11, 3000), dynamic)
    outputs.append(multiply(graph, graph.input(normal(2, 1, 3000), dynamic), deep, transpose_b=True))
    workspace.check(graph, outputs, *flags)


@pytest.mark.parametrize("flags", [[], ["--sanitize=address"], ["--disable=grow-in-place"]])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dynamic", [(), (0,)], ids=["static", "dynamic"])
def test_a_cache_grows_in_a_loop(workspace, flags, axis, dynamic):
    """One loop's cache is the start of two others, and is still needed afterwards."""
    graph = Graph()
    piece = graph.input(normal(2, 2, 16) / 4, dynamic)

    def grow(start, trips, sign):
        def trip(_, cache, added, enter):
            longer = concat(graph, [cache, added], axis)
            tail = graph.op("Sum", [longer, axis], longer.value.sum(axis, keepdims=True), keep_dims=True)
            mixed = graph.op("AddV2", [added, tail], added.value)
            return longer, graph.op("Sin" if sign > 0 else "Cos", [mixed], added.value)

        cache = graph.loop(graph.constant(0), graph.constant(trips), [start, piece], trip)[0]
        cache.value, added = start.value, piece.value
        for _ in range(trips):
            cache.value = np.concatenate([cache.value, added], axis)
            added = (np.sin if sign > 0 else np.cos)(added + cache.value.sum(axis, keepdims=True))
        return cache

    first = grow(piece, 2, 1)
    outputs = [grow(first, 6, 1), grow(first, 1, -1), grow(first, 0, 1), first]
    workspace.check(graph, outputs, *flags, tolerance=1e-3)


def test_a_growing_cache_is_appended_to(workspace):
    graph = Graph()
    piece = graph.input(normal(4, 1, 16))
    grow = lambda _, cache, enter: [concat(graph, [cache, enter(piece)], 1)]  # noqa: E731
    outputs = graph.loop(graph.constant(0), graph.input(np.int32(9)), [piece], grow)
    workspace.compile(graph, outputs, "--stop-after=schedule", to="plan.mlir")
    assert "exec.own" in (workspace.folder / "plan.mlir").read_text()


@pytest.mark.parametrize("axis", [0, 1])
def test_a_state_with_an_unknown_size_starts_empty(workspace, axis):
    graph = Graph()
    past = graph.input(np.zeros((2, 2), np.float32), (axis,), name="past")
    sample = graph.input(np.zeros((2, 2), np.float32), name="sample")
    longer = graph.op("ConcatV2", [past, sample, axis], name="longer", N=2)
    graph.op("Identity", [longer], name="all")
    graph.write(workspace.folder / "graph.pbtxt")
    flags = ["--feed=sample", "--fetch=all", "--state=past=longer"]
    workspace.sluice("compile", "graph.pbtxt", *flags, "-o", "model")
    step = ["./model", *workspace.save_inputs({"sample": normal(2, 2)}), "--output=all=all.npy"]
    workspace.execute(*step, "--loop=20", "--save=state")
    workspace.execute(*step, "--loop=3", "--restore=state")
    np.testing.assert_array_equal(
        np.load(workspace.folder / "all.npy"), np.concatenate([normal(2, 2)] * 23, axis)
    )


@static_and_dynamic
def test_keys_and_values_grow_inside_their_stack(workspace, dynamic):
    graph = Graph()
    past = graph.input(normal(2, 3, 40, 16), dynamic[2:])
    caches = []
    for index in range(2):
        old = graph.op(
            "Slice", [past, [index, 0, 0, 0], [1, -1, -1, -1]], past.value[index : index + 1], Index=np.int32
        )
        caches.append(concat(graph, [old, graph.input(normal(1, 3, 1, 16, seed=index))], 2))
    stack = graph.op("Pack", caches, np.stack([cache.value for cache in caches]), N=2)
    outputs = [stack, attend(graph, graph.input(normal(1, 3, 1, 16, seed=2)), *caches)]
    assert sorted(workspace.list_kernels(graph, outputs)) == ["chain", "concat"]
    workspace.check(graph, outputs)


@pytest.mark.parametrize("is_tied", [True, False])
def test_a_tied_embedding_is_stored_once(workspace, is_tied):
    graph = Graph()
    table = graph.constant(normal(3001, 96))
    nearly = table.value.copy()
    nearly[-1, -1] += 1
    ids = graph.input(np.int32([[5, 3000, 0], [17, 16, 5]]), (0, 1))
    rows = gather(graph, table, ids)
    outputs = [rows, multiply(graph, rows, table if is_tied else nearly, transpose_b=True)]
    workspace.check(graph, outputs)
    assert (workspace.folder / "model").stat().st_size // table.value.nbytes == (1 if is_tied else 2)


@pytest.mark.parametrize("form", ["plain", "masked", "dropped"])
def test_the_gradient_of_long_attention_keeps_no_whole_scores(workspace, form):
    graph = Graph()
    rows, length = 1030, 1100
    query, keys, values, slope = (
        graph.input(normal(2, size, 8, seed=seed), name=name)
        for seed, (name, size) in enumerate({"q": rows, "k": length, "v": length, "slope": rows}.items())
    )
    logits = multiply(graph, query, keys, transpose_b=True)
    if form != "plain":
        shown = graph.input(np.arange(rows)[:, None] >= np.arange(length))
        masked = np.where(shown.value, logits.value, np.float32(-1e9))
        logits = graph.op("SelectV2", [shown, logits, np.float32(-1e9)], masked, T=np.float32)
    shares = mixing = softmax(graph, logits)
    kept = np.float32(1)
    if form == "dropped":
        kept = (normal(rows, length) > 0) * np.float32(2)
        mixing = graph.op("Mul", [shares, graph.input(kept)], shares.value * kept)
    weighted = graph.op("Mul", [multiply(graph, mixing, values), slope])
    loss = graph.op("Sum", [weighted, [0, 1, 2]], name="loss")
    flags = [f"--grad=loss,{name}" for name in "qkv"]
    plan = workspace.compile(graph, [loss], *flags, "--stop-after=fuse", to="plan.mlir")
    assert plan.stderr == ""
    assert not re.search(
        rf"^    %\S+ = prim.fusion \w+ : tensor<2x{rows}x{length}x",
        (workspace.folder / "plan.mlir").read_text(),
        re.MULTILINE,
    )
    workspace.compile(graph, [loss], *flags)

    def check():
        with np.errstate(invalid="ignore"):
            of_weights = slope.value @ values.value.swapaxes(1, 2) * kept
            of_scores = (of_weights - (of_weights * shares.value).sum(-1, keepdims=True)) * shares.value
            if form != "plain":
                of_scores = np.where(shown.value, of_scores, 0)
            expected = [
                of_scores @ keys.value,
                of_scores.swapaxes(1, 2) @ query.value,
                mixing.value.swapaxes(1, 2) @ slope.value,
            ]
        inputs = {tensor.name: tensor.value for tensor in graph.inputs}
        results = workspace.call(workspace.program, inputs, [f"grad/{name}" for name in "qkv"])
        for result, gradient in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, gradient, atol=2e-4)

    check()
    slope.value[0, 0, 0] = np.nan
    check()


@static_and_dynamic
@pytest.mark.parametrize("flags", [[], ["--sanitize=address"]], ids=["planned", "guarded"])
def test_a_concat_takes_over_the_memory_of_an_input_that_others_have_read(workspace, dynamic, flags):
    graph = Graph()
    x = graph.input(normal(2, 17, 19, 32), dynamic)

    def layer(source, channels):
        kernel = graph.constant(weights(3, 3, source.shape[3], channels))
        return bias_relu(graph, reference.conv(graph, source, kernel))

    features = skip = layer(x, 40)
    for _ in range(3):
        features = concat(graph, [features, layer(layer(features, 32), 8)], 3)
    early = layer(x, 32)
    beside_itself = concat(graph, [early, graph.op("Neg", [early], -early.value)], 3)
    late = layer(skip, 32)
    outputs = [
        layer(part, 8) for part in [features, beside_itself, concat(graph, [layer(late, 5), late, x], 3)]
    ]
    workspace.check(graph, [*outputs, features], *flags)
    workspace.check(graph, outputs, *flags)
    workspace.check_threads(graph, outputs)
