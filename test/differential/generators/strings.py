"""Ops on strings and characters, and those that print and make summaries."""

import base64
import math
from collections.abc import Sequence

import numpy as np

from differential import dtypes
from differential.draws import Shape
from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

PLAIN = [piece.encode() for piece in ("a", "b", "ab", "Zz", "0", "17", " ", "  ", ",", "-", "\t", "\n", ".")]
ACCENTED = [piece.encode() for piece in "éÉßİΣς中😀ǅ"]
MALFORMED = [
    b"\xff",
    b"\x80",
    b"\xc3",
    b"\xe4\xb8",
    b"\xed\xa0\x80",
    b"\xc0\xaf",
    b"\xf4\x90\x80\x80",
    b"\0",
    b"\x01",
]
ANY = PLAIN + ACCENTED + MALFORMED


def make_texts(g: Graph, shape: Shape, pieces: Sequence[bytes] = ANY, least: int = 0, most: int = 6) -> Array:
    def make() -> bytes:
        return b"".join(pieces[i] for i in g.rng.integers(len(pieces), size=g.rng.integers(least, most + 1)))

    return np.array([make() for _ in range(math.prod(shape))], object).reshape(shape)


def texts(g: Graph, shape: Shape, pieces: Sequence[bytes] = ANY, least: int = 0, most: int = 6) -> Tensor:
    return g.operand(make_texts(g, shape, pieces, least, most), "string")


def make_splits(g: Graph, count: int) -> list[int]:
    inner = sorted(g.rng.integers(count + 1, size=g.integer(0, 4)).tolist())
    return [0, *inner, count]


@generator("StringJoin")
def join(g: Graph, op: str) -> Fetches:
    shape = g.shape()
    parts = [texts(g, () if g.chance(0.3) else shape) for _ in range(g.integer(1, 4))]
    return g.op(op, parts, separator=g.choice(["", ", "]))


@generator("ReduceJoin")
def reduce_join(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4)
    axes = [
        axis - len(shape) * g.chance(0.3) for axis in g.permutation(len(shape))[: g.integer(0, len(shape))]
    ]
    axes += [0, 0] * g.invalid()
    return g.op(
        op, texts(g, shape), g.constant(axes, "int32"), keep_dims=g.chance(), separator=g.choice(["", "--"])
    )


@generator("UnsortedSegmentJoin")
def segment_join(g: Graph, op: str) -> Fetches:
    shape, count = g.shape(1, 3, empty=False), g.integer(1, 4)
    segments = g.tensor(
        g.choice(dtypes.INDICES), shape[: g.integer(1, len(shape))], 0, count - 1 + g.invalid()
    )
    segment_count = g.parameter(count, g.choice(dtypes.INDICES))
    return g.op(op, texts(g, shape, most=2), segments, segment_count, separator=g.choice(["", "+"]))


@generator("StringSplit", "StringSplitV2", weight=2)
def split(g: Graph, op: str) -> Fetches:
    separator = g.parameter(g.choice([" ", "", ",", "ab", ", "]))
    attributes = {"skip_empty": g.chance()} if op == "StringSplit" else {"maxsplit": g.choice([-1, 0, 1, 2])}
    return g.op(op, texts(g, g.shape(1), PLAIN), separator, **attributes)


@generator("StringNGrams", weight=2)
def ngrams(g: Graph, op: str) -> Fetches:
    count, pad_width = g.size(), g.choice([0, -1, 1, 2])
    splits = make_splits(g, count)
    splits[-1] += g.invalid()
    return g.op(
        op,
        texts(g, (count,), most=2),
        g.operand(splits, g.choice(dtypes.INDICES)),
        ngram_widths=[g.integer(1, 6) for _ in range(g.integer(1, 3))],
        separator=g.choice([" ", "", "<>"]),
        left_pad="L",
        right_pad="RR",
        pad_width=pad_width,
        preserve_short_sequences=g.chance(),
    )


@generator("StringLength")
def length(g: Graph, op: str) -> Fetches:
    return g.op(op, texts(g, g.shape()), unit=g.choice(["BYTE", "UTF8_CHAR"]))


@generator("StringStrip")
def strip(g: Graph, op: str) -> Fetches:
    return g.op(op, texts(g, g.shape(), [*PLAIN, b"\r\v\f", b"\0", b"\xa0"]))


@generator("StringLower", "StringUpper")
def change_case(g: Graph, op: str) -> Fetches:
    encoding = g.choice(["", "utf-8"])
    # With an encoding, TensorFlow drops all that follows a zero byte.
    pieces = [piece for piece in [*ANY, b"@AZ[`az{"] if piece != b"\0" or not encoding]
    return g.op(op, texts(g, g.shape(), pieces), encoding=encoding)


@generator("Substr", weight=3)
def substring(g: Graph, op: str) -> Fetches:
    shape, dtype = g.shape(0, 2, empty=False), g.choice(dtypes.INDICES)
    bounds = g.choice([(), shape, g.broadcastable(shape)])
    strings = texts(g, shape, PLAIN + ACCENTED, least=0 if g.invalid() else 3)
    # TensorFlow refuses the graph if it knows a size of only one of these.
    positions = g.parameter(g.array(dtype, bounds, -3, 3))
    lengths = g.parameter(g.array(dtype, bounds, -g.chance(0.2), 8))
    return g.op(op, strings, positions, lengths, unit=g.choice(["BYTE", "UTF8_CHAR"]))


@generator("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def hash_bucket(g: Graph, op: str) -> Fetches:
    key = {"key": g.rng.integers(-(2**63), 2**63, 2).tolist()} if op.endswith("Strong") else {}
    buckets = g.choice([1000, 1, 2**31 + 11, 2**63 - 1])
    return g.op(op, texts(g, g.shape(), most=g.choice([6, 100])), num_buckets=buckets, **key)


@generator("Fingerprint")
def fingerprint(g: Graph, op: str) -> Fetches:
    method = g.parameter("other" if g.invalid() else "farmhash64")
    dtype = "string" if g.chance(0.4) else g.dtype(op)
    # TensorFlow leaves the result for a row without strings unset.
    return g.op(op, g.tensor(dtype, g.shape(1, 3, empty=dtype != "string")), method)


PATTERNS = [
    *(
        "a",
        "ab.*",
        "^a.*",
        ".*",
        "",
        "a*",
        "b*?",
        r"\s+",
        r"(\w)(\w)?",
        "[[:punct:]]",
        r"\pL+",
        "^",
        "$",
        r"\b",
    ),
    *("(a)|(b)", "(?i)z", "é|中", ".", "(?s).{2,}", "(a"),
]


@generator("RegexFullMatch", "StaticRegexFullMatch", weight=2)
def regex_match(g: Graph, op: str) -> Fetches:
    strings, pattern = texts(g, g.shape(), ANY, most=3), g.choice(PATTERNS)
    return g.op(op, strings, pattern=pattern) if "Static" in op else g.op(op, strings, g.parameter(pattern))


@generator("RegexReplace", "StaticRegexReplace", weight=2)
def regex_replace(g: Graph, op: str) -> Fetches:
    strings, pattern, is_global = texts(g, g.shape()), g.choice(PATTERNS), g.chance(0.7)
    rewrite = g.choice(["_", "", r"<\0>", r"\2\1", r"\\", r"x\y", "x\\"])
    if "Static" in op:
        return g.op(op, strings, pattern=pattern, rewrite=rewrite, replace_global=is_global)
    return g.op(op, strings, g.parameter(pattern), g.parameter(rewrite), replace_global=is_global)


@generator("StringToNumber", weight=2)
def to_number(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op, "out_type")
    numbers = g.array(dtype, g.shape(), -1e6, 1e6, special=True)
    spelled = [g.rng.choice(["{}", " {}", "{} \t"]).format(number) for number in numbers.flat]
    if spelled and g.chance(0.4):
        spelled[0] = g.choice(
            ["", "-", "1x", "1 2", "1.5", "1e3", "-1", "007", ".5", "5.", "1e999", "9" * 20, "-Inf"]
        )
    g.tolerate(0)
    return g.op(op, g.operand(np.reshape(np.array(spelled, object), numbers.shape), "string"), out_type=dtype)


@generator("AsString", weight=3)
def as_string(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    attributes: dict[str, object] = {"width": g.choice([-1, 0, 3, 12, 80]), "fill": g.choice(["", *" +-0#"])}
    if dtype in dtypes.FLOATS + dtypes.COMPLEX or g.invalid():
        attributes |= {
            "precision": g.choice([-1, 0, 2, 12]),
            g.choice(["scientific", "shortest"]): g.chance(0.6),
        }
    if dtype == "string":
        # With a width, TensorFlow drops all that follows a zero byte.
        return g.op(op, texts(g, g.shape(), PLAIN + ACCENTED), **attributes)
    return g.op(op, g.tensor(dtype, g.shape(), -1000, 1000, special=True), **attributes)


@generator("EncodeBase64", "DecodeBase64")
def base_64(g: Graph, op: str) -> Fetches:
    plain = make_texts(g, g.shape(0, 2))
    if op == "EncodeBase64":
        return g.op(op, g.operand(plain, "string"), pad=g.chance())
    padding, ending = g.choice([b"", b"="]), g.choice([b"=", b"+", b"A", b"AAAAA"]) * g.chance(0.2)
    encoded = [base64.urlsafe_b64encode(item).rstrip(padding) + ending for item in plain.flat]
    return g.op(op, g.operand(np.array(encoded, object).reshape(plain.shape), "string"))


def choose_error_policy(g: Graph) -> dict[str, object]:
    return {
        "errors": g.choice(["replace", "ignore", "strict"]),
        "replacement_char": g.choice([0xFFFD, 63, 0x1F600]),
    }


ENCODINGS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]


@generator("UnicodeDecode", "UnicodeDecodeWithOffsets", "UnicodeTranscode", weight=2)
def decode_characters(g: Graph, op: str) -> Fetches:
    encoding = g.choice(
        ["UTF-8", "utf8", "UTF-16-BE", "UTF-16LE", "UTF-32-BE", "ISO-8859-1", "Shift_JIS", "US-ASCII"]
    )
    pieces = [piece.decode().encode(encoding, "replace") for piece in PLAIN + ACCENTED]
    attributes = choose_error_policy(g) | {"replace_control_characters": g.chance(0.3)}
    if op == "UnicodeTranscode":
        attributes["output_encoding"] = g.choice(ENCODINGS)
    elif op == "UnicodeDecode":  # With offsets, TensorFlow crashes on splits of 32 bits.
        attributes["Tsplits"] = g.choice(dtypes.INDICES)
    strings = texts(g, g.shape(0, 2), pieces + MALFORMED * g.chance())
    return g.op(op, strings, input_encoding="none" if g.invalid() else encoding, **attributes)


CHARACTERS = [0, 65, 0x7F, 0x80, 0x3B1, 0x7FF, 0x800, 0x4E2D, 0xFDD0, 0xFFFF, 0x10000, 0x1F600, 0x10FFFF]
NO_CHARACTERS = [-1, 0xD800, 0x110000]


@generator("UnicodeEncode", weight=2)
def encode_characters(g: Graph, op: str) -> Fetches:
    policy, encoding = choose_error_policy(g), g.choice(ENCODINGS)
    # Told to ignore a surrogate, TensorFlow copies it into UTF-16 and UTF-32, which makes them malformed.
    may_be_wrong = g.chance() and (policy["errors"] != "ignore" or encoding == "UTF-8")
    characters = g.rng.choice(CHARACTERS + NO_CHARACTERS * may_be_wrong, g.size())
    splits = make_splits(g, len(characters))
    splits[-1] += g.invalid()
    inputs = g.operand(characters, "int32"), g.operand(splits, g.choice(dtypes.INDICES))
    return g.op(op, *inputs, output_encoding=encoding, **policy)


@generator("UnicodeScript")
def script(g: Graph, op: str) -> Fetches:
    return g.op(op, g.operand(g.rng.choice(CHARACTERS + NO_CHARACTERS, g.shape()), "int32"))


@generator("StringFormat", weight=3)
def string_format(g: Graph, op: str) -> Fetches:
    # TensorFlow shows each complex number as a question mark, and nothing for an empty tensor of bools.
    types = [g.choice([*dtypes.REALS, "bool", "string"]) for _ in range(g.integer(1, 2))]
    inputs = [g.tensor(dtype, g.shape(0, 3, empty=dtype != "bool"), special=True) for dtype in types]
    placeholder = g.choice(["%s", "{}"])
    template = f"a {placeholder}" * (len(inputs) + g.invalid()) + g.choice(["", "."])
    # It also shows nothing of bools that are cut down to no element.
    summarize = g.choice([3, -1, 1, 2] if "bool" in types else [3, -1, 0, 1, 2])
    return g.op(op, inputs, template=template, placeholder=placeholder, summarize=summarize)


@generator("Print", "PrintV2")
def print_text(g: Graph, op: str) -> Fetches:
    """Nothing is shown: one never reaches its first line, and the other writes to a file."""
    if op == "Print":
        return g.op(op, g.tensor(g.dtype(op), g.shape()), [g.tensor("float32", g.shape())], first_n=0)
    path = g.file(b"before")
    written = g.op(op, texts(g, ()), output_stream="file://" + path, end=g.choice(["\n", ""]))
    return g.op("ReadFile", path, after=written)


@generator("Timestamp")
def timestamp(g: Graph, op: str) -> Fetches:
    first = g.op(op)
    since_2020 = g.op("Sub", first, g.constant(1577836800, "float64"))
    elapsed = g.op("Sub", g.op(op, after=first), first)
    return [g.op("GreaterEqual", seconds, g.constant(0, "float64")) for seconds in (since_2020, elapsed)]


def summarize(g: Graph, op: str, tag: str) -> Fetches:
    if op == "ScalarSummary":
        shape = g.shape(0, 2)
        tags = np.array([f"{tag}{index}" for index in range(math.prod(shape))], object).reshape(shape)
        return g.op(op, g.operand(tags, "string"), g.tensor(g.dtype(op), shape, special=True))
    if op == "HistogramSummary":
        return g.op(op, g.parameter(tag), g.tensor(g.dtype(op), g.shape(), special=g.chance(0.1)))
    metadata = g.parameter(g.choice([b"", b"\x12\x04name"]), "string")
    return g.op(op, g.parameter(tag), g.tensor(g.dtype(op), g.shape()), metadata)


SUMMARIES = ("ScalarSummary", "HistogramSummary", "TensorSummaryV2")


@generator(*SUMMARIES, "MergeSummary")
def summary(g: Graph, op: str) -> Fetches:
    if op != "MergeSummary":
        return summarize(g, op, g.choice(["loss", ""]))
    parts = [summarize(g, g.choice(SUMMARIES), g.choice(["", *"abcdef"])) for _ in range(g.integer(1, 3))]
    return g.op(op, parts + [g.operand(b"\x0a\x05", "string")] * g.invalid())
