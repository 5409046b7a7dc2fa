"""Mutable tables across calls and checkpoints. test/differential compares the ops themselves."""

from pathlib import Path

import numpy as np
import pytest

from conftest import SLUICE
from graphs import Graph

MODEL = Path(__file__).with_name("models") / "tables"


def count(workspace, command, words):
    """How often the model has seen each word, on which its two tables must agree."""
    counts, pairs = workspace.call(command, {"words": np.array(words, "S")}, ["counts", "pairs"])
    np.testing.assert_array_equal(pairs, np.stack([counts, -counts], 1))
    return counts.tolist()


@pytest.mark.parametrize("flags", [[], ["--interpret"]])
def test_tables_start_from_the_checkpoint_and_are_saved(workspace, flags):
    run = [SLUICE, "run", MODEL, *flags, "--"]
    words = ["older", "old", *(f"new {number}" for number in range(50))]
    assert count(workspace, [*run, "--save=saved/tables"], words) == [2, 1] + [0] * 50
    assert count(workspace, [*run, "--restore=saved"], words) == [3, 2] + [1] * 50
    assert count(workspace, [*run, f"--restore={MODEL}/variables/variables"], words[:3]) == [2, 1, 0]
    assert count(workspace, [*run[:-1], "--checkpoint=saved", "--"], words[:3]) == [3, 2, 1]


def test_a_checkpoint_without_the_tables_is_refused(workspace):
    other = MODEL.parent / "checkpoint_v2"
    error = workspace.sluice("run", MODEL, "--", f"--restore={other}", '--input=words=["a"]', status=1).stderr
    assert "NOT_FOUND" in error and "table-keys" in error


def test_a_dense_table_refuses_its_reserved_keys(workspace):
    error = workspace.sluice("run", MODEL, "--", '--input=words=["-"]', status=1).stderr
    assert "INVALID_ARGUMENT" in error and "deleted key" in error


def test_a_table_that_no_saver_knows_is_saved_too(workspace):
    graph = Graph()
    key = graph.input(np.int64(0), name="key")
    types = {"Tin": np.int64, "Tout": np.int64}
    table = graph.op("MutableHashTableV2", [], key_dtype=np.int64, value_dtype=np.int64)
    graph.op("LookupTableInsertV2", [table, key, key], name="insert", **types)
    size = graph.op("LookupTableSizeV2", [table])
    entries = ["--entry=add", "--feed=key", "--run=insert", "--entry=size", f"--fetch={size.name}"]
    workspace.sluice("compile", graph.write(workspace.folder / "graph.pbtxt"), *entries, "-o", "model")
    workspace.execute("./model", "--save=run/table", "--call=add", "--input=key=7")
    added = ["--call=add", "--input=key=8", "--call=size"]
    assert workspace.execute("./model", "--restore=run", *added).stdout.endswith("= 2\n")
