"""The special functions that the runtime computes, and the functions of matrices."""

import numpy as np

from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph

WIDE = ("float32", "float64")
BESSEL = [f"Bessel{kind}{order}" for kind in "IJKY" for order in "01"]


@generator(
    *BESSEL,
    "BesselI0e",
    "BesselI1e",
    "BesselK0e",
    "BesselK1e",
    "Dawsn",
    "Expint",
    "FresnelCos",
    "FresnelSin",
    "Spence",
)
def of_one_number(g: Graph, op: str) -> Fetches:
    # In float32, TensorFlow's phases are inexact far from 0.
    g.tolerate(10)
    is_positive = op.startswith(("BesselK", "BesselY", "Expint", "Spence")) or op == "BesselJ1"
    highest = g.choice([2, 9, 60])
    return g.op(op, g.tensor(g.dtype(op, among=WIDE), g.shape(), 0.01 if is_positive else -highest, highest))


@generator("Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad", weight=2)
def incomplete_gamma(g: Graph, op: str) -> Fetches:
    g.tolerate(10)
    dtype, shape, highest = g.dtype(op, among=WIDE), g.shape(), g.choice([3, 20])
    return g.op(
        op, g.tensor(dtype, g.broadcastable(shape), 0.1, highest), g.tensor(dtype, shape, 0.01, highest)
    )


@generator("Betainc")
def incomplete_beta(g: Graph, op: str) -> Fetches:
    g.tolerate(10)
    dtype, shape, highest = g.dtype(op), g.shape(), g.choice([3, 20])
    a, b = (g.tensor(dtype, g.choice([shape, ()]), 0.1, highest) for _ in range(2))
    return g.op(op, a, b, g.tensor(dtype, shape, 0, 1))


@generator("CumulativeLogsumexp")
def running_logsumexp(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.dtype(op, among=WIDE), g.shape(1, 3), -50, 50)
    return g.op(op, x, g.parameter(g.axis(len(x.shape))), exclusive=g.chance(), reverse=g.chance())


@generator("IsotonicRegression")
def isotonic(g: Graph, op: str) -> Fetches:
    dtype = g.choice([*WIDE, "int16"])
    return g.op(
        op, g.tensor(dtype, g.shape(2, empty=False)), output_dtype=dtype if dtype in WIDE else "float32"
    )


def draw_squares(g: Graph, dtype: str) -> Array:
    size = g.integer(1, 9)
    return g.array(dtype, (*g.shape(0, 1), size, size), -1, 1)


@generator("Eig")
def eigenvectors(g: Graph, op: str) -> Fetches:
    g.tolerate(20)
    dtype = g.dtype(op)
    complex_dtype = "complex64" if dtype in ("float32", "complex64") else "complex128"
    a = g.operand(draw_squares(g, dtype), dtype)
    values, vectors = g.op(op, a, Tout=complex_dtype)
    scaled = g.op("Mul", vectors, g.op("ExpandDims", values, -2))
    rebuilt = g.op("BatchMatMulV2", scaled, g.op("MatrixInverse", vectors))
    real = "float32" if complex_dtype == "complex64" else "float64"
    magnitudes = g.op("ComplexAbs", vectors, Tout=real)
    # TensorFlow leaves the values of a real matrix in no order.
    spectrum = g.op("TopKV2", g.op("ComplexAbs", values, Tout=real), a.shape[-1])[0]
    return rebuilt, spectrum, g.op("Sum", g.op("Square", magnitudes), -2)


@generator("MatrixLogarithm", "MatrixSquareRoot")
def matrix_function(g: Graph, op: str) -> Fetches:
    g.tolerate(10)
    dtype = g.dtype(op)
    a = draw_squares(g, dtype)
    return g.op(op, g.operand(a + np.eye(a.shape[-1]) * a.shape[-1] * g.choice([1.5, 100]), dtype))


@generator("TridiagonalMatMul", "TridiagonalSolve")
def tridiagonal(g: Graph, op: str) -> Fetches:
    g.tolerate(20)
    dtype, batch, size = g.dtype(op), g.shape(0, 2), g.integer(1, 9)
    right = g.tensor(dtype, (*batch, size + g.invalid(), g.size(empty=False)))
    if op == "TridiagonalMatMul":
        return g.op(op, *(g.tensor(dtype, (*batch, 1, size)) for _ in range(3)), right)
    diagonals = g.array(dtype, (*batch, 3, size), 0.5, 1) * np.c_[g.choice([[1, 9, 1], [9, 1, -9]])]
    return g.op(op, g.operand(diagonals, dtype), right)


@generator("BandedTriangularSolve")
def banded(g: Graph, op: str) -> Fetches:
    g.tolerate(20)
    dtype, batch, size, lower = g.dtype(op), g.shape(0, 2, empty=False), g.integer(1, 9), g.chance()
    bands = g.array(dtype, (*batch, g.integer(1, size), size), -1, 1)
    bands[..., 0 if lower else -1, :] += 4
    right = g.tensor(dtype, (*batch, size, g.size(empty=False)))
    return g.op(op, g.operand(bands, dtype), right, lower=lower, adjoint=g.chance())


@generator("XlaSelfAdjointEig", "XlaSvd")
def xla_spectrum(g: Graph, op: str) -> Fetches:
    a = draw_squares(g, "float32")
    settings = {"max_iter": 100, "epsilon": 1e-6}
    if op == "XlaSvd":
        g.expect([np.linalg.svd(a, compute_uv=False)])
        return g.op(op, g.operand(a), precision_config="", **settings)[0]
    lower = g.chance()
    g.expect([np.linalg.eigvalsh(a, "L" if lower else "U")])
    return g.op(op, g.operand(a), lower=lower, **settings)[0]
