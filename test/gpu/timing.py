"""Times one engine on each model, in a process of its own: `python -m gpu.timing ENGINE FOLDER MODEL...`."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpu import driver
from gpu.models import Model, get_models

BUNDLE = Path(__file__).resolve().parents[1]
SECONDS = 0.5
CHECKED_CALL = 3
"""By then graphs have been captured, and a model that trains has moved."""


def read_settings() -> dict[str, Any]:
    return dict(json.loads((BUNDLE / "settings.json").read_text()))


def measure(call: Callable[[], Any], seconds: float = SECONDS) -> float:
    """The median, in seconds. Each call waits for the GPU."""
    times: list[float] = []
    while sum(times[1:]) < seconds / 100 or len(times) < 3:
        times.append(time_once(call))
    count = int(seconds / times[-1])
    return float(np.median(times[1:] + [time_once(call) for _ in range(count)]))


def time_once(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def prepare(engine: str, name: str, model: Model) -> tuple[Callable[[], Any], Callable[[Any], np.ndarray]]:
    """Gives a call, and what reads its result."""
    example = np.random.default_rng(1).standard_normal(model.shape, np.float32)
    if engine.startswith("torch"):
        from gpu import torch_peer

        return torch_peer.prepare(model, example, as_graph=engine == "torch-graph"), lambda y: y.cpu().numpy()
    if engine == "jax":
        from gpu import jax_peer

        return jax_peer.prepare(model, example), np.asarray
    return driver.Program(
        BUNDLE / "models" / f"{name}.{engine}.so", driver.upload(example)
    ), driver.Tensor.download


def main(engine: str, folder: str, *names: str) -> None:
    settings = read_settings()
    for name in names:
        call, read = prepare(engine, name, get_models(settings["is_small"])[name])
        result = read([call() for _ in range(CHECKED_CALL)][-1])
        np.savez(
            Path(folder) / f"{name}.{engine}.npz",
            result=result,
            seconds=measure(call, 0 if settings["is_small"] else SECONDS),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
