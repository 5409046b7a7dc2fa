"""The models in JAX, compiled by XLA. In bf16 the weights are cast once, unless they are trained."""

from collections.abc import Callable

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

from gpu.models import LEARNING_RATE, Model, Ops, Step, Tensor


class JaxOps(Ops):
    """The weights are arguments, since XLA compiles large constants very slowly."""

    def __init__(self, kept: dict[int, Tensor], dtype: type) -> None:
        super().__init__()
        self.kept = kept
        self.dtype = dtype

    def keep(self, number: int, make: Callable[[], np.ndarray]) -> Tensor:
        if number not in self.kept:
            value = make()
            self.kept[number] = value.transpose(3, 2, 0, 1).copy() if value.ndim == 4 else value
        return jnp.asarray(self.kept[number], self.dtype)

    def affine(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        return x @ kernel + bias

    def convolve(self, x: Tensor, kernel: Tensor, bias: Tensor, stride: int, groups: int) -> Tensor:
        margins = [(kernel.shape[-1] // 2,) * 2] * 2
        layouts = ("NHWC", "OIHW", "NHWC")
        return (
            lax.conv_general_dilated(
                x, kernel, (stride, stride), margins, dimension_numbers=layouts, feature_group_count=groups
            )
            + bias
        )

    def max_pool(self, x: Tensor, size: int) -> Tensor:
        margins = [(0, 0), *[((size - 1) // 2,) * 2] * 2, (0, 0)]
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), margins)

    def mean(self, x: Tensor, axes: tuple[int, ...]) -> Tensor:
        return x.mean(axes)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return x.reshape(shape)

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return x.transpose(axes)

    def columns(self, x: Tensor, parts: int) -> list[Tensor]:
        return list(jnp.split(x, parts, 1))

    def apply(self, function: str, x: Tensor) -> Tensor:
        return jax.nn.gelu(x, approximate=False) if function == "gelu" else getattr(jax.nn, function)(x)

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        engine = "cudnn" if q.dtype == jnp.bfloat16 else "xla"
        heads = (part.swapaxes(1, 2) for part in (q, k, v))
        return jax.nn.dot_product_attention(*heads, implementation=engine).swapaxes(1, 2)

    def layer_norm(self, x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdims=True)
        return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-6) * gain + shift

    def scan(self, step: Step, x: Tensor, state: list[Tensor]) -> Tensor:
        def advance(before: list[Tensor], row: Tensor) -> tuple[list[Tensor], Tensor]:
            after = step(row, before)
            return after, after[0]

        return lax.scan(advance, state, x)[1]

    def cross_entropy(self, logits: Tensor) -> Tensor:
        labels = jax.nn.one_hot(np.arange(len(logits)) % logits.shape[1], logits.shape[1])
        return -(jax.nn.log_softmax(logits) * labels).sum(1).mean()


def prepare(model: Model, example: np.ndarray, precision: str) -> Callable[[], Tensor]:
    jax.config.update("jax_default_matmul_precision", "highest" if precision == "float32" else "default")
    dtype = jnp.bfloat16 if precision == "bf16" else jnp.float32

    def forward(weights: dict[int, Tensor], x: Tensor) -> Tensor:
        return model.build(JaxOps(weights, dtype), x.astype(dtype))

    def descend(weights: dict[int, Tensor], x: Tensor) -> tuple[Tensor, dict[int, Tensor]]:
        loss, gradients = jax.value_and_grad(forward)(weights, x)
        return loss, {number: value - LEARNING_RATE * gradients[number] for number, value in weights.items()}

    weights: dict[int, Tensor] = {}
    jax.eval_shape(lambda x: forward(weights, x), example)
    if not model.trains:
        weights = {number: value.astype(dtype) for number, value in weights.items()}
    weights, x = jax.device_put((weights, example))
    compiled = jax.jit(descend, donate_argnums=0) if model.trains else jax.jit(forward)

    def call() -> Tensor:
        nonlocal weights
        result = compiled(weights, x)
        y, weights = result if model.trains else (result, weights)
        return y.block_until_ready()

    return call
