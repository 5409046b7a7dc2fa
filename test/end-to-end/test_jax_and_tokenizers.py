"""What JAX and TensorFlow Text export, against the answers from recordings/record_libraries.py."""

import json
from pathlib import Path

import numpy as np
import pytest

RECORDINGS = Path(__file__).with_name("recordings")


def compile_recording(workspace, name):
    """Returns the recorded calls."""
    workspace.sluice("compile", RECORDINGS / name, "-o", "model")
    return json.loads((RECORDINGS / f"{name}.json").read_text())


def test_functions_of_jax(workspace):
    for call in compile_recording(workspace, "jax"):
        [y] = workspace.call(["./model", "--call", call["entry"]], {"x": np.float32(call["x"])}, ["y"])
        assert y.shape == np.shape(call["y"])
        np.testing.assert_allclose(y, call["y"], rtol=1e-5, atol=1e-6, err_msg=call["entry"])


def test_a_call_checks_what_jax_assumes_of_a_size(workspace):
    workspace.sluice("compile", RECORDINGS / "jax", "--signature=attend", "-o", "model")
    empty = workspace.save_inputs({"x": np.zeros((0, 6), np.float32)})
    assert "dimension variable 'b'" in workspace.execute("./model", *empty, status=1).stderr


def test_a_damaged_module_is_an_error(workspace):
    content = (RECORDINGS / "jax/saved_model.pb").read_bytes()
    (workspace.folder / "saved_model.pb").write_bytes(content.replace(b"ML\xefR", b"ML\xefQ"))
    (workspace.folder / "variables").symlink_to(RECORDINGS / "jax/variables")
    done = workspace.sluice("compile", ".", "--signature=attend", "-o", "model", status=1)
    assert "StableHLO module cannot be read" in done.stderr


def test_tokenizers(workspace):
    for call in compile_recording(workspace, "tokenizers"):
        [y] = workspace.call(["./model", "--call", call["entry"]], {"x": np.char.encode(call["x"])}, ["y"])
        assert (np.char.decode(y) if y.dtype.kind == "S" else y).tolist() == call["y"], call["entry"]


@pytest.mark.parametrize("entry", ["bert", "fast"])
def test_a_tokenizer_refuses_what_is_not_utf8(workspace, entry):
    workspace.sluice("compile", RECORDINGS / "tokenizers", f"--signature={entry}", "-o", "model")
    latin1 = workspace.save_inputs({"x": np.array(["the café door".encode("latin-1")])})
    assert "UTF-8" in workspace.execute("./model", *latin1, status=1).stderr
