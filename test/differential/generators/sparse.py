"""Sparse and ragged tensors, and sets."""

import itertools
from typing import Any

import numpy as np

from differential import dtypes
from differential.draws import Shape
from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_axes, draw_indices, index_dtype, replace, spoil


def draw_places(g: Graph, shape: Shape, is_ordered: bool = True) -> Array:
    places = np.argwhere(g.rng.random(shape) < g.choice([0.4, 0.1, 0.4, 1, 0]))
    return places if is_ordered else g.rng.permutation(places)


def draw_sparse(g: Graph, dtype: str, shape: Shape, is_ordered: bool = True) -> list[Tensor]:
    """The indices, the values and the shape. The length of the shape is static."""
    places = draw_places(g, shape, is_ordered)
    return [g.operand(places, "int64"), g.tensor(dtype, [len(places)]), g.parameter(shape, "int64")]


@generator("SparseReorder")
def reorder(g: Graph, op: str) -> Fetches:
    indices, values, shape = draw_sparse(g, g.dtype(op), g.shape(1, 3), g.chance())
    return g.op(op, indices, values, g.operand(shape.value))


@generator("SparseReshape", weight=2)
def reshape(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4)
    sizes = [shape[axis] for axis in g.permutation(len(shape))]
    cut = g.integer(0, len(sizes))
    sizes = list(spoil(g, [int(np.prod(sizes[:cut])), *sizes[cut:]]))
    if g.chance():
        sizes[g.axis(len(sizes))] = -1
    places = g.operand(draw_places(g, shape, g.chance()))
    return g.op(op, places, g.operand(shape, "int64"), g.operand(sizes, "int64"))


@generator("SparseFillEmptyRows", "RaggedFillEmptyRows", weight=2)
def fill_empty_rows(g: Graph, op: str) -> Fetches:
    # Without rows, TensorFlow's ragged op gives its row ids as a matrix.
    dtype, shape = g.dtype(op), g.shape(1, 3, empty="Sparse" in op)
    indices, values, _ = draw_sparse(g, dtype, shape, g.chance())
    shape = replace(shape, 0, shape[0] - (shape[0] > 1 and g.invalid()))
    if op == "RaggedFillEmptyRows":
        return g.op(
            op, g.operand(indices.value[:, 0]), values, g.parameter(shape[0], "int64"), g.tensor(dtype, ())
        )
    return g.op(op, indices, values, g.operand(shape, "int64"), g.tensor(dtype, ()))


@generator("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_gradient(g: Graph, op: str) -> Fetches:
    count = g.size()
    g.widen_reference()
    places = g.operand(g.rng.permutation(count)[: g.integer(0, count)], "int64")
    return g.op(op, places, g.tensor(g.dtype(op), [count]))


@generator("SparseConcat")
def concat(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 3)
    axis = g.axis(len(shape))
    parts = [
        draw_sparse(g, dtype, spoil(g, replace(shape, axis, g.size(large=False))))
        for _ in range(g.integer(2, 3))
    ]
    return g.op(op, *map(list, zip(*parts, strict=True)), concat_dim=axis)


@generator("SparseSlice", "SparseSliceGrad")
def cut(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3)
    x = draw_sparse(g, g.dtype(op), shape)
    starts, sizes = (g.operand([g.integer(0, size + 1) for size in shape], "int64") for _ in range(2))
    window = g.op("SparseSlice", *x, starts, sizes)
    return window if op == "SparseSlice" else g.op(op, window[1], x[0], starts, window[0])


@generator("SparseSplit")
def split(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3, empty=False)
    axis = g.axis(len(shape))
    count = g.integer(1, min(shape[axis], 4)) + g.invalid()
    return g.op(op, g.parameter(axis, "int64"), *draw_sparse(g, g.dtype(op), shape), num_split=count)


@generator("SparseTensorDenseMatMul", weight=2)
def dense_product(g: Graph, op: str) -> Fetches:
    dtype, flips_a, flips_b = g.dtype(op), g.chance(), g.chance()
    g.widen_reference()
    rows, depth, columns = g.size(), g.size(), g.size()
    indices, values, shape = draw_sparse(g, dtype, (depth, rows) if flips_a else (rows, depth), g.chance())
    b = g.tensor(dtype, spoil(g, (columns, depth) if flips_b else (depth, columns)))
    indices = g.operand(indices.value, index_dtype(g))
    return g.op(op, indices, values, shape, b, adjoint_a=flips_a, adjoint_b=flips_b)


@generator("SparseMatMul")
def hinted_product(g: Graph, op: str) -> Fetches:
    rows, depth, columns, flips_a, flips_b = g.size(), g.size(), g.size(), g.chance(), g.chance()
    g.widen_reference()
    a = g.tensor(g.dtype(op, "Ta"), (depth, rows) if flips_a else (rows, depth))
    b = g.tensor(g.dtype(op, "Tb"), (columns, depth) if flips_b else (depth, columns))
    return g.op(op, a, b, transpose_a=flips_a, transpose_b=flips_b, a_is_sparse=g.chance())


@generator("SparseDenseCwiseAdd", "SparseDenseCwiseDiv", "SparseDenseCwiseMul")
def with_dense(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 4, empty=False)
    return g.op(op, *draw_sparse(g, dtype, shape), g.tensor(dtype, spoil(g, g.broadcastable(shape)), 1, 4))


@generator("SparseAdd", "SparseAddGrad", "SparseSparseMaximum", "SparseSparseMinimum")
def with_sparse(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op.removesuffix("Grad")), g.shape(1, 3)
    a, b = draw_sparse(g, dtype, shape), draw_sparse(g, dtype, spoil(g, shape))
    if "Add" not in op:
        return g.op(op, *a, *b)
    real = {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)
    total = g.op("SparseAdd", *a, *b, g.operand(g.integer(0, 2), real))
    return total if op == "SparseAdd" else g.op(op, total[1], a[0], b[0], total[0])


@generator("SparseReduceMax", "SparseReduceMaxSparse", "SparseReduceSum", "SparseReduceSumSparse")
def reduce(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3, empty=False)
    g.widen_reference()
    x = draw_sparse(g, g.dtype(op), shape, g.chance())
    return g.op(op, *x, g.constant(draw_axes(g, len(shape)), "int32"), keep_dims=g.chance())


@generator("SparseSoftmax")
def softmax(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    return g.op(op, *draw_sparse(g, g.dtype(op), g.shape(2 - g.invalid(), 4), g.chance()))


@generator("SparseCross", "SparseCrossHashed", "SparseCrossV2", weight=2)
def cross(g: Graph, op: str) -> Fetches:
    rows, is_strong = g.size(large=False), g.chance()
    sparse = [
        draw_sparse(g, g.choice(["string", "int64"]), (rows, g.integer(1, 3))) for _ in range(g.integer(0, 2))
    ]
    # TensorFlow's strong hash takes a dense integer for an address.
    dense_types = ["string"] if is_strong and op == "SparseCrossHashed" else ["string", "int64"]
    dense = [
        g.tensor(g.choice(dense_types), (rows, g.integer(1, 2))) for _ in range(g.integer(not sparse, 2))
    ]
    inputs = [*([x[part] for x in sparse] for part in range(3)), dense]
    buckets = g.choice([0, 7, 1000])
    if op == "SparseCrossV2":
        return g.op(op, *inputs, g.tensor("string", ()))
    if op == "SparseCrossHashed":
        return g.op(
            op, *inputs, g.parameter(buckets, "int64"), g.parameter(is_strong), g.parameter([3, 5], "int64")
        )
    result = g.choice(["int64", "string"])
    internal = min(x.dtype for x in inputs[1] + dense)
    attributes = {
        "num_buckets": buckets,
        "hash_key": 0xDECAFCAFFE,
        "out_type": result,
        "internal_type": internal,
    }
    return g.op(op, *inputs, hashed_output=result == "int64", **attributes)


@generator("DenseToDenseSetOperation", "DenseToSparseSetOperation", "SparseToSparseSetOperation")
def set_operation(g: Graph, op: str) -> Fetches:
    dtype, groups = g.dtype(op), g.shape(1, 2, empty=False)
    inputs: list[Tensor] = []
    for kind in op.removesuffix("SetOperation").split("To"):
        shape = (*spoil(g, groups), g.size(large=False))
        inputs += (
            [g.tensor(dtype, shape)] if kind == "Dense" else draw_sparse(g, dtype, shape, not g.invalid())
        )
    return g.op(op, *inputs, set_operation=g.choice(["intersection", "union", "a-b", "b-a"]))


@generator("SetSize")
def set_size(g: Graph, op: str) -> Fetches:
    return g.op(op, *draw_sparse(g, g.dtype(op), g.shape(2, 3), not g.invalid()))


@generator("EditDistance")
def edit_distance(g: Graph, op: str) -> Fetches:
    dtype, groups = g.dtype(op), g.shape(1, 2, empty=False)
    guesses, truths = (draw_sparse(g, dtype, (*groups, g.size(empty=False))) for _ in range(2))
    return g.op(op, *guesses, *truths, normalize=g.chance())


def draw_ragged(g: Graph, dtype: str) -> tuple[list[Array], Tensor]:
    """The lengths of the rows on each level, and the values."""
    count = g.size(large=False)
    levels = []
    for _ in range(g.integer(1, 3)):
        levels.append(g.array("int64", [count], 0, 3))
        count = int(levels[-1].sum())
    return levels, g.tensor(dtype, (count, *(g.size(False, False) for _ in range(g.integer(0, 2)))))


def to_splits(g: Graph, levels: list[Array]) -> list[Tensor]:
    dtype = index_dtype(g)
    return [g.operand([0, *lengths.cumsum()], dtype) for lengths in levels]


@generator("RaggedTensorToTensor", weight=3)
def ragged_to_dense(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    levels, values = draw_ragged(g, dtype)
    kinds, partitions = ["ROW_SPLITS"] * len(levels), to_splits(g, levels)
    if g.chance():
        kinds = ["FIRST_DIM_SIZE", *["VALUE_ROWIDS"] * len(levels)]
        ids = [g.operand(np.repeat(np.arange(len(lengths)), lengths), "int64") for lengths in levels]
        partitions = [g.parameter(len(levels[0]), "int64"), *ids]
    inner = values.shape[1:]
    # TensorFlow's check of a default with fewer axes compares the wrong ones.
    default = g.tensor(dtype, [g.choice([size, 1]) for size in inner] if g.chance() else [])
    shape: Any = [g.integer(-1, 4) for _ in range(len(levels) + 1)] + [g.choice([-1, size]) for size in inner]
    shape = g.parameter(shape, index_dtype(g)) if g.chance() else g.constant(-1, index_dtype(g))
    return g.op(op, shape, values, default, partitions, row_partition_types=kinds)


@generator("RaggedTensorToSparse")
def ragged_to_sparse(g: Graph, op: str) -> Fetches:
    levels, values = draw_ragged(g, g.dtype(op))
    return g.op(op, to_splits(g, levels), values)


@generator("RaggedGather", weight=2)
def ragged_gather(g: Graph, op: str) -> Fetches:
    levels, values = draw_ragged(g, g.dtype(op, "Tvalues"))
    shape = tuple(g.size(large=False) for _ in range(g.integer(1, 2)))
    indices = g.operand(draw_indices(g, shape, len(levels[0])), index_dtype(g))
    return g.op(op, to_splits(g, levels), values, indices, OUTPUT_RAGGED_RANK=len(shape) + len(levels) - 1)


@generator("RaggedRange", weight=2)
def ragged_range(g: Graph, op: str) -> Fetches:
    dtype, rows = g.dtype(op, among=("int32", "int64", "float32", "float64")), g.size()
    steps = [
        1,
        2,
        -1,
        -3,
        *itertools.repeat(0, g.invalid()),
        *([0.5, -0.75] if dtype in dtypes.FLOATS else []),
    ]
    starts, limits = (g.tensor(dtype, g.choice([[rows], []]), -6, 6) for _ in range(2))
    deltas = g.operand(g.rng.choice(steps, g.choice([[rows], []])), dtype)
    return g.op(op, starts, limits, deltas, Tsplits=index_dtype(g))
