"""Whatever goes wrong, a run keeps its state and its log, and harms no file."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import ROOT, SLUICE
from text_graphs import constant, meta_graph, node, placeholder, signature, variable

MODELS = Path(__file__).with_name("models")
XOR = [ROOT / "docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]


def read_all(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def make_check(name, *after):
    """It fails when the input is 3."""
    return (
        node(f"{name}/gap", "Sub", "x", "three", *after)
        + node(f"{name}/inverse", "Reciprocal", f"{name}/gap")
        + node(name, "CheckNumerics", f"{name}/inverse", message='s: "bad batch"')
    )


@pytest.fixture
def counter(workspace):
    """`step` adds 1 to `a` and `b`. For x=3, `early` fails before both, and `late` between them."""
    text = (
        variable("a", 0.0)
        + variable("b", 0.0)
        + constant("one", 1.0)
        + constant("three", 3.0)
        + placeholder("x")
    )
    text += node("count", "AssignAdd", "a", "one") + node("other", "AssignAdd", "b", "one")
    text += (
        make_check("first")
        + node("early/a", "AssignAdd", "a", "one", "^first")
        + node("early/b", "AssignAdd", "b", "one", "^early/a")
    )
    text += make_check("second", "^count") + node("late/b", "AssignAdd", "b", "one", "^second")
    (workspace.folder / "graph.pbtxt").write_text(text + "versions { producer: 1994 }")
    entries = (
        "--entry serving_default --fetch count --run other --entry show --fetch a --fetch b "
        "--entry early --feed x=scalar --run early/b --entry late --feed x=scalar --run late/b"
    )
    workspace.sluice(
        "compile", "graph.pbtxt", "--init=a/Assign", "--init=b/Assign", *entries.split(), "-o", "model"
    )
    return workspace


def show(workspace, checkpoint):
    lines = workspace.execute("./model", f"--restore={checkpoint}", "--call=show").stdout.splitlines()
    return [int(line.split()[-1]) for line in lines]


def start(workspace, *flags, **options):
    command = ["./model", "--repeat=2000000000", "--log=log.csv", "--save=run/model", *flags]
    process = subprocess.Popen(command, cwd=workspace.folder, stderr=subprocess.PIPE, text=True, **options)
    while not any(size > 1000 for size in measure_logs(workspace)):
        assert process.poll() is None
        time.sleep(0.005)
    return process


def measure_logs(workspace):
    for path in workspace.folder.glob("log.csv*"):
        with contextlib.suppress(FileNotFoundError):
            yield path.stat().st_size


def test_every_path_is_checked_before_the_first_call(counter):
    (counter.folder / "file").touch()
    (counter.folder / "folder").mkdir()
    for flags in [
        "--save=run/",
        "--save=file/model",
        "--save=folder",
        "--output=count=absent/y.npy",
        "--output=count=folder",
        "--log=file/log.csv",
        "--watch-dir=file/watch",
        "--call=late --input=x=absent.npy",
        "--restore=absent",
    ]:
        done = counter.execute(
            "./model", "--call=serving_default", "--call=serving_default", *flags.split(), status=1
        )
        assert not done.stdout and "error" in done.stderr, flags
    counter.execute("./model", "--save=new/model", "--log=new/log.csv", "--output=count=new/y.npy")


def test_a_failed_call_keeps_the_state(counter):
    fail = ["--input=x=@index", "--repeat=9", "--save=run/model"]
    assert "--restore run/model goes on" in counter.execute("./model", "--call=early", *fail, status=1).stderr
    assert show(counter, "run") == [3, 3]
    for entry, left in [("early", [6, 6]), ("late", [7, 6])]:
        said = counter.execute("./model", "--restore=run", f"--call={entry}", *fail, status=1).stderr
        assert "bad batch" in said and "--restore run/model-failed" in said
        assert ("a part of the failed one" in said) == (entry == "late")
        assert show(counter, "run") == [3, 3] and show(counter, "run/model-failed") == left


def test_half_a_step_never_gets_the_name_of_a_good_checkpoint(counter):
    counter.execute("./model", "--call=late", "--input=x=@index", "--repeat=9", "--save=run/model", status=1)
    counter.execute("./model", "--restore=run", status=1)
    assert show(counter, "run/model-failed") == [4, 3]


def test_an_output_that_cannot_be_written_does_not_cost_the_state(counter):
    counter.execute("./model", "--repeat=5", "--output=count=/dev/full", "--save=run/model", status=1)
    assert show(counter, "run") == [5, 5]


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGTERM], ids=str)
def test_a_signal_keeps_the_state_and_the_log(counter, sent):
    process = start(counter, preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL))
    for _ in range(2):
        process.send_signal(sent)
    said = process.communicate()[1]
    calls = show(counter, "run")[0]
    assert process.returncode == 128 + sent and f"interrupted after {calls} calls" in said
    counter.execute("./model", "--restore=run", "--repeat=2", "--log=log.csv")
    lines = (counter.folder / "log.csv").read_text().splitlines()
    assert lines[0] == "index,count" and len(lines) == calls + 3
    assert [float(cell) for cell in lines[-1].split(",")] == [calls + 1, calls + 2]
    assert not list(counter.folder.rglob("*.tmp*"))


def test_a_killed_run_has_logged_all_that_it_has_saved(counter):
    process = start(counter, "--save-every=100")
    process.kill()
    process.communicate()
    assert len((counter.folder / "log.csv").read_text().splitlines()) > show(counter, "run")[0]


def test_a_resumed_run_adds_only_to_its_own_table(counter):
    log = counter.folder / "log.csv"
    counter.execute("./model", "--save=run/model")
    log.write_bytes(b"\xef\xbb\xbfindex,count\r\n0,1")
    counter.execute("./model", "--restore=run", "--log=log.csv")
    assert log.read_bytes().endswith(b"\r\n0,1\n1,2\n")
    said = counter.execute("./model", "--restore=run", "--call=show", "--log=log.csv", status=1).stderr
    assert "other columns" in said and log.read_bytes().endswith(b"1,2\n")


def test_a_name_never_means_two_checkpoints(counter):
    counter.execute("./model", "--save=run")
    counter.execute("./model", "--repeat=2", "--save=run/model")
    assert "run is a folder" in counter.execute("./model", "--save=run", status=1).stderr
    assert "run.index or run/" in counter.execute("./model", "--restore=run", status=1).stderr
    assert (
        "run.index or run/"
        in counter.sluice("run", "graph.pbtxt", "--checkpoint=run", "--fetch=a", status=1).stderr
    )
    assert (show(counter, "run.index"), show(counter, "run/")) == ([1, 1], [2, 2])


def test_a_program_replaces_no_file_that_it_needs(counter):
    counter.execute("./model", "--save=run/model")
    before = read_all(counter.folder)
    for path in ["run/checkpoint", "run/model.index", "run/model.data-00000-of-00001", "model"]:
        for flags in [["--restore=run", f"--output=count={path}"], ["--save=run/model", f"--log={path}"]]:
            assert "choose another name" in counter.execute("./model", *flags, status=1).stderr
    assert "two outputs" in counter.execute("./model", "--log=both", "--output=count=./both", status=1).stderr
    assert read_all(counter.folder) == before


def test_an_output_does_not_replace_a_file_that_the_graph_reads(workspace):
    name = node(
        "name",
        "Const",
        T=None,
        dtype="type: DT_STRING",
        value='tensor { dtype: DT_STRING string_val: "data" }',
    )
    (workspace.folder / "graph.pbtxt").write_text(name + node("y", "ReadFile", "name", T=None))
    (workspace.folder / "data").write_text("precious")
    said = workspace.sluice("run", "graph.pbtxt", "--fetch=y", "--", "--output=y=data", status=1).stderr
    assert "also an input" in said and (workspace.folder / "data").read_text() == "precious"


def test_the_compiler_replaces_no_file_that_it_reads(workspace):
    shutil.copytree(MODELS / "checkpoint_v2", workspace.folder / "old")
    before = read_all(workspace.folder)
    model = ["old/model.ckpt.meta", "--feed=x", "--fetch=y"]
    for path in before:
        workspace.sluice("compile", *model, "-o", path, status=1)
        workspace.sluice("inspect", model[0], "--svg", path, status=1)
        assert (
            "choose another" in workspace.sluice("run", *model, "--", f"--output=y={path}", status=1).stderr
        )
    assert "choose another" in workspace.sluice("run", *model, "--", "--save=old/model.ckpt", status=1).stderr
    workspace.sluice("export", model[0], "--checkpoint=old", "-o", "old/exported")
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_write_through_a_link_is_whole_or_absent(workspace):
    workspace.sluice("compile", *XOR, "-o", "model")
    target, link = workspace.folder / "target", workspace.folder / "link"
    link.symlink_to("target")
    run = ["./model", "--input=bits=[[0,1]]"]
    for command in [
        [*run, "--output=probability=link"],
        [*run, "--log=link"],
        [SLUICE, "compile", *XOR, "--emit=asm", "-o", "link"],
    ]:
        target.write_text("earlier")
        workspace.execute("prlimit", "--fsize=3", *command, status=1)
        assert target.read_text() == "earlier"
        workspace.execute(*command)
        assert link.is_symlink() and target.read_bytes() != b"earlier"


@pytest.mark.parametrize("output", ["model", "libmodel.so", "libmodel.a", "model.o"])
def test_a_full_disk(workspace, output):
    private = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode != 0:
        pytest.skip("it needs a mount namespace")
    (workspace.folder / "tiny").mkdir()
    script = 'mount -t tmpfs -o size=16k tmpfs tiny && "$@"; echo $?; ls tiny'
    done = workspace.execute(
        *private, "sh", "-c", script, "sh", SLUICE, "compile", *XOR, "-o", f"tiny/{output}"
    )
    assert done.stdout == "1\n" and "No space left" in done.stderr


def test_a_restore_works_while_another_process_saves(counter):
    counter.execute("./model", "--save=run/model")
    counter.execute(
        "gcc", "-shared", "-fPIC", Path(__file__).parent / "hosts/save_in_restore.c", "-o", "save.so"
    )
    printed = counter.execute("env", "LD_PRELOAD=./save.so", "./model", "--restore=run").stdout
    assert printed == "count float32[] = 8\n"


def test_state_that_starts_afresh_is_reported(workspace):
    graph = Path(__file__).parent / "recordings/optimizers.pb"

    def build(optimizer):
        entry = ["--init=init", "--feed=index", "--minimize=loss", f"--optimizer={optimizer}"]
        workspace.sluice("compile", graph, *entry, "-o", optimizer)
        workspace.execute(f"./{optimizer}", "--input=index=0", f"--save={optimizer}_run/model")

    build("sgd")
    build("adam")
    said = workspace.execute("./adam", "--input=index=0", "--restore=sgd_run").stderr
    assert "starts afresh" in said and "optimizer" in said
    assert not workspace.execute("./adam", "--input=index=0", "--restore=adam_run").stderr
    entry = ["--feed=index", "--minimize=loss", "--optimizer=adam", "--checkpoint=adam_run"]
    assert "starts afresh" in workspace.sluice("compile", graph, *entry, "-o", "again").stderr


def test_the_default_signature_is_never_skipped(workspace):
    graph = placeholder("x", 2) + node("y", "Neg", "x") + node("z", "NoSuchOp", "x")
    signatures = (
        signature("serving_default", {"x": "x:0"}, {"y": "z:0"}),
        signature("other", {"x": "x:0"}, {"y": "y:0"}),
    )
    (workspace.folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ {meta_graph(graph, *signatures)} }}")
    assert "NoSuchOp" in workspace.sluice("compile", ".", "-o", "model", status=1).stderr
    workspace.sluice("compile", ".", "--signature=other", "-o", "model")
