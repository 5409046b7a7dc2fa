"""`sluice verify`. Most of it needs the TensorFlow of the Python in $SLUICE_TF_PYTHON."""

import importlib.util
import re
import sys

import numpy as np
import pytest

from conftest import ROOT, Workspace
from recorded_formats import list_compared, unpack
from test_with_tensorflow import HERE, PYTHON, needs_tensorflow
from text_graphs import constant, dims, node, placeholder

XOR = [ROOT / "docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]


@pytest.fixture
def workspace(workspace):
    workspace.environment |= {"SLUICE_PYTHON": PYTHON or "", "LD_LIBRARY_PATH": ""}
    return workspace


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    # TensorFlow would take the stand-in for a driver.
    Workspace(folder).execute("env", "-u", "LD_LIBRARY_PATH", PYTHON, HERE / "make_verified_models.py")
    return folder


def find_model(models, name):
    return models / name / "graph.pbtxt" if (models / name / "graph.pbtxt").exists() else models / name


@pytest.mark.parametrize(
    ("ours", "theirs", "dtype", "differs"),
    [
        ([0, 0], [1e-9, 2e-9], "float32", True),
        ([1e-9], [0], "float32", True),
        ([1.00001e-9, 0], [1e-9, 1e-14], "float32", False),
        ([0], [1e-40], "float32", False),
        ([1.001], [1], "float32", True),
        ([1.001], [1], "float16", False),
        ([0], [3e-5], "float16", True),
        ([np.nan, np.inf], [np.nan, np.inf], "float32", False),
    ],
)
def test_what_counts_as_a_difference(ours, theirs, dtype, differs):
    spec = importlib.util.spec_from_file_location("script", ROOT / "tools/sluice/verify/differences.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    assert bool(script.describe_difference(np.array(ours, dtype), np.array(theirs, dtype), None)) == differs


@needs_tensorflow
@pytest.mark.parametrize(
    "model",
    [
        XOR,
        [HERE / "models/tf1_saved_model"],
        [HERE / "models/tf2_saved_model", "--signature=serving_default"],
        [HERE / "recordings/functions", "--signature=implementations"],
        [HERE / "recordings/functions", "--signature=xla_implementations"],
        [HERE / "models/checkpoint_v2/model.ckpt.meta"],
        [ROOT / "docs/examples/conv_net.pb", "--init=init", "--fetch=loss", "--run=train"],
    ],
)
def test_verify_agrees(workspace, model):
    assert workspace.sluice("verify", *model).stdout.endswith("agrees with TensorFlow\n")


@needs_tensorflow
@pytest.mark.parametrize("name", ["partitioned", "dropout", "open_sizes", "pipeline", "examples"])
def test_verify_needs_no_flags_and_no_inputs(workspace, models, name):
    assert workspace.sluice("verify", find_model(models, name)).stdout.endswith("agrees with TensorFlow\n")


@needs_tensorflow
def test_tensorflow_gets_only_the_nodes_that_are_needed(workspace):
    graph = placeholder("x", 2) + node("custom", "NobodysOp", "x") + node("y", "Neg", "custom")
    graph = graph.replace(
        'op: "Neg"',
        f'op: "Neg" attr {{ key: "_output_shapes" value {{ list {{ shape {{ {dims(0)} }} }} }} }}',
    )
    (workspace.folder / "graph.pbtxt").write_text(graph + node("unused", "NobodysOp", "y"))
    assert "agrees" in workspace.sluice("verify", "graph.pbtxt", "--feed=custom=2", "--fetch=y").stdout


@needs_tensorflow
@pytest.mark.parametrize(
    ("name", "blamed"),
    [
        ("scratch", r"'noise' \(RandomUniform\)"),
        ("tiny", r"'noise' \(RandomUniform\)"),
        ("in_function", r"'(StatefulPartitionedCall\w*/){3}noise' \(RandomUniform\)"),
        ("in_branch", r"'\S*/cond/cond/noise' \(RandomUniform\)"),
        ("in_loop", r"'\S*/while' \(While\)"),
    ],
)
def test_verify_names_the_first_node_that_differs(workspace, models, name, blamed):
    printed = workspace.sluice("verify", find_model(models, name), status=1).stdout
    assert re.search(f"the first node that differs is {blamed}", printed)


@needs_tensorflow
def test_random_weights_are_blamed_on_their_initializer(workspace, models):
    flags = ["--init=init", "--feed=x", "--fetch=y"]
    printed = workspace.sluice("verify", find_model(models, "partitioned"), *flags, status=1).stdout
    assert (
        "Initializer/random_uniform/RandomUniform' (RandomUniform)" in printed and "--checkpoint" in printed
    )


@needs_tensorflow
def test_verify_shows_tensorflows_reason(workspace):
    graph = placeholder("x", -1, -1) + constant("w", 1.0, 8, 2) + node("y", "MatMul", "x", "w")
    (workspace.folder / "graph.pbtxt").write_text(graph)
    assert "agrees" in workspace.sluice("verify", "graph.pbtxt").stdout
    said = workspace.sluice("verify", "graph.pbtxt", "--", "--input=x=[[1]]", status=1).stderr
    assert "TensorFlow fails: Matrix size-incompatible" in said


@needs_tensorflow
def test_verify_takes_values_as_a_program_does(workspace):
    graph = placeholder("x", 2) + placeholder("w", 2) + node("y", "Mul", "x", "w")
    graph += placeholder("files", -1, dtype="type: DT_STRING") + node(
        "sizes", "StringLength", "files", T=None
    )
    (workspace.folder / "graph.pbtxt").write_text(graph)
    (workspace.folder / "zeros").write_bytes(b"a\0\0")
    np.savez(workspace.folder / "all.npz", x=[1.0, 2.0], other=[3.0, 4.0])
    flags = ["--feed=x", "--feed=files", "--bind=w=all.npz:other", "--fetch=y", "--fetch=sizes", "--"]
    flags += ["--input=x=all.npz", "--input=files=@zeros", "--input=files=@graph.pbtxt"]
    assert "agrees" in workspace.sluice("verify", "graph.pbtxt", *flags).stdout


def test_verify_says_that_python_is_too_old(workspace):
    (workspace.folder / "sitecustomize.py").write_text("import sys; sys.hexversion = 0x030900F0")
    workspace.environment |= {"SLUICE_PYTHON": sys.executable, "PYTHONPATH": str(workspace.folder)}
    assert "verify needs Python 3.10" in workspace.sluice("verify", *XOR, status=1).stderr


def test_verify_says_that_it_needs_tensorflow(workspace):
    (workspace.folder / "tensorflow.py").write_text("raise ImportError")
    workspace.environment |= {"SLUICE_PYTHON": sys.executable, "PYTHONPATH": str(workspace.folder)}
    assert "verify needs TensorFlow" in workspace.sluice("verify", *XOR, status=1).stderr


@needs_tensorflow
@pytest.mark.parametrize(
    ("suffix", "peer"), [("3.keras", "Keras"), ("2.h5", "Keras"), ("int8.tflite", "LiteRT")]
)
def test_a_file_of_another_format_is_compared_with_its_own_runtime(workspace, suffix, peer):
    model = unpack(
        workspace, *[name for name in list_compared(suffix) if "convolution" in name or "cells" in name][:1]
    )
    assert f"agrees with {peer}" in workspace.sluice("verify", model).stdout


@needs_tensorflow
@pytest.mark.parametrize("part", ["select_ops", "ports-uint8", "ports-float32"])
def test_verify_takes_tensorflow_ops_and_old_signatures_of_litert(workspace, part):
    model = unpack(workspace, next(name for name in list_compared(".tflite") if part in name))
    assert "agrees with LiteRT" in workspace.sluice("verify", model).stdout


def test_a_quantized_output_may_differ_by_the_spread_of_litert_and_no_more(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/sluice/verify")
    from verify_runtime import forgive_rounding

    theirs = [np.uint8([10, 20, 30]), np.uint8([13, 20, 30])]
    ours = np.uint8([16, 17, 34])
    assert forgive_rounding(ours, theirs, 1, allows_spread=True).tolist() == [10, 20, 34]
    assert forgive_rounding(ours, theirs, 1, allows_spread=False).tolist() == [16, 17, 34]
