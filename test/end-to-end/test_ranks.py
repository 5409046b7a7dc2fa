"""Placement on several ranks, and what a job does when something goes wrong."""

import fcntl
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conftest import MPIRUN, ROOT, needs_mpi
from graphs import Graph
from text_graphs import constant, node, placeholder, variable

pytestmark = needs_mpi

EXAMPLES = ROOT / "docs/examples"


def make_layers(is_chain):
    """Four products of 256 kB each, one after another or side by side."""
    random = np.random.default_rng(0)
    graph = Graph()
    x = graph.input(random.normal(size=[128, 256]).astype(np.float32), name="x")
    layers = []
    for index in range(4):
        source = layers[-1] if layers and is_chain else x
        kernel = random.normal(size=[256, 256]).astype(np.float32) / 16
        own = source if is_chain else graph.op("Mul", [x, np.float32(index + 2)], x.value * (index + 2))
        product = graph.op(
            "MatMul", [graph.op("Tanh", [own]), kernel], np.tanh(own.value) @ kernel, f"layer{index}"
        )
        layers.append(product)
    return graph, layers[-1:] if is_chain else layers


def place(workspace, graph, outputs, *flags):
    """Returns the layers on each of two ranks, and the report."""
    workspace.check(graph, outputs, "--ranks=2", *flags)
    report = workspace.compile(graph, outputs, "--ranks=2", "--report", *flags).stdout
    return [
        re.findall(r"layer(\d)", line) for line in report.splitlines() if line.startswith("  cpu:")
    ], report


def test_a_chain_stays_together_and_branches_spread(job_workspace):
    assert place(job_workspace, *make_layers(True))[0] == [list("0123"), []]
    layers, report = place(job_workspace, *make_layers(False))
    assert [len(own) for own in layers] == [2, 2]
    assert "rank 1 to rank 0: 262.1 kB in 2 messages" in report and "predicted time" in report


def test_the_memory_of_a_device_is_respected(job_workspace):
    graph, outputs = make_layers(True)
    assert place(job_workspace, graph, outputs, "--device-memory=800kB")[0] == [list("01"), list("23")]
    said = job_workspace.compile(graph, outputs, "--ranks=2", "--device-memory=600kB", status=1).stderr
    assert "node 'layer2' does not fit in --device-memory 600.0 kB" in said


def test_rules_place_nodes(job_workspace):
    graph, outputs = make_layers(True)
    rules = ["--place=layer[02]=cpu:1", "--place=layer*=cpu:0"]
    assert place(job_workspace, graph, outputs, *rules)[0] == [list("13"), list("02")]
    assert (
        "matches no variable"
        in job_workspace.compile(graph, outputs, "--ranks=2", "--place=lair=cpu:1", status=1).stderr
    )


def test_the_devices_and_colocations_of_the_file(job_workspace):
    graph, outputs = make_layers(True)
    additions = {
        "layer1": 'device: "/job:worker/task:1/device:GPU:0"',
        "layer2": 'device: "/cpu:0"',
        "layer3": 'attr { key: "_class" value { list { s: "loc:@layer1" } } }',
        "layer0": 'device: "/cpu:7"',
    }
    for name, text in additions.items():
        graph.nodes = [line.replace(f'name: "{name}"', f'name: "{name}" {text}') for line in graph.nodes]
    assert place(job_workspace, graph, outputs)[0] == [list("0123"), []]
    assert place(job_workspace, graph, outputs, "--use-file-devices")[0] == [list("02"), list("13")]
    assert (
        "'/cpu:7' would be cpu:7"
        in job_workspace.compile(graph, outputs, "--ranks=2", "--use-file-devices").stderr
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--devices=cpu:0,tpu:1", "'tpu:1' is not a device"),
        ("--devices=cpu:0,cpu:2", "no device is on rank 1"),
        ("--devices=cpu:0,cpu:0", "named twice"),
        ("--ranks=0", "a number from 1 to"),
        ("--ranks=2 --replicas=2", "goes with neither"),
        ("--ranks=2 --place=a=cpu:2", "not among the devices"),
        ("--ranks=2 --target=cuda", "name each GPU"),
        ("--ranks=2 --device-memory=much", "a size such as"),
        ("--ranks=2 --network=10", "microseconds of latency"),
        ("--place=a=cpu:0", "need --devices or --ranks"),
        ("--compress=bf16", "needs several ranks"),
    ],
)
def test_wrong_flags_say_what_is_right(workspace, flags, message):
    assert message in workspace.sluice("compile", "graph.pb", *flags.split(), "-o", "model", status=2).stderr


def compile_counter(workspace, *flags):
    """It checks its input on one rank, and then counts on the other."""
    text = placeholder("x", 2) + variable("count", 0.0) + constant("one", 1.0) + node("root", "Sqrt", "x")
    text += node("check", "CheckNumerics", "root", message='s: "no root"') + node(
        "add", "AssignAdd", "count", "one", "^check"
    )
    (workspace.folder / "graph.pbtxt").write_text(text + "versions { producer: 1994 }")
    workspace.sluice("compile", "graph.pbtxt", "--init=count/Assign", "--feed=x", "--fetch=add", *flags)


def test_the_number_of_ranks_must_be_right(job_workspace):
    compile_counter(job_workspace, "--ranks=2", "-o", "model")
    for launcher, count in [([], 1), ([MPIRUN, "-n", 3], 3)]:
        said = job_workspace.execute(*launcher, "./model", "--input=x=[1,4]", status=1).stderr
        assert f"compiled for 2 ranks, but is running on {count}" in said


def test_a_program_for_one_device_has_no_mpi(workspace):
    for flags, has_mpi in [([], False), (["--ranks=1"], False), (["--ranks=2"], True)]:
        compile_counter(workspace, *flags, "-o", "model")
        assert (b"libmpi" in (workspace.folder / "model").read_bytes()) == has_mpi


@pytest.mark.parametrize("checker", [0, 1])
def test_a_failure_reaches_all_ranks_and_holds_back_their_effects(job_workspace, checker):
    flags = ["--ranks=2", f"--place=count=cpu:{1 - checker}", f"--place=*=cpu:{checker}"]
    compile_counter(job_workspace, *flags, "-o", "model")
    said = job_workspace.execute(*job_workspace.program, "--input=x=[1,-4]", status=1).stderr
    assert said.count("no root") == 1 and ("(on rank 1)" in said) == (checker == 1)

    compile_counter(job_workspace, *flags, "-o", "libmodel.so")
    job_workspace.execute(
        "gcc", "-I.", Path(__file__).parent / "hosts/ranks.c", "-L.", "-lmodel", "-Wl,-rpath,.", "-o", "host"
    )
    printed = job_workspace.execute(MPIRUN, "-n", 2, "./host").stdout
    assert sorted(printed.splitlines()) == ["statuses 0 3 0, count 0", "statuses 0 3 0, count 2"]


def test_unloading_a_library_does_not_end_mpi(job_workspace):
    for name in ["first", "second"]:
        compile_counter(job_workspace, "--ranks=2", "-o", f"lib{name}.so")
    host = Path(__file__).parent / "hosts/unload_ranks.c"
    job_workspace.execute("gcc", f"-I{ROOT}/runtime/include", host, "-o", "host")
    assert job_workspace.execute(MPIRUN, "-n", 2, "./host").stdout == "done\ndone\n"


def test_all_ranks_keep_the_state_when_one_cannot_write(job_workspace):
    compile_counter(job_workspace, "--ranks=2", "--place=count=cpu:1", "-o", "model")
    call = ["--call=main", "--input=x=[1,4]"]
    job_workspace.execute(
        *job_workspace.program, *call, "--output=add=/dev/full", *call, "--save=run/model", status=1
    )
    assert job_workspace.execute(*job_workspace.program, *call, "--restore=run").stdout.endswith("= 2\n")


def test_the_ranks_must_be_given_the_same_call(job_workspace):
    graph = Graph()
    output = graph.op("Neg", [graph.input(np.float32([1]), [0], "x")])
    job_workspace.compile(graph, [output], "--ranks=2")
    for other, message in [("x=[1,2]", "inputs of different shapes"), ("x=missing.npy", "missing.npy")]:
        command = [MPIRUN, "-n", 1, "./model", "--input=x=[1]", ":", "-n", 1, "./model", f"--input={other}"]
        assert message in job_workspace.execute(*command, status=1).stderr


DIGITS = [EXAMPLES / "digits.pb", "--feed=images", "--minimize=probabilities", "--loss=cross-entropy"]
DIGITS += ["--train=*/kernel", "--train=*/bias", "--optimizer=adam"]
JOBS = {"replicas": ["--replicas=2"], "placed": ["--ranks=2", "--random-placement=1"]}


def start_digits(workspace, flags, epochs):
    random = np.random.default_rng(0)
    workspace.sluice("compile", *DIGITS, *flags, "-o", "model")
    data = {"images": random.random([160, 8, 8, 1], np.float32), "labels": random.integers(10, size=160)}
    return [*workspace.save_inputs(data), "--batch=8", f"--epochs={epochs}", "--shuffle"]


def read_state(folder):
    """A save that replaces another has a second, empty shard."""
    return {path.read_bytes() for path in folder.glob("*.data-?????-of-?????") if path.stat().st_size}


def find_rank(workspace, rank):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_ours = (process / "exe").readlink() == workspace.folder / "model"
            if is_ours and f"OMPI_COMM_WORLD_RANK={rank}\0" in (process / "environ").read_text():
                return int(process.name)
        except OSError:
            continue
    raise AssertionError(f"rank {rank} is not running")


@pytest.mark.parametrize("flags", JOBS.values(), ids=JOBS)
def test_training_survives_the_death_of_a_rank(job_workspace, flags):
    folder = job_workspace.folder
    data = start_digits(job_workspace, flags, 100)
    job_workspace.execute(*job_workspace.program, *data, "--save=unbroken/model")
    train = ["./model", *data, "--save=run/model", "--save-every=50"]

    # Rank 0 opens the log only once it has a reader, and cannot get far ahead of that.
    command = [MPIRUN, "-n", "2", *train, "--log=log.fifo"]
    os.mkfifo(folder / "log.fifo")
    (folder / "log.fifo").chmod(0o666)
    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as job,
        (folder / "log.fifo").open("rb", 0) as log,
    ):
        fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)
        for _ in range(333):
            log.readline()
        os.kill(find_rank(job_workspace, 1), signal.SIGKILL)
        said = job.communicate(timeout=60)[1]
    assert job.returncode != 0 and "rank 1" in said and "signal 9" in said
    saved = read_state(folder / "run")
    assert saved and saved != read_state(folder / "unbroken")

    # A rank dies in the middle of its next save, between the data and the index.
    job_workspace.execute(
        "gcc", "-shared", "-fPIC", Path(__file__).parent / "hosts/die_in_save.c", "-o", "die.so"
    )
    dying = [MPIRUN, "-n", 2, "env", "LD_PRELOAD=./die.so"]
    job_workspace.execute(*dying, *train, "--restore=run", status=128 + signal.SIGKILL)
    assert any(".index.tmp" in path.name for path in (folder / "run").iterdir())
    # The first death may have left data without an index too, which this save has replaced.
    assert saved & read_state(folder / "run")

    job_workspace.execute(MPIRUN, "-n", 2, *train, "--restore=run")
    assert read_state(folder / "run") == read_state(folder / "unbroken")


def test_a_checkpoint_restores_on_any_number_of_ranks(job_workspace):
    def train(count, flags, epochs, *more):
        data = start_digits(job_workspace, ["--fetch=dense/kernel", *flags], epochs)
        job_workspace.use_ranks(count)
        return job_workspace.call([*job_workspace.program, *data, *more], {}, ["dense/kernel"])[0]

    train(2, JOBS["placed"], 1, "--save=run/model")
    train(3, ["--ranks=3", "--random-placement=2"], 2, "--restore=run", "--save=run/model")
    train(2, JOBS["replicas"], 3, "--restore=run", "--save=run/model")
    resumed, unbroken = train(1, [], 4, "--restore=run"), train(1, [], 4)
    np.testing.assert_allclose(resumed, unbroken, atol=1e-4 * min(np.abs(unbroken).max(), 1))


def test_dumps_for_several_ranks(job_workspace):
    graph, outputs = make_layers(False)
    job_workspace.compile(graph, outputs, "--ranks=2", "--dump-ir=dumps", "--dump-weights")
    call = {"x": graph.inputs[0].value}, [outputs[-1].name]
    expected = job_workspace.call(job_workspace.program, *call)
    for dump, flags in [("04-structure", ["--ranks=2"]), ("08-partition", [])]:
        job_workspace.sluice("compile", f"dumps/{dump}.mlir", *flags, "-o", "model")
        np.testing.assert_array_equal(job_workspace.call(job_workspace.program, *call), expected)
    late = ["compile", "dumps/07-optimize.mlir", "-o", "model"]
    assert "before the phase lower" in job_workspace.sluice(*late, "--ranks=2", status=1).stderr
    job_workspace.sluice(*late)
    np.testing.assert_allclose(job_workspace.call(["./model"], *call), expected, rtol=1e-5, atol=1e-6)
    assert (
        "several processes"
        in job_workspace.sluice("run", "dumps/08-partition.mlir", "--interpret", status=1).stderr
    )
