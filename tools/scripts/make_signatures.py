"""Prints dialects/graph/signatures.txt from the op registry of the installed TensorFlow."""

import math
import re
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

HEADER = """\
# The signatures of TensorFlow's ops, printed by tools/scripts/make_signatures.py with TensorFlow {version}.
# A row is: op | inputs | outputs | attributes, and then "| stateful" if the op is.
# A port is "name: [ref ][count attribute*]type", where $T is the type or list of types in the attribute T.
# Types and defaults are in MLIR's syntax."""

# Families that only a TPU or a multi-worker runtime executes.
LEFT_OUT = re.compile(r"TPU|Xla|^Experimental|^Collective|^Nccl|^BoostedTrees|^Debug|^Outfeed|^Infeed")

# Ops that the graph optimiser makes. Python has no functions for them.
INTERNAL = ["_FusedBatchNormEx", "_FusedConv2D", "_FusedDepthwiseConv2dNative", "_FusedMatMul"]

TYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "bool": "i1",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
    "string": "!graph.string",
    "resource": "!graph.resource",
    "variant": "!graph.variant",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"qint{bits}": f"i{bits}" for bits in (8, 16, 32)},
    **{f"quint{bits}": f"ui{bits}" for bits in (8, 16)},
    **{f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
}

FIELDS = {
    "int": "i",
    "bool": "b",
    "float": "f",
    "string": "s",
    "type": "type",
    "shape": "shape",
    "func": "func",
}


def format_type(number: int) -> str:
    return TYPES.get(tf.as_dtype(number).name, "!graph.quantized") if number else "!graph.unknown"


def format_float(value: float) -> str:
    if math.isinf(value):
        return "0x7F800000 : f32" if value > 0 else "0xFF800000 : f32"
    return f"{value:.9e} : f32"


def format_string(value: bytes) -> str:
    """Escapes the bytes that MLIR or the separators of a row would take for something else."""
    letters = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\|;=' else f"\\{byte:02X}" for byte in value)
    return '"' + "".join(letters) + '"'


def format_shape(shape: Any) -> str:
    sizes = ["*"] if shape.unknown_rank else [str(dim.size) if dim.size >= 0 else "?" for dim in shape.dim]
    return "tensor<" + "x".join([*sizes, "!graph.unknown"]) + ">"


def format_value(kind: str, value: Any) -> str:
    formats: dict[str, Any] = {
        "int": str,
        "bool": lambda truth: str(truth).lower(),
        "float": format_float,
        "string": format_string,
        "type": format_type,
        "shape": format_shape,
        "func": lambda function: f'@"{function.name or "<none>"}"',
    }
    return str(formats[kind](value))


def format_attribute(attribute: Any) -> str:
    declaration = f"{attribute.name}: {attribute.type}"
    kind = attribute.type.removeprefix("list(").removesuffix(")")
    if not attribute.HasField("default_value") or kind not in FIELDS:
        return declaration
    if kind == attribute.type:
        return f"{declaration} = {format_value(kind, getattr(attribute.default_value, FIELDS[kind]))}"
    items = getattr(attribute.default_value.list, FIELDS[kind])
    return f"{declaration} = [{', '.join(format_value(kind, item) for item in items)}]"


def format_port(port: Any) -> str:
    attribute = port.type_attr or port.type_list_attr
    element = f"${attribute}" if attribute else format_type(port.type)
    count = f"{port.number_attr}*" if port.number_attr else ""
    return f"{port.name}: {'ref ' if port.is_ref else ''}{count}{element}"


def format_row(op: Any) -> str:
    fields = [
        op.name,
        "; ".join(map(format_port, op.input_arg)),
        "; ".join(map(format_port, op.output_arg)),
        "; ".join(map(format_attribute, op.attr)),
        *(["stateful"] if op.is_stateful else []),
    ]
    row = " |".join([fields[0], *(f" {field}" if field else "" for field in fields[1:])])
    if op.name == "_FusedConv2D":  # Older files lack `TArgs`, which on a CPU only repeats `T`.
        return row.replace("$TArgs", "num_args*$T").replace(" TArgs: list(type);", "")
    return row


def main() -> None:
    print(HEADER.format(version=tf.__version__))
    for name in sorted([*dir(tf.raw_ops), *INTERNAL]):
        op = op_def_registry.get(name)
        if op and not LEFT_OUT.search(name):
            print(format_row(op))


if __name__ == "__main__":
    main()
