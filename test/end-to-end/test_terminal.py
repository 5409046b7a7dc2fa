"""Response files, dependency files, and what only a terminal is shown."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np

from conftest import ROOT, SLUICE

XOR = [ROOT / "docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]
MODELS = Path(__file__).parent / "models"


def test_flags_come_from_a_file(workspace):
    (workspace.folder / "flags").write_text(
        "# The gate.\n--entry 'my gate' --feed bits\n--fetch probability\n"
    )
    assert (
        "0.99"
        in workspace.sluice("run", XOR[0], "@flags", "--", "--call=my gate", "--input", "bits=[[0,1]]").stdout
    )
    assert "cannot read the flags in 'nothing'" in workspace.sluice("compile", "@nothing", status=2).stderr
    assert (
        "is a file of the model"
        in workspace.sluice("compile", XOR[0], "@flags", "-o", "flags", status=1).stderr
    )


def test_a_depfile_lists_all_that_was_read(workspace):
    (workspace.folder / "my flags").write_text("--cpu portable")
    workspace.sluice("compile", MODELS / "tf2_saved_model", "@my flags", "--depfile=model.d", "-o", "model")
    target, *inputs = (workspace.folder / "model.d").read_text().split(" \\\n  ")
    assert target == f"{workspace.folder}/model:"
    names = {Path(path.strip()).name for path in inputs}
    assert names >= {"my\\ flags", "saved_model.pb", "variables.index", "variables.data-00000-of-00001"}

    np.save(workspace.folder / "bits.npy", np.float32([[0, 1]]))
    workspace.sluice(
        "compile", XOR[0], "--fetch=probability", "--bind=bits=bits.npy", "--depfile=model.d", "-o", "model"
    )
    assert "bits.npy" in (workspace.folder / "model.d").read_text()


def show(workspace, *arguments, **environment):
    """What the compiler writes to a terminal."""
    ours, theirs = pty.openpty()
    settings = {name: value for name, value in workspace.environment.items() if name != "NO_COLOR"}
    subprocess.run(
        [SLUICE, *arguments],
        cwd=workspace.folder,
        stderr=theirs,
        env=settings | {"TERM": "xterm"} | environment,
    )
    os.write(theirs, b"END")
    text = b""
    while not text.endswith(b"END"):
        text += os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    return text.decode()


def test_only_a_terminal_gets_colour_and_progress(workspace):
    wrong = ["compile", *XOR, "--fetch=nothing", "-o", "model"]
    assert "31merror" in show(workspace, *wrong)
    assert "sluice: error: " in show(workspace, *wrong, NO_COLOR="1")
    assert "\x1b" not in show(workspace, *wrong, TERM="dumb")
    assert "\x1b" not in workspace.sluice(*wrong, status=1).stderr

    *steps, last = show(workspace, "compile", *XOR, "-o", "model").split("\r\x1b[K")
    assert "sluice: optimize" in steps and "sluice: link" in steps and last.startswith("built model")
    assert workspace.sluice("compile", *XOR, "-o", "model").stderr == ""


def test_the_same_inputs_compile_to_the_same_bytes(workspace):
    for folder in ["first", "second"]:
        (workspace.folder / folder).mkdir()
        for name in ["model", "libmodel.so", "libmodel.a"]:
            workspace.sluice("compile", MODELS / "tf2_saved_model", "-o", f"{folder}/{name}")
    for path in (workspace.folder / "first").iterdir():
        assert path.read_bytes() == (workspace.folder / "second" / path.name).read_bytes(), path.name
