"""TensorFlow Lite's files: their operators and quantisation, and what cannot be compiled."""

import json
import random
import subprocess

import pytest

from formats.cases import check
from recorded_formats import list_compared, unpack

QUANTIZED = list_compared("-int8.tflite")[0]


@pytest.mark.parametrize("name", list_compared(".tflite"))
def test_a_model_gives_the_results_of_litert(workspace, name):
    assert check(workspace.compiler, unpack(workspace, name), workspace.folder) == ""


def test_the_scale_of_an_input_is_shown_everywhere(workspace):
    model = unpack(workspace, QUANTIZED)
    [port] = json.loads(workspace.sluice("inspect", model, "--json").stdout)["signatures"][0]["inputs"]
    # The model was calibrated with normal numbers, which 256 steps cover.
    assert 3 < port["scale"] * 256 < 10
    text = f"scale {port['scale']:.9g}, zero point {port['zero_point']}"
    workspace.sluice("compile", model, "-o", "model")
    workspace.sluice("compile", model, "-o", "libmodel.so")
    assert text in workspace.sluice("inspect", model).stdout
    assert text in workspace.execute("./model", "--help").stdout
    assert text in (workspace.folder / "model.h").read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [("edgetpu-custom-op", "machine code for an accelerator"), ("Unheard", "--extern LiteUnheard=")],
)
def test_a_custom_operator_is_refused_with_the_reason(workspace, name, message):
    model = unpack(workspace, f"special/{name}.tflite")
    assert message in workspace.sluice("compile", model, "-o", "model", status=1).stderr


def test_a_file_that_is_cut_short(workspace):
    model = unpack(workspace, QUANTIZED)
    model.write_bytes(model.read_bytes()[:-200])
    assert "cut short" in workspace.sluice("compile", model, "-o", "model", status=1).stderr


@pytest.mark.parametrize("seed", range(4))
def test_damage_ends_in_success_or_a_message(workspace, seed):
    draw = random.Random(seed)
    for name in draw.sample(list_compared(".tflite"), 10):
        model = unpack(workspace, name)
        content = bytearray(model.read_bytes())
        content[draw.choice([place for place, byte in enumerate(content) if byte])] = draw.randrange(256)
        model.write_bytes(content)
        command = [workspace.compiler, "compile", model, "--stop-after=lower"]
        done = subprocess.run(command, capture_output=True, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and b"sluice: error:" in done.stderr)
