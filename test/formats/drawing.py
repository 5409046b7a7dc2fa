"""What a generator draws its options from, and the list of generators."""

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


class Draw:
    """`keras` is the module of Keras 2 or of Keras 3."""

    def __init__(self, keras: Any, seed: int) -> None:
        self.keras, self.layers = keras, keras.layers
        self.version = 2 if keras.__name__ == "tf_keras" else 3
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs: list[Any] = []
        # It is called once the weights have their values.
        self.finish: Callable[[], Any] = lambda: None
        self.makers: list[Callable[[int], np.ndarray]] = []

    def choice(self, *items: Item) -> Item:
        return self.random.choice(items)

    def flag(self) -> bool:
        return self.choice(False, True)

    def size(self, least: int = 2, most: int = 5) -> int:
        return self.random.randint(least, most)

    def sizes(self, count: int, least: int = 2, most: int = 5) -> tuple[int, ...]:
        return tuple(self.size(least, most) for _ in range(count))

    def floats(self, *shape: int) -> Any:
        self.makers.append(lambda batch: self.numbers.normal(size=(batch, *shape)).astype(np.float32))
        return self.add_input(shape, "float32")

    def tokens(self, length: int, count: int) -> Any:
        """Zeros lie anywhere but at the start."""
        least = [1] + [0] * (length - 1)
        self.makers.append(
            lambda batch: self.numbers.integers(least, count, (batch, length)).astype(np.int32)
        )
        return self.add_input([length], "int32")

    def texts(self, words: Sequence[str], most: int) -> Any:
        def make(batch: int) -> np.ndarray:
            return np.array(
                [[" ".join(self.random.choices(words, k=self.size(1, most)))] for _ in range(batch)], bytes
            )

        self.makers.append(make)
        return self.add_input([1], "string")

    def add_input(self, shape: Sequence[int], dtype: str) -> Any:
        self.inputs.append(self.keras.Input(tuple(shape), dtype=dtype, name=f"in{len(self.inputs)}"))
        return self.inputs[-1]

    def make_batch(self, batch: int) -> list[np.ndarray]:
        return [make(batch) for make in self.makers]


# It gives the model's outputs, or the whole model.
Generator = Callable[[Draw], Any]
GENERATORS: dict[str, Generator] = {}


def generator(function: Generator) -> Generator:
    GENERATORS[function.__name__] = function
    return function


def build_model(name: str, d: Draw) -> Any:
    made = GENERATORS[name](d)
    model = made if isinstance(made, d.keras.Model) else d.keras.Model(d.inputs, made)
    for weight in model.weights:
        if "float" in str(getattr(weight, "dtype", "")) and "seed" not in weight.name:
            values = d.numbers.normal(0, 0.5, weight.shape)
            weight.assign(np.abs(values) + 0.1 if "variance" in weight.name else values)
    for layer in model.layers:
        if isinstance(layer, d.layers.Normalization):
            layer.finalize_state()
    d.finish()
    return model
