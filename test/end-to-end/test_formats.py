"""Each kind of model file, whole and damaged. make_models.py writes them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT, SLUICE

MODELS = Path(__file__).with_name("models")
X = np.linspace(-1, 1, 400, dtype=np.float32).reshape(2, 200)
SCORES = X @ (np.arange(600).reshape(200, 3) / 100) + [1, -2, 3]
ENTRY = ["--feed", "x:0", "--fetch", "y:0"]


@pytest.fixture(autouse=True)
def models(workspace):
    shutil.copytree(MODELS, workspace.folder, dirs_exist_ok=True)


def check_scores(workspace, *arguments, names=("x", "y"), call=()):
    said = workspace.sluice("compile", *arguments, "-o", "model").stderr
    [scores] = workspace.call(["./model", *call], {names[0]: X}, [names[1]])
    np.testing.assert_allclose(scores, SCORES, 1e-5)
    return said


def refuse(workspace, *arguments):
    before = set(workspace.folder.iterdir())
    said = workspace.sluice("compile", *arguments, "-o", "model", status=1).stderr
    assert set(workspace.folder.iterdir()) == before
    return said


def test_frozen_graph(workspace):
    assert check_scores(workspace, "frozen.pb", *ENTRY) == ""


@pytest.mark.parametrize("version", ["checkpoint_v1", "checkpoint_v2"])
def test_meta_graph_finds_the_checkpoint_beside_it(workspace, version):
    assert "note:" in check_scores(workspace, f"{version}/model.ckpt.meta", *ENTRY)


@pytest.mark.parametrize(
    "checkpoint",
    [
        "checkpoint_v1",
        "checkpoint_v1/model.ckpt-00001-of-00002",
        "checkpoint_v2",
        "checkpoint_v2/checkpoint",
        "checkpoint_v2/model.ckpt",
        "checkpoint_v2/model.ckpt.index",
        "checkpoint_v2/model.ckpt.data-00001-of-00002",
    ],
)
def test_ways_to_name_a_checkpoint(workspace, checkpoint):
    shutil.copy(workspace.folder / "checkpoint_v2/model.ckpt.meta", workspace.folder / "graph")
    assert check_scores(workspace, "graph", "--checkpoint", checkpoint, *ENTRY) == ""


def test_meta_graph_without_a_checkpoint(workspace):
    shutil.copy(workspace.folder / "checkpoint_v2/model.ckpt.meta", workspace.folder)
    assert "--checkpoint" in workspace.sluice("compile", "model.ckpt.meta", *ENTRY, "-o", "model").stderr
    call = ["./model", *workspace.save_inputs({"x": X})]
    assert "FAILED_PRECONDITION" in workspace.execute(*call, status=1).stderr
    workspace.execute(*call, "--restore", "checkpoint_v2")


def test_saved_model_without_its_variables(workspace):
    shutil.rmtree(workspace.folder / "tf2_saved_model/variables")
    said = workspace.sluice("compile", "tf2_saved_model", "--signature", "serving_default", "-o", "model")
    assert "which nothing fills" in said.stderr


@pytest.mark.parametrize("path", ["tf1_saved_model", "tf1_saved_model/saved_model.pb"])
def test_tf1_saved_model(workspace, path):
    check_scores(workspace, path, names=("features", "scores"))


def test_tf2_saved_model_skips_the_signature_that_it_cannot_compile(workspace):
    call = ["--call", "serving_default"]
    said = check_scores(workspace, "tf2_saved_model", names=("features", "scores"), call=call)
    assert "warning" in said and "'unsupported' is skipped" in said and "CrossReplicaSum" in said
    assert "CrossReplicaSum" in refuse(workspace, "tf2_saved_model", "--signature", "unsupported")


def test_a_feed_narrows_a_signature(workspace):
    signature = ["tf2_saved_model", "--signature", "serving_default"]
    check_scores(workspace, *signature, "--feed", "features=2x?", names=("features", "scores"))
    assert "features  float32[2,200]" in workspace.execute("./model", "--help").stdout
    assert "cannot be narrowed" in refuse(workspace, *signature, "--feed", "features=2x7")


@pytest.mark.parametrize("how", [[], ["--interpret"]])
def test_a_variable_keeps_its_value_between_calls(workspace, how):
    call = ["--call", "accumulate", "--input", "step=[1,2]", "--input", "index=1"]
    printed = workspace.sluice("run", "tf2_saved_model", *how, "--", *call, "--repeat", "3", *call).stdout
    assert printed.splitlines() == [
        "before float32[2] = [12, 24]",
        "chosen float32[] = 26",
        "before float32[2] = [13, 26]",
        "chosen float32[] = 28",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_from_windows(workspace, encoding):
    text = (ROOT / "docs/examples/xor.pbtxt").read_text().replace("\n", "\r\n")
    (workspace.folder / "graph.pb").write_bytes(text.encode(encoding))
    command = [SLUICE, "run", "graph.pb", "--feed", "bits", "--fetch", "probability", "--"]
    [probability] = workspace.call(command, {"bits": np.float32([[1, 0], [1, 1]])}, ["probability"])
    assert probability.round().tolist() == [[1], [0]]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("checkpoint_v2/model.ckpt.data-00000-of-00002", flip_a_bit, "CRC"),
        ("checkpoint_v2/model.ckpt.data-00001-of-00002", cut_short, "cut short"),
        ("checkpoint_v2/model.ckpt.data-00001-of-00002", Path.unlink, "No such file"),
        ("checkpoint_v2/model.ckpt.index", flip_a_bit, "CRC"),
        ("checkpoint_v2/model.ckpt.index", cut_short, "cut short"),
        ("checkpoint_v2/model.ckpt.meta", cut_short, "cut short"),
        ("checkpoint_v1/model.ckpt-00000-of-00002", flip_a_bit, "CRC"),
        ("checkpoint_v1/model.ckpt-00001-of-00002", Path.unlink, "No such file"),
    ],
)
def test_a_damaged_file_is_named(workspace, file, damage, message):
    damage(workspace.folder / file)
    said = refuse(workspace, Path(file).with_name("model.ckpt.meta"), *ENTRY)
    assert file in said and message in said


def test_the_output_may_not_replace_the_model(workspace):
    said = workspace.sluice("compile", "frozen.pb", *ENTRY, "-o", "./frozen.pb", status=1).stderr
    assert "is a file of the model" in said
    assert (workspace.folder / "frozen.pb").read_bytes() == (MODELS / "frozen.pb").read_bytes()
