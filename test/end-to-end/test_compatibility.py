"""What the manual shows keeps working, and what users have stored keeps opening."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np

import sluice
from conftest import ROOT
from test_docs import find_blocks

HERE = Path(__file__).parent
RELEASED = HERE / "released"
MANUAL = [ROOT / "README.md", ROOT / "docs/tutorial.md", *sorted(ROOT.glob("docs/tasks/*.md"))]
MANUAL += sorted(ROOT.glob("docs/reference/*.md"))
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def list_shown_flags():
    """Those of the reference, and of each `sluice` command that any page shows."""
    text = (ROOT / "docs/reference/command-line.md").read_text()
    for page in MANUAL:
        lines = page.read_text().replace("\\\n", "")
        text += " " + " ".join(
            re.findall(r"\bsluice (?:compile|run|inspect|export|verify|ops) [^`|\n]*", lines)
        )
    return set(re.findall(FLAG, text))


def find_shown_calls():
    """Each call of `sluice.NAME(...)` in the pages' Python."""
    for page in MANUAL:
        for node in ast.walk(ast.parse("".join(find_blocks(page, "python")))):
            if isinstance(node, ast.Call) and re.fullmatch(r"sluice\.\w+", ast.unparse(node.func)):
                yield node


def test_the_layout_of_the_c_interface(workspace):
    workspace.execute(
        "gcc", "-std=c11", "-fsyntax-only", f"-I{ROOT}/runtime/include", HERE / "hosts/layout.c"
    )


def test_the_flags_that_the_manual_shows_exist(workspace):
    program = workspace.sluice("run", ROOT / "docs/examples/two_writes.pb", "--fetch=one", "--", "--help")
    known = set(re.findall(FLAG, workspace.sluice("--help").stdout + program.stdout))
    shown = list_shown_flags()
    assert {"--feed", "--input"} <= shown
    workspace.sluice("--version")
    assert shown - known <= {"--flag", "--version"}


def test_the_python_names_that_the_manual_shows_exist():
    text = "".join(page.read_text() for page in MANUAL)
    names = set(re.findall(r"(?<![\w/#.-])sluice\.(\w+)(?=[(.])", text))
    assert "Session" in names
    assert {name for name in names if not hasattr(sluice, name)} == set()
    for call in find_shown_calls():
        keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        inspect.signature(getattr(sluice, call.func.attr)).bind(*call.args, **keywords)


def test_a_checkpoint_of_version_0_1_resumes(workspace):
    """It is from the first epoch of this run, with Adam's state, the step and the place in the data."""
    random = np.random.RandomState(0)
    np.save(workspace.folder / "images.npy", random.rand(12, 4, 4, 1).astype(np.float32))
    np.save(workspace.folder / "labels.npy", random.randint(2, size=12, dtype=np.int32))
    entry = ["--init=init", "--feed=images", "--feed=labels", "--minimize=loss", "--optimizer=adam"]
    workspace.sluice(
        "compile", ROOT / "docs/examples/conv_net.pb", *entry, "--learning-rate=0.1", "-o", "net"
    )
    data = ["--input=images=images.npy", "--input=labels=labels.npy", "--batch=4", "--shuffle", "--epochs=2"]

    def train(*flags):
        rows = workspace.execute("./net", *data, "--log=-", *flags).stdout.splitlines()[1:]
        return [float(row.split(",")[-1]) for row in rows]

    np.testing.assert_allclose(train("--restore", RELEASED / "checkpoint-0.1"), train()[3:], rtol=1e-4)
