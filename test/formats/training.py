"""Models saved with the arguments of `model.compile`, and what Keras makes of them in a few steps."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tf_keras

from formats.cases import save_answers

STEPS = 6


def list_recipes(k: Any) -> dict[str, tuple[Any, Any, str | None]]:
    """The optimiser, the loss, and the last activation."""
    optimizers, schedules, losses = k.optimizers, k.optimizers.schedules, k.losses
    warmed = schedules.CosineDecay(0.01, 3, warmup_target=0.1, warmup_steps=2)
    return {
        "adamw": (optimizers.AdamW(warmed, weight_decay=0.5), "sparse_categorical_crossentropy", "softmax"),
        "rmsprop": (optimizers.RMSprop(0.02), losses.CategoricalCrossentropy(True, 0.1), None),
        "momentum": (optimizers.SGD(0.1, 0.9, True, global_clipnorm=0.3), "binary_crossentropy", "sigmoid"),
        "adagrad": (optimizers.Adagrad(schedules.InverseTimeDecay(0.1, 2, 0.5)), losses.Huber(0.5), None),
        "adadelta": (optimizers.Adadelta(1.0), "mae", None),
        "adamax": (optimizers.Adamax(0.05), "categorical_crossentropy", "softplus"),
        "lion": (optimizers.Lion(), "hinge", None),
    }


def save_compiled(k: Any, name: str, path: Path) -> None:
    optimizer, loss, activation = list_recipes(k)[name]
    bounds = k.constraints
    hidden = k.layers.Dense(
        4,
        "tanh",
        kernel_regularizer=k.regularizers.L1L2(0.01, 0.1),
        activity_regularizer="l2",
        kernel_constraint=bounds.MaxNorm(0.8),
        bias_constraint=bounds.NonNeg(),
    )
    model = k.Sequential([k.Input((2,), name="x"), hidden, k.layers.Dense(3, activation, name="y")])
    model.compile(optimizer, loss)
    model.save(str(path))
    random = np.random.default_rng(0)
    x = random.uniform(-0.5, 0.5, (8, 2)).astype(np.float32)
    classes = random.integers(0, 3, 8)
    labels = classes if str(loss).startswith("sparse") else np.eye(3, dtype=np.float32)[classes]
    calls = []
    for _ in range(STEPS):
        calls.append(({"x": x, "labels": labels}, {"y": np.asarray(model(x))}))
        model.fit(x, labels, verbose=0)
    save_answers(path, calls, 2e-5)


def save_augmented(k: Any, path: Path) -> None:
    """Each range holds one number, so that nothing is left to chance."""
    x, layers = k.Input((6, 8, 3)), k.layers
    steps = [
        layers.RandomRotation((0.1, 0.1), "constant"),
        layers.RandomTranslation((0.2, 0.2), (-0.1, -0.1)),
        layers.RandomZoom((0.3, 0.3), (-0.2, -0.2), "nearest"),
        layers.RandomBrightness((0.2, 0.2), (0, 1)),
        layers.RandomCrop(6, 9),
    ]
    model = k.Model(x, [step(x) for step in steps])
    model.save(str(path))
    images = np.random.default_rng(0).random((2, 6, 8, 3), np.float32)
    outputs = {str(index): np.asarray(value) for index, value in enumerate(model(images, training=True))}
    save_answers(path, [({"0": images}, outputs)], 2e-5)


def save_all(folder: Path) -> None:
    for index, name in enumerate(list_recipes(keras)):
        k, suffix = [(keras, "keras"), (tf_keras, "h5"), (tf_keras, "keras")][index % 3]
        save_compiled(k, name, folder / f"compiled-{name}.{suffix}")
    save_augmented(tf_keras, folder / "augmented.keras")
    for name, layer in (
        ("flip", keras.layers.RandomFlip("horizontal")),
        ("hue", keras.layers.RandomHue(0.1)),
    ):
        layers = [keras.Input((1, 2, 3), name="x"), layer, keras.layers.PReLU(name="y")]
        keras.Sequential(layers).save(folder / f"{name}.keras")
