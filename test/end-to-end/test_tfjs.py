"""TensorFlow.js's models: layers or a graph, with their shards."""

import json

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
