"""The tester must notice a wrong answer, or its silence would mean nothing."""

import os
import signal

import numpy as np
import pytest

from differential import records
from differential.case import CRASHED, REFUSED, Call, Case, Outcome, Value
from differential.comparison import compare
from differential.compiled import Compiler
from differential.isolation import Crash, map_in_child


def giving(elements, dtype="float32"):
    return Outcome(values=[Value(dtype, np.array(elements, dtype))])


def get_kind(actual, expected, **settings):
    case = Case("test", calls=[Call([], ["y:0"], [])], expected=[expected], **settings)
    difference = compare(case, [actual])
    return difference and difference.kind


@pytest.mark.parametrize(
    ("actual", "expected", "kind"),
    [
        (giving([1.000001, np.nan, np.inf]), giving([1, np.nan, np.inf]), None),
        (giving([1.0001]), giving([1]), "values"),
        (giving([0, 0]), giving([1e-9, 2e-9]), "values"),
        (giving([1e-9]), giving([0]), "values"),
        (giving([np.nan]), giving([1]), "values"),
        (giving([1]), giving([np.nan]), "values"),
        (giving([3e38]), giving([np.inf]), "values"),
        (giving([1 + 1j], "complex64"), giving([1 - 1j], "complex64"), "values"),
        (giving([2**62 + 1], "int64"), giving([2**62], "int64"), "values"),
        (giving([[1]]), giving([1]), "shape"),
        (giving([1], "float64"), giving([1]), "type"),
        (giving([1]), Outcome("INVALID_ARGUMENT"), "OK for INVALID_ARGUMENT"),
        (Outcome("NOT_FOUND"), Outcome("INVALID_ARGUMENT"), "NOT_FOUND for INVALID_ARGUMENT"),
        (Outcome(REFUSED), Outcome("INVALID_ARGUMENT"), None),
        (Outcome(REFUSED), giving([1]), "a compile error for OK"),
        (Outcome(CRASHED), Outcome("INVALID_ARGUMENT"), "a crash for INVALID_ARGUMENT"),
    ],
)
def test_the_kind_of_a_difference(actual, expected, kind):
    assert get_kind(actual, expected) == kind


def test_the_scale_and_the_signs_of_zeros():
    assert get_kind(giving([1000, 0.001]), giving([1000, 0])) is None
    assert get_kind(giving([1000, 0.001]), giving([1000, 0]), scale=1) == "values"
    assert get_kind(giving([0]), giving([1e-9]), scale=1) == "values"
    assert get_kind(giving([-0.0]), giving([0.0]), tolerance=0) == "values"


def test_a_bad_graph_does_not_spoil_its_batch():
    cases = records.read(records.FOLDER / "products.jsonl")[:3]
    cases[1].nodes[-1].op = "NoSuchOp"
    assert [outcomes[0].status for outcomes in Compiler().run(cases)] == ["OK", REFUSED, "OK"]


def test_a_crash_costs_one_item():
    def halve(number):
        if number % 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return number // 2

    assert map_in_child(halve, [2, 3, 4]) == [1, Crash("SIGKILL"), 2]
