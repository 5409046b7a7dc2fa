"""Ops that rearrange elements by rules that do not depend on the data."""

import math
from collections.abc import Sequence

import numpy as np

from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import draw_axes, draw_slice, index_dtype, replace, spoil


def draw_data(g: Graph, op: str, shape: Sequence[int]) -> Tensor:
    """Of any type, and compared exactly."""
    g.tolerate(0)
    return g.tensor(g.dtype(op), shape, -100, 100, special=g.chance(0.2))


@generator("Transpose", "ConjugateTranspose", weight=2)
def transpose(g: Graph, op: str) -> Fetches:
    shape = g.shape(0, 5)
    order = g.permutation(len(shape))
    if len(order) > 1 and g.invalid():
        order[0] = order[1]
    return g.op(op, draw_data(g, op, shape), g.parameter(order, index_dtype(g)))


@generator("Slice", weight=2)
def plain_slice(g: Graph, op: str) -> Fetches:
    shape, dtype = g.shape(1, 4), index_dtype(g)
    begins = [g.integer(0, size) // 2 for size in shape]
    sizes = [
        -1 if g.chance(0.2) else size - begin - g.integer(0, size - begin) // 2 + g.invalid()
        for size, begin in zip(shape, begins, strict=True)
    ]
    return g.op(op, draw_data(g, op, shape), g.parameter(begins, dtype), g.parameter(sizes, dtype))


@generator("StridedSlice", "StridedSliceGrad", "TensorStridedSliceUpdate", weight=4)
def strided_slice(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4)
    bounds, masks, result = draw_slice(g, shape)
    if op == "StridedSliceGrad":
        return g.op(op, g.parameter(shape, bounds[0].dtype), *bounds, draw_data(g, op, result), **masks)
    x = draw_data(g, op, shape)
    if op == "StridedSlice":
        return g.op(op, x, *bounds, **masks)
    return g.op(op, x, *bounds, g.tensor(x.dtype, g.broadcastable(result) if g.chance() else result), **masks)


@generator("Split", "SplitV", weight=2)
def split(g: Graph, op: str) -> Fetches:
    shape, count = g.shape(1, 4), g.integer(1, 4)
    axis = g.axis(len(shape))
    lengths = [shape[axis]] * count if op == "Split" else [g.size() for _ in range(count)]
    x = draw_data(g, op, replace(shape, axis, sum(lengths) + g.invalid()))
    if op == "Split":
        return g.op(op, g.parameter(axis), x, num_split=count)
    if count > 1 and g.chance(0.3):  # TensorFlow refuses a -1 that stands alone.
        lengths[g.integer(0, count - 1)] = -1
    # With constant lengths and a fed axis, TensorFlow checks the lengths against the last axis.
    given = [g.parameter(lengths, g.dtype(op, "Tlen")), g.constant(axis)]
    if g.chance(0.2):
        given = [g.input(lengths, static=True), g.input(axis)]
    return g.op(op, x, *given, num_split=count)


@generator("Concat", "ConcatV2", weight=2)
def concat(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4)
    axis = g.axis(len(shape))
    parts = [draw_data(g, op, shape)]
    for _ in range(g.integer(1, 4)):
        parts.append(g.tensor(parts[0].dtype, spoil(g, replace(shape, axis, g.size()))))
    return (
        g.op(op, g.parameter(axis), parts)
        if op == "Concat"
        else g.op(op, parts, g.parameter(axis, index_dtype(g)))
    )


@generator("Pack")
def pack(g: Graph, op: str) -> Fetches:
    shape = g.shape(0, 3)
    first = draw_data(g, op, shape)
    others = [g.tensor(first.dtype, spoil(g, shape)) for _ in range(g.integer(0, 3))]
    return g.op(op, [first, *others], axis=g.axis(len(shape) + 1))


@generator("Unpack")
def unpack(g: Graph, op: str) -> Fetches:
    shape, count = g.shape(1, 4), g.integer(1, 4)
    axis = g.axis(len(shape))
    return g.op(op, draw_data(g, op, replace(shape, axis, count + g.invalid())), num=count, axis=axis)


@generator("Tile", weight=2)
def tile(g: Graph, op: str) -> Fetches:
    shape = g.shape(0, 3)
    multiples = [-1 if g.invalid() else g.size(large=False) for _ in shape]
    return g.op(op, draw_data(g, op, shape), g.parameter(multiples, index_dtype(g)))


@generator("Pad", "PadV2", "MirrorPad", weight=2)
def pad(g: Graph, op: str) -> Fetches:
    shape = g.shape(0, 4, empty=op != "MirrorPad")
    x = draw_data(g, op, shape)
    mode = g.choice(["REFLECT", "SYMMETRIC"])
    limits = [min(size - (mode == "REFLECT"), 4) if op == "MirrorPad" else 3 for size in shape]
    margins = np.reshape([g.integer(0, limit) for limit in limits for _ in range(2)], (-1, 2))
    if shape and g.invalid():
        margins[0, 0] = shape[0] + 1 if op == "MirrorPad" else -1
    paddings = g.parameter(margins, index_dtype(g))
    if op == "MirrorPad":
        return g.op(op, x, paddings, mode=mode)
    return g.op(op, x, paddings, *([g.tensor(x.dtype, ())] if op == "PadV2" else []))


@generator("ReverseV2")
def reverse(g: Graph, op: str) -> Fetches:
    shape = g.shape()
    return g.op(op, draw_data(g, op, shape), g.parameter(draw_axes(g, len(shape)), index_dtype(g)))


@generator("DepthToSpace", "SpaceToDepth")
def depth_blocks(g: Graph, op: str) -> Fetches:
    block = g.integer(2, 3)
    factors = (1, 1, 1, block * block) if op == "DepthToSpace" else (1, block, block, 1)
    x = draw_data(g, op, spoil(g, [g.size(large=False) * factor for factor in factors]))
    result = g.op(op, x, block_size=block)
    if not g.chance(0.3):
        return result
    # TensorFlow has this format only on a GPU.
    g.expect([g.evaluate(result)[0].transpose(0, 3, 1, 2)])
    return g.op(op, g.operand(x.value.transpose(0, 3, 1, 2), x.dtype), block_size=block, data_format="NCHW")


@generator("BatchToSpace", "BatchToSpaceND", "SpaceToBatch", "SpaceToBatchND")
def batch_blocks(g: Graph, op: str) -> Fetches:
    is_general = op.endswith("ND")
    blocks = [g.integer(1, 3) for _ in range(g.integer(1, 3))] if is_general else [g.integer(2, 3)] * 2
    rest = g.shape(0, 2) if is_general else g.shape(1)
    counts = [g.integer(1, 3) for _ in blocks]
    margins = [
        [g.integer(0, count * block // 2) for _ in range(2)]
        for count, block in zip(counts, blocks, strict=True)
    ]
    if op.startswith("Batch"):
        shape = [g.size(large=False) * math.prod(blocks), *counts]
    else:
        shape = [g.size(large=False), *(np.multiply(counts, blocks) - np.sum(margins, 1)).tolist()]
    x = draw_data(g, op, (*spoil(g, shape), *rest))
    if is_general:
        return g.op(op, x, g.constant(blocks, index_dtype(g)), g.parameter(margins, index_dtype(g)))
    return g.op(op, x, g.parameter(margins, index_dtype(g)), block_size=blocks[0])


@generator("MatrixBandPart")
def band_part(g: Graph, op: str) -> Fetches:
    shape, dtype = g.shape(2, 4), index_dtype(g)
    bands = [g.parameter(g.integer(-1, size) + g.invalid(), dtype) for size in shape[-2:]]
    return g.op(op, draw_data(g, op, shape), *bands)


@generator("Diag", "DiagPart")
def diagonal(g: Graph, op: str) -> Fetches:
    shape = tuple(g.size(large=False) for _ in range(g.integer(1, 2)))
    return g.op(op, draw_data(g, op, shape if op == "Diag" else spoil(g, shape * 2)))
