"""XLA's own ops. TensorFlow compiles each by itself, which needs their sizes and axes as constants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from differential import reference
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor


def encode(message: str, **axes: Any) -> bytes:
    reference.load()
    from tensorflow.compiler.xla import xla_data_pb2

    return bytes(getattr(xla_data_pb2, f"{message}DimensionNumbers")(**axes).SerializeToString())


def draw_data(g: Graph, low: int = 1, high: int = 3) -> Tensor:
    return g.tensor(g.choice(["float32", "int32"]), [g.integer(2, 6) for _ in range(g.integer(low, high))])


def combine(g: Graph, dtype: str, op: str) -> str:
    return g.function([dtype] * 2, lambda a, b: [g.op(op, a, b)])


def under_xla(g: Graph, x: Tensor, body: Callable[[Tensor], list[Tensor]]) -> Fetches:
    """For the ops that TensorFlow runs only within a compiled function."""
    results: list[Tensor] = []

    def record(x: Tensor) -> list[Tensor]:
        results.extend(body(x))
        return results

    function = g.function([x.dtype], record)
    outputs = g.op("PartitionedCall", [x], f=function, Tout=[result.dtype for result in results])
    g.mark(outputs[0], "_XlaMustCompile")
    return outputs


def draw_each(g: Graph, x: Tensor, low: int, high: int) -> Tensor:
    return g.constant([g.integer(low, high) for _ in x.shape], "int32")


@generator("XlaDynamicSlice", "XlaDynamicUpdateSlice")
def dynamic_slice(g: Graph, op: str) -> Fetches:
    x = draw_data(g)
    sizes, starts = [g.integer(1, size) for size in x.shape], g.tensor("int32", [len(x.shape)], -2, 7)
    return (
        g.op(op, x, starts, sizes)
        if op == "XlaDynamicSlice"
        else g.op(op, x, g.tensor(x.dtype, sizes), starts)
    )


@generator("XlaPad")
def pad(g: Graph, op: str) -> Fetches:
    x = draw_data(g)
    return g.op(
        op, x, g.tensor(x.dtype, ()), draw_each(g, x, -1, 2), draw_each(g, x, -1, 2), draw_each(g, x, 0, 2)
    )


@generator("XlaDot", "XlaDotV2", "XlaEinsum")
def product(g: Graph, op: str) -> Fetches:
    sizes = {letter: g.integer(1, 5) for letter in "bikj"}
    left, right = ("".join(letters[place] for place in g.permutation(3)) for letters in ("bik", "bkj"))
    factors = [g.tensor("float32", [sizes[letter] for letter in letters]) for letters in (left, right)]
    if op == "XlaEinsum":
        return g.op(op, *factors, equation=f"{left},{right}->bij")
    axes = {
        f"{side}_{role}_dimensions": [letters.index(letter)]
        for side, letters in (("lhs", left), ("rhs", right))
        for role, letter in (("batch", "b"), ("contracting", "k"))
    }
    result = {"preferred_element_type": "float32"} if op.endswith("V2") else {}
    return g.op(op, *factors, dimension_numbers=encode("Dot", **axes), precision_config="", **result)


@generator("XlaConv", "XlaConvV2")
def convolution(g: Graph, op: str) -> Fetches:
    groups, depth = g.integer(1, 2), g.integer(1, 3)
    order = g.permutation(4)
    sizes = [g.integer(1, 2), g.integer(5, 8), g.integer(5, 8), groups * depth]
    x = g.operand(g.array("float32", sizes).transpose(np.argsort(order)))
    taps = g.constant(g.array("float32", (g.integer(1, 3), g.integer(1, 3), depth, groups * g.integer(1, 3))))
    axes = encode(
        "Convolution",
        input_batch_dimension=order[0],
        input_spatial_dimensions=order[1:3],
        input_feature_dimension=order[3],
        kernel_spatial_dimensions=[0, 1],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        output_batch_dimension=0,
        output_spatial_dimensions=[2, 3],
        output_feature_dimension=1,
    )
    strides, spreads, dilations = ([g.integer(1, 2), g.integer(1, 2)] for _ in range(3))
    result = {"preferred_element_type": "float32"} if op.endswith("V2") else {}
    padding = g.array("int32", (2, 2), 0, 2)
    return g.op(
        op,
        x,
        taps,
        strides,
        padding,
        spreads,
        dilations,
        groups,
        dimension_numbers=axes,
        precision_config="",
        **result,
    )


@generator("XlaGather", "XlaScatter")
def indexed_windows(g: Graph, op: str) -> Fetches:
    x, count = draw_data(g, 2, 3), g.integer(1, 4)
    window = [1, *(g.integer(1, size) for size in x.shape[1:])]
    indexed = g.permutation(len(window))[: g.integer(1, 2)]
    starts, kept = g.tensor("int32", (count, len(indexed)), -1, 5), range(1, len(window))
    if op == "XlaGather":
        axes = encode(
            "Gather", offset_dims=kept, collapsed_slice_dims=[0], start_index_map=indexed, index_vector_dim=1
        )
        return g.op(op, x, starts, window, dimension_numbers=axes, indices_are_sorted=False)
    axes = encode(
        "Scatter",
        update_window_dims=kept,
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=indexed,
        index_vector_dim=1,
    )
    update = combine(g, x.dtype, g.choice(["AddV2", "Maximum", "Mul"]))
    updates = g.tensor(x.dtype, (count, *window[1:]))
    return g.op(
        op, x, starts, updates, update_computation=update, dimension_numbers=axes, indices_are_sorted=False
    )


@generator("XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2")
def reduction(g: Graph, op: str) -> Fetches:
    x = draw_data(g)
    axes = sorted(g.permutation(len(x.shape))[: g.integer(1, 2)])
    zero = g.constant(0, x.dtype)
    if op == "XlaReduce":
        return g.op(
            op,
            x,
            zero,
            dimensions_to_reduce=axes,
            reducer=combine(g, x.dtype, g.choice(["AddV2", "Maximum"])),
        )
    both = g.function([x.dtype] * 4, lambda a, b, c, d: [g.op("AddV2", a, c), g.op("Minimum", b, d)])
    return g.op(op, [x, g.tensor(x.dtype, x.shape)], [zero, zero], dimensions_to_reduce=axes, reducer=both)


@generator("XlaReduceWindow", "XlaSelectAndScatter")
def windows(g: Graph, op: str) -> Fetches:
    x = draw_data(g)
    sizes, strides, zero = draw_each(g, x, 1, 2), draw_each(g, x, 1, 2), g.constant(0, x.dtype)
    padding, add = g.constant(g.array("int32", (len(x.shape), 2), 0, 1)), combine(g, x.dtype, "AddV2")
    if op == "XlaReduceWindow":
        function = g.choice([add, combine(g, x.dtype, "Maximum")])
        return g.op(
            op,
            x,
            zero,
            sizes,
            strides,
            draw_each(g, x, 1, 2),
            draw_each(g, x, 1, 1),
            padding,
            computation=function,
        )
    padding = g.constant(padding.value * (sizes.value[:, None] - 1))
    source = g.tensor(x.dtype, (x.shape + padding.value.sum(1) - sizes.value) // strides.value + 1)
    return g.op(
        op,
        x,
        sizes,
        strides,
        padding,
        source,
        zero,
        select=combine(g, x.dtype, g.choice(["GreaterEqual", "LessEqual"])),
        scatter=add,
    )


@generator("ApproxTopK", "XlaKeyValueSort", "XlaSort", "XlaVariadicSort")
def sort(g: Graph, op: str) -> Fetches:
    keys = g.tensor("float32", draw_data(g).shape)
    if op == "ApproxTopK":
        g.expect([np.sort(keys.value)[..., ::-1][..., :2], np.argsort(-keys.value)[..., :2]])
        return g.op(op, keys, k=2)
    if op != "XlaVariadicSort":
        return g.op(op, keys, *[g.tensor("int32", keys.shape)] * (op == "XlaKeyValueSort"))
    order = g.choice(["Less", "Greater"])
    comparator = g.function(["int32"] * 2 + ["float32"] * 2, lambda a, b, *_: [g.op(order, a, b)])
    return g.op(
        op,
        [g.tensor("int32", keys.shape), keys],
        g.integer(0, len(keys.shape) - 1),
        comparator=comparator,
        is_stable=True,
    )


@generator("XlaReducePrecision")
def reduce_precision(g: Graph, op: str) -> Fetches:
    g.tolerate(0)
    x = g.tensor("float32", g.shape(), -300, 300, special=True)
    bits = {"exponent_bits": g.integer(2, 8), "mantissa_bits": g.integer(1, 23)}
    return under_xla(g, x, lambda x: [g.op(op, x, **bits)])


@generator("XlaBroadcastHelper")
def broadcast_helper(g: Graph, op: str) -> Fetches:
    x = draw_data(g)
    axis = g.integer(0, len(x.shape) - 1)
    return g.op("AddV2", *g.op(op, x, g.tensor(x.dtype, [x.shape[axis]]), [axis]))


@generator("XlaRngBitGenerator")
def random_bits(g: Graph, op: str) -> Fetches:
    state, shape = g.tensor("uint64", [3], 0, 2**63), g.shape(1, 2, empty=False)
    dtype = g.choice(["uint32", "uint64"])
    return under_xla(g, state, lambda state: list(g.op(op, 1, state, shape, dtype=dtype)))


@generator("XlaClusterOutput", "XlaOptimizationBarrier", "XlaReplicaId", "XlaSetBound", "XlaSharding")
def annotation(g: Graph, op: str) -> Fetches:
    x = g.tensor("int32", ())
    g.expect([0 if op == "XlaReplicaId" else x.value])
    inputs: dict[str, list[Any]] = {
        "XlaOptimizationBarrier": [[x]],
        "XlaReplicaId": [],
        "XlaSetBound": [x, 9],
    }
    return g.op(op, *inputs.get(op, [x]))


@generator("XlaIf", "XlaWhile")
def control_flow(g: Graph, op: str) -> Fetches:
    x = g.tensor("int32", (), 1, 40)
    triple = g.function(["int32"], lambda x: [g.op("Mul", x, 3)])
    if op == "XlaWhile":
        return g.op(op, [x], cond=g.function(["int32"], lambda x: [g.op("Less", x, 30)]), body=triple)
    negate = g.function(["int32"], lambda x: [g.op("Neg", x)])
    branches = {"then_branch": triple, "else_branch": negate, "Tout": ["int32"]}
    # TensorFlow cannot run the op by itself: only XLA's own rewrites make it.
    g.expect([x.value * 3 if x.value < 20 else -x.value])
    return g.op(op, g.op("Less", x, 20), [x], **branches)
