"""The little of the protobuf format that a session needs, so that the package can do without the library."""

from collections.abc import Iterator

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("the graph is damaged, or is not a binary GraphDef")


def read_fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the bytes of each field."""
    position = 0
    while position < len(message):
        tag, start = _read_varint(message, position)
        if tag & 7 == _VARINT:
            _, position = _read_varint(message, start)
        elif tag & 7 == _DELIMITED:
            length, start = _read_varint(message, start)
            position = start + length
        else:
            position = start + {_FIXED64: 8, _FIXED32: 4}.get(tag & 7, len(message) + 1)
        if position > len(message):
            raise ValueError("the graph is damaged, or is not a binary GraphDef")
        yield tag >> 3, message[start:position]


def find_all(message: memoryview, number: int) -> Iterator[memoryview]:
    return (content for field, content in read_fields(message) if field == number)


def find(message: memoryview, *numbers: int) -> memoryview:
    """Follows nested fields. Empty if one is missing."""
    for number in numbers:
        message = next(find_all(message, number), memoryview(b""))
    return message


def to_integer(content: memoryview) -> int:
    value = _read_varint(content, 0)[0] if content else 0
    return value - (1 << 64) if value >> 63 else value


def write_field(number: int, content: bytes) -> bytes:
    header = bytearray([number << 3 | _DELIMITED])
    length = len(content)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return b"".join([header, bytes([length]), content])
