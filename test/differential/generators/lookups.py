"""Lookup tables that are filled once, files and checkpoints."""

from typing import Any

import numpy as np

from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph
from differential.parts import Variable

TABLE_TYPES = [
    *(("string", value) for value in ("int64", "int32", "float32", "float64", "string", "bool")),
    *(("int64", value) for value in ("int64", "int32", "float32", "float64", "string")),
    *(("int32", value) for value in ("int32", "float32", "float64", "string")),
]


def declare_table(g: Graph, version: str, keys: str, values: str) -> Any:
    return g.op("HashTable" + version, key_dtype=keys, value_dtype=values, shared_name="table")


def have_same_pairs(actual: list[Array], expected: list[Array]) -> None:
    """A table's order is not defined."""
    pairs = [sorted(zip(keys.tolist(), values.tolist(), strict=True)) for keys, values in (actual, expected)]
    assert pairs[0] == pairs[1], f"{pairs[0]} should be {pairs[1]}"


@generator(*(f"LookupTable{name}{version}" for name in ("Export", "Find", "Size") for version in ("", "V2")))
def table(g: Graph, op: str) -> Fetches:
    version = "V2" if op.endswith("V2") else ""
    key_type, value_type = g.choice(TABLE_TYPES)
    handle = declare_table(g, version, key_type, value_type)
    keys = g.array(key_type, [g.size()], special=True)
    if not g.invalid():
        keys = g.rng.permutation(np.unique(keys))
    filler = g.choice(["InitializeTable", "LookupTableImport"]) + version
    fill = g.op(filler, handle, g.operand(keys, key_type), g.tensor(value_type, keys.shape))
    for _ in range(g.integer(1, 2)):
        g.call(fill)
    if "Size" in op:
        return g.op(op, handle)
    if "Export" in op:
        g.compare_with(have_same_pairs)
        return g.op(op, handle, Tkeys=key_type, Tvalues=value_type)
    return g.op(op, handle, g.tensor(key_type, g.shape(), special=True), g.tensor(value_type, ()))


@generator("InitializeTableFromTextFile", "InitializeTableFromTextFileV2", weight=2)
def table_from_file(g: Graph, op: str) -> Fetches:
    version = "V2" if op.endswith("V2") else ""
    count, delimiter, ending = g.integer(1, 5), g.choice(["\t", ","]), g.choice(["\n", "\r\n"])
    lines = [delimiter.join([f"w{row}", str(3 * row - 2), str(row / 4)]) for row in range(count)]
    columns = {-2: "string", -1: "int64", 0: "string", 1: "int64", 2: "float32"}
    key_index, value_index = g.choice([0, 1, -1, -2]), g.choice(list(columns))
    handle = declare_table(g, version, columns[key_index], columns[value_index])
    path = g.file((ending.join(lines) + g.choice([ending, ""])).encode())
    attributes = {"vocab_size": g.choice([-1, count, 2]), "delimiter": delimiter, "offset": g.choice([0, 2])}
    g.call(g.op(op, handle, g.parameter(path), key_index=key_index, value_index=value_index, **attributes))
    wanted = ["w0", "w3", "w", *lines[:2]] if columns[key_index] == "string" else list(range(-2, 8))
    default = g.tensor(columns[value_index], ())
    return g.op("LookupTableFind" + version, handle, g.operand(wanted, columns[key_index]), default)


@generator("ReadFile")
def read_file(g: Graph, op: str) -> Fetches:
    return g.op(op, g.parameter("missing" if g.invalid() else g.file(g.rng.bytes(g.size()))))


@generator("SaveV2", "MergeV2Checkpoints", weight=2)
def checkpoint(g: Graph, op: str) -> Fetches:
    """It restores what it has saved, into variables, since they tell the shapes."""
    prefix = g.file(g.rng.bytes(8))
    tensors = [g.tensor(g.dtype("Identity"), g.shape()) for _ in range(g.integer(1, 3))]
    keys, slices = [f"layer/{place}" for place in g.permutation(len(tensors))], [""] * len(tensors)
    if op == "SaveV2":
        g.call(g.op(op, prefix, keys, slices, tensors))
    else:
        shards = [g.op("ShardedFilename", prefix + "_part", shard, len(keys)) for shard in range(len(keys))]
        rows = zip(shards, keys, tensors, strict=True)
        saves = [g.op("SaveV2", shard, [key], [""], [tensor]) for shard, key, tensor in rows]
        g.call(g.op(op, g.op("Pack", shards), prefix, delete_old_dirs=False, after=saves))
    if g.invalid():
        keys[0] = "missing"
    restored = g.op("RestoreV2", prefix, keys, slices, dtypes=[tensor.dtype for tensor in tensors])
    variables = [Variable(g, True, tensor.dtype, tensor.value, assigns=False) for tensor in tensors]
    pairs = zip(variables, restored, strict=True)
    return [
        variable.read(after=g.op("AssignVariableOp", variable.handle, value)) for variable, value in pairs
    ]
