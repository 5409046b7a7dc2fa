"""The functions that kernels compute on whole vectors, against more precise arithmetic."""

import itertools
import math

import numpy as np
import pytest

from graphs import Graph
from layers import for_each_target

SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, -2.5, 1e30, -1e30, np.inf, -np.inf, np.nan]
PRECISE = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Tanh": np.tanh,
    "Erf": np.vectorize(math.erf),
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Pow": np.power,
}


def draw_arguments(dtype):
    """Of every magnitude, and many where the formulas have their seams and zeros."""
    random = np.random.default_rng(0)
    limits = np.finfo(dtype)
    magnitudes = 2.0 ** random.uniform(limits.minexp + 2, limits.maxexp - 1, 3000)
    parts = [
        SPECIAL,
        magnitudes * random.choice([-1, 1], 3000),
        *(random.uniform(-reach, reach, 3000) for reach in (1.5, 7, 40, 750, 2e6)),
        1 + random.normal(0, 1e-4, 500),
        np.pi / 2 * random.integers(1, 600_000, 500),
        [limits.max, 709.78, 709.79, -708.3],
    ]
    return np.concatenate(parts).astype(dtype)


def check_units(workspace, flags, cases, most_units):
    graph = Graph()
    outputs = [graph.op(op, [graph.input(x) for x in arguments]) for op, arguments in cases]
    workspace.compile(graph, outputs, *flags)
    for (op, arguments), result in zip(cases, workspace.run(graph, outputs), strict=True):
        with np.errstate(all="ignore"):
            exact = PRECISE[op](*(x.astype(np.longdouble) for x in arguments))
            rounded = exact.astype(result.dtype)
            units = np.abs(result - exact) / np.spacing(np.abs(rounded))
        # Denormal results count as zeros.
        is_ordinary = np.isfinite(rounded) & (np.abs(rounded) >= np.finfo(result.dtype).tiny)
        assert units[is_ordinary].max() <= most_units, op
        expected = np.where(np.isfinite(rounded), np.copysign(0, rounded), rounded)[~is_ordinary]
        np.testing.assert_array_equal(result[~is_ordinary], expected, op)
        is_zero = rounded == 0
        np.testing.assert_array_equal(np.signbit(result[is_zero]), np.signbit(rounded[is_zero]), op)


@for_each_target
def test_float64(workspace, flags):
    ops = ["Exp", "Expm1", "Log", "Log1p", "Tanh", "Erf", "Sin", "Cos", "Tan"]
    check_units(workspace, flags, [(op, [draw_arguments(np.float64)]) for op in ops], most_units=4)


@for_each_target
def test_float32_by_way_of_float64(workspace, flags):
    x = draw_arguments(np.float32)
    special = np.array(list(itertools.product(SPECIAL, SPECIAL)), np.float32).T.copy()
    cases = [(op, [x]) for op in ("Sin", "Cos", "Tan", "Atan")]
    for op in ("Pow", "Atan2"):
        cases += [(op, list(special)), (op, [x, np.roll(x, 9000)]), (op, [x, np.round(np.roll(x, -6000))])]
    check_units(workspace, flags, cases, most_units=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_huge_angle_does_not_change_its_neighbours(workspace, dtype):
    graph = Graph()
    angles = np.tile(np.linspace(-9, 9, 128, dtype=dtype), (2, 1))
    angles[1, ::8] = 1e20
    outputs = [graph.op("Sin", [graph.input(angles)])]
    workspace.compile(graph, outputs)
    [sines] = workspace.run(graph, outputs)
    is_small = angles[1] < 10
    np.testing.assert_array_equal(sines[0, is_small], sines[1, is_small])
