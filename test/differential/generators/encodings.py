"""Ragged and sparse tensors as single elements, counts and crosses of them, and encoded strings."""

import base64
import gzip
import json
import zlib
from typing import Any

import numpy as np

from differential import reference
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor


def draw_splits(g: Graph, rows: int) -> Tensor:
    return g.operand(np.cumsum([0, *g.array("int64", [rows], 0, 3)]), "int64")


def draw_sparse(g: Graph, dtype: str, shape: tuple[int, ...]) -> list[Tensor]:
    indices = np.argwhere(g.array("bool", shape))
    return [g.operand(indices, "int64"), g.tensor(dtype, [len(indices)], 0, 9), g.parameter(shape, "int64")]


@generator("RaggedTensorFromVariant", "RaggedTensorToVariant", weight=2)
def ragged_items(g: Graph, op: str) -> Fetches:
    depth, count, splits = g.integer(1, 3), g.integer(1, 4), []
    for _ in range(depth):
        splits.append(draw_splits(g, count))
        count = splits[-1].value[-1]
    values = g.tensor(g.choice(["float32", "string", "int64"]), (count, *g.shape(0, 2, empty=False)))
    is_batched = g.chance(0.8)
    items = g.op("RaggedTensorToVariant", splits, values, batched_input=is_batched)
    own_depth = depth - is_batched
    if is_batched and g.chance():
        chosen = g.array("int32", g.shape(0, 2, empty=False), 0, splits[0].shape[0] - 2)
        items, depth = g.op("GatherV2", items, g.operand(chosen), 0), own_depth + chosen.ndim
    return g.op(
        "RaggedTensorFromVariant",
        items,
        input_ragged_rank=own_depth,
        output_ragged_rank=depth,
        Tvalues=values.dtype,
    )


@generator("DeserializeManySparse", "DeserializeSparse", "SerializeManySparse", "SerializeSparse")
def sparse_items(g: Graph, op: str) -> Fetches:
    dtype = g.choice(["float32", "string", "int64"])
    x = draw_sparse(g, dtype, g.shape(2, 3, empty=False))
    items = g.op("SerializeManySparse" if "Many" in op else "SerializeSparse", *x)
    return items if op.startswith("Serialize") else g.op(op, items, dtype=dtype)


@generator("DenseCountSparseOutput", "RaggedCountSparseOutput", "SparseCountSparseOutput")
def counts(g: Graph, op: str) -> Fetches:
    dtype = g.choice(["int32", "int64"])
    if op.startswith("Dense"):
        inputs = [values := g.tensor(dtype, g.shape(1, 2, empty=False), 0, 9)]
    elif op.startswith("Ragged"):
        splits = draw_splits(g, g.integer(1, 4))
        inputs = [splits, values := g.tensor(dtype, [splits.value[-1]], 0, 9)]
    else:
        inputs = draw_sparse(g, dtype, g.shape(1, 2, empty=False))
        values = inputs[1]
    weights = g.constant(g.array(g.choice(["float32", "int64"]), g.choice([values.shape, [0]])))
    limits = {"minlength": g.choice([-1, 12]), "maxlength": g.choice([-1, 5, 15])}
    return g.op(op, *inputs, weights, binary_output=g.chance(0.3), **limits)


@generator("RaggedCross")
def ragged_cross(g: Graph, op: str) -> Fetches:
    rows, order, is_hashed = (
        g.integer(1, 4),
        "".join(g.choice("RSD") for _ in range(g.integer(1, 3))),
        g.chance(),
    )
    inputs: list[list[Tensor]] = [[] for _ in range(6)]
    for kind in order:
        dtype = g.choice(["string", "int64"])
        if kind == "R":
            splits = draw_splits(g, rows)
            inputs[0].append(g.tensor(dtype, [splits.value[-1]]))
            inputs[1].append(splits)
        elif kind == "S":
            for port, part in zip(inputs[2:5], draw_sparse(g, dtype, (rows, 3)), strict=True):
                port.append(part)
        else:
            inputs[5].append(g.tensor(dtype, (rows, 2)))
    types = {"out_values_type": "int64" if is_hashed else "string", "out_row_splits_type": "int64"}
    return g.op(
        op,
        *inputs,
        input_order=order,
        hashed_output=is_hashed,
        num_buckets=g.choice([0, 100]),
        hash_key=956888297470,
        **types,
    )


@generator("DecodeCompressed")
def decompress(g: Graph, op: str) -> Fetches:
    kind = g.choice(["ZLIB", "GZIP", ""])
    texts = [text * g.choice([1, 3000]) for text in g.array("string", [g.size(large=False)])]
    if kind:
        texts = [zlib.compress(text) if kind == "ZLIB" else gzip.compress(text, mtime=0) for text in texts]
    return g.op(op, g.operand(np.array(texts, object), "string"), compression_type=kind)


@generator("DecodeJSONExample")
def json_example(g: Graph, op: str) -> Fetches:
    lists: dict[str, Any] = {
        "bytesList": [base64.b64encode(text).decode() for text in g.array("string", [g.size()])],
        "float_list": [*g.array("float32", [g.size()]).tolist(), "-Infinity"],
        "int64List": [*g.array("int32", [g.size()]).tolist(), str(2**62 + 1)],
    }
    kind = "floats" if g.invalid() else g.choice(list(lists))
    features = {g.choice(["a", 'é"\n😀']): {kind: {"value": lists.get(kind)}}}
    text = json.dumps(
        {"features": {"feature": features}}, indent=g.choice([None, 1]), ensure_ascii=g.chance()
    )
    return g.op(op, g.operand(np.array([text.encode()], object), "string"))


@generator("DecodeProtoV2", weight=2)
def proto_fields(g: Graph, op: str) -> Fetches:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    reference.load()
    kinds = {
        "int32": "int32",
        "sint64": "int64",
        "sfixed32": "int32",
        "float": "float32",
        "double": "float64",
        "bytes": "string",
        "bool": "bool",
    }
    file = descriptor_pb2.FileDescriptorProto(name="item.proto")
    declared = file.message_type.add(name="Item")
    chosen = [g.choice(list(kinds)) for _ in range(g.integer(1, 3))]
    for number, kind in enumerate(chosen, 1):
        field = declared.field.add(
            name=f"f{number}", number=number, type=f"TYPE_{kind.upper()}", label="LABEL_OPTIONAL"
        )
        if g.chance():
            field.label = field.LABEL_REPEATED
            field.options.packed = kind != "bytes" and g.chance()
        elif g.chance():
            field.default_value = "true" if kind == "bool" else "7"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    make = message_factory.GetMessageClass(pool.FindMessageTypeByName("Item"))

    def draw_message() -> bytes:
        shapes = [
            [g.integer(0, 3)] if field.label == field.LABEL_REPEATED else [] for field in declared.field
        ]
        values = [
            g.array(kinds[kind], shape, -300, 300).tolist()
            for kind, shape in zip(chosen, shapes, strict=True)
        ]
        return bytes(
            make(
                **{f"f{number}": value for number, value in enumerate(values, 1) if g.chance(0.7)}
            ).SerializeToString()
        )

    source = b"bytes://" + descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString()
    messages = g.operand(np.array([draw_message() for _ in range(g.integer(1, 3))], object), "string")
    names = [field.name for field in declared.field]
    return g.op(
        op,
        messages,
        message_type="Item",
        field_names=names,
        output_types=[kinds[kind] for kind in chosen],
        descriptor_source=source,
    )


@generator("UniformDequantize", "UniformQuantize")
def uniform_quantization(g: Graph, op: str) -> Fetches:
    x = g.tensor("float32", g.shape(1, 3, empty=False))
    axis = g.integer(-1, len(x.shape) - 1)
    each = x.shape[axis : axis + 1] if axis >= 0 else ()
    scheme = [g.tensor("float32", each, 0.01, 0.1), g.tensor("int32", each, -9, 9)]
    settings = {"quantization_axis": axis, "quantization_min_val": -127, "quantization_max_val": 127}
    return g.op(
        "UniformDequantize",
        g.op("UniformQuantize", x, *scheme, Tout="qint8", **settings),
        *scheme,
        Tout="float32",
        **settings,
    )
