"""Variables, checkpoints and streaming, through the executable and the C interface."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import text_graphs
from conftest import ROOT, SLUICE
from graphs import Graph, Shape

EXAMPLES = ROOT / "docs/examples"
HERE = Path(__file__).parent
TRAIN = [EXAMPLES / "conv_net.pb", "--init=init", "--run=train", "--fetch=loss", "--fetch=global_step"]


@pytest.fixture
def net(workspace):
    workspace.sluice("compile", *TRAIN, "-o", "net")
    return workspace


def get_step(workspace, checkpoint):
    """That of the checkpoint: the call which shows it adds one."""
    return int(workspace.execute("./net", "--restore", checkpoint).stdout.split()[-1]) - 1


def start_training(workspace, *flags, **options):
    command = ["./net", "--repeat=1000000000", "--save=run/net", *flags]
    process = subprocess.Popen(command, cwd=workspace.folder, stdout=subprocess.DEVNULL, **options)
    while not (workspace.folder / "run/checkpoint").exists():
        assert process.poll() is None
        time.sleep(0.005)
    return process


def test_resuming_gives_the_bits_of_an_unbroken_run(net):
    net.execute("./net", "--repeat=7", "--save=run/net")
    assert (
        net.execute("./net", "--restore=run", "--repeat=8").stdout
        == net.execute("./net", "--repeat=15").stdout
    )


@pytest.mark.parametrize("path", ["run", "run/net", "run/net.index", "run/checkpoint"])
def test_the_compiler_and_the_program_find_a_saved_checkpoint(net, path):
    net.execute("./net", "--repeat=3", "--save=run/net")
    assert get_step(net, path) == 3
    printed = net.sluice("run", TRAIN[0], "--checkpoint", path, "--fetch=global_step").stdout
    assert printed == "global_step int32[] = 3\n"


def test_an_interrupt_finishes_the_step_and_saves(net):
    process = start_training(net, "--save-every=1000", stderr=subprocess.PIPE, text=True)
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1]
    assert process.returncode == 128 + signal.SIGINT
    assert f"interrupted after {get_step(net, 'run')} calls" in said


def test_a_killed_save_leaves_a_whole_checkpoint(net):
    for delay in range(8):
        process = start_training(net, "--save-every=1")
        time.sleep(delay * 0.003)
        process.kill()
        process.wait()
        assert get_step(net, "run/net") >= 1


def test_a_failed_save_leaves_the_previous_checkpoint(net):
    net.execute("./net", "--repeat=3", "--save=run/net")
    before = sorted(os.listdir(net.folder / "run"))

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = ["./net", "--repeat=5", "--save=run/net"]
    done = subprocess.run(command, cwd=net.folder, preexec_fn=limit_files, capture_output=True, text=True)
    assert done.returncode == 1 and "RESOURCE_EXHAUSTED" in done.stderr
    assert sorted(os.listdir(net.folder / "run")) == before
    assert get_step(net, "run") == 3


def test_a_terminal_shows_progress(net):
    reader, writer = pty.openpty()
    process = start_training(net, "--save-every=1000", stderr=writer)
    shown = b""
    while b"loss" not in shown:
        shown += os.read(reader, 1000)
    process.kill()
    process.wait()
    assert b"1000000000" in shown


def test_a_restore_that_does_not_fit_names_the_variable(net):
    net.sluice("run", EXAMPLES / "two_writes.pb", "--fetch=one", "--", "--save=other/v")
    said = net.execute("./net", "--restore=other", status=1).stderr
    assert "NOT_FOUND" in said and "'kernel'" in said


def test_a_frozen_variable_takes_no_other_value_unless_it_is_mutable(net):
    net.execute("./net", "--repeat=1", "--save=one/net")
    net.execute("./net", "--repeat=2", "--save=two/net")
    read = ["run", TRAIN[0], "--checkpoint=one", "--fetch=global_step"]
    net.sluice(*read, "--", "--restore=one")
    assert "--mutable 'global_step'" in net.sluice(*read, "--", "--restore=two", status=1).stderr
    assert net.sluice(*read, "--mutable=global_*", "--", "--restore=two").stdout.endswith("= 2\n")
    assert "matches no variable" in net.sluice(*read, "--mutable=other", status=1).stderr


def test_a_save_carries_the_keys_that_the_program_does_not_use(net):
    net.execute("./net", "--repeat=4", "--save=run/net")
    net.sluice("run", TRAIN[0], "--checkpoint=run", "--run=global_step/Assign", "--", "--save=reset/net")
    resumed = [net.execute("./net", "--restore", name).stdout.split("\n") for name in ["run", "reset"]]
    assert resumed[0][0] == resumed[1][0]
    assert get_step(net, "reset") == 0


def test_a_random_stream_resumes(workspace):
    graph = Graph()
    noise = graph.op("RandomUniform", [[3]], dtype=np.float32, seed=1, seed2=2)
    workspace.compile(graph, [noise])
    first = workspace.execute("./model", "--save=run/noise").stdout
    second = workspace.execute("./model", "--restore=run").stdout
    assert first != second == workspace.execute("./model", "--repeat=2").stdout


def test_a_bound_tensor_is_no_input(workspace):
    model = ["run", EXAMPLES / "running_sum.pb", "--feed=sample", "--fetch=new_total"]
    for value, total in [(2, 3), (5, 6)]:
        np.save(workspace.folder / "total.npy", np.float32(value))
        assert workspace.sluice(*model, "--bind=total=total.npy", "--", "--input=sample=1").stdout.endswith(
            f"= {total}\n"
        )
    assert "no node 'totl'" in workspace.sluice(*model, "--bind=totl=1", status=1).stderr
    assert "[2]" in workspace.sluice(*model, "--bind=total=[1,2]", status=1).stderr


def test_races_can_be_errors_or_ignored(workspace):
    model = ["compile", EXAMPLES / "two_writes.pb", "--fetch=one", "--fetch=two", "-o", "model"]
    assert "error" in workspace.sluice(*model, "--races=error", status=1).stderr
    assert not (workspace.folder / "model").exists()
    assert workspace.sluice(*model, "--races=ignore").stderr == ""
    for phase in ["order", "schedule"]:
        assert "ordered(" in workspace.sluice(*model[:-2], "--stop-after", phase).stdout


@pytest.mark.parametrize(
    ("flags", "trains"), [(["--mutable=a"], False), (["--run=count"], False), (["--run=descend"], True)]
)
def test_only_a_program_that_trains_holds_weights_that_it_does_not_use(workspace, flags, trains):
    graph = "".join(
        text_graphs.variable(name, value, 4) for name, value in [("a", 1.0), ("b", 2.0), ("secret", 7.7)]
    )
    graph += text_graphs.node("count", "AssignAdd", "a", "b") + text_graphs.node(
        "descend", "AssignSub", "a", "b"
    )
    (workspace.folder / "graph.pbtxt").write_text(graph + text_graphs.node("y", "Neg", "b"))
    everything = [
        f"--{flag}" for name in ["a", "b", "secret"] for flag in [f"init={name}/Assign", f"fetch={name}"]
    ]
    workspace.sluice("run", "graph.pbtxt", *everything, "--", "--save=first")

    model = ["compile", "graph.pbtxt", "--checkpoint=first", "--fetch=y", "--fetch=a", *flags, "-o", "model"]
    assert ("[unused-weights]" in workspace.sluice(*model).stderr) == trains
    program = (workspace.folder / "model").read_bytes()
    assert (b"secret" in program) == (np.full(4, 7.7, np.float32).tobytes() in program) == trains
    for restore, keeps_all in [([], trains), (["--restore=first"], True)]:
        workspace.execute("./model", *restore, "--save=second")
        assert (b"secret" in (workspace.folder / "second.index").read_bytes()) == keeps_all
        workspace.execute("./model", "--restore=second")


@pytest.mark.parametrize("unordered", [None, 0, 64, 199])
def test_a_race_is_found_among_many_effects(workspace, unordered):
    adds = [text_graphs.node(f"add{index}", "AssignAdd", "v", "v/first") for index in range(200)]
    before = [f"^add{index}" for index in range(200) if index != unordered]
    last = text_graphs.node("set", "Assign", "v", "v/first", *before)
    (workspace.folder / "graph.pbtxt").write_text(text_graphs.variable("v", 1.0) + "".join(adds) + last)
    flags = ["--init=v/Assign", f"--run=add{unordered or 0}", "--fetch=set", "--races=error", "-o", "model"]
    done = workspace.sluice("compile", "graph.pbtxt", *flags, status=0 if unordered is None else 1)
    assert (f"'add{unordered}'" in done.stderr) == (unordered is not None)


def test_a_log_on_the_standard_output_keeps_what_the_file_held(workspace):
    path = workspace.folder / "table.csv"
    path.write_text("earlier\n")
    command = [SLUICE, "run", EXAMPLES / "aliasing.pb", "--fetch=first", "--", "--log=-"]
    with path.open("a") as table:
        subprocess.run(command, stdout=table, env=workspace.environment, check=True)
    assert path.read_text() == "earlier\nindex,first\n0,1\n"


def test_a_stream_needs_no_allocation_or_system_call(workspace):
    graph = Graph()
    sample = graph.input(np.zeros(100, np.float32), name="sample")
    is_loud = graph.input(np.bool_(False), name="is_loud")
    total = graph.op("Placeholder", [], sample.value, "total", dtype=np.float32, shape=Shape((100,)))
    quiet = graph.op("Switch", [sample, is_loud], sample.value)
    doubled = graph.op("AddV2", [type(quiet)(f"{quiet.name}:1", quiet.value)] * 2, sample.value)
    chosen = graph.op("Merge", [quiet, graph.op("Cumsum", [doubled, 0], sample.value)], sample.value, N=2)
    new_total = graph.op("AddV2", [total, chosen], name="new_total")
    workspace.compile(graph, [new_total], "--state=total=new_total", to="libstream.a")
    shutil.copy(HERE / "hosts/stream.c", workspace.folder)
    workspace.execute("cc", "-Wall", "-Werror", "stream.c", "libstream.a", "-lm", "-pthread", "-o", "host")
    assert workspace.execute("./host").stdout == "streamed\n"
