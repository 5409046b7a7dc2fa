"""Segments, searching and counting."""

import numpy as np

from differential import dtypes
from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_indices, index_dtype, spoil

SPARSE_SEGMENTS = ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")


def draw_segment_ids(g: Graph, count: int, segments: int) -> Array:
    """They ascend, or rarely do not."""
    ids = np.sort(g.array("int32", [count], 0, segments - 1))
    return ids[::-1] if g.invalid() else ids


@generator("SegmentMax", "SegmentMean", "SegmentMin", "SegmentProd", "SegmentSum", weight=2)
def segment(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 3)
    g.widen_reference()
    ids = draw_segment_ids(g, spoil(g, shape[:1])[0], g.size(empty=False))
    # Small numbers, so that the sum of a mean does not wrap.
    return g.op(op, g.tensor(dtype, shape, -1.5, 1.5), g.operand(ids, index_dtype(g)))


@generator("SegmentMaxV2", "SegmentMinV2", "SegmentProdV2", "SegmentSumV2")
def counted_segment(g: Graph, op: str) -> Fetches:
    """TensorFlow has these only in XLA, where they are the unsorted ops with a hint."""
    unsorted = "Unsorted" + op.removesuffix("V2")
    shape, count = g.shape(1, 3), g.size(empty=False)
    data = g.tensor(g.dtype(unsorted, among=("float32", "float64", *dtypes.INTEGERS)), shape, -1.5, 1.5)
    ids = g.operand(np.sort(g.array("int32", shape[:1], 0, count - 1)), index_dtype(g))
    inputs = data, ids, g.parameter(count, index_dtype(g))
    g.expect(g.evaluate(g.op(unsorted, *inputs)))
    return g.op(op, *inputs)


@generator(*SPARSE_SEGMENTS, *(op + "WithNumSegments" for op in SPARSE_SEGMENTS))
def sparse_segment(g: Graph, op: str) -> Fetches:
    shape, count, segments = g.shape(1, 3, empty=False), g.size(), g.size(empty=False)
    g.widen_reference()
    inputs = [
        g.tensor(g.dtype(op), shape),
        g.operand(draw_indices(g, [count], shape[0]), index_dtype(g)),
        g.operand(draw_segment_ids(g, count, segments), index_dtype(g)),
    ]
    if op.endswith("WithNumSegments"):
        inputs.append(g.parameter(segments - g.invalid(), "int32"))
    return g.op(op, *inputs)


@generator(*(f"{op}Grad{version}" for op in SPARSE_SEGMENTS for version in ("", "V2")))
def sparse_segment_gradient(g: Graph, op: str) -> Fetches:
    # Without indices, TensorFlow leaves the result as it finds it.
    shape, count, rows = g.shape(1, 3, empty=False), g.size(empty=False), g.size(empty=False)
    g.widen_reference()
    indices = g.operand(draw_indices(g, [count], rows), index_dtype(g))
    ids = g.operand(np.sort(g.array("int32", [count], 0, shape[0] - 1)), index_dtype(g))
    return g.op(op, g.tensor(g.dtype(op), shape), indices, ids, g.parameter(rows))


@generator("LowerBound", "UpperBound", weight=2)
def bound(g: Graph, op: str) -> Fetches:
    dtype, rows = g.dtype(op), g.size()
    known = np.sort(g.array(dtype, (rows, g.size()), special=True))
    values = g.tensor(dtype, (rows + g.invalid(), g.size()), special=True)
    return g.op(op, g.operand(known, dtype), values, out_type=index_dtype(g))


@generator("Bucketize", weight=2)
def bucketize(g: Graph, op: str) -> Fetches:
    boundaries = np.sort(g.array("int32", [g.choice([3, 0, 1, 16, 17, 40])], -8, 8) / 2)
    return g.op(op, g.tensor(g.dtype(op), g.shape(), special=True), boundaries=boundaries.tolist())


def draw_weights(g: Graph, op: str, values: Tensor) -> Tensor:
    return g.tensor(g.dtype(op), values.shape if g.chance() else [0])


@generator("Bincount", "DenseBincount", weight=2)
def bincount(g: Graph, op: str) -> Fetches:
    is_first = op == "Bincount"
    dtype = "int32" if is_first else index_dtype(g)
    values = g.tensor(dtype, g.shape(1, 3 if is_first else 2), -g.invalid(), 8)
    attributes = {} if is_first else {"binary_output": g.chance()}
    return g.op(op, values, g.parameter(g.size(), dtype), draw_weights(g, op, values), **attributes)


@generator("RaggedBincount", "SparseBincount")
def bincount_in_rows(g: Graph, op: str) -> Fetches:
    dtype, lengths = index_dtype(g), g.array("int64", [g.size(empty=False)], 0, 4)
    values = g.tensor(dtype, [lengths.sum()], 0, 8)
    rest = g.parameter(g.size(), dtype), draw_weights(g, op, values)
    if op == "RaggedBincount":
        return g.op(op, g.operand([0, *lengths.cumsum()], "int64"), values, *rest, binary_output=g.chance())
    indices, shape = np.argwhere(np.arange(4) < lengths[:, None]), [len(lengths), 4]
    if g.chance(0.3):
        indices, shape = np.arange(len(indices))[:, None], [len(indices)]
    return g.op(op, g.operand(indices), values, g.parameter(shape, "int64"), *rest, binary_output=g.chance())


@generator("HistogramFixedWidth")
def histogram(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op, among=("float32", "float64", *dtypes.INTEGERS))
    limits = g.operand([g.integer(0, 1), g.integer(1, 5)], dtype)
    return g.op(op, g.tensor(dtype, g.shape(), -2, 6), limits, g.parameter(g.size()), dtype=index_dtype(g))


@generator("NthElement")
def nth_element(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3)
    n = g.parameter(draw_indices(g, (), shape[-1]))
    return g.op(op, g.tensor(g.dtype(op), shape), n, reverse=g.chance())


@generator("UniqueV2", "UniqueWithCountsV2")
def unique_slices(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 3, empty=False)
    axes = [] if len(shape) == 1 and g.chance() else [g.axis(len(shape))]
    x = g.operand(g.rng.choice(g.array(dtype, [2]), shape), dtype)
    return g.op(op, x, g.constant(axes, index_dtype(g)), out_idx=index_dtype(g))


@generator("UnravelIndex")
def unravel_index(g: Graph, op: str) -> Fetches:
    dtype, sizes = index_dtype(g), g.shape(1, 4)
    # TensorFlow does not check for a negative index.
    indices = np.abs(draw_indices(g, g.shape(0, 1), int(np.prod(sizes))))
    return g.op(op, g.operand(indices, dtype), g.operand(sizes, dtype))
