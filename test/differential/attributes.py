"""Writes attributes and functions in protobuf's text format."""

import hashlib
from collections.abc import Iterable
from typing import Any

from differential import dtypes
from differential.case import Node, Value

_ESCAPES = [chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in range(256)]
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b", "type": "type"}


def _quote(text: str | bytes) -> str:
    return '"' + "".join(_ESCAPES[byte] for byte in (text.encode() if isinstance(text, str) else text)) + '"'


def _format_shape(sizes: Iterable[int | None] | None) -> str:
    if sizes is None:
        return "unknown_rank: true"
    return " ".join(f"dim {{ size: {-1 if size is None else size} }}" for size in sizes)


def _format_tensor(value: Value) -> str:
    if value.dtype == "string":
        content = " ".join(f"string_val: {_quote(item)}" for item in value.array.flat)
    else:
        content = f"tensor_content: {_quote(dtypes.to_bytes(value.array, value.dtype))}"
    shape = _format_shape(value.array.shape)
    return f"dtype: {dtypes.get_proto_name(value.dtype)} tensor_shape {{ {shape} }} {content}"


def format_attribute(kind: str, value: Any) -> str:
    """`kind` is the type in the op's signature, such as `int` or `list(shape)`."""
    if kind.startswith("list("):
        return "list { " + " ".join(format_attribute(kind[5:-1], item) for item in value) + " }"
    if kind == "shape":
        return f"shape {{ {_format_shape(value)} }}"
    if kind == "func":
        return f"func {{ name: {_quote(value)} }}"
    if kind == "tensor":
        return f"tensor {{ {_format_tensor(value)} }}"
    if kind == "string":
        value = _quote(value)
    elif kind == "type":
        value = dtypes.get_proto_name(value)
    elif kind == "bool":
        value = "true" if value else "false"
    return f"{_FIELDS[kind]}: {value}"


def format_function(
    parameters: dict[str, str], nodes: list[Node], results: list[tuple[str, str]]
) -> tuple[str, str]:
    """Parameters and results are names with their types. Returns the function's name and its text."""

    def declare(field: str, name: str, dtype: str) -> str:
        return f'{field} {{ name: "{name}" type: {dtypes.get_proto_name(dtype)} }}'

    ports = [declare("input_arg", name, dtype) for name, dtype in parameters.items()]
    body = [node.format(field_name="node_def") for node in nodes]
    for index, (source, dtype) in enumerate(results):
        ports.append(declare("output_arg", f"result{index}", dtype))
        body.append(f'ret {{ key: "result{index}" value: "{source}" }}')
    name = "f" + hashlib.sha256(str([ports, body]).encode()).hexdigest()[:12]
    return name, f'signature {{ name: "{name}" {" ".join(ports)} }} {" ".join(body)}'
