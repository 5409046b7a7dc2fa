"""Decides whether two sets of results are the same."""

from dataclasses import dataclass

import numpy as np

from differential.case import REFUSED, Case, Outcome, Value
from differential.dtypes import Array

# Some hundred roundings for the wide types, and two for the narrow ones.
_TOLERANCES = {
    **{"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 1e-5, "float64": 1e-13},
    **{"complex64": 1e-5, "complex128": 1e-13},
}


@dataclass
class Difference:
    """Shrinking keeps the kind."""

    kind: str
    details: str


def _find_wrong_floats(case: Case, actual: Array, expected: Value) -> Array:
    wanted = expected.array
    both_nan = np.isnan(actual) & np.isnan(wanted)
    same = actual == wanted
    if case.tolerance == 0:
        same &= np.signbit(actual.real) == np.signbit(wanted.real)
        return np.asarray(~(same | both_nan))
    wanted = wanted.astype(np.result_type(wanted, np.float64))
    is_finite = np.isfinite(wanted)
    largest = np.abs(wanted[is_finite]).max(initial=0)
    scale = largest if case.scale is None else min(case.scale, largest)
    # Denormals count as zeros.
    least = (
        np.finfo(actual.dtype).smallest_subnormal
        if expected.dtype == "float16"
        else np.finfo(actual.dtype).tiny
    )
    allowed = case.tolerance * _TOLERANCES[expected.dtype] * np.maximum(np.abs(wanted), scale) + least
    return np.asarray(~(same | both_nan | (is_finite & (np.abs(actual - wanted) <= allowed))))


def _compare_values(case: Case, name: str, actual: Value, expected: Value) -> Difference | None:
    if actual.dtype != expected.dtype.removeprefix("q"):
        return Difference("type", f"{name} is {actual.dtype}, but should be {expected.dtype}")
    if actual.array.shape != expected.array.shape:
        return Difference("shape", f"{name} has {actual.array.shape}, but should have {expected.array.shape}")
    if expected.dtype in _TOLERANCES:
        with np.errstate(all="ignore"):
            wrong = _find_wrong_floats(case, actual.array, expected)
    else:
        wrong = np.asarray(actual.array != expected.array)
    if not wrong.any():
        return None
    lines = [f"{name} ({expected.dtype}) differs in {wrong.sum()} of {wrong.size} elements"]
    for place in map(tuple, np.argwhere(wrong)[:3].tolist()):
        lines.append(f"  {list(place)} is {actual.array[place]!s}, but should be {expected.array[place]!s}")
    return Difference("values", "\n".join(lines))


def _run_check(case: Case, actual: Outcome, expected: Outcome) -> Difference | None:
    assert case.check is not None
    try:
        case.check([value.array for value in actual.values], [value.array for value in expected.values])
    except AssertionError as error:
        return Difference("check", str(error).strip() or f"{case.check.__name__} fails")
    return None


def compare(case: Case, outcomes: list[Outcome]) -> Difference | None:
    """A compile error stands for any error of TensorFlow's, since it has no status."""
    if outcomes[0].status == REFUSED and case.expected[-1].status != "OK":
        return None
    for call, actual, expected in zip(case.calls, outcomes, case.expected, strict=False):
        if actual.status != expected.status:
            details = f"Sluice: {actual.status} {actual.message}\n"
            details += f"TensorFlow: {expected.status} {expected.message}"
            return Difference(f"{actual.status} for {expected.status}", details)
        if case.check and actual.values:
            if difference := _run_check(case, actual, expected):
                return difference
            continue
        for name, value, wanted in zip(call.outputs, actual.values, expected.values, strict=False):
            if difference := _compare_values(case, name, value, wanted):
                return difference
    return None
