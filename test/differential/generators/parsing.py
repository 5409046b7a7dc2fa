"""Ops that parse examples, records, raw bytes and serialized tensors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from differential import dtypes, reference
from differential.draws import Shape
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

FEATURE_TYPES = ("float32", "int64", "string")


def varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def make_feature(g: Graph, dtype: str, count: int) -> bytes:
    values = g.array(dtype, [count], special=True)
    if dtype == "string":
        return field(1, b"".join(field(1, value) for value in values))
    kind, tag = (2, b"\x0d") if dtype == "float32" else (3, b"\x08")
    items = [value.tobytes() if dtype == "float32" else varint(int(value)) for value in values]
    is_packed = items and g.rng.random() < 0.8
    return field(kind, field(1, b"".join(items)) if is_packed else b"".join(tag + item for item in items))


@dataclass
class Key:
    name: str
    dtype: str
    # Only of a dense feature. The first size may be open.
    shape: tuple[int | None, ...] | None = None
    may_be_missing: bool = True

    def make_feature(self, g: Graph, is_wrong: bool) -> bytes:
        count = math.prod(
            size or int(g.rng.integers(4)) for size in ((None,) if self.shape is None else self.shape)
        )
        if is_wrong and g.rng.random() < 0.5:
            return make_feature(g, FEATURE_TYPES[FEATURE_TYPES.index(self.dtype) - 1], max(count, 1))
        return make_feature(g, self.dtype, count + is_wrong)

    def make_default(self, g: Graph) -> Tensor:
        assert self.shape is not None
        if None in self.shape:
            return g.tensor(self.dtype, ())
        return g.tensor(self.dtype, [size or 0 for size in self.shape] if self.may_be_missing else [0])


class Schema:
    """The keys that an op wants of one map."""

    def __init__(self, g: Graph, has_ragged: bool, has_open_shapes: bool = False) -> None:
        def make_keys(kind: str, most: int) -> list[Key]:
            return [Key(f"{kind}{index}", g.choice(FEATURE_TYPES)) for index in range(g.integer(0, most))]

        self.sparse, self.dense, self.ragged = (
            make_keys("s", 2),
            make_keys("d", 3),
            make_keys("r", 2 * has_ragged),
        )
        self.dense = self.dense or ([] if self.sparse else [Key("only", "float32")])
        for key in self.dense:
            is_open = has_open_shapes and g.chance(0.3)
            key.shape = (None,) * is_open + tuple(g.integer(1, 3) for _ in range(g.integer(0, 2)))
            key.may_be_missing = g.chance(0.7)
        self.is_wrong = g.chance(0.1)

    def make_map(self, g: Graph, has_lists: bool = False) -> bytes:
        entries = []
        for key in [*self.sparse, *self.dense, *self.ragged, Key("unused", "int64")]:
            if (key.may_be_missing or self.is_wrong) and g.rng.random() < 0.25:
                continue
            steps = g.rng.integers(4) if has_lists else 1
            features = [key.make_feature(g, self.is_wrong and g.rng.random() < 0.2) for _ in range(steps)]
            value = b"".join(field(1, feature) for feature in features) if has_lists else features[0]
            entries.append(field(1, field(1, key.name.encode()) + field(2, value)))
        return b"".join(entries[index] for index in g.rng.permutation(len(entries)))

    def describe(self, g: Graph, prefix: str = "") -> dict[str, Any]:
        """The inputs and attributes of all versions of the ops, by their names."""
        return {
            f"{prefix}sparse_keys": [key.name for key in self.sparse],
            f"{prefix}dense_keys": [key.name for key in self.dense],
            f"{prefix}ragged_keys": [key.name for key in self.ragged],
            f"{prefix}sparse_types": [key.dtype for key in self.sparse],
            f"{prefix}dense_types": [key.dtype for key in self.dense],
            f"{prefix}ragged_value_types": [key.dtype for key in self.ragged],
            f"{prefix}ragged_split_types": [g.choice(dtypes.INDICES) for _ in self.ragged],
            f"{prefix}dense_shapes": [key.shape for key in self.dense],
            f"{prefix}dense_defaults": [key.make_default(g) for key in self.dense],
            f"N{prefix}sparse": len(self.sparse),
            f"N{prefix}dense": len(self.dense),
            f"{prefix}num_sparse": len(self.sparse),
        }


def add_parser(g: Graph, op: str, arguments: dict[str, Any]) -> Fetches:
    signature = reference.get_signature(op)
    attributes = {item.name: arguments[item.name] for item in signature.attr if item.name in arguments}
    outputs = g.op(op, *(arguments[port.name] for port in signature.input_arg), **attributes)
    # Without a batch, TensorFlow leaves these unset.
    unset = () if arguments["serialized"].shape else ("row_splits", "outer_splits")
    ports = zip(signature.output_arg, outputs, strict=True)
    return [output for port, output in ports if not port.name.endswith(unset)]


def choose_batch(g: Graph, op: str) -> Shape:
    if "Single" in op or (op.endswith("V2") and g.chance(0.3)):
        return ()
    # TensorFlow fails on an empty batch of sequences if a feature of their context is required.
    return (g.size(empty="Sequence" not in op, large=False),)


def serialize(g: Graph, examples: list[bytes], batch: Shape) -> Tensor:
    if examples and g.invalid():
        examples[0] = examples[0][:-1]
    return g.operand(np.array(examples, object).reshape(batch), "string")


@generator("ParseExample", "ParseExampleV2", "ParseSingleExample", weight=3)
def example(g: Graph, op: str) -> Fetches:
    schema, batch = Schema(g, has_ragged=op.endswith("V2"), has_open_shapes=True), choose_batch(g, op)
    examples = [field(1, schema.make_map(g)) for _ in range(math.prod(batch))]
    return add_parser(g, op, {"serialized": serialize(g, examples, batch), "names": [], **schema.describe(g)})


@generator("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample", weight=3)
def sequence_example(g: Graph, op: str) -> Fetches:
    is_newest, batch = op.endswith("V2"), choose_batch(g, op)
    context, lists = Schema(g, is_newest), Schema(g, is_newest)
    examples = [
        field(1, context.make_map(g)) + field(2, lists.make_map(g, has_lists=True))
        for _ in range(math.prod(batch))
    ]
    optional: list[Any] = [key.name for key in lists.dense if key.may_be_missing]
    arguments = {
        "serialized": serialize(g, examples, batch),
        "debug_name": "name" if "Single" in op else [],
        "feature_list_dense_missing_assumed_empty": [key.may_be_missing for key in lists.dense]
        if is_newest
        else optional,
    }
    return add_parser(g, op, arguments | context.describe(g, "context_") | lists.describe(g, "feature_list_"))


def spell_field(g: Graph, dtype: str, delimiter: str, uses_quotes: bool) -> str:
    if g.rng.random() < 0.15:
        return str(g.rng.choice(["", "NA"]))
    text = str(
        g.rng.choice(["a", "b c", " x"]) if dtype == "string" else g.array(dtype, (), -99, 99, special=True)
    )
    if not uses_quotes or g.rng.random() < 0.7:
        return text
    return '"' + text + (f'""{delimiter}\n' if dtype == "string" else "") + '"'


@generator("DecodeCSV", weight=3)
def csv(g: Graph, op: str) -> Fetches:
    columns = [g.choice([*FEATURE_TYPES, "int32", "float64"]) for _ in range(g.integer(1, 4))]
    delimiter, uses_quotes, shape = g.choice([",", "\t"]), g.chance(0.8), g.shape(0, 2)
    rows = (
        [spell_field(g, dtype, delimiter, uses_quotes) for dtype in columns] for _ in range(math.prod(shape))
    )
    records = [delimiter.join(row) for row in rows]
    if records and g.chance(0.2):
        records[0] = g.choice(["{}" + delimiter, "{}\n", "\r{}", '"{}', '{}"', "{}x", ""]).format(records[0])
    selected = [index for index in range(len(columns)) if g.chance()] if g.chance(0.3) else []
    defaults = [
        g.tensor(columns[index], g.choice([(1,), (), (1,), (0,)]))
        for index in selected or range(len(columns))
    ]
    attributes = {
        "field_delim": delimiter,
        "use_quote_delim": uses_quotes,
        "na_value": "NA",
        "select_cols": selected,
    }
    g.tolerate(0)
    return g.op(op, g.operand(np.array(records, object).reshape(shape), "string"), defaults, **attributes)


@generator("DecodeRaw", "DecodePaddedRaw", weight=2)
def raw(g: Graph, op: str) -> Fetches:
    dtype, shape, count = g.dtype(op, "out_type"), g.shape(0, 2), g.size()
    rows = [dtypes.to_bytes(g.array(dtype, [count]), dtype) for _ in range(math.prod(shape))]
    width = len(dtypes.to_bytes(g.array(dtype, [1]), dtype))
    if rows and (g.invalid() or op == "DecodePaddedRaw"):
        rows[0] = rows[0][: g.integer(0, len(rows[0]))]
    length = [g.parameter(g.size() * width + g.invalid())] if op == "DecodePaddedRaw" else []
    strings = g.operand(np.array(rows, object).reshape(shape), "string")
    g.tolerate(0)
    return g.op(op, strings, *length, out_type=dtype, little_endian=not g.chance(0.3))


@generator("SerializeTensor")
def serialize_tensor(g: Graph, op: str) -> Fetches:
    return g.op(op, g.tensor(g.dtype(op), g.shape(), special=True))


def list_values(g: Graph, dtype: str, shape: Shape) -> bytes:
    """A tensor whose values are listed one by one, and may end early."""
    tf = reference.load()
    values = g.array(dtype, [min(math.prod(shape), g.integer(0, 4))])
    message = tf.make_tensor_proto([], dtype, shape=[0])
    message.tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    for value in values:
        one = tf.make_tensor_proto(value, dtype)
        one.ClearField("tensor_shape")
        message.MergeFrom(one)
    return bytes(message.SerializeToString())


@generator("ParseTensor", weight=2)
def parse_tensor(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op, "out_type"), g.shape()
    serialized = g.op("SerializeTensor", g.tensor(dtype, shape))
    if g.chance(0.3):
        return g.op(op, serialized, out_type=dtype)
    content = list_values(g, dtype, shape) if g.chance() else g.evaluate(serialized)[0].item()
    parsed = g.op(op, g.operand(content[:-1] if g.invalid() else content, "string"), out_type=dtype)
    g.tolerate(0)
    return (
        g.op("Reshape", parsed, [-1])
        if g.chance()
        else g.op("EnsureShape", parsed, shape=[None] * len(shape))
    )
