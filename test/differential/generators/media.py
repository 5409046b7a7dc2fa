"""Files of images and sound, and the features of sound."""

import struct
import zlib
from typing import Any

import numpy as np

from differential.case import Value
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor


def choose_size(g: Graph) -> tuple[int, int]:
    return g.size(empty=False), g.size(empty=False)


def make_png(g: Graph) -> bytes:
    def chunk(name: bytes, content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))
        )

    height, width = choose_size(g)
    kind, channels, depths = g.choice(
        [(2, 3, [8, 16]), (6, 4, [8, 16]), (0, 1, [8, 16, 1, 2, 4]), (4, 2, [8, 16]), (3, 1, [8, 1, 2, 4])]
    )
    depth, is_interlaced = g.choice(depths), g.chance(0.2)
    # The first row and column of each pass, and the steps between them.
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = b""
    for top, left, down, across in passes if is_interlaced else [(0, 0, 1, 1)]:
        length = (len(range(left, width, across)) * channels * depth + 7) // 8
        rows += b"".join(b"\0" + g.rng.bytes(length) for _ in range(top, height, down) if length)
    chunks = [chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, is_interlaced))]
    if kind == 3:
        chunks.append(chunk(b"PLTE", g.rng.bytes(3 << depth)))
    if channels % 2 == 1 and g.chance(0.3):
        chunks.append(chunk(b"tRNS", b"\0\1" * channels))
    return b"".join([b"\x89PNG\r\n\x1a\n", *chunks, chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")])


def make_bmp(g: Graph) -> bytes:
    (height, width), channels = choose_size(g), g.choice([3, 4, 1])
    pixels = g.rng.bytes(height * ((width * channels + 3) // 4 * 4))
    sizes = struct.pack("<IiiHH24x", 40, width, height * g.choice([1, -1]), 1, 8 * channels)
    return b"BM" + struct.pack("<I4xI", 54 + len(pixels), 54) + sizes + pixels


def make_gif(g: Graph, frames: int) -> bytes:
    """Codes of eight bits, each after one that clears the table, need no compressor."""
    height, width = choose_size(g)
    content = b"GIF89a" + struct.pack("<HHBBB", width, height, 0x86, 0, 0) + g.rng.bytes(3 * 128)
    for frame in range(frames):
        top, left = (g.integer(0, size - 1) * (frame > 0) for size in (height, width))
        content += b"\x21\xf9\x04" + struct.pack("<BHBB", g.chance(), 0, 1, 0)
        has_palette = g.chance(0.3)
        content += b"," + struct.pack("<HHHHB", left, top, width - left, height - top, 0x86 * has_palette)
        content += g.rng.bytes(3 * 128 * has_palette) + b"\7"
        content += b"".join(
            bytes([2, 128, index]) for index in g.rng.integers(4, size=(height - top) * (width - left))
        )
        content += b"\1\x81\0"
    return content + b";"


def choose_jpeg_encoding(g: Graph) -> dict[str, Any]:
    flags = {name: g.chance() for name in ("progressive", "optimize_size", "chroma_downsampling")}
    return flags | {"quality": g.choice([95, 0, 50, 100])}


def make_jpeg(g: Graph, size: tuple[int, int] | None = None) -> bytes:
    pixels = g.constant(g.array("uint8", (*(size or choose_size(g)), g.choice([3, 1])), 0, 255))
    return bytes(g.evaluate(g.op("EncodeJpeg", pixels, **choose_jpeg_encoding(g)))[0].item())


def choose_jpeg_decoding(g: Graph) -> dict[str, Any]:
    return {
        "fancy_upscaling": g.chance(0.7),
        "dct_method": g.choice(["", "INTEGER_FAST", "INTEGER_ACCURATE"]),
        "try_recover_truncated": g.chance(0.3),
        "acceptable_fraction": g.choice([1.0, 0.25]),
    }


def make_image(g: Graph, usual: str, frames: int) -> bytes:
    kind = usual if usual and g.chance(0.8) else g.choice(["Png", "Jpeg", "Gif", "Bmp"])
    return (
        make_gif(g, frames)
        if kind == "Gif"
        else {"Png": make_png, "Jpeg": make_jpeg, "Bmp": make_bmp}[kind](g)
    )


def feed_file(g: Graph, content: bytes) -> Tensor:
    # What TensorFlow makes up for the rest of a GIF is not defined.
    is_cut = g.chance(0.1) and not content.startswith(b"GIF")
    return g.operand(content[: len(content) * g.integer(0, 9) // 10] if is_cut else content, "string")


@generator("DecodeBmp", "DecodeGif", "DecodeJpeg", "DecodePng", weight=3)
def decode(g: Graph, op: str) -> Fetches:
    content = make_image(g, op.removeprefix("Decode"), frames=g.integer(1, 3))
    attributes: dict[str, Any] = {} if op == "DecodeGif" else {"channels": g.choice([0, 3, 1, 4])}
    if op == "DecodePng":
        attributes["dtype"] = g.choice(["uint8", "uint16"])
    if op == "DecodeJpeg":
        attributes |= choose_jpeg_decoding(g) | {"ratio": g.choice([1, 1, 2, 4, 8])}
    return g.op(op, feed_file(g, content), **attributes)


@generator("DecodeImage", weight=3)
def decode_any(g: Graph, op: str) -> Fetches:
    content, expands = make_image(g, "", frames=g.integer(1, 3)), g.chance()
    attributes = {"channels": g.choice([0, 3, 1, 4]), "dtype": g.choice(["uint8", "uint16", "float32"])}
    image = g.op(op, feed_file(g, content), expand_animations=expands, **attributes)
    return g.op("EnsureShape", image, shape=[None] * 4) if expands and content.startswith(b"GIF") else image


@generator("DecodeAndCropJpeg", weight=2)
def decode_and_crop(g: Graph, op: str) -> Fetches:
    height, width = choose_size(g)
    top, left = g.integer(0, height - 1), g.integer(0, width - 1)
    window = [top, left, g.integer(1, height - top), g.integer(1, width - left) + width * g.invalid()]
    content = g.operand(make_jpeg(g, (height, width)), "string")
    return g.op(op, content, g.parameter(window), channels=g.choice([0, 3, 1]), **choose_jpeg_decoding(g))


@generator("ExtractJpegShape")
def jpeg_shape(g: Graph, op: str) -> Fetches:
    return g.op(op, feed_file(g, make_image(g, "Jpeg", 1)), output_type=g.choice(["int32", "int64"]))


@generator("EncodeJpeg", "EncodeJpegVariableQuality")
def encode_jpeg(g: Graph, op: str) -> Fetches:
    pixels = g.tensor("uint8", (*choose_size(g), g.choice([3, 1]) + g.invalid()), 0, 255)
    if op != "EncodeJpeg":
        return g.op(op, pixels, g.parameter(g.integer(0, 101)))
    marks = {"density_unit": g.choice(["in", "cm"]), "x_density": 72, "xmp_metadata": g.choice(["", "<x/>"])}
    return g.op(op, pixels, format=g.choice(["", "", "rgb", "grayscale"]), **choose_jpeg_encoding(g), **marks)


@generator("EncodePng")
def encode_png(g: Graph, op: str) -> Fetches:
    shape = (*g.shape(0, 1, empty=False), *choose_size(g), g.integer(1, 4) + g.invalid())
    return g.op(op, g.tensor(g.choice(["uint8", "uint16"]), shape, 0, 65535), compression=g.integer(-1, 9))


@generator("ImageSummary", weight=2)
def image_summary(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    shape = (g.size(large=False), *choose_size(g), g.choice([3, 1, 4]) + g.invalid())
    images = g.tensor(dtype, shape, g.choice([0, -4]), g.choice([4, 255]), special=g.chance(0.3))
    color = Value("uint8", np.array([255, 0, 0, 255], np.uint8))
    return g.op(op, g.parameter("input"), images, max_images=g.choice([3, 1]), bad_color=color)


@generator("AudioSummaryV2")
def audio_summary(g: Graph, op: str) -> Fetches:
    sounds = g.tensor("float32", g.shape(2, 3), -1.2, 1.2)
    rate = g.parameter(0.0 if g.invalid() else g.choice([16000.0, 0.25, 99.5]))
    return g.op(op, g.parameter("speech"), sounds, rate, max_outputs=g.choice([3, 1]))


@generator("AudioSummary")
def old_audio_summary(g: Graph, op: str) -> Fetches:
    """TensorFlow no longer takes this version, whose rate is an attribute."""
    tag, sounds = g.parameter("speech"), g.tensor("float32", g.shape(2, 3, empty=False), -1, 1)
    g.expect(g.evaluate(g.op("AudioSummaryV2", tag, sounds, 8000.0)))
    return g.op(op, tag, sounds, sample_rate=8000.0)


@generator("DecodeWav", weight=2)
def decode_wav(g: Graph, op: str) -> Fetches:
    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content

    channels, rate, bits = g.integer(1, 3), g.choice([16000, 44100]), 8 if g.invalid() else 16
    header = struct.pack(
        "<HHIIHH", 1, channels, rate, rate * channels * bits // 8, channels * bits // 8, bits
    )
    chunks = [chunk(b"JUNK", b"1234") * g.chance(0.2), chunk(b"fmt ", header + b"\0\0" * g.chance(0.2))]
    chunks += [chunk(b"data", g.rng.bytes(2 * channels * g.size())), chunk(b"LIST", b"INFO") * g.chance(0.2)]
    content = feed_file(g, chunk(b"RIFF", b"WAVE" + b"".join(chunks)))
    g.tolerate(0)
    return g.op(op, content, desired_channels=g.choice([-1, 1, 4]), desired_samples=g.choice([-1, 2, 20]))


@generator("EncodeWav")
def encode_wav(g: Graph, op: str) -> Fetches:
    return g.op(op, g.tensor("float32", g.shape(2), -1.2, 1.2), g.parameter(0 if g.invalid() else 22050))


@generator("AudioSpectrogram", weight=2)
def spectrogram(g: Graph, op: str) -> Fetches:
    window, stride = g.choice([8, 2, 5, 100, 480]), g.choice([4, 1, 7, 160])
    samples = g.tensor(
        "float32", (max(window + g.integer(-2, 3) * stride + g.integer(0, 3), 0), g.integer(1, 3)), -1, 1
    )
    return g.op(op, samples, window_size=window, stride=stride, magnitude_squared=g.chance())


@generator("Mfcc", weight=2)
def mfcc(g: Graph, op: str) -> Fetches:
    shape = (g.size(large=False), g.size(large=False), g.choice([257, 2, 33, 129]))
    spectra = np.exp(g.array("float32", shape, -20, 5))
    filters = g.choice([40, 1, 8])
    return g.op(
        op,
        g.operand(spectra),
        g.parameter(g.choice([16000, 8000, 44100])),
        lower_frequency_limit=g.choice([20.0, 0.0, 300.0]),
        upper_frequency_limit=g.choice([4000.0, 7600.0]),
        filterbank_channel_count=filters,
        dct_coefficient_count=g.integer(1, filters) + filters * g.invalid(),
    )
