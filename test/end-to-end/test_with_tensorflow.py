"""`sluice.Session` and `sluice verify`, beside the TensorFlow of the Python in $SLUICE_TF_PYTHON."""

import os
import sys
from pathlib import Path

import pytest

from conftest import ROOT, SLUICE
from text_graphs import node, placeholder

PYTHON = os.environ.get("SLUICE_TF_PYTHON")
HERE = Path(__file__).parent
XOR = [ROOT / "docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]

needs_tensorflow = pytest.mark.skipif(not PYTHON, reason="SLUICE_TF_PYTHON is not set")


@pytest.fixture
def workspace(workspace):
    workspace.environment |= {"PYTHONPATH": str(SLUICE.parents[1] / "python"), "SLUICE_PYTHON": PYTHON or ""}
    return workspace


@needs_tensorflow
@pytest.mark.parametrize("script", sorted((HERE / "scripts").glob("*.py")), ids=lambda path: path.stem)
def test_a_script_prints_the_same_with_one_line_changed(workspace, script):
    changed = "import sluice\n" + script.read_text().replace("tf.Session()", "sluice.Session()")
    ours = workspace.execute(PYTHON, "-c", changed).stdout
    assert list((workspace.folder / "cache").rglob("llvmcache-*"))
    assert ours and ours == workspace.execute(PYTHON, script).stdout


@needs_tensorflow
@pytest.mark.parametrize(
    "model",
    [
        XOR,
        [HERE / "models/tf1_saved_model"],
        [HERE / "models/tf2_saved_model", "--signature=serving_default"],
        [ROOT / "docs/examples/conv_net.pb", "--init=init", "--fetch=loss", "--run=train"],
    ],
)
def test_verify_agrees(workspace, model):
    assert workspace.sluice("verify", *model).stdout.endswith("agrees with TensorFlow\n")


@needs_tensorflow
def test_verify_names_the_first_node_that_differs(workspace):
    graph = placeholder("x", 50) + node("same", "Exp", "x") + node("shape", "Shape", "same")
    graph += node("noise", "RandomUniform", "shape", T="type: DT_INT32", dtype="type: DT_FLOAT")
    (workspace.folder / "graph.pbtxt").write_text(graph + node("y", "Add", "same", "noise"))
    printed = workspace.sluice("verify", "graph.pbtxt", "--feed=x", "--fetch=y", status=1).stdout
    assert "the first node that differs is 'noise' (RandomUniform)" in printed


def test_verify_says_that_it_needs_tensorflow(workspace):
    (workspace.folder / "tensorflow.py").write_text("raise ImportError")
    workspace.environment |= {"SLUICE_PYTHON": sys.executable, "PYTHONPATH": str(workspace.folder)}
    assert "verify needs TensorFlow" in workspace.sluice("verify", *XOR, status=1).stderr
