"""What people give in place of a model, and the graphs of one SavedModel."""

import gzip
import io
import json
import lzma
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from conftest import ROOT
from text_graphs import meta_graph, node, placeholder, signature

MODELS = Path(__file__).with_name("models")
FROZEN = (MODELS / "frozen.pb").read_bytes()
TEXT = (ROOT / "docs/examples/xor.pbtxt").read_text()
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


def make_zip(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, FROZEN)
    return content.getvalue()


def make_field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def refuse(workspace, path):
    said = workspace.sluice("compile", path, "-o", "program", status=1).stderr
    assert not (workspace.folder / "program").exists()
    return said


FILES = {
    "is empty": b"",
    "Git LFS pointer": POINTER,
    "web page": b"\n<!DOCTYPE html>\n<pre>" + TEXT.encode(),
    "its HDF5 data is damaged": b"\x89HDF\r\n\x1a\n\0model_config",
    "no layers and no graph": b'{"weightsManifest": []}',
    "the file is damaged": b"\x1c\0\0\0TFL3\0\0",
    "ONNX": b"\x08\x09" + make_field(2, b"maker") + make_field(7, make_field(1, make_field(4, b"Relu"))),
    "PyTorch": make_zip("archive/data.pkl"),
    "safetensors": b'\x20\0\0\0\0\0\0\0{"w":{"data_offsets":[0,4]}}',
    "is an archive": make_zip("frozen.pb"),
    "archive; unpack": gzip.compress(FROZEN, mtime=0),
    "unpack it": lzma.compress(FROZEN),
    "name the model inside": tarfile.TarInfo("frozen.pb").tobuf() + FROZEN,
    "is cut short: it ends": FROZEN[: len(FROZEN) // 2],
    "unfinished download": FROZEN[:300].ljust(len(FROZEN), b"\0"),
    "is cut short, or lacks a closing brace": TEXT[: TEXT.rindex("attr") + 12].encode(),
    ":3:1: Invalid control characters": b'node { name: "x" op: "NoOp" }\n\n\x1b[0m',
    "is not a GraphDef": b"some notes\n",
}


@pytest.mark.parametrize("message", FILES)
def test_a_file_is_named_for_what_it_is(workspace, message):
    (workspace.folder / "model.pb").write_bytes(FILES[message])
    assert message in refuse(workspace, "model.pb")


@pytest.mark.parametrize("file", ["variables.index", "variables.data-00000-of-00001"])
def test_a_pointer_among_the_variables(workspace, file):
    shutil.copytree(MODELS / "tf2_saved_model", workspace.folder / "model")
    (workspace.folder / "model/variables" / file).write_bytes(POINTER)
    assert f"{file} is a Git LFS pointer" in refuse(workspace, "model")


def test_a_folder_or_a_neighbour_points_to_the_model(workspace):
    shutil.copytree(MODELS / "tf1_saved_model", workspace.folder / "export/7")
    (workspace.folder / "export/7/fingerprint.pb").write_bytes(b"\x08\x01")
    assert refuse(workspace, "export").endswith("name a model inside it: export/7\n")
    assert "name export/7/saved_model.pb" in refuse(workspace, "export/7/fingerprint.pb")
    assert "is a checkpoint" in refuse(workspace, "export/7/variables")
    assert "is a checkpoint" in refuse(workspace, "export/7/variables/variables")
    assert "model.ckpt.meta" in refuse(workspace, MODELS / "checkpoint_v2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_that_end_with_a_carriage_return(workspace, encoding):
    (workspace.folder / "graph").write_bytes(("# a comment\n" + TEXT).replace("\n", "\r").encode(encoding))
    flags = ["--feed", "bits", "--fetch", "probability", "--interpret", "--", "--input", "bits=[[1,0]]"]
    expected = workspace.sluice("run", ROOT / "docs/examples/xor.pbtxt", *flags).stdout
    assert workspace.sluice("run", "graph", *flags).stdout == expected


def write_graphs(workspace, ops_by_tags):
    text = ""
    for tags, op in ops_by_tags.items():
        info = f"meta_info_def {{ tags: {tags.split(',')} }}"
        ports = signature("serving_default", {"x": "x:0"}, {"y": "y:0"})
        text += f"meta_graphs {{ {meta_graph(placeholder('x', 1) + node('y', op, 'x'), info, ports)} }}\n"
    (workspace.folder / "saved_model.pbtxt").write_text(text)


def test_tags_choose_a_graph(workspace):
    write_graphs(workspace, {"train": "Neg", "serve,gpu": "Square", "serve": "Sqrt"})
    for flags, result in [([], "[2]"), (["--tags", "train"], "[-4]"), (["--tags", "gpu,serve"], "[16]")]:
        assert workspace.sluice("run", ".", *flags, "--", "--input", "x=[4]").stdout.split()[-1] == result
    report = json.loads(workspace.sluice("inspect", ".", "--tags", "train", "--json").stdout)
    assert (report["tags"], report["tag_sets"]) == ("train", ["train", "serve,gpu", "serve"])
    assert "--tags train" in report["commands"][0]["command"]
    assert "--tags serve,gpu" in workspace.sluice("inspect", ".", "--tags", "gpu", status=1).stderr


def test_without_a_graph_for_serving_tags_are_needed_only_to_choose(workspace):
    write_graphs(workspace, {"train": "Neg", "eval": "Square"})
    assert "--tags train or --tags eval" in refuse(workspace, ".")
    write_graphs(workspace, {"train": "Neg"})
    workspace.sluice("inspect", ".")
    assert "only one graph" in workspace.sluice("inspect", MODELS / "frozen.pb", "--tags=a", status=1).stderr


def test_sparse_and_ragged_tensors_of_a_signature_are_split(workspace):
    integers = "type: DT_INT64"
    graph = placeholder("at", dtype=integers) + placeholder("x") + placeholder("size", dtype=integers)
    ports = """signature_def { key: "f" value {
        inputs { key: "s" value { coo_sparse {
            indices_tensor_name: "at:0" values_tensor_name: "x:0" dense_shape_tensor_name: "size:0" } } }
        outputs { key: "r" value { composite_tensor {
            components { name: "y:0" } components { name: "size:0" } } } } } }"""
    model = meta_graph(graph + node("y", "Neg", "x"), ports)
    (workspace.folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ {model} }}")
    inputs = ["--input=s.indices=[[1]]", "--input=s.values=[2]", "--input=s.dense_shape=[3]"]
    assert workspace.sluice("run", ".", "--", *inputs).stdout == "r.0 float32[1] = [-2]\nr.1 int64[1] = [3]\n"
