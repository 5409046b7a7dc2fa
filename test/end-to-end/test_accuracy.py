"""An output's rounding error is small beside its own terms, however many there are and whatever lies near."""

import numpy as np
import pytest

import reference
from graphs import Graph, Tensor
from layers import GPU_TARGETS, TARGETS, for_each_target, multiply, normal, static_and_dynamic, weights

on_every_target = pytest.mark.parametrize("flags", [*TARGETS, *GPU_TARGETS[1:]])
TENTH = np.float32(0.1)


def run(workspace, graph, outputs, *flags, threads=1):
    workspace.compile(graph, outputs, *flags)
    inputs = {tensor.name: tensor.value for tensor in graph.inputs}
    return workspace.call(["./model", f"--threads={threads}"], inputs, [tensor.name for tensor in outputs])


def check_sums(workspace, graph, outputs, flags, tolerance):
    results = run(workspace, graph, outputs, *flags)
    for tensor, result in zip(outputs, results, strict=True):
        np.testing.assert_allclose(result, tensor.value, tolerance, err_msg=tensor.name)
    if "--target=cuda" not in flags:
        for result, again in zip(results, run(workspace, graph, outputs, *flags, threads=3), strict=True):
            np.testing.assert_array_equal(result, again)


def get_length(flags):
    """The stand-in for a GPU is slow."""
    return 60_000 if "--target=cuda" in flags else 3_000_000


@on_every_target
@static_and_dynamic
def test_long_reductions(workspace, flags, dynamic):
    graph = Graph()
    length = get_length(flags)
    outputs = []
    for shape, axes in [
        ((length + 1,), [0]),
        ((length // 3, 3), [0]),
        ((length // 3, 3), [0, 1]),
        ((length // 30, 5, 2), [0, 1]),
        ((5, length // 10, 2), [0, 1]),
    ]:
        x = graph.input(np.full(shape, TENTH), dynamic)
        outputs.append(graph.op("Mean", [x, axes], x.value.mean(tuple(axes), np.float64)))
    image = graph.input(np.full((1, length // 200, 100, 2), TENTH))
    window = {"ksize": [1, *image.shape[1:3], 1], "strides": [1] * 4, "padding": "VALID"}
    outputs.append(graph.op("AvgPool", [image], np.full((1, 1, 1, 2), TENTH), **window))
    check_sums(workspace, graph, outputs, flags, 2e-6)


def test_long_segments_and_windows(workspace):
    graph = Graph()
    rows, ids = graph.input(np.full((250_000, 16), TENTH)), graph.input(np.zeros(250_000, np.int32))
    exact = rows.value.sum(0, np.float64, keepdims=True)
    image = graph.op("Reshape", [rows, [1, 500, 500, 16]], rows.value)
    window = graph.input(np.ones((500, 500, 16, 1), np.float32))
    outputs = [
        graph.op("SegmentSum", [rows, ids], exact, Tindices=np.int32),
        graph.op("SparseSegmentSum", [rows, ids, ids], exact),
        graph.op(
            "DepthwiseConv2dNative", [image, window], exact[None, None], strides=[1] * 4, padding="VALID"
        ),
    ]
    check_sums(workspace, graph, outputs, [], 2e-6)


def test_a_long_sum_keeps_nan_and_infinity(workspace):
    graph = Graph()
    values = np.ones((4, 20_000), np.float32)
    values[0, 3], values[1, 3], values[1, -3], values[2, 5000] = np.inf, np.inf, -np.inf, np.nan
    values[3] = 3e38
    expected = np.float32([np.inf, np.nan, np.nan, np.inf])
    rows = graph.input(values)
    outputs = [
        graph.op("Sum", [rows, 1], expected),
        graph.op("Sum", [graph.input(values.T.copy()), 0], expected),
        graph.op(
            "MatMul", [rows, graph.input(np.ones((20_000, 3), np.float32))], np.stack([expected] * 3, 1)
        ),
    ]
    workspace.check(graph, outputs)


@on_every_target
@static_and_dynamic
def test_deep_products(workspace, flags, dynamic):
    graph = Graph()
    depth = get_length(flags) // 3 + 7
    outputs = []
    for rows, columns, transpose_a in [(4, 4, True), (19, 3, False), (1, 5, False), (3, 1, False)]:
        a = graph.input(np.full((depth, rows) if transpose_a else (rows, depth), TENTH), dynamic)
        b = graph.input(np.ones((depth, columns), np.float32), dynamic)
        exact = np.full((rows, columns), depth * np.float64(TENTH))
        outputs.append(Tensor(multiply(graph, a, b, transpose_a).name, exact))
    # The gradient of a filter adds up all pixels of all images.
    x = graph.input(np.full((8, 3, depth // 16, 2), TENTH), dynamic)
    dy = graph.input(np.ones((8, 2, depth // 16, 3), np.float32), dynamic)
    exact = np.full((2, 1, 2, 3), dy.value[..., 0].size * np.float64(TENTH))
    outputs.append(
        graph.op("Conv2DBackpropFilter", [x, exact.shape, dy], exact, strides=[1] * 4, padding="VALID")
    )
    check_sums(workspace, graph, outputs, flags, 5e-5)


def test_the_variance_of_a_batch_far_from_zero(workspace):
    graph = Graph()
    x = graph.input(normal(32, 56, 56, 4) + np.float32(1e4))
    scale, empty = np.ones(4, np.float32), np.zeros(0, np.float32)
    norm = graph.op("FusedBatchNormV3", [x, scale, scale, empty, empty], U=np.float32, is_training=True)
    variance = Tensor(f"{norm.name}:2", x.value.var((0, 1, 2), np.float64, ddof=1))
    check_sums(workspace, graph, [variance], [], 1e-4)


def make_uneven_images(channels):
    random = np.random.default_rng(0)
    images = normal(7, 21, 22, channels)
    images[0] *= random.random(images[0].shape) < 0.002
    images[1, 9, 9, 0] = -1e30
    images[2] *= 10 ** random.uniform(-6, 6, (21, 22, 1))
    images[3, 5:12, 6:15] = 0
    images[4, :, :11] *= 1e-5
    images[5, 20, 21, 3], images[5, 0, 0, 1] = 3e37, 1e9
    images[6] = np.maximum(images[6] - 1.5, 0)
    return images


def convolve_with_bound(graph, x, kernel):
    """Gives the node, and the sum of the magnitudes of each output's terms."""
    windows = reference.get_windows(np.abs(x.value), kernel.shape[:2], (1, 1), (1, 1), "SAME", 0)
    return reference.conv(graph, x, kernel), np.tensordot(
        windows, np.abs(kernel.value), ([4, 5, 3], [0, 1, 2])
    )


def check_windows(workspace, graph, pairs, *flags):
    results = run(workspace, graph, [output for output, _ in pairs], *flags)
    for (output, terms), result in zip(pairs, results, strict=True):
        assert np.all(np.abs(result - output.value) <= 1e-5 * terms), output.name


@for_each_target
def test_winograd_keeps_large_values_in_their_windows(workspace, flags):
    graph = Graph()
    x = graph.input(make_uneven_images(35))
    by_channel = 10 ** np.random.default_rng(1).uniform(-8, 0, (35, 1)).astype(np.float32)
    kernels = [weights(3, 3, 35, 70), weights(5, 5, 35, 33), weights(3, 3, 35, 32) * by_channel]
    pairs = [convolve_with_bound(graph, x, graph.constant(kernel)) for kernel in kernels]
    assert workspace.list_kernels(graph, [output for output, _ in pairs], *flags) == ["winograd"] * 3
    check_windows(workspace, graph, pairs, *flags)


def make_filters_for_direct_sums():
    masked, pruned, lopsided = (weights(3, 3, 32, 32).copy() for _ in range(3))
    masked[2] = 0
    pruned[:, :, :4, 5] = 0
    lopsided[1, 1] *= 1e6
    return [
        np.round(8 * normal(3, 3, 32, 32)),
        np.full((3, 3, 32, 32), 0.125, np.float32),
        masked,
        pruned,
        lopsided,
    ]


def test_filters_that_pass_over_inputs_or_count_them_stay_direct(workspace):
    graph = Graph()
    x = graph.input(normal(2, 30, 30, 32))
    outputs = [reference.conv(graph, x, graph.constant(kernel)) for kernel in make_filters_for_direct_sums()]
    assert "winograd" not in workspace.list_kernels(graph, outputs)


def test_a_filter_that_changes_is_judged_in_each_call(workspace):
    graph = Graph()
    x = graph.input(np.round(4 * normal(2, 30, 30, 32)), name="x")
    output = reference.conv(graph, x, graph.input(weights(3, 3, 32, 32), name="kernel"))
    assert "winograd" in workspace.list_kernels(graph, [output])
    workspace.compile(graph, [output])

    def convolve(image, kernel):
        scratch = Graph()
        with np.errstate(invalid="ignore"):
            expected, terms = convolve_with_bound(scratch, scratch.input(image), scratch.input(kernel))
        [result] = workspace.call(["./model"], {"x": image, "kernel": kernel}, [output.name])
        return result, expected.value, terms

    whole, eighths, *others = make_filters_for_direct_sums()
    infinite = whole.copy()
    infinite[1, 1, 3, 4] = np.inf
    for kernel in [whole, eighths, infinite]:
        np.testing.assert_array_equal(*convolve(x.value, kernel)[:2])
    # Each window's last row is much larger than the others.
    rising = x.value * (4 ** np.arange(30, dtype=np.float32) * 1e-9)[:, None, None]
    for kernel in others:
        result, expected, terms = convolve(rising, kernel)
        assert np.all(np.abs(result - expected) <= 1e-5 * terms)
