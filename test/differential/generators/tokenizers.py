"""TensorFlow Text's normalisers and tokenizers, on valid UTF-8."""

import functools
import io
from typing import Any

import numpy as np

from differential import reference
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

PARTS = [
    "the",
    "door",
    "s",
    "ed",
    " ",
    " ",
    "  ",
    "\t",
    ",",
    "!",
    "É",
    "e\u0301",
    "\ufb01",
    "大门",
    "Ω",
    "12",
    "\u00a0",
    "ß",
    "😀",
]
VOCABULARY = ["[UNK]", "the", "door", "##s", "##ed", "##the", "s", ",", "大", "##门", "1", "##2", "É"]


def draw_lines(g: Graph) -> list[str]:
    return ["".join(g.choice(PARTS) for _ in range(g.integer(0, 7))) for _ in range(g.integer(1, 3))]


def as_strings(g: Graph, lines: list[str]) -> Tensor:
    return g.operand(np.array([line.encode() for line in lines], object), "string")


def get_splits(g: Graph, rows: list[Any]) -> Tensor:
    return g.operand(np.cumsum([0, *map(len, rows)]), "int64")


def build(module: str, function: str, *arguments: Any) -> bytes:
    """Runs one of the library's builders of models."""
    reference.load()
    library = __import__(f"tensorflow_text.core.pybinds.{module}", fromlist=[function])
    return bytes(getattr(library, function)(*arguments))


@functools.cache
def train_pieces() -> bytes:
    import sentencepiece

    model = io.BytesIO()
    sentences = iter(["the doors, the door! 12 大门 Ω"] * 4)
    options = {"hard_vocab_limit": False, "normalization_rule_name": "identity", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=model, vocab_size=24, **options
    )
    return model.getvalue()


@generator("CaseFoldUTF8", "FindSourceOffsets", "NormalizeUTF8", "NormalizeUTF8WithOffsetsMap")
def normalize(g: Graph, op: str) -> Fetches:
    lines = as_strings(g, draw_lines(g))
    if op == "CaseFoldUTF8":
        return g.op(op, lines)
    # TensorFlow has offsets only for the composed forms.
    form = g.choice(["NFC", "NFKC"] + ["NFD", "NFKD"] * (op == "NormalizeUTF8"))
    if op == "NormalizeUTF8":
        return g.op(op, lines, normalization_form=form)
    normalized, offsets = g.op("NormalizeUTF8WithOffsetsMap", lines, normalization_form=form)
    ends = g.op("Cast", g.op("StringLength", normalized), DstT="int64")
    return normalized, g.op(
        "FindSourceOffsets", offsets, ends, g.constant(np.arange(lines.shape[0] + 1), "int64")
    )


@generator("FastBertNormalize")
def fast_normalize(g: Graph, op: str) -> Fetches:
    model = build("pywrap_fast_bert_normalizer_model_builder", "build_fast_bert_normalizer_model", g.chance())
    results = g.op(
        op,
        as_strings(g, draw_lines(g)),
        g.input(np.frombuffer(model, np.uint8)),
        get_offsets=(offsets := g.chance()),
    )
    return results if offsets else results[0]


@generator("RegexSplitWithOffsets")
def regex_split(g: Graph, op: str) -> Fetches:
    return g.op(
        op,
        as_strings(g, draw_lines(g)),
        g.choice([b"\\s+|[,!]", b"\\p{Han}", b"o"]),
        g.choice([b"", b"[,!]|\\p{Han}"]),
    )


@generator("UnicodeScriptTokenizeWithOffsets", "WhitespaceTokenizeWithOffsets")
def split_code_points(g: Graph, op: str) -> Fetches:
    lines = draw_lines(g)
    points = g.operand([ord(letter) for letter in "".join(lines)], "int32")
    return g.op(
        op, points, get_splits(g, lines), **({"keep_whitespace": g.chance()} if "Script" in op else {})
    )


@generator("TFText>WhitespaceTokenizeWithOffsetsV2")
def split_at_spaces(g: Graph, op: str) -> Fetches:
    spaces = build("pywrap_whitespace_tokenizer_config_builder", "build_whitespace_tokenizer_config")
    return g.op(op, as_strings(g, draw_lines(g)), g.constant(np.array(spaces, object), "string"))


@generator("TFText>ByteSplitByOffsets", "TFText>ByteSplitWithOffsets")
def split_bytes(g: Graph, op: str) -> Fetches:
    lines = as_strings(g, draw_lines(g))
    _, splits, starts, ends = results = g.op("TFText>ByteSplitWithOffsets", lines)
    return results if op.endswith("WithOffsets") else g.op(op, lines, starts, ends, splits)


@generator("WordpieceTokenizeWithOffsets")
def wordpiece(g: Graph, op: str) -> Fetches:
    table = g.op("HashTableV2", key_dtype="string", value_dtype="int64", shared_name="vocabulary")
    g.call(
        g.op(
            "LookupTableImportV2",
            table,
            as_strings(g, VOCABULARY),
            g.constant(np.arange(len(VOCABULARY)), "int64"),
        )
    )
    settings = {
        "max_bytes_per_word": g.choice([100, 6]),
        "max_chars_per_token": g.choice([0, 3]),
        "use_unknown_token": g.chance(),
        "split_unknown_characters": g.chance(),
        "output_row_partition_type": g.choice(["row_splits", "row_lengths"]),
    }
    return g.op(
        op, as_strings(g, draw_lines(g)), table, suffix_indicator="##", unknown_token="[UNK]", **settings
    )


@generator("FastWordpieceTokenizeWithOffsets", "TFText>FastWordpieceDetokenize", weight=2)
def fast_wordpiece(g: Graph, op: str) -> Fetches:
    options = [VOCABULARY, g.choice([100, 6]), "##", "[UNK]", g.chance(), True]
    model = g.constant(
        np.frombuffer(
            build("pywrap_fast_wordpiece_tokenizer_model_builder", "build_fast_wordpiece_model", *options),
            np.uint8,
        )
    )
    _, ids, splits, *_ = results = g.op(
        "FastWordpieceTokenizeWithOffsets", as_strings(g, draw_lines(g)), model
    )
    return results if op.endswith("Offsets") else g.op(op, g.op("Cast", ids, DstT="int32"), splits, model)


@generator(
    *(
        f"Sentencepiece{kind}Op"
        for kind in (
            "",
            "Detokenize",
            "IdToString",
            "StringToId",
            "Tokenize",
            "TokenizeWithOffsets",
            "VocabSize",
        )
    )
)
def sentencepiece(g: Graph, op: str) -> Fetches:
    model = g.op("SentencepieceOp", model=train_pieces(), shared_name="pieces")
    lines, flags = as_strings(g, draw_lines(g)), [g.chance(0.3) for _ in range(3)]
    if "Tokenize" in op:
        return g.op(op, model, lines, 0, 1.0, *flags, out_type=g.choice(["int32", "string"]))
    ids, splits = g.op("SentencepieceTokenizeOp", model, lines, 0, 1.0, *flags)
    if "Detokenize" in op:
        return g.op(op, model, ids, splits, *flags)
    pieces = g.op("SentencepieceIdToStringOp", model, ids)
    return pieces, g.op("SentencepieceStringToIdOp", model, pieces), g.op("SentencepieceVocabSizeOp", model)


@generator("TFText>NgramsStringJoin")
def ngrams(g: Graph, op: str) -> Fetches:
    lines = draw_lines(g)
    letters = as_strings(g, list("".join(lines)))
    return g.op(op, letters, [get_splits(g, lines)], width=g.integer(1, 3), axis=-1, string_separator="|")


@generator("TFText>RoundRobinGenerateMasks", "TFText>RoundRobinTrim")
def trim(g: Graph, op: str) -> Fetches:
    rows = g.integer(1, 3)
    segments = [[range(g.integer(0, 6)) for _ in range(rows)] for _ in range(g.integer(1, 3))]
    values = [g.tensor("int32", [sum(map(len, segment))], 0, 99) for segment in segments]
    return g.op(
        op, g.parameter(g.integer(0, 9), "int32"), values, [get_splits(g, segment) for segment in segments]
    )
