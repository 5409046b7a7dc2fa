"""Ranks that only the call knows, and the nodes that TensorFlow's own rewriting leaves in a graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from differential.case import Value
from differential.generators import generator
from differential.graph import Fetches, Graph


def draw_open(g: Graph) -> Any:
    """A tensor whose rank depends on the call."""
    shape = [g.choice([1, 2, 3]) for _ in range(g.integer(1, 3))]
    x = g.input(g.array("float32", shape))
    kind = g.choice(["squeeze", "reshape", "branch", "parse"])
    if kind == "squeeze":
        return g.op("Squeeze", x)
    if kind == "reshape":
        return g.op("Reshape", x, g.input(g.choice([shape, [-1], [1, *shape]]), "int32"))
    if kind == "parse":
        [text] = g.evaluate(g.op("SerializeTensor", x))
        return g.op("ParseTensor", g.input(text, "string"), out_type="float32")
    left, right = g.op("Switch", x, g.input(g.chance()))
    return g.op("Merge", [g.op("Sum", left, 0), g.op("ExpandDims", right, -1)])[0]


@generator(
    "AddV2",
    "ConcatV2",
    "ExpandDims",
    "GatherV2",
    "MatMul",
    "Pack",
    "Rank",
    "Shape",
    "Softmax",
    "Squeeze",
    "Sum",
    "Where",
)
def open_rank(g: Graph, op: str) -> Fetches:
    x = draw_open(g)
    if op == "Softmax":
        return g.op(op, g.op("Pack", [x, g.op("Neg", x)], axis=-1))
    if op == "MatMul" and not g.invalid():
        x = g.op("Reshape", x, g.input([1, -1], "int32"))
        return g.op(op, x, x, transpose_a=True)
    inputs: dict[str, Callable[[], list[Any]]] = {
        "AddV2": lambda: [x, draw_open(g)],
        "ConcatV2": lambda: [[g.op("ExpandDims", x, 0)] * 2, -1],
        "ExpandDims": lambda: [x, g.choice([0, -1, 1])],
        "GatherV2": lambda: [x, 0, -1],
        "MatMul": lambda: [x, x],
        "Pack": lambda: [[x, x]],
        "Sum": lambda: [x, g.op("Range", g.integer(0, 1), g.op("Maximum", g.op("Rank", x), 1), 1)],
    }
    return g.op(op, *inputs.get(op, lambda: [x])())


@generator("_SwitchN")
def switch_n(g: Graph, op: str) -> Fetches:
    count = g.integer(1, 4)
    sides = g.op(
        op, g.tensor("float32", g.shape()), g.parameter(g.integer(-1, count), "int32"), num_outs=count
    )
    return g.op(
        "Merge", [g.op(name, side) for name, side in zip(["Neg", "Abs", "Exp", "Sin"], sides, strict=False)]
    )


@generator("_UnaryOpsComposition")
def composition(g: Graph, op: str) -> Fetches:
    names = [g.choice(["Tanh", "Relu", "Neg", "Sigmoid", "Square"]) for _ in range(g.integer(1, 3))]
    return g.op(op, g.tensor("float32", g.shape()), op_names=names)


@generator("_TensorToHashBucketFast")
def hash_of_integers(g: Graph, op: str) -> Fetches:
    return g.op(
        op, g.tensor(g.choice(["int32", "int64"]), g.shape(), -999, 999), num_buckets=g.integer(1, 999)
    )


@generator("CheckNumericsV2")
def check_numerics(g: Graph, op: str) -> Fetches:
    return g.op(op, g.tensor("float32", g.shape(), special=g.chance()), message="x")


@generator(
    "Copy",
    "CopyHost",
    "DebugGradientIdentity",
    "DebugIdentity",
    "DebugIdentityV2",
    "DebugIdentityV3",
    "_EagerConst",
)
def copy(g: Graph, op: str) -> Fetches:
    names = {"tensor_name": "x:0"} if op in ("DebugIdentity", "DebugIdentityV3") else {}
    return g.op(op, g.tensor("float32", g.shape()), **names)


@generator("DestroyTemporaryVariable", "TemporaryVariable")
def temporary(g: Graph, op: str) -> Fetches:
    x = g.tensor("float32", g.shape())
    variable = g.op("TemporaryVariable", shape=x.shape, dtype="float32", var_name="sum")
    total = g.op(
        "DestroyTemporaryVariable", g.op("AssignAdd", g.op("Assign", variable, x), x), var_name="sum"
    )
    g.call(total)
    return total


@generator(
    "AnonymousHashTable",
    "AnonymousMutableDenseHashTable",
    "AnonymousMutableHashTable",
    "AnonymousMutableHashTableOfTensors",
)
def anonymous_table(g: Graph, op: str) -> Fetches:
    row = (2,) if op.endswith("Tensors") else ()
    reserved = [g.constant(key, "int64") for key in (-1, -2)] if "Dense" in op else []
    shape = {"value_shape": row} if row or reserved else {}
    table = g.op(op, *reserved, key_dtype="int64", value_dtype="float32", **shape)
    keys = g.operand(np.arange(g.integer(1, 5)), "int64")
    fill = "LookupTableImportV2" if op == "AnonymousHashTable" else "LookupTableInsertV2"
    before = g.op("LookupTableSizeV2", table)
    filled = g.op(fill, table, keys, g.tensor("float32", (*keys.shape, *row)), after=before)
    found = g.op(
        "LookupTableFindV2", table, g.tensor("int64", [4], 0, 6), g.tensor("float32", row), after=filled
    )
    g.call(found)
    return before, found


@generator("ScatterNdNonAliasingAdd")
def scatter_add(g: Graph, op: str) -> Fetches:
    shape, count = g.shape(1, 3, empty=False), g.size()
    indices = g.tensor("int32", (count, 1), 0, shape[0] - 1)
    return g.op(op, g.tensor("float32", shape), indices, g.tensor("float32", (count, *shape[1:])))


@generator("DestroyResourceOp", "DeviceIndex", "HostConst", "_HostCast")
def of_the_runtime(g: Graph, op: str) -> Fetches:
    if op == "DeviceIndex":
        g.expect([1])
        return g.op(op, device_names=["GPU", "CPU"])
    if op == "HostConst":
        return g.op(op, dtype="int32", value=Value("int32", g.array("int32", g.shape())))
    if op == "_HostCast":
        return g.op(op, g.tensor("float32", g.shape()), DstT="int32")
    table = g.op("AnonymousHashTable", key_dtype="int64", value_dtype="float32")
    filled = g.op("LookupTableImportV2", table, g.constant([1], "int64"), g.tensor("float32", [1]))
    size = g.op("LookupTableSizeV2", table, after=filled)
    return size, g.op(op, table, after=size)
