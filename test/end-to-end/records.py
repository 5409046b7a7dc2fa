"""Writes the files that the recorded pipelines read."""

import gzip
import struct
import zlib


def mask_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(record):
    length = struct.pack("<Q", len(record))
    return length + mask_crc32c(length) + record + mask_crc32c(record)


def make_example(number):
    """An `Example` with one feature, `n`, which is below 128."""

    def field(tag, content):
        return bytes([tag << 3 | 2, len(content)]) + content

    return field(1, field(1, field(1, b"n") + field(2, field(3, field(1, bytes([number]))))))


def write_sample_files(folder):
    first, second = (
        b"".join(frame(make_example(n)) for n in numbers) for numbers in [range(24), range(24, 40)]
    )
    text = b"header\r\none\n\ntwo\n"
    contents = {
        "a.tfrecord": first,
        "b.tfrecord": second,
        "a.tfrecord.z": zlib.compress(first),
        "a.txt": text,
        "a.txt.gz": gzip.compress(text[:9]) + gzip.compress(text[9:]),
        "empty.txt": b"",
        "b.txt": b"three\nno newline",
        "fixed.bin": b"HDabcdefghiF",
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
