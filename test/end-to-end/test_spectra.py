"""Singular values and eigenvalues, checked by what defines them, since a vector's sign is free."""

import numpy as np
import pytest

from graphs import Graph


def make_matrices(rows, columns, dtype):
    """A random one, and those on which an iteration is most likely to stall."""
    generator = np.random.default_rng(0)
    random = generator.normal(size=(rows, columns)).astype(dtype)
    if random.dtype.kind == "c":
        random += 1j * generator.normal(size=(rows, columns))
    graded = random * np.logspace(0, -30, columns)
    of_rank_one = random[:, :1] @ random[:1]
    with_gaps = random * (np.arange(columns) % 3 > 0)
    shift = np.eye(rows, columns, 1)
    return np.stack(
        [random, graded, of_rank_one, with_gaps, shift, shift * 0, np.eye(rows, columns), random * 1e250]
    )


def adjoint(a):
    return a.conj().swapaxes(1, 2)


def assert_orthonormal(columns):
    products = adjoint(columns) @ columns
    np.testing.assert_allclose(
        products, np.broadcast_to(np.eye(columns.shape[2]), products.shape), atol=1e-13
    )


def run(workspace, graph, names):
    workspace.compile(graph, [], *(f"--fetch={name}" for name in names))
    inputs = {tensor.name: tensor.value for tensor in graph.inputs}
    results = workspace.call(["./model", "--threads=1"], inputs, names)
    for threaded, alone in zip(
        workspace.call(["./model", "--threads=3"], inputs, names), results, strict=True
    ):
        assert threaded.tobytes() == alone.tobytes()
    return results


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("is_full", [False, True])
def test_singular_values(workspace, dtype, is_full):
    for rows, columns in [(1, 1), (2, 2), (5, 3), (37, 70), (150, 150)]:
        graph = Graph(dtype)
        a = graph.input(make_matrices(rows, columns, dtype), [1, 2] if is_full else [], name="a")
        graph.op("Svd", [a], name="svd", full_matrices=is_full)
        graph.op("Svd", [a], name="alone", compute_uv=False)
        values, left, right, alone = run(workspace, graph, ["svd:0", "svd:1", "svd:2", "alone"])
        scale = np.abs(a.value).max((1, 2), keepdims=True).clip(1)
        expected = np.linalg.svd(a.value / scale, compute_uv=False)
        for found in (values, alone):
            np.testing.assert_allclose(found / scale[:, 0], expected, atol=1e-12)
        assert_orthonormal(left)
        assert_orthonormal(right)
        count = min(rows, columns)
        product = left[..., :count] * values[:, None] @ adjoint(right[..., :count])
        np.testing.assert_allclose(product / scale, a.value / scale, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_eigenvalues(workspace, dtype):
    for size in [1, 2, 7, 150]:
        matrices = make_matrices(size, size, dtype)
        graph = Graph(dtype)
        a = graph.input(matrices + adjoint(matrices), name="a")
        graph.op("SelfAdjointEigV2", [a], name="eig")
        graph.op("SelfAdjointEigV2", [a], name="alone", compute_v=False)
        values, vectors, alone = run(workspace, graph, ["eig:0", "eig:1", "alone"])
        scale = np.abs(a.value).max((1, 2), keepdims=True).clip(1)
        for found in (values, alone):
            np.testing.assert_allclose(found / scale[:, 0], np.linalg.eigvalsh(a.value / scale), atol=1e-12)
        assert_orthonormal(vectors)
        np.testing.assert_allclose(a.value / scale @ vectors, vectors * values[:, None] / scale, atol=1e-12)


def test_a_matrix_that_is_not_finite_spoils_only_its_own_results(workspace):
    matrices = np.stack([np.eye(3) + 1] * 3)
    matrices[0, 2, 0] = np.nan
    matrices[1, 1, 1] = np.inf
    graph = Graph(np.float64)
    a = graph.input(matrices, name="a")
    graph.op("Svd", [a], name="svd")
    graph.op("SelfAdjointEigV2", [a], name="eig")
    for values in run(workspace, graph, ["svd", "eig"]):
        assert np.isnan(values[:2]).all()
        np.testing.assert_allclose(np.sort(values[2]), [1, 1, 4])
