"""Replays the graphs that were recorded with TensorFlow's results."""

import pytest

from differential import records
from differential.comparison import compare
from differential.compiled import Compiler


@pytest.mark.parametrize("path", sorted(records.FOLDER.glob("*.jsonl")), ids=lambda path: path.stem)
def test_recorded_graphs_give_tensorflows_results(path):
    cases = records.read(path)
    results = zip(cases, Compiler().run(cases), strict=True)
    differences = {case.name: compare(case, outcomes) for case, outcomes in results}
    assert not {name: difference for name, difference in differences.items() if difference}
