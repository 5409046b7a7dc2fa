"""Prints dialects/graph/signatures.txt from the ops of the installed TensorFlow and TensorFlow Text."""

import math
import re
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401 (It registers its ops.)
from tensorflow.python.framework import op_def_registry

HEADER = """\
# The signatures of TensorFlow's ops, printed by tools/scripts/make_signatures.py with TensorFlow {version}.
# A row is: op | inputs | outputs | attributes, and then "| stateful" if the op is.
# A port is "name: [ref ][count attribute*]type", where $T is the type or list of types in the attribute T.
# Types and defaults are in MLIR's syntax."""

# Families that only a TPU or a multi-worker runtime executes.
LEFT_OUT = re.compile(
    r"TPU|^Xla(Sparse|Send|Recv|Host|Launch|Spmd)|^Experimental|^Collective|^Nccl|^BoostedTrees|^Outfeed|^Infeed"
)

# Ops that `tf.raw_ops` lacks: those that the graph optimiser makes, XLA's, and TensorFlow Text's.
NOT_RAW = """
_FusedBatchNormEx _FusedConv2D _FusedDepthwiseConv2dNative _FusedMatMul _If _SwitchN _TensorToHashBucketFast
_UnaryOpsComposition _While _EagerConst _HostCast HostConst

XlaBroadcastHelper XlaCallModule XlaClusterOutput XlaConv XlaConvV2 XlaDot XlaDotV2 XlaDynamicSlice
XlaDynamicUpdateSlice XlaEinsum XlaGather XlaIf XlaKeyValueSort XlaOptimizationBarrier XlaPad XlaReduce
XlaReducePrecision XlaReduceWindow XlaReplicaId XlaRngBitGenerator XlaScatter XlaSelectAndScatter
XlaSelfAdjointEig XlaSetBound XlaSharding XlaSort XlaSvd XlaVariadicReduce XlaVariadicReduceV2
XlaVariadicSort XlaWhile

CaseFoldUTF8 FastBertNormalize FastWordpieceTokenizeWithOffsets FindSourceOffsets NormalizeUTF8
NormalizeUTF8WithOffsetsMap RegexSplitWithOffsets SentencepieceDetokenizeOp SentencepieceIdToStringOp
SentencepieceOp SentencepieceStringToIdOp SentencepieceTokenizeOp SentencepieceTokenizeWithOffsetsOp
SentencepieceVocabSizeOp TFText>ByteSplitByOffsets TFText>ByteSplitWithOffsets
TFText>FastWordpieceDetokenize TFText>NgramsStringJoin TFText>RoundRobinGenerateMasks TFText>RoundRobinTrim
TFText>WhitespaceTokenizeWithOffsetsV2 UnicodeScriptTokenizeWithOffsets WhitespaceTokenizeWithOffsets
WordpieceTokenizeWithOffsets
"""

# What the frontend makes of the message in the attribute `dimension_numbers`: lists of axes, and single ones.
AXES = {
    "XlaDot": (
        "lhs_contracting_dimensions rhs_contracting_dimensions lhs_batching_dimensions "
        "rhs_batching_dimensions",
        "",
    ),
    "XlaConv": (
        "input_spatial_dimensions kernel_spatial_dimensions output_spatial_dimensions",
        "input_batch_dimension input_feature_dimension kernel_input_feature_dimension "
        "kernel_output_feature_dimension output_batch_dimension output_feature_dimension",
    ),
    "XlaGather": (
        "offset_dims collapsed_slice_dims start_index_map operand_batching_dims start_indices_batching_dims",
        "index_vector_dim",
    ),
    "XlaScatter": (
        "update_window_dims inserted_window_dims scatter_dims_to_operand_dims input_batching_dims "
        "scatter_indices_batching_dims",
        "index_vector_dim",
    ),
}

TYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "float8_e5m2": "f8E5M2",
    "float8_e4m3fn": "f8E4M3FN",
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
    if axes := AXES.get(op.name.removesuffix("V2")):
        lists = [f"{name}: list(int) = []" for name in axes[0].split()]
        singles = [f"{name}: int" for name in axes[1].split()]
        return row.replace("dimension_numbers: string", "; ".join(lists + singles)).replace(
            "; precision_config: string", ""
        )
    return row


def main() -> None:
    print(HEADER.format(version=tf.__version__))
    for name in sorted({*dir(tf.raw_ops), *NOT_RAW.split()}):
        op = op_def_registry.get(name)
        if op and not LEFT_OUT.search(name):
            print(format_row(op))


if __name__ == "__main__":
    main()
