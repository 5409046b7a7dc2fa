"""Special functions, the rarer ways to rearrange a tensor, and axes that are known only at run time."""

import numpy as np

from differential.dtypes import FLOATS
from differential.generators import generator
from differential.graph import Fetches, Graph

WIDE = ("float32", "float64")


@generator("Digamma", "Lgamma")
def gamma(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    dtype = g.dtype(op)
    values = g.array(dtype, g.shape(), 0.1, g.choice([4, 200]))
    # Near the poles the argument's own rounding decides the result.
    return g.op(op, g.operand(-np.floor(values) - 0.25 if dtype in WIDE and g.chance() else values, dtype))


@generator("Erfinv", "Ndtri")
def quantile(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    values = g.array(dtype, (g.size(),), -0.99 if op == "Erfinv" else 0.001, 0.99)
    return g.op(op, g.operand(np.concatenate([values, [0, 0.5, 1, 2]]), dtype))


@generator("Polygamma", "Zeta")
def zeta(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    orders = g.array(dtype, g.broadcastable(shape), 0 if op == "Polygamma" else 1.1, 6)
    first = g.operand(np.floor(orders) if op == "Polygamma" else orders, dtype)
    # In float32, TensorFlow's sum over the negative terms stops too early, and is far off.
    lowest = g.choice([0.2, -40]) if dtype == "float64" else 0.2
    return g.op(op, first, g.tensor(dtype, shape, lowest, 20))


@generator("PopulationCount")
def population_count(g: Graph, op: str) -> Fetches:
    return g.op(op, g.tensor(g.dtype(op), g.shape(), -100, 100, special=True))


@generator("NextAfter")
def next_after(g: Graph, op: str) -> Fetches:
    g.tolerate(0)
    dtype, shape = g.dtype(op), g.shape()
    return g.op(op, g.tensor(dtype, shape), g.tensor(dtype, g.broadcastable(shape), special=True))


@generator("ApproximateEqual")
def approximate_equal(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    return g.op(op, g.tensor(dtype, shape), g.tensor(dtype, shape), tolerance=g.choice([1e-5, 2.0]))


@generator("AccumulateNV2", "ParallelConcat")
def accumulate(g: Graph, op: str) -> Fetches:
    shape, count = (1, *g.shape(0, 2, empty=False)), g.integer(1, 4)
    terms = [g.input(g.array("float32", shape), static=True) for _ in range(count)]
    return g.op(op, terms, shape=shape if op == "AccumulateNV2" else (count, *shape[1:]))


@generator("SparseMatMul")
def sparse_matmul(g: Graph, op: str) -> Fetches:
    rows, depth, columns = g.size(), g.size(), g.size()
    return g.op(
        op, g.tensor("float32", (depth, rows)), g.tensor("float32", (depth, columns)), transpose_a=True
    )


@generator("BatchNormWithGlobalNormalization")
def global_normalization(g: Graph, op: str) -> Fetches:
    shape, scales = g.shape(4), g.chance()
    x = g.tensor("float32", shape)
    mean, variance, beta, gamma = (g.tensor("float32", shape[3:], 0.1, 2) for _ in range(4))
    # TensorFlow no longer runs the op, so the reference is its successor.
    factors = gamma if scales else g.op("OnesLike", gamma)
    successor = g.op("FusedBatchNorm", x, factors, beta, mean, variance, epsilon=0.01, is_training=False)
    g.expect(g.evaluate(successor[0]))
    return g.op(op, x, mean, variance, beta, gamma, variance_epsilon=0.01, scale_after_normalization=scales)


@generator("Roll")
def roll(g: Graph, op: str) -> Fetches:
    x, count = g.tensor(g.dtype(op), g.shape(1, 4)), g.integer(1, 3)
    axes = [g.axis(len(x.shape)) for _ in range(count)]
    return g.op(op, x, g.parameter(g.array("int32", (count,), -9, 9)), g.parameter(axes, "int32"))


@generator("Reverse")
def reverse(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.dtype(op), g.shape(1, 4))
    return g.op(op, x, g.parameter(g.array("bool", (len(x.shape),))))


@generator("MirrorPadGrad")
def mirror_pad_gradient(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    shape, mode = g.shape(1, 3, empty=False), g.choice(["SYMMETRIC", "REFLECT"])
    margins = [[g.integer(0, min(size - (mode == "REFLECT"), 4)) for _ in range(2)] for size in shape]
    dy = g.tensor(g.dtype(op), [size + sum(pair) for size, pair in zip(shape, margins, strict=True)])
    return g.op(op, dy, g.parameter(margins, "int32"), mode=mode)


@generator("InplaceAdd", "InplaceSub", "InplaceUpdate")
def row_update(g: Graph, op: str) -> Fetches:
    g.widen_reference()
    dtype, shape, count = g.dtype(op, among=(*FLOATS, "int32", "int64")), g.shape(1, 3, empty=False), g.size()
    x = g.op("DeepCopy", g.input(g.array(dtype, shape), dtype))
    return g.op(op, x, g.tensor("int32", (count,), -9, 9), g.tensor(dtype, (count, *shape[1:])))


@generator("Empty")
def empty(g: Graph, op: str) -> Fetches:
    return g.op(op, g.parameter(list(g.shape()), "int32"), dtype=g.dtype(op, "dtype"), init=True)


@generator("DeepCopy", "GuaranteeConst")
def copy(g: Graph, op: str) -> Fetches:
    return g.op(op, g.tensor(g.choice(["float32", "int32", "bool"]), g.shape()))


@generator("DataFormatDimMap", "DataFormatVecPermute")
def data_format(g: Graph, op: str) -> Fetches:
    formats = g.choice([["NHWC", "NCHW", "HWNC"], ["NDHWC", "NCDHW"]])
    rank, dtype = len(formats[0]), g.dtype(op)
    x = g.tensor(dtype, g.shape(), -rank, rank - 1)
    if op == "DataFormatVecPermute":
        x = g.input(g.array(dtype, (rank - 2 * g.chance(), *g.choice([(), (2,)]))), dtype, static=True)
    return g.op(op, x, src_format=g.choice(formats), dst_format=g.choice(formats))


@generator("Max", "Mean", "ReverseV2", "Sum", "Transpose")
def run_time_axes(g: Graph, op: str) -> Fetches:
    x = g.tensor("float32", g.shape(1, 4))
    rank = len(x.shape)
    axes = g.permutation(rank)[: rank if op == "Transpose" else g.integer(0, rank)]
    listed = [axis + rank * g.invalid() - rank * (op != "Transpose" and g.chance(0.3)) for axis in axes]
    keeps = op not in ["ReverseV2", "Transpose"] and g.chance()
    return g.op(op, x, g.input(listed, "int32", static=not keeps), **({"keep_dims": True} if keeps else {}))


@generator("ArgMax", "ConcatV2", "Cumsum", "ExpandDims", "GatherV2", "Split")
def run_time_axis(g: Graph, op: str) -> Fetches:
    x = g.tensor("float32", [2 * g.integer(1, 3) for _ in range(g.integer(1, 3))])
    axis = g.input(len(x.shape) + 1 if g.invalid() else g.axis(len(x.shape)), "int32")
    if op == "Split":
        return g.op(op, axis, x, num_split=2)
    if op == "GatherV2":
        return g.op(op, x, g.tensor("int32", g.shape(0, 2), 0, 1), axis)
    return g.op(op, [x, x] if op == "ConcatV2" else x, axis)


@generator("StridedSlice", "StridedSliceGrad")
def run_time_strides(g: Graph, op: str) -> Fetches:
    x = g.tensor("float32", g.shape(1, 3))
    rank = len(x.shape)
    strides = [0 if g.invalid() else g.choice([1, -1, 2, -3]) for _ in range(rank)]
    bounds = [g.input(row, "int32", static=True) for row in [*g.array("int32", (2, rank), -6, 6), strides]]
    masks = {name: g.integer(0, 2**rank - 1) for name in ["begin_mask", "end_mask"]}
    part = g.op("StridedSlice", x, *bounds, **masks)
    return part if op == "StridedSlice" else g.op(op, g.op("Shape", x), *bounds, part, **masks)


@generator("MaxPoolV2")
def run_time_window(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.dtype(op, among=WIDE), (g.size(), g.integer(3, 9), g.integer(3, 9), g.size(empty=False)))
    window = [g.input([1, g.integer(1, 3), g.integer(1, 3), 1], "int32", static=True) for _ in range(2)]
    return g.op(op, x, *window, padding=g.choice(["VALID", "SAME"]))
