"""Generators for the layers that prepare texts, categories, images and sound."""

from typing import Any

from formats.drawing import Draw, generator
from formats.layers import draw_image


def draw_lookup_options(d: Draw, vocabulary: list[Any], mask: Any) -> dict[str, Any]:
    return {
        "vocabulary": vocabulary if d.flag() else None,
        "mask_token": d.choice(None, mask),
        "num_oov_indices": d.size(1, 3),
        "output_mode": d.choice("int", "one_hot", "multi_hot", "count"),
    }


@generator
def lookup(d: Draw) -> Any:
    words, numbers = d.texts(["a", "b", "c", "d", ""], 1), d.tokens(d.choice(1, 5), 9)
    outputs = [d.layers.IntegerLookup(vocabulary=[12, 36, 2**40], invert=True)(numbers)]
    for kind, x, vocabulary, mask in (("String", words, ["c", "a"], ""), ("Integer", numbers, [7, 2, 4], 0)):
        options = draw_lookup_options(d, vocabulary, mask)
        if options["output_mode"] == "one_hot" and x.shape[-1] > 1 and d.version == 2:
            options["output_mode"] = "int"
        layer = getattr(d.layers, f"{kind}Lookup")(**options)
        if not options["vocabulary"]:
            layer.adapt(vocabulary)
        outputs.append(layer(x))
    return outputs


@generator
def text_vectorization(d: Draw) -> Any:
    mode = d.choice("int", "int", "multi_hot", "count", "tf_idf")
    layer = d.layers.TextVectorization(
        standardize=d.choice("lower_and_strip_punctuation", "lower", None),
        split=d.choice("whitespace", "character"),
        ngrams=d.choice(None, 2, (2, 3)),
        output_mode=mode,
        output_sequence_length=d.choice(None, 3, 8) if mode == "int" else None,
    )
    layer.adapt(["The cat's café", "the dog"])
    return layer(d.texts(["The", "the", "cat's", "dog!", "unheard", " ", "\t"], 6))


@generator
def categories(d: Draw) -> Any:
    return [
        d.layers.CategoryEncoding(5, d.choice("one_hot", "multi_hot", "count"))(d.tokens(d.choice(1, 4), 5)),
        d.layers.Discretization([-0.5, 0.0, 1.0], output_mode=d.choice("int", "multi_hot", "count"))(
            d.floats(3)
        ),
    ]


@generator
def hashing(d: Draw) -> Any:
    words, numbers = d.texts(["a", "b", "c", ""], 1), d.tokens(1, 9)
    options = {"salt": d.choice(None, 7, [1, 2]), "output_mode": d.choice("int", "one_hot", "count")}
    return [
        d.layers.Hashing(5, d.choice(None, ""), **options)(words),
        d.layers.Hashing(5, d.choice(None, 3), **options)(numbers),
        d.layers.HashedCrossing(7, d.choice("int", "one_hot"))([words, numbers]),
    ]


@generator
def resizing(d: Draw) -> Any:
    x, method = draw_image(d, 2, 2), d.choice("bilinear", "nearest", "bicubic", "lanczos3")
    options = {"crop_to_aspect_ratio": d.flag()}
    if d.version == 3:
        options |= {"antialias": d.flag(), "pad_to_aspect_ratio": not options["crop_to_aspect_ratio"]}
    return [
        d.layers.UpSampling2D((2, 3), interpolation=method)(x),
        d.layers.Resizing(4, 9, method)(x),
        d.layers.Resizing(*d.sizes(2, 2, 9), method, **options)(x),
        d.layers.CenterCrop(*d.sizes(2, 3, 7))(x),
    ]


@generator
def augmentation(d: Draw) -> Any:
    x, layers = draw_image(d, 2, 3), d.layers
    steps = [
        layers.RandomFlip(),
        layers.RandomRotation(0.2),
        layers.RandomContrast(0.2),
        layers.RandomCrop(4, 3),
    ]
    if d.version == 3:
        steps += [layers.AutoContrast((0, 1)), layers.RandomHue(0.2), layers.Solarization()]
    return [step(x) for step in steps]


@generator
def spectrograms(d: Draw) -> Any:
    if d.version == 2:
        return d.floats(3) * 2
    mode = d.choice("log", "magnitude", "psd", "real", "imag", "stft")
    options = {"padding": d.choice("valid", "same"), "expand_dims": d.flag()}
    window = {"sequence_length": d.choice(None, 11, 12), "window": d.choice("hann", "hamming")}
    return [
        d.layers.STFTSpectrogram(mode, 8, d.choice(None, 3), **options)(d.floats(20, 2)),
        d.layers.MelSpectrogram(16, 5, num_mel_bins=4, power_to_db=d.flag(), **window)(d.floats(40)),
    ]
