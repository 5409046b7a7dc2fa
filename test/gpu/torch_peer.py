"""The models in PyTorch, replayed as a CUDA graph. In bf16 the weights are cast once, as for serving."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from gpu.models import LEARNING_RATE, Model, Ops, Step, Tensor

torch.backends.cudnn.benchmark = True


class TorchOps(Ops):
    def __init__(self, dtype: torch.dtype, layout: torch.memory_format) -> None:
        super().__init__()
        self.dtype = dtype
        self.layout = layout
        self.kept: dict[int, Tensor] = {}

    def keep(self, number: int, make: Callable[[], np.ndarray]) -> Tensor:
        if number not in self.kept:
            value = torch.from_numpy(make()).to("cuda", self.dtype)
            value = (
                value.permute(3, 2, 0, 1).contiguous(memory_format=self.layout) if value.ndim == 4 else value
            )
            self.kept[number] = value.requires_grad_(self.is_training)
        return self.kept[number]

    def to_images(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2).contiguous(memory_format=self.layout)

    def from_images(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1)

    def count_channels(self, images: Tensor) -> int:
        return int(images.shape[1])

    def affine(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        return torch.addmm(bias, x, kernel)

    def convolve(self, x: Tensor, kernel: Tensor, bias: Tensor, stride: int, groups: int) -> Tensor:
        return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2, groups=groups)

    def max_pool(self, x: Tensor, size: int) -> Tensor:
        return functional.max_pool2d(x, size, 2, (size - 1) // 2)

    def mean(self, x: Tensor, axes: tuple[int, ...]) -> Tensor:
        return x.mean(axes)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return x.reshape(shape)

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return x.permute(axes)

    def columns(self, x: Tensor, parts: int) -> list[Tensor]:
        return list(x.chunk(parts, 1))

    def apply(self, function: str, x: Tensor) -> Tensor:
        return x.softmax(-1) if function == "softmax" else getattr(functional, function)(x)

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v)

    def layer_norm(self, x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        return functional.layer_norm(x, gain.shape, gain, shift, 1e-6)

    def scan(self, step: Step, x: Tensor, state: list[Tensor]) -> Tensor:
        return torch.stack([(state := step(row, state))[0] for row in x])

    def cross_entropy(self, logits: Tensor) -> Tensor:
        return functional.cross_entropy(logits, torch.arange(len(logits), device="cuda") % logits.shape[1])


def prepare(model: Model, example: np.ndarray, precision: str, compiles: bool) -> Callable[[], Tensor]:
    """The first call compiles, and the second captures the graph."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "float32"
    is_half = precision == "bf16"
    # Training keeps its weights in float32.
    dtype = torch.bfloat16 if is_half and not model.trains else torch.float32
    ops = TorchOps(dtype, torch.contiguous_format if precision == "float32" else torch.channels_last)
    ops.is_training = model.trains
    x = torch.from_numpy(example).cuda()

    def forward(x: Tensor) -> Tensor:
        ops.drawn = 0
        with torch.autocast("cuda", torch.bfloat16, enabled=is_half and model.trains, cache_enabled=False):
            return model.build(ops, x.to(dtype))

    # It makes the weights, which the compiler must not trace.
    forward(x)
    network = torch.compile(forward) if compiles else forward

    def run() -> Tensor:
        y = network(x)
        if model.trains:
            weights = list(ops.kept.values())
            gradients = torch.autograd.grad(y, weights)
            with torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-LEARNING_RATE)
        return y.detach()

    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    results: list[Tensor] = []
    torch.cuda.synchronize()

    def call() -> Tensor:
        if not results:
            with torch.cuda.stream(stream):
                results.append(run())
        else:
            if len(results) == 1:
                with torch.cuda.graph(graph, stream=stream):
                    results.append(run())
            graph.replay()
        torch.cuda.synchronize()
        return results[-1]

    return call
