"""What programs and files from earlier releases rely on. The files in released/ only ever grow."""

import inspect
import re
from pathlib import Path

import numpy as np

import sluice
from conftest import ROOT

HERE = Path(__file__).parent
RELEASED = HERE / "released"


def read_lines(name):
    return set((RELEASED / name).read_text().splitlines())


def list_flags(text):
    return set(re.findall(r"^  (--?[a-z-]+)", text, re.MULTILINE))


def list_python_names():
    """With each parameter of a function."""
    names = {f"errors.{kind.__name__} {kind.status}" for kind in sluice.Error.__subclasses__()}
    items = {name: getattr(sluice, name) for name in sluice.__all__}
    for kind in [sluice.Function, sluice.Model, sluice.Session, sluice.TensorSpec]:
        items |= {f"{kind.__name__}.{name}": item for name, item in vars(kind).items() if name[0] != "_"}
    items |= {"Entry": sluice.Entry.__init__, "Session": sluice.Session.__init__}
    for name, item in items.items():
        names.add(name)
        parameters = inspect.signature(item).parameters.values() if inspect.isfunction(item) else []
        for place, parameter in enumerate(parameters):
            where = "" if parameter.kind == parameter.KEYWORD_ONLY else f" {place}"
            names.add(f"{name}({parameter.name}){where}")
    return {name for name in names if "(self)" not in name}


def test_the_layout_of_the_c_interface(workspace):
    workspace.execute(
        "gcc", "-std=c11", "-fsyntax-only", f"-I{ROOT}/runtime/include", HERE / "hosts/layout.c"
    )


def test_the_flags(workspace):
    assert list_flags(workspace.sluice("--help").stdout) >= read_lines("compiler-flags.txt")
    program = workspace.sluice("run", ROOT / "docs/examples/two_writes.pb", "--fetch=one", "--", "--help")
    assert list_flags(program.stdout) >= read_lines("program-flags.txt")


def test_the_python_names():
    assert list_python_names() >= read_lines("python-names.txt")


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
