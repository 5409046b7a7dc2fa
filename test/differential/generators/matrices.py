"""Complex numbers, Fourier transforms, linear algebra and diagonals."""

from collections.abc import Sequence

import numpy as np

from differential.dtypes import COMPLEX, Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

# TensorFlow factorizes float16 in float16, which leaves little to compare.
FACTORIZED = ("float32", "float64", *COMPLEX)
PARTS = {"complex64": "float32", "complex128": "float64"}


@generator("Angle", "ComplexAbs", "Conj", "Imag", "Real")
def part(g: Graph, op: str) -> Fetches:
    dtype = g.choice(COMPLEX)
    return g.op(op, g.tensor(dtype, g.shape()), **({} if op == "Conj" else {"Tout": PARTS[dtype]}))


@generator("Complex")
def from_parts(g: Graph, op: str) -> Fetches:
    dtype, shape = g.choice(COMPLEX), g.shape()
    parts = [g.tensor(PARTS[dtype], sizes, special=True) for sizes in [shape, g.broadcastable(shape)]]
    return g.op(op, *parts, Tout=dtype)


def count_axes(op: str) -> int:
    return int(op[-2]) if op.endswith("D") else 1


@generator("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")
def complex_transform(g: Graph, op: str) -> Fetches:
    shape = g.shape(count_axes(op), 4) if count_axes(op) > 1 else (g.size(), g.integer(1, 300))
    return g.op(op, g.tensor(g.choice(COMPLEX), shape))


@generator("RFFT", "RFFT2D", "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D")
def real_transform(g: Graph, op: str) -> Fetches:
    dtype = g.choice(COMPLEX)
    lengths = [g.integer(1, 40 if count_axes(op) == 1 else 9) for _ in range(count_axes(op))]
    needed = [*lengths[:-1], lengths[-1] // 2 + 1] if op.startswith("I") else lengths
    # TensorFlow's inverses misplace the elements of an input that they have to cut.
    extra = 0 if op.startswith("I") else 2
    shape = (*g.shape(0, 1), *(size + g.integer(0, extra) for size in needed))
    x = g.tensor(dtype if op.startswith("I") else PARTS[dtype], shape)
    return g.op(op, x, g.parameter(lengths, "int32"), Treal=PARTS[dtype], Tcomplex=dtype)


def get_adjoint(matrices: Array) -> Array:
    return np.conj(np.swapaxes(matrices, -1, -2))


def make_regular(g: Graph, dtype: str, batch: Sequence[int], rows: int, columns: int) -> Array:
    """Well conditioned, as are its triangles."""
    noise = g.array(dtype, (*batch, rows, columns), -1, 1) / max(rows, columns, 1)
    return np.asarray(noise + 2 * np.eye(rows, columns), dtype)


def make_shuffled(g: Graph, dtype: str, batch: Sequence[int], size: int) -> Tensor:
    """One that needs pivoting."""
    matrices = make_regular(g, dtype, batch, size, size)[..., g.rng.permutation(size), :]
    return g.operand(matrices * (0 if g.invalid() else 1), dtype)


@generator("Cholesky")
def cholesky(g: Graph, op: str) -> Fetches:
    dtype, size = g.choice(FACTORIZED), g.size()
    root = make_regular(g, dtype, g.shape(0, 2), size, size)
    # The NaN that marks a failure is 0 in TensorFlow's complex kernels, for want of a definition.
    sign = -1 if dtype not in COMPLEX and g.invalid() else 1
    return g.op(op, g.operand(sign * root @ get_adjoint(root), dtype))


@generator("LogMatrixDeterminant", "Lu", "MatrixDeterminant", "MatrixInverse")
def square(g: Graph, op: str) -> Fetches:
    a = make_shuffled(g, g.choice(FACTORIZED), g.shape(0, 2), g.integer(1, 12))
    return g.op(op, a, **({"adjoint": g.chance()} if op == "MatrixInverse" else {}))


@generator("MatrixSolve")
def solve(g: Graph, op: str) -> Fetches:
    dtype, batch, size = g.choice(FACTORIZED), g.shape(0, 2), g.size()
    b = g.tensor(dtype, (*batch, size + g.invalid(), g.size(empty=False)))
    return g.op(op, make_shuffled(g, dtype, batch, size), b, adjoint=g.chance())


@generator("MatrixTriangularSolve")
def triangular_solve(g: Graph, op: str) -> Fetches:
    dtype, batch, size = g.choice(FACTORIZED), g.shape(0, 2), g.size()
    a = g.operand(make_regular(g, dtype, g.broadcastable(batch), size, size), dtype)
    b = g.tensor(dtype, (*batch, size + g.invalid(), g.size()))
    return g.op(op, a, b, lower=g.chance(), adjoint=g.chance())


@generator("MatrixSolveLs")
def least_squares(g: Graph, op: str) -> Fetches:
    dtype, batch, rows = g.choice(FACTORIZED), g.shape(0, 1), g.size(empty=False)
    a = g.operand(make_regular(g, dtype, batch, rows, g.size(empty=False)), dtype)
    b = g.tensor(dtype, (*batch, rows, g.size()))
    return g.op(op, a, b, g.parameter(g.choice([0.0, 0.5]), "float64"), fast=g.chance())


def make_any(g: Graph) -> Tensor:
    shape = (*g.shape(0, 1), g.integer(1, 9), g.integer(1, 9))
    dtype = g.choice(FACTORIZED)
    values = g.array(dtype, shape)
    values[..., 0] *= not g.chance(0.2)
    return g.operand(values, dtype)


def multiply_out(g: Graph, left: Tensor, values: Tensor, right: Tensor) -> Fetches:
    return g.op("BatchMatMulV2", g.op("Mul", left, g.op("ExpandDims", values, -2)), right, adj_y=True)


def get_gram(g: Graph, vectors: Tensor) -> Fetches:
    return g.op("BatchMatMulV2", vectors, vectors, adj_x=True)


@generator("Qr")
def qr(g: Graph, op: str) -> Fetches:
    dtype = g.choice(FACTORIZED)
    a = make_regular(g, dtype, g.shape(0, 1), g.size(empty=False), g.size(empty=False))
    return g.op(op, g.operand(a, dtype), full_matrices=g.chance())


@generator("Svd")
def svd(g: Graph, op: str) -> Fetches:
    is_full = g.chance()
    values, left, right = g.op(op, make_any(g), full_matrices=is_full)
    return [
        values,
        get_gram(g, left),
        get_gram(g, right),
        *([] if is_full else [multiply_out(g, left, values, right)]),
    ]


@generator("SelfAdjointEigV2")
def eigenvalues(g: Graph, op: str) -> Fetches:
    dtype, size = g.choice(FACTORIZED), g.integer(1, 9)
    a = g.array(dtype, (*g.shape(0, 1), size, size))
    values, vectors = g.op(op, g.operand(np.tril(a + get_adjoint(a)), dtype))
    return [values, get_gram(g, vectors), multiply_out(g, vectors, values, vectors)]


@generator("SelfAdjointEig")
def packed_eigenvalues(g: Graph, op: str) -> Fetches:
    """The first row holds the values, and the others the vectors."""
    dtype, size = g.dtype(op), g.integer(1, 9)
    a = g.array(dtype, (*g.shape(0, 1), size, size))
    packed = g.op(op, g.operand(a + get_adjoint(a), dtype))
    first, vectors = g.op("SplitV", packed, [1, size], -2, num_split=2)
    values = g.op("Squeeze", first, squeeze_dims=[-2])
    g.tolerate(10)
    return [values, get_gram(g, vectors), multiply_out(g, vectors, values, vectors)]


@generator("Cross")
def cross(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), (*g.shape(0, 2), 3 + g.invalid())
    return g.op(op, g.tensor(dtype, shape), g.tensor(dtype, shape))


@generator(
    *(f"Matrix{kind}{version}" for kind in ["Diag", "DiagPart", "SetDiag"] for version in ["", "V2", "V3"])
)
def diagonals(g: Graph, op: str) -> Fetches:
    dtype, batch = g.dtype(op), g.shape(0, 2)
    rows, columns = g.size(empty=False), g.size(empty=False)
    is_first = "V" not in op
    lowest, highest = (0, 0) if is_first else sorted(g.integer(1 - rows, columns - 1) for _ in range(2))
    longest = min(rows + min(highest, 0), columns - max(lowest, 0))
    packed = (*batch, *([highest - lowest + 1] if highest > lowest else []), longest)
    band = [] if is_first else [g.constant(lowest if lowest == highest else [lowest, highest], "int32")]
    padding = [] if is_first else [g.tensor(dtype, ())]
    alignments = ["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"]
    attributes = {"align": g.choice(alignments)} if op.endswith("V3") else {}
    if "Part" in op:
        return g.op(op, g.tensor(dtype, (*batch, rows, columns)), *band, *padding, **attributes)
    # TensorFlow's shape inference refuses a band whose sizes it does not know.
    band_values = g.input(g.array(dtype, packed), dtype, static=True)
    if "Set" in op:
        matrices = g.input(g.array(dtype, (*batch, rows, columns)), dtype, static=True)
        return g.op(op, matrices, band_values, *band, **attributes)
    sizes = [] if is_first else [g.parameter(g.choice([size, -1]), "int32") for size in [rows, columns]]
    return g.op(op, band_values, *band, *sizes, *padding, **attributes)
