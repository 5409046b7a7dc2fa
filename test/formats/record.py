"""python -m formats.record writes the archive whose models the tests replay without Keras and LiteRT."""

import shutil
import tarfile
import tempfile
from pathlib import Path

import h5py
import keras
import numpy as np
import tf_keras

from formats import small_weights, training, web
from formats.__main__ import KERAS_FORMS, LOOPING, NAMES, ONLY_KERAS, WEB_FORMS, Writer, is_tried, try_model
from formats.assembled import Assembly
from formats.cases import RECORDED, save_answers
from formats.drawing import Draw

ROOT = Path(__file__).resolve().parents[2]
QUANTIZED = ["convolution", "depthwise", "dense", "merging", "pooling", "margins"]

ON_THE_WEB = ["activation_layers", "bidirectional", "depthwise", "nested", "time_distributed"]


def save_example() -> None:
    """The README's. Its weights are chosen by hand."""
    model = keras.Sequential(
        [
            keras.Input((2,), name="bits"),
            keras.layers.Dense(2, "relu"),
            keras.layers.Dense(1, "sigmoid", name="probability"),
        ]
    )
    model.set_weights([np.ones((2, 2)), np.array([0, -1]), np.array([[10], [-20]]), np.array([-5])])
    model.save(ROOT / "docs/examples/model.keras")


def save_trainable(folder: Path) -> None:
    """With what it gives after one step of SGD."""
    layers = [
        keras.layers.Dense(3, name="frozen", trainable=False),
        keras.layers.BatchNormalization(momentum=0.6),
    ]
    model = keras.Sequential([keras.Input((2,), name="x"), *layers, keras.layers.Dense(1, name="y")])
    for name in ("trainable.keras", "trainable.h5", "trainable.weights.h5"):
        (model.save_weights if "weights" in name else model.save)(folder / name)
    (folder / "trainable.json").write_text(model.to_json())
    x, labels = np.random.default_rng(0).normal(size=(2, 8, 2)).astype(np.float32)
    before = model(x)
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.train_on_batch(x, labels[:, :1])
    np.savez(folder / "step.npz", x=x, labels=labels[:, :1], before=before, after=model(x))
    dropping = [keras.Input((1000,), name="x"), keras.layers.PReLU(shared_axes=[1])]
    keras.Sequential([*dropping, keras.layers.Dropout(0.25, name="y")]).save(folder / "dropout.keras")


def save_refused(folder: Path) -> None:
    scaling = tf_keras.layers.Lambda(lambda x: x / 127.5 - 1, name="scale", input_shape=(2,))
    model = tf_keras.Sequential([scaling, tf_keras.layers.Dense(2, name="y")])
    model.save(folder / "lambda.h5")
    x = np.array([[0, 200]], np.float32)
    save_answers(folder / "lambda.h5", [({"0": x}, {"0": model(x).numpy()})], 1e-5)

    for name in ("link", "storage"):
        with h5py.File(shutil.copy(folder / "trainable.h5", folder / f"{name}.h5"), "r+") as file:
            group = file["model_weights/y"]
            path = group.attrs["weight_names"][0]
            del group[path]
            if name == "link":
                group[path] = h5py.ExternalLink("trainable.h5", f"/model_weights/y/{path}")
            else:
                group.create_dataset(path, (3, 1), np.float32, external=[("trainable.json", 0, 12)])

    class Subclassed(keras.Model):  # type: ignore[misc]
        def call(self, x: object) -> object:
            return x

    Subclassed().save(folder / "subclassed.keras")
    for name in ("edgetpu-custom-op", "Unheard"):
        assembly = Assembly(Draw(keras, 0))
        assembly.add(name, [assembly.input(2)], [[2]], b"\0")
        assembly.write(folder / f"{name}.tflite")


def save_for_the_web(folder: Path) -> None:
    """Weights of 8 bits that are exact, and a table that an initializer fills."""
    model = tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(2,))])
    model.set_weights([np.array([[0, 255], [3, 100]]), np.array([0, 255])])
    x = np.array([[1, -2]], np.float32)
    for kind in ("uint8", "uint16", "float16"):
        web.write(model, folder / f"{kind}.json", False, quantization_dtype_map={kind: True})
        save_answers(folder / f"{kind}.json", [({"0": x}, {"0": model(x).numpy()})], 0)
    numbers = tf_keras.Input((2,), dtype="int64")
    model = tf_keras.Model(numbers, tf_keras.layers.IntegerLookup(vocabulary=[7, 5])(numbers))
    web.write(model, folder / "table-graph.json", True)
    x = np.array([[5, 6]])
    save_answers(folder / "table-graph.json", [({"0": x}, {"0": model(x).numpy()})], 0)


def main() -> None:
    keras.utils.set_random_seed(0)
    save_example()
    writer = Writer()
    with tempfile.TemporaryDirectory() as temporary:
        compared, special = Path(temporary, "compared"), Path(temporary, "special")
        compared.mkdir()
        special.mkdir()
        save_trainable(special)
        save_refused(special)
        save_for_the_web(special)
        training.save_all(special)
        small_weights.save_all(special)
        for index, name in enumerate(NAMES):
            forms = (
                KERAS_FORMS
                if name in LOOPING | ONLY_KERAS
                or name in ("nested", "lookup", "text_vectorization", "node_layers")
                else [KERAS_FORMS[index % 2], KERAS_FORMS[2 + index % 2]]
            )
            forms = [*forms, "float.tflite"] + ["int8.tflite", "uint8.tflite", "int16.tflite"] * (
                name in QUANTIZED
            )
            for seed, form in enumerate(forms + WEB_FORMS * (name in ON_THE_WEB)):
                if is_tried(name, form):
                    try_model(writer, name, form, seed, compared)
        with tarfile.open(RECORDED, "w:xz") as archive:
            for path in sorted(Path(temporary).glob("*/*")):
                member = tarfile.TarInfo(str(path.relative_to(temporary)))
                member.size = path.stat().st_size
                with path.open("rb") as content:
                    archive.addfile(member, content)


if __name__ == "__main__":
    main()
