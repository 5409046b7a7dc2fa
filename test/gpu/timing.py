"""Times one engine on one model: `python -m gpu.timing ENGINE PRECISION MODEL FILE`.

It says when it has compiled, and then waits for a line, so that many can compile at once and be timed alone.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpu import driver
from gpu.models import get_models

BUNDLE = Path(__file__).resolve().parents[1]
SECONDS = 0.3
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


def prepare(engine: str, precision: str, name: str) -> tuple[Callable[[], Any], Callable[[Any], np.ndarray]]:
    """Gives a call, and what reads its result."""
    model = get_models(read_settings()["is_small"])[name]
    example = np.random.default_rng(1).standard_normal(model.shape, np.float32)
    if engine.startswith("torch"):
        from gpu import torch_peer

        call = torch_peer.prepare(model, example, precision, compiles=engine == "torch-compile")
        return call, lambda y: y.float().cpu().numpy()
    if engine == "jax":
        from gpu import jax_peer

        return jax_peer.prepare(model, example, precision), lambda y: np.asarray(y, np.float32)
    library = BUNDLE / "models" / f"{name}.{engine}.{precision}.so"
    return driver.Program(library, driver.upload(example)), driver.Tensor.download


def main(engine: str, precision: str, name: str, path: str) -> None:
    call, read = prepare(engine, precision, name)
    result = read([call() for _ in range(CHECKED_CALL)][-1])
    Path(path).with_suffix(".ready").touch()
    sys.stdin.readline()
    np.savez(path, result=result, seconds=measure(call, 0 if read_settings()["is_small"] else SECONDS))


if __name__ == "__main__":
    main(*sys.argv[1:])
