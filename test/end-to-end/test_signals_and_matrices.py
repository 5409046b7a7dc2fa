"""Fourier transforms, factorisations and selection in the runtime, at sizes that take each method."""

import numpy as np
import pytest

from graphs import Graph, Tensor
from layers import multiply, normal

# Each radix alone and mixed, and lengths with a large prime factor, odd and even.
SHORT_LENGTHS = [*range(1, 19), 26, 34, 77, 143, 400, 401, 1024]
# Beyond the lanes, with whole groups of columns and without, and by a convolution.
LONG_LENGTHS = [32768, 3**9, 2 * 3**9, 4099, 2 * 4099]


def draw(dtype, *shape, seed=0):
    real = normal(*shape, seed=seed).astype(np.float64)
    is_complex = np.issubdtype(dtype, np.complexfloating)
    return (real + 1j * normal(*shape, seed=seed + 1) if is_complex else real).astype(dtype)


def second(tensor, value):
    return Tensor(f"{tensor.name}:1", value)


def check_processors(workspace, graph, outputs):
    """The runtime picks its vectors when it runs, which must not show in the bits."""
    widest = workspace.run(graph, outputs)
    for level in ("x86-64-v2", "x86-64-v3"):
        workspace.environment["SLUICE_CPU"] = level
        for result, expected in zip(workspace.run(graph, outputs), widest, strict=True):
            assert result.tobytes() == expected.tobytes()


def add_transforms(graph, rows, length, real, dynamic=()):
    complex_ = np.result_type(real, np.complex64)
    signal = graph.input(draw(real, rows, length), dynamic)
    whole = graph.input(draw(complex_, rows, length), dynamic)
    half = graph.input(draw(complex_, rows, length // 2 + 1), dynamic)
    types = {"Treal": real, "Tcomplex": complex_}
    return [
        graph.op("FFT", [whole], np.fft.fft(whole.value).astype(complex_), Tcomplex=complex_),
        graph.op("IFFT", [whole], np.fft.ifft(whole.value).astype(complex_), Tcomplex=complex_),
        graph.op("RFFT", [signal, [length]], np.fft.rfft(signal.value).astype(complex_), **types),
        graph.op("IRFFT", [half, [length]], np.fft.irfft(half.value, length).astype(real), **types),
    ]


@pytest.mark.parametrize(("real", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("lengths", [SHORT_LENGTHS, LONG_LENGTHS], ids=["short", "long"])
def test_transforms_of_any_length(workspace, real, tolerance, lengths):
    graph = Graph()
    outputs = []
    for length in lengths:
        outputs += add_transforms(graph, 2 if length > 1024 else 1 + length % 19, length, real, dynamic=(0,))
    workspace.check(graph, outputs, tolerance=tolerance)
    workspace.check_threads(graph, outputs)
    check_processors(workspace, graph, outputs)


def test_a_row_is_transformed_whatever_its_neighbours_hold(workspace):
    graph = Graph()
    rows = draw(np.float32, 11, 60)
    rows[3] = np.nan
    rows[9] = rows[0]
    outputs = [graph.op("RFFT", [graph.input(rows), [60]], Treal=np.float32, Tcomplex=np.complex64)]
    workspace.compile(graph, outputs)
    [spectra] = workspace.run(graph, outputs)
    assert np.isnan(spectra).any(axis=1).nonzero()[0].tolist() == [3]
    np.testing.assert_array_equal(spectra[9], spectra[0])


@pytest.mark.parametrize("length", [6, 7])
def test_the_gradient_of_a_filter_in_the_frequency_domain(workspace, length):
    graph = Graph(np.float64)
    types = {"Treal": np.float64, "Tcomplex": np.complex128}
    response, weights = draw(np.complex128, length // 2 + 1), draw(np.float64, length, seed=2)
    x = graph.input(draw(np.float64, length, seed=3), name="x")
    spectrum = graph.op("RFFT", [x, [length]], response, **types)
    for op in ("IFFT", "Conj", "FFT"):
        spectrum = graph.op(op, [spectrum], response, **({} if op == "Conj" else {"Tcomplex": np.complex128}))
    filtered = graph.op("IRFFT", [graph.op("Mul", [spectrum, response], response), [length]], **types)
    loss = graph.op("Sum", [graph.op("Mul", [filtered, weights]), 0], name="loss")
    workspace.compile(graph, [loss], "--grad=loss,x")
    workspace.execute("./model", *workspace.save_inputs({"x": x.value}), "--output=grad/x=slopes.npy")

    # All of it is linear, so the slopes are the losses of unit signals.
    spectra = np.fft.fft(np.fft.ifft(np.fft.rfft(np.eye(length))).conj())
    expected = np.fft.irfft(spectra * response, length) @ weights
    np.testing.assert_allclose(np.load(workspace.folder / "slopes.npy"), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(("batch", "side"), [(40, 9), (3, 70), (1, 301)])
def test_triangular_factors_and_solutions(workspace, dtype, batch, side):
    graph = Graph()
    square = graph.input(draw(dtype, batch, side, side))
    positive = square.value @ square.value.conj().swapaxes(1, 2) + side * np.eye(side)
    lower = np.linalg.cholesky(positive)
    # Only one triangle may be read.
    hidden = np.triu(np.full((side, side), np.nan), 1)
    outputs = [graph.op("Cholesky", [graph.input(positive + hidden)], lower)]
    triangle = graph.input(lower + hidden)
    for columns in (1, 45):
        b = graph.input(draw(dtype, batch, side, columns, seed=2))
        outputs += [
            graph.op("MatrixSolve", [square, b], np.linalg.solve(square.value, b.value)),
            graph.op("MatrixTriangularSolve", [triangle, b], np.linalg.solve(lower, b.value)),
        ]
    outputs.append(graph.op("LogMatrixDeterminant", [square], np.linalg.slogdet(square.value)[0]))
    workspace.check(graph, outputs, "--cpu=x86-64", tolerance=1e-10)
    workspace.check_threads(graph, outputs)
    check_processors(workspace, graph, outputs)


def test_a_large_matrix_that_is_not_positive_definite_gives_nans(workspace):
    graph = Graph()
    matrix = np.eye(100)
    matrix[70, 70] = -1
    workspace.check(
        graph, [graph.op("Cholesky", [graph.input(matrix)], np.tril(np.full((100, 100), np.nan)))]
    )


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("is_full", [False, True])
def test_qr_in_blocks(workspace, dtype, is_full):
    graph = Graph()
    outputs = []
    for rows, columns in [(150, 130), (40, 230), (120, 5), (33, 33), (3, 50)]:
        a = graph.input(draw(dtype, 2, rows, columns))
        q, r = np.linalg.qr(a.value, "complete" if is_full else "reduced")
        outputs.append(graph.op("Qr", [a], q, full_matrices=is_full))
        outputs.append(second(outputs[-1], r))
    workspace.check(graph, outputs, tolerance=1e-11)
    workspace.check_threads(graph, outputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64])
def test_top_k_by_selecting_and_by_sorting(workspace, dtype):
    graph = Graph()
    values = np.round(normal(6, 5003) * 300)
    values[1].sort()
    values[2] = 7
    if np.issubdtype(dtype, np.floating):
        values[3, ::97] = np.nan
        values[4] = np.where(values[4] > 0, -0.0, np.where(values[4] < -300, -np.inf, 0))
    x = graph.input((np.abs(values) if dtype == np.uint64 else values).astype(dtype))
    # A NaN counts as the largest, and of equal values the earlier comes first.
    order = np.argsort(-np.nan_to_num(x.value.astype(np.float64), nan=1e9), axis=1, kind="stable")
    outputs = []
    for k in (1, 17, 500, 700, 5003):
        best = graph.op("TopKV2", [x, k], np.take_along_axis(x.value, order[:, :k], 1))
        outputs += [best, second(best, order[:, :k].astype(np.int32))]
    workspace.check(graph, outputs, tolerance=0)
    workspace.check_threads(graph, outputs)
    check_processors(workspace, graph, outputs)


def test_complex_products_use_tiles(workspace):
    graph = Graph()
    outputs = [multiply(graph, graph.input(draw(np.complex128, 20, 30)), draw(np.complex128, 30, 17))]
    assert "matmul" in workspace.list_kernels(graph, outputs)
    workspace.check(graph, outputs, tolerance=1e-13)
