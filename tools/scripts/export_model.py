"""Usage: export_model.py NAME FOLDER. Writes a SavedModel, and TensorFlow's results for two calls of it."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

Inputs = dict[str, Any]

RANDOM = np.random.default_rng(0)
SENTENCES = ["A sluice is a channel whose flow is set by a gate.", "The mill stood by the river."]


def export_keras_application(name: str, path: Path) -> list[Inputs]:
    import keras

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)

    def make_images(count: int) -> Any:
        return RANDOM.uniform(0, 255, (count, *(size or 224 for size in model.input_shape[1:]))).astype("f4")

    # As Keras initialises them, biases are zero, ConvNeXt's blocks are scaled to nothing, and the signal
    # fades with depth. Most wrong results would then go unseen.
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign(weight + RANDOM.normal(0, 0.1, weight.shape).astype("f4"))
    normalizations = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in normalizations:
        layer.momentum = 0.0
    if normalizations:
        model(make_images(4), training=True)
    model.export(str(path), verbose=False)
    [key] = tf.saved_model.load(str(path)).signatures["serving_default"].structured_input_signature[1]
    return [{key: make_images(count)} for count in (1, 2)]


def export_transformer(model: Any, path: Path) -> None:
    model.save_pretrained(path.with_name("pretrained"), saved_model=True)
    path.with_name("pretrained").joinpath("saved_model/1").rename(path)
    shutil.rmtree(path.with_name("pretrained"))


def export_text_model(kind: str, repository: str, path: Path) -> list[Inputs]:
    import transformers

    export_transformer(getattr(transformers, kind).from_pretrained(repository), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batches = [tokenizer(texts, padding=True) for texts in (SENTENCES[:1], SENTENCES)]
    return [{key: np.int32(value) for key, value in batch.items()} for batch in batches]


def export_whisper(path: Path) -> list[Inputs]:
    import transformers

    repository = "openai/whisper-tiny"
    # With its cache, the signature stacks tensors of different shapes, and fails in TensorFlow too.
    model = transformers.TFWhisperForConditionalGeneration.from_pretrained(repository, use_cache=False)
    export_transformer(model, path)
    processor = transformers.WhisperProcessor.from_pretrained(repository)
    calls = []
    for texts in (SENTENCES[:1], SENTENCES):
        sounds = [np.sin(np.arange(48000) ** 2 * RANDOM.uniform(1e-6, 1e-5)) for _ in texts]
        tokens = processor.tokenizer(texts, padding=True)
        calls.append(
            {
                "input_features": np.float32(processor(sounds, sampling_rate=16000).input_features),
                "decoder_input_ids": np.int32(tokens.input_ids),
                "decoder_attention_mask": np.int32(tokens.attention_mask),
            }
        )
    return calls


def export_generator(model: Any, specs: dict[str, Any], path: Path, **options: Any) -> None:
    """The stock `generate`, under XLA as its makers advise."""

    def generate(inputs: Inputs) -> Inputs:
        return {"tokens": model.generate(**inputs, max_new_tokens=32, **options)}

    signature = [{key: tf.TensorSpec(*spec, name=key) for key, spec in specs.items()}]
    module = tf.Module()
    module.weights = list(model.weights)
    tf.saved_model.save(module, str(path), tf.function(generate, input_signature=signature, jit_compile=True))


def export_text_generator(
    kind: str, repository: str, length: int | None, task: str, path: Path
) -> list[Inputs]:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        repository, padding_side="left" if length else "right"
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    specs = dict.fromkeys(["input_ids", "attention_mask"], ([None, length], tf.int32))
    model = getattr(transformers, kind).from_pretrained(repository)
    export_generator(model, specs, path, pad_token_id=tokenizer.pad_token_id)
    prompts = [task + sentence for sentence in SENTENCES]
    padding = {"padding": "max_length", "max_length": length} if length else {"padding": True}
    return [
        {key: np.int32(tokenizer(texts, **padding)[key]) for key in specs} for texts in (prompts[:1], prompts)
    ]


def export_transcriber(path: Path) -> list[Inputs]:
    import transformers

    repository = "openai/whisper-tiny"
    model = transformers.TFWhisperForConditionalGeneration.from_pretrained(repository)
    # Its `generate` cannot be traced for an open batch.
    export_generator(model, {"input_features": ([1, 80, 3000], tf.float32)}, path)
    processor = transformers.WhisperProcessor.from_pretrained(repository)
    sounds = [np.sin(np.arange(48000) ** 2 * RANDOM.uniform(1e-6, 1e-5)) for _ in range(2)]
    return [
        {"input_features": np.float32(processor(sound, sampling_rate=16000).input_features)}
        for sound in sounds
    ]


PUBLISHED: dict[str, Callable[[Path], list[Inputs]]] = {
    "bert": lambda path: export_text_model("TFBertModel", "google-bert/bert-base-uncased", path),
    "minilm": lambda path: export_text_model("TFBertModel", "sentence-transformers/all-MiniLM-L6-v2", path),
    "distilgpt2": lambda path: export_text_model("TFGPT2LMHeadModel", "distilbert/distilgpt2", path),
    "whisper-tiny": export_whisper,
    "distilgpt2-generate": lambda path: export_text_generator(
        "TFGPT2LMHeadModel", "distilbert/distilgpt2", 16, "", path
    ),
    "t5-small-generate": lambda path: export_text_generator(
        "TFT5ForConditionalGeneration", "google-t5/t5-small", None, "translate English to German: ", path
    ),
    "whisper-tiny-generate": export_transcriber,
}


def save_arrays(arrays: Inputs, folder: Path) -> None:
    folder.mkdir(parents=True)
    for key, value in arrays.items():
        np.save(folder / f"{key}.npy", value)


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    unfinished = folder.with_name(folder.name + ".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    path = unfinished / "saved_model"
    calls = PUBLISHED[name](path) if name in PUBLISHED else export_keras_application(name, path)
    model = tf.saved_model.load(str(path))
    for index, inputs in enumerate(calls):
        save_arrays(inputs, unfinished / f"call_{index}/inputs")
        outputs = model.signatures["serving_default"](**{k: tf.constant(v) for k, v in inputs.items()})
        save_arrays(outputs, unfinished / f"call_{index}/outputs")
    unfinished.rename(folder)


if __name__ == "__main__":
    main()
