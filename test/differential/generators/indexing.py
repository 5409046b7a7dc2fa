"""Ops that pick, place and reorder elements by their data."""

import math

import numpy as np

from differential import dtypes
from differential.draws import Shape
from differential.generators import generator
from differential.generators.movement import draw_data
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_indices, index_dtype, spoil


def draw_coordinates(g: Graph, shape: Shape, dtype: str, gathers: bool = False) -> tuple[Tensor, Shape]:
    """Indices whose last axis addresses the first axes of `shape`, and the shape of what they address."""
    outer = g.shape(1, 2)
    depth = g.integer(0 if gathers else 1, len(shape))
    coordinates = np.zeros((*outer, depth), dtype)
    for axis in range(depth):
        coordinates[..., axis] = draw_indices(g, outer, shape[axis])
    indices = g.operand(coordinates)
    if gathers:  # The depth decides the rank of the result, so it must be static.
        indices = g.op("EnsureShape", indices, shape=[None] * len(outer) + [depth])
    return indices, outer + shape[depth:]


@generator("Gather", "GatherV2", weight=3)
def gather(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4, empty=False)
    x = g.tensor(g.dtype(op, "Tparams"), shape)
    axis = g.axis(len(shape)) if op == "GatherV2" else 0
    batch = g.integer(0, axis % len(shape)) if g.chance() else 0
    indices = g.operand(draw_indices(g, shape[:batch] + g.shape(0, 2), shape[axis]), g.dtype(op, "Tindices"))
    g.tolerate(0)
    if op == "Gather":
        return g.op(op, x, indices)
    if 0 < batch < len(indices.shape) and g.chance(0.3):
        batch -= len(indices.shape)
    return g.op(op, x, indices, g.parameter(axis, index_dtype(g)), batch_dims=batch)


@generator("GatherNd", weight=2)
def gather_nd(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4, empty=False)
    indices, _ = draw_coordinates(g, shape, g.dtype(op, "Tindices"), gathers=True)
    g.tolerate(0)
    policy = g.choice(["", "ERROR", "IGNORE", "DEFAULT"])
    return g.op(op, g.tensor(g.dtype(op, "Tparams"), shape), indices, bad_indices_policy=policy)


@generator(
    "ScatterNd",
    "TensorScatterAdd",
    "TensorScatterMax",
    "TensorScatterMin",
    "TensorScatterSub",
    "TensorScatterUpdate",
)
def scatter_nd(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 3, empty=False)
    indices, rows = draw_coordinates(g, shape, index_dtype(g))
    updates = g.tensor(dtype, spoil(g, rows))
    policy = g.choice(["", "ERROR", "IGNORE", "DEFAULT"])
    if op == "ScatterNd":
        return g.op(op, indices, updates, g.parameter(shape, indices.dtype), bad_indices_policy=policy)
    g.widen_reference()
    return g.op(op, g.tensor(dtype, shape), indices, updates, bad_indices_policy=policy)


@generator("UnsortedSegmentMax", "UnsortedSegmentMin", "UnsortedSegmentProd", "UnsortedSegmentSum")
def unsorted_segments(g: Graph, op: str) -> Fetches:
    dtype, shape, count = g.dtype(op), g.shape(1, 3), g.size(empty=False)
    segments = draw_indices(g, shape[: g.integer(1, len(shape))], count, spoils=0 not in shape)
    if g.chance(0.3):
        segments[segments == 0] = -1
    is_extreme = op.endswith(("Max", "Min"))
    limit = 1.3 if op.endswith("Prod") else 4
    values = g.array(dtype, shape, -limit, limit, special=is_extreme and g.chance())
    # Whether TensorFlow's extreme passes a NaN on depends on where in a vector it lies.
    data = g.operand(np.where(values != values, 0, values), dtype)
    if not is_extreme:
        g.widen_reference()
    g.tolerate(1, scale=0 if is_extreme else None)
    return g.op(op, data, g.operand(segments, index_dtype(g)), g.parameter(count, index_dtype(g)))


@generator("OneHot", weight=2)
def one_hot(g: Graph, op: str) -> Fetches:
    shape, depth = g.shape(0, 3), -1 if g.invalid() else g.size()
    indices = g.tensor(g.dtype(op, "TI"), shape, -1, depth + 1)
    on = draw_data(g, op, ())
    return g.op(op, indices, g.parameter(depth), on, g.tensor(on.dtype, ()), axis=g.integer(-1, len(shape)))


@generator("Where", weight=2)
def where(g: Graph, op: str) -> Fetches:
    return g.op(
        op, g.tensor(g.dtype(op, among=["bool", *dtypes.NUMBERS]), g.shape(1, 4), special=g.chance(0.8))
    )


@generator("TopK", "TopKV2", weight=2)
def top_k(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(1, 3)
    k = shape[-1] + 1 if g.invalid() else g.integer(0, shape[-1])
    # NaNs break the order that TensorFlow's sort relies on.
    x = g.tensor(dtype, shape)
    g.tolerate(0)
    if op == "TopK":
        # TensorFlow's kernel asks for an attribute that this version lacks.
        g.expect(g.evaluate(g.op("TopKV2", x, k)))
        return g.op(op, x, k=k)
    return g.op(op, x, g.parameter(k, g.dtype(op, "Tk")), index_type=g.dtype(op, "index_type"))


@generator("InTopK", "InTopKV2")
def in_top_k(g: Graph, op: str) -> Fetches:
    (rows, classes), dtype = g.shape(2), index_dtype(g)
    scores = g.tensor("float32", (rows, classes), special=g.chance(0.3))
    targets = g.operand(draw_indices(g, spoil(g, [rows]), classes), dtype)
    k = g.integer(0, classes + 1)
    return (
        g.op(op, scores, targets, k=k) if op == "InTopK" else g.op(op, scores, targets, g.parameter(k, dtype))
    )


@generator("SparseToDense", "SparseTensorDenseAdd")
def sparse_into_dense(g: Graph, op: str) -> Fetches:
    dtype, shape, index = g.dtype(op), g.shape(1, 3, empty=False), index_dtype(g)
    places = np.argwhere(g.rng.random(shape) < 0.4)
    if g.chance(0.2):
        places = g.rng.permutation(places)
    if places.size and g.invalid():
        places[-1, 0] = shape[0]
    values = g.tensor(dtype, places.shape[:1] if op != "SparseToDense" or g.chance(0.8) else ())
    if op == "SparseTensorDenseAdd":
        return g.op(op, g.operand(places, index), values, g.parameter(shape, index), g.tensor(dtype, shape))
    indices = g.operand(places[:, 0] if len(shape) == 1 and g.chance() else places, index)
    return g.op(
        op, indices, g.parameter(shape, index), values, g.tensor(dtype, ()), validate_indices=g.chance()
    )


@generator("Unique", "UniqueWithCounts", weight=2)
def unique(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.dtype(op), [g.size() * 2], special=g.chance())
    g.tolerate(0)
    return g.op(op, x, out_idx=index_dtype(g))


@generator("ListDiff")
def list_difference(g: Graph, op: str) -> Fetches:
    dtype, special = g.dtype(op), g.chance()
    return g.op(op, *(g.tensor(dtype, g.shape(1), special=special) for _ in range(2)), out_idx=index_dtype(g))


@generator("InvertPermutation")
def invert_permutation(g: Graph, op: str) -> Fetches:
    order = g.rng.permutation(g.size())
    if order.size and g.invalid():
        order[0] = g.choice([order[-1], -1, order.size])
    return g.op(op, g.operand(order, index_dtype(g)))


@generator("DynamicPartition")
def partition(g: Graph, op: str) -> Fetches:
    shape, count = g.shape(0, 3), g.integer(1, 4)
    partitions = draw_indices(g, shape[: g.integer(0, len(shape))], count, spoils=0 not in shape)
    return g.op(op, draw_data(g, op, shape), g.operand(partitions), num_partitions=count)


@generator("DynamicStitch", "ParallelDynamicStitch")
def stitch(g: Graph, op: str) -> Fetches:
    dtype, row = g.dtype(op), g.shape(0, 2)
    shapes = [tuple(g.size(large=False) for _ in range(g.integer(0, 2))) for _ in range(g.integer(1, 3))]
    counts = [math.prod(shape) for shape in shapes]
    # A row that no index names is undefined, and so is one that the parallel op writes twice.
    order = g.rng.permutation(sum(counts)) // (2 if op == "DynamicStitch" and g.chance() else 1)
    parts = np.split(order, np.cumsum(counts)[:-1])
    indices = [g.operand(part.reshape(shape), "int32") for part, shape in zip(parts, shapes, strict=True)]
    g.tolerate(0)
    return g.op(op, indices, [g.tensor(dtype, shape + row) for shape in shapes])


@generator("ReverseSequence")
def reverse_sequence(g: Graph, op: str) -> Fetches:
    shape = g.shape(2, 4)
    time, batch = g.permutation(len(shape))[:2]
    lengths = g.operand(draw_indices(g, [shape[batch]], shape[time] + 1), index_dtype(g))
    return g.op(op, draw_data(g, op, shape), lengths, seq_dim=time, batch_dim=batch)
