"""TensorFlow.js's models: layers or a graph, with their shards."""

import json

import numpy as np
import pytest

from formats.cases import check
from recorded_formats import list_compared, unpack

SPECIAL = [f"special/{name}.json" for name in ("uint8", "uint16", "float16", "table-graph")]


@pytest.mark.parametrize("name", list_compared(".json") + SPECIAL)
def test_a_model_gives_the_results_of_its_source(workspace, name):
    assert check(workspace.compiler, unpack(workspace, name), workspace.folder) == ""


def test_a_folder_stands_for_its_model(workspace):
    unpack(workspace, SPECIAL[0]).rename(workspace.folder / "model.json")
    assert "[[-6, 310]]" in workspace.sluice("run", ".", "--", "--input=0=[[1,-2]]").stdout


@pytest.mark.parametrize("order", [list, sorted, reversed])
@pytest.mark.parametrize(
    ("dense", "norm", "scope_number"),
    [("a", "b", ""), ("a", "a/norm", ""), ("norm/a", "norm", ""), ("a", "b", "_1"), ("a", "a/norm", "_1")],
)
def test_weights_are_found_by_their_names(workspace, dense, norm, scope_number, order):
    layers = [
        {"class_name": "Dense", "config": {"name": dense, "units": 1, "batch_input_shape": [None, 1]}},
        {"class_name": "BatchNormalization", "config": {"name": norm, "axis": -1, "epsilon": 1.0}},
    ]
    weights = [
        (dense, "kernel", [[2]]),
        (dense, "bias", [5]),
        (norm, "gamma", [10]),
        (norm, "beta", [7]),
        (norm, "moving_mean", [1]),
        (norm, "moving_variance", [3]),
    ]
    weights = list(order(weights))
    listed = [
        {"name": f"{layer}{scope_number}/{name}", "shape": np.shape(value), "dtype": "float32"}
        for layer, name, value in weights
    ]
    model = {
        "modelTopology": {"class_name": "Sequential", "config": {"layers": layers}, "keras_version": "2.2.4"},
        "weightsManifest": [{"paths": ["weights.bin"], "weights": listed}],
    }
    (workspace.folder / "model.json").write_text(json.dumps(model))
    (workspace.folder / "weights.bin").write_bytes(b"".join(np.float32(row[2]).tobytes() for row in weights))
    # (2 * 3 + 5 - 1) / sqrt(3 + 1) * 10 + 7
    assert "[[57]]" in workspace.sluice("run", ".", "--", "--input=0=[[3]]").stdout


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["absent.bin"], "absent.bin"),
        (["short.bin"], "has been cut short"),
        (["long.bin"], "more than its manifest lists"),
        (["short.bin", "short.bin"], "twice"),
        (["../outside.bin"], "not a file within the model's folder"),
    ],
)
def test_wrong_shards(workspace, paths, message):
    model = json.loads(unpack(workspace, SPECIAL[0]).read_text())
    model["weightsManifest"][0]["paths"] = paths
    folder = workspace.folder / "web"
    folder.mkdir()
    (folder / "model.json").write_text(json.dumps(model))
    for name, size in (("short.bin", 3), ("long.bin", 100), ("../outside.bin", 6)):
        (folder / name).write_bytes(bytes(size))
    assert message in workspace.sluice("compile", "web", "-o", "program", status=1).stderr
