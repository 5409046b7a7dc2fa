"""The models in PyTorch, in float32 without TF32."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from gpu.models import LEARNING_RATE, Model, Ops, Step, Tensor

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False


class TorchOps(Ops):
    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[int, Tensor] = {}

    def keep(self, number: int, make: Callable[[], np.ndarray]) -> Tensor:
        if number not in self.kept:
            value = torch.from_numpy(make()).cuda()
            value = value.permute(3, 2, 0, 1).contiguous() if value.ndim == 4 else value
            self.kept[number] = value.requires_grad_(self.is_training)
        return self.kept[number]

    def to_images(self, x: Tensor) -> Tensor:
        return x.permute(0, 3, 1, 2).contiguous()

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

    def layer_norm(self, x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        return functional.layer_norm(x, gain.shape, gain, shift, 1e-6)

    def scan(self, step: Step, x: Tensor, state: list[Tensor]) -> Tensor:
        return torch.stack([(state := step(row, state))[0] for row in x])

    def cross_entropy(self, logits: Tensor) -> Tensor:
        return functional.cross_entropy(logits, torch.arange(len(logits), device="cuda") % logits.shape[1])


def prepare(model: Model, example: np.ndarray, as_graph: bool) -> Callable[[], Tensor]:
    """A graph is captured during the second call."""
    ops = TorchOps()
    ops.is_training = model.trains
    x = torch.from_numpy(example).cuda()
    graph = torch.cuda.CUDAGraph()
    captured: list[Tensor] = []

    def run() -> Tensor:
        ops.drawn = 0
        y = model.build(ops, x)
        if model.trains:
            weights = list(ops.kept.values())
            gradients = torch.autograd.grad(y, weights)
            with torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-LEARNING_RATE)
        return y.detach()

    def call() -> Tensor:
        if as_graph and ops.kept and not captured:
            with torch.cuda.graph(graph):
                captured.append(run())
        if captured:
            graph.replay()
        y = captured[0] if captured else run()
        torch.cuda.synchronize()
        return y

    return call
