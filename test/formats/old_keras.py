"""old_keras.py FOLDER writes models of Keras 1.2.2 or 2.2.4, on TensorFlow 1 or Theano, and their answers.

Those need Python 3.7, so this file stands alone.
"""

from __future__ import annotations

import importlib
import sys
from typing import Any

import keras
import numpy as np
from keras import layers

IS_FIRST = keras.__version__.startswith("1")
RANDOM = np.random.RandomState(0)


def windows(first: bool) -> Any:
    x = keras.layers.Input((3, 9, 8) if first else (9, 8, 3))
    if IS_FIRST:
        order = {"dim_ordering": "th" if first else "tf"}
        same = {"border_mode": "same", **order}
        strided = layers.Convolution2D(2, 3, 2, subsample=(2, 1), **same)
        others = [
            layers.AtrousConvolution2D(2, 3, 3, atrous_rate=(2, 2), **order),
            layers.ZeroPadding2D((1, 2), **order),
        ]
        others.append(
            layers.Deconvolution2D(
                2, 2, 2, (2, 2, 18, 16) if first else (2, 18, 16, 2), subsample=(2, 2), **order
            )
        )
    else:
        order = {"data_format": "channels_first" if first else "channels_last"}
        same = {"padding": "same", **order}
        strided = layers.Conv2D(2, (3, 2), strides=(2, 1), **same)
        others = [layers.Conv2DTranspose(2, 3, strides=2, **order), layers.UpSampling2D(**order)]
    pools = [layers.MaxPooling2D((3, 2), **same), layers.AveragePooling2D((2, 3), **same)]
    features = layers.Flatten()(layers.BatchNormalization(axis=1 if first else -1)(strided(x)))
    return keras.models.Model(x, [layers.Dense(2)(features)] + [layer(x) for layer in pools + others])


def sequences() -> Any:
    tokens = keras.layers.Input((6,), dtype="int32")
    masked, plain = layers.Embedding(4, 3, mask_zero=True)(tokens), layers.Embedding(4, 3)(tokens)
    joined = {"consume_less": "gpu"} if IS_FIRST else {}
    convolution = (layers.Convolution1D if IS_FIRST else layers.Conv1D)(2, 3)
    steps = [layers.LSTM(2), layers.GRU(2, go_backwards=True), layers.SimpleRNN(2), layers.LSTM(2, **joined)]
    steps.append(layers.Bidirectional(layers.GRU(2, return_sequences=True)))
    return keras.models.Model(
        tokens, [layers.MaxPooling1D()(convolution(plain))] + [step(masked) for step in steps]
    )


def retired() -> Any:
    x, y = keras.layers.Input((4,)), keras.layers.Input((4,))
    steps = [
        layers.Highway(activation="relu"),
        layers.MaxoutDense(2),
        layers.SReLU(),
        layers.ParametricSoftplus(),
    ]
    steps += [layers.PReLU(), layers.BatchNormalization(mode=1), layers.BatchNormalization(mode=2)]
    merged = [layers.merge([x, y], mode) for mode in ("sum", "ave", "mul", "max", "concat", "dot", "cos")]
    return keras.models.Model([x, y], [step(x) for step in steps] + merged)


def branches() -> Any:
    parts = [
        keras.models.Sequential([layers.Dense(2, input_dim=size), layers.Dropout(0.5)]) for size in (3, 4)
    ]
    return keras.models.Sequential([layers.Merge(parts, "concat"), layers.Dense(2, activation="softmax")])


def save(model: Any, name: str) -> None:
    # Variances must be positive.
    model.set_weights(
        [
            RANDOM.uniform(0.1, 0.6, w.shape) if w.ndim == 1 else RANDOM.normal(0, 0.5, w.shape)
            for w in model.get_weights()
        ]
    )
    path = f"{sys.argv[1]}/{name}-{keras.__version__}-{keras.backend.backend()}.h5"
    model.save(path)
    inputs = []
    for x in model.inputs:
        shape = (2, *x._keras_shape[1:])
        is_tokens = "int" in str(x.dtype)
        inputs.append(
            RANDOM.randint(0, 4, shape).astype(np.int32)
            if is_tokens
            else RANDOM.normal(size=shape).astype(np.float32)
        )
    outputs = model.predict(inputs)
    arrays: dict[str, Any] = {f"0/input/{index}": value for index, value in enumerate(inputs)}
    for index, value in enumerate(outputs if isinstance(outputs, list) else [outputs]):
        arrays[f"0/output/{index}"] = value
    np.savez(path + ".npz", tolerance=np.array(2e-5), **arrays)


def main() -> None:
    if keras.backend.backend() == "theano":
        # Keras 1 forgets to.
        importlib.import_module("theano.ifelse")
    save(windows(first=False), "windows")
    save(sequences(), "sequences")
    if IS_FIRST or keras.backend.backend() == "theano":
        save(windows(first=True), "channels_first")
    if IS_FIRST:
        save(retired(), "retired")
        save(branches(), "branches")


if __name__ == "__main__":
    main()
