"""`sluice.Session` beside the TensorFlow of the Python in $SLUICE_TF_PYTHON."""

import os
from pathlib import Path

import pytest

from conftest import SLUICE

PYTHON = os.environ.get("SLUICE_TF_PYTHON")
HERE = Path(__file__).parent

needs_tensorflow = pytest.mark.skipif(not PYTHON, reason="SLUICE_TF_PYTHON is not set")


@pytest.fixture
def workspace(workspace):
    workspace.environment |= {"PYTHONPATH": str(SLUICE.parents[1] / "python"), "LD_LIBRARY_PATH": ""}
    return workspace


@needs_tensorflow
@pytest.mark.parametrize("script", sorted((HERE / "scripts").glob("*.py")), ids=lambda path: path.stem)
def test_a_script_prints_the_same_with_one_line_changed(workspace, script):
    changed = "import sluice\n" + script.read_text().replace("tf.Session()", "sluice.Session()")
    ours = workspace.execute(PYTHON, "-c", changed).stdout
    assert list((workspace.folder / "cache").rglob("llvmcache-*"))
    assert ours and ours == workspace.execute(PYTHON, script).stdout


SAVING = """
import sluice, tensorflow.compat.v1 as tf
tf.disable_eager_execution()
count = tf.Variable(1.0)
step, noted = count.assign_add(1.0), tf.print(count, output_stream="file://note")
with sluice.Session() as session:
    session.run(count.initializer)
    for saver in [tf.train.Saver(), tf.train.Saver(sharded=True)]:
        path = saver.save(session, "../elsewhere/net", global_step=int(session.run(step)))
        session.run(step)
        saver.restore(session, path)
        print(session.run(count))
    for fetch in [noted, tf.io.read_file("../elsewhere/checkpoint")]:
        try:
            session.run(fetch)
        except sluice.CompileError as error:
            print(str(error).split()[-1])
"""


@needs_tensorflow
def test_a_session_saves_where_it_is_told_and_touches_no_other_file(workspace):
    for name in ["elsewhere", "work"]:
        (workspace.folder / name).mkdir()
    workspace.folder /= "work"
    printed = workspace.execute(PYTHON, "-c", SAVING).stdout
    assert printed.split() == ["2.0", "3.0", "--allow-file-writes", "--allow-file-reads"]
