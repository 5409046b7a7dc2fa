"""Lookup tables that change, each through a short history of calls."""

from typing import Any

from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

VALUES = ("int64", "float32", "int32", "float64", "string", "bool")
KINDS = ("MutableHashTable", "MutableHashTableOfTensors")


class Table:
    def __init__(self, g: Graph, op: str) -> None:
        self.g, self.op, self.version = g, op, "V2" if op.endswith("V2") else ""
        self.key_type, self.value_type = g.choice(["int64", "string", "int32"]), g.choice(VALUES)
        self.is_dense = "Dense" in op
        self.key_shape = (2,) if self.is_dense and g.chance(0.3) else ()
        self.value_shape = (g.integer(1, 3),) if "Tensors" in op or (self.is_dense and g.chance()) else ()
        self.keys = g.array(self.key_type, (40, *self.key_shape), 0, 1000)
        self.handle = self.declare("table")

    def declare(self, name: str) -> Any:
        attributes: dict[str, Any] = {"key_dtype": self.key_type, "value_dtype": self.value_type}
        if self.value_shape:
            attributes["value_shape"] = self.value_shape
        reserved = []
        if self.is_dense:
            attributes["initial_num_buckets"] = 8
            for key in ["none", "gone"] if self.key_type == "string" else [-1, -2]:
                reserved.append(self.g.constant([key] * 2 if self.key_shape else key, self.key_type))
        return self.g.op(self.op, *reserved[: 1 + bool(self.version)], shared_name=name, **attributes)

    def draw_keys(self) -> Tensor:
        return self.g.operand(self.g.rng.choice(self.keys, self.g.size()), self.key_type)

    def change(self) -> Any:
        g, keys = self.g, self.draw_keys()
        kind = g.choice(["Insert", "Insert", "Remove" if self.version else "Insert", "Import"])
        if kind == "Remove":
            return g.op("LookupTableRemoveV2", self.handle, keys)
        # What a dense table imports is buckets.
        kind = "Insert" if self.is_dense else kind
        values = g.tensor(self.value_type, (keys.shape[0], *self.value_shape))
        return g.op(f"LookupTable{kind}{self.version}", self.handle, keys, values)

    def read(self, handle: Tensor) -> Fetches:
        g = self.g
        default = g.tensor(self.value_type, self.value_shape)
        values = g.op("LookupTableFind" + self.version, handle, g.operand(self.keys, self.key_type), default)
        return values, g.op("LookupTableSize" + self.version, handle)


@generator(*KINDS, *(kind + "V2" for kind in KINDS), "MutableDenseHashTableV2", weight=3)
def mutable_table(g: Graph, op: str) -> Fetches:
    table = Table(g, op)
    for _ in range(g.integer(0, 5)):
        g.call(table.change())
    if not g.chance():
        return table.read(table.handle)
    # The order of an export is not defined, so another table takes it in.
    types = {"Tkeys": table.key_type, "Tvalues": table.value_type}
    copy = table.declare("copy")
    exported = g.op("LookupTableExport" + table.version, table.handle, **types)
    g.call(g.op("LookupTableImport" + table.version, copy, *exported))
    return table.read(copy)


@generator("MutableDenseHashTable")
def first_dense_table(g: Graph, op: str) -> Fetches:
    """TensorFlow's kernel asks for an input that only the second version has, so that is the reference."""
    keys, values = g.tensor("int64", [g.size()], 0, 20), g.array("float32", [21])
    inserted = keys, g.operand(values[keys.value])
    wanted = g.tensor("int64", [g.size()], 0, 20), g.tensor("float32", ())

    def use(version: str, reserved: list[int]) -> Any:
        types = {"key_dtype": "int64", "value_dtype": "float32"}
        handle = g.op(op + version, *reserved, shared_name="table", initial_num_buckets=8, **types)
        insertion = g.op("LookupTableInsert" + version, handle, *inserted)
        return g.op("LookupTableFind" + version, handle, *wanted, after=insertion)

    g.expect(g.evaluate(use("V2", [-1, -2])))
    return use("", [-1])
