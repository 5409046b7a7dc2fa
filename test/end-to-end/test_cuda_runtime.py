"""What a program for a GPU asks of the driver, how it fails, and that the stand-ins notice faults."""

import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import reference
from conftest import ROOT, STAND_INS, needs_stand_ins
from graphs import Graph, Shape
from layers import CUDA, bias_relu, gather, multiply, normal, softmax, transpose, weights

pytestmark = needs_stand_ins

HOSTS = Path(__file__).with_name("hosts")
TRAIN = [ROOT / "docs/examples/conv_net.pb", "--init=init", "--run=train", "--fetch=loss"]


def list_events(workspace, *command):
    log = workspace.folder / "events"
    log.write_text("")
    workspace.environment["SLUICE_STAND_IN_LOG"] = str(log)
    workspace.execute(*command)
    return Counter(log.read_text().splitlines())


def count_per_call(workspace, *flags):
    """What each call adds once the program has settled."""
    few, more = (list_events(workspace, "./model", *flags, "--repeat", calls) for calls in (4, 5))
    return dict(more - few)


def compile_network(workspace, *flags, to="model"):
    """It needs both libraries. Gives the program's input."""
    graph = Graph()
    x = graph.input(normal(32, 16, 16, 8), name="x")
    features = bias_relu(graph, reference.conv(graph, x, graph.constant(weights(3, 3, 8, 16))))
    workspace.compile(
        graph, [softmax(graph, multiply(graph, features, weights(16, 32)))], *CUDA, *flags, to=to
    )
    return workspace.save_inputs({"x": x.value})


def test_a_repeated_call_is_one_graph_and_copies_only_its_input_and_output(workspace):
    inputs = compile_network(workspace)
    assert count_per_call(workspace, *inputs) == {
        "graph": 1,
        "upload 262144": 1,
        "download 1048576": 1,
        "wait": 1,
    }
    events = list_events(workspace, "./model", *inputs, "--repeat", 4)
    assert events["plan graph"] == events["plan product"] == 1


def test_a_training_step_keeps_its_variables_on_the_gpu(gpu_workspace):
    gpu_workspace.sluice("compile", *TRAIN, *CUDA, "-o", "model")
    events = count_per_call(gpu_workspace)
    # Only the places in the random streams go up, and the loss comes down.
    assert set(events) <= {"graph", "wait", "upload 24", "download 4"}
    assert events["graph"] == events["wait"] == events["download 4"] == 1


def test_a_checkpoint_moves_between_the_targets(gpu_workspace):
    def train(program, *flags):
        return float(gpu_workspace.execute(program, "--repeat=2", *flags).stdout.split()[-1])

    gpu_workspace.sluice("compile", *TRAIN, "-o", "cpu")
    gpu_workspace.sluice("compile", *TRAIN, *CUDA, "-o", "gpu")
    first = train("./cpu", "--save=a/net")
    assert train("./gpu", "--restore=a", "--save=b/net") == pytest.approx(
        train("./cpu", "--restore=a", "--save=c/net"), 1e-4
    )
    assert train("./cpu", "--restore=b") == pytest.approx(train("./gpu", "--restore=c"), 1e-4)
    assert train("./cpu", "--restore=b") != pytest.approx(first, 1e-3)


def test_a_failed_index_check_is_the_same_as_on_the_cpu_and_waits_only_at_the_end(workspace):
    graph = Graph()
    x = graph.input(np.zeros(40, np.float32), name="x")
    indices = graph.op("Cast", [x], np.zeros(40, np.int32), SrcT=np.float32, DstT=np.int32)
    rows = graph.op("Gather", [normal(5, 8), indices], Tparams=np.float32, Tindices=np.int32)
    outputs = [graph.op("Tanh", [rows])]
    messages = []
    for flags in ([], CUDA):
        workspace.compile(graph, outputs, *flags)
        messages.append(
            workspace.execute("./model", *workspace.save_inputs({"x": x.value + 7}), status=1).stderr
        )
    assert messages[0] == messages[1]
    assert "INVALID_ARGUMENT" in messages[1]
    report = workspace.compile(graph, outputs, *CUDA, "--report").stdout
    assert re.search(
        r"on the host, in entry main\n  copy from the GPU +uint64\[\].*\n  wait for the GPU.*\n$", report
    )
    plan = workspace.compile(graph, outputs, *CUDA, "--stop-after=schedule", to="-").stdout
    assert plan.rindex("exec.launch") < plan.index("exec.wait")


def test_device_tensors_in_the_c_interface(workspace):
    graph = Graph()
    x = graph.input(np.zeros(1, np.float32), (0,), "x")
    total = graph.op("VariableV2", [], name="total", dtype=np.float32, shape=Shape((4,)))
    graph.op("Assign", [total, np.zeros(4, np.float32)], name="init")
    graph.op("AssignAdd", [total, graph.op("Mul", [x, x])], name="y")
    flags = ["--feed=x", "--fetch=y", "--init=init", *CUDA]
    workspace.sluice("compile", graph.write(workspace.folder / "graph.pbtxt"), *flags, "-o", "libsquares.so")
    libraries = [
        "./libsquares.so",
        ROOT / "build/test/cuda-stand-in/libcuda.so.1",
        "-pthread",
        "-Wl,-rpath,.",
    ]
    workspace.execute(
        "gcc", "-std=c99", "-Wall", "-Werror", "-I.", HOSTS / "device_tensors.c", *libraries, "-o", "host"
    )
    assert workspace.execute("./host").stdout == "ok\n"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("GPUS=0", "FAILED_PRECONDITION: NVIDIA's driver finds no GPU"),
        ("CAPABILITY=75", "FAILED_PRECONDITION: the program needs sm_80, but the GPU .* is sm_75"),
        ("MEMORY=1000", r"RESOURCE_EXHAUSTED: cannot allocate \d+ bytes on the GPU"),
        ("MEMORY=1500000", r"RESOURCE_EXHAUSTED: cannot allocate \d+ bytes on the GPU"),
    ],
)
def test_a_gpu_that_is_not_enough(workspace, setting, message):
    inputs = compile_network(workspace)
    name, value = setting.split("=")
    workspace.environment[f"SLUICE_STAND_IN_{name}"] = value
    assert re.fullmatch(f"error: {message}.*\n", workspace.execute("./model", *inputs, status=1).stderr)


@pytest.mark.parametrize(
    ("library", "advice"),
    [
        ("libcuda", "NVIDIA's driver"),
        ("libcudnn", "install nvidia-cudnn"),
        ("libcublasLt", "install nvidia-cublas"),
    ],
)
def test_a_library_that_cannot_be_loaded(workspace, library, advice):
    inputs = compile_network(workspace)
    compile_network(workspace, "--cuda-libraries=off", to="alone")
    stand_ins = workspace.environment["LD_LIBRARY_PATH"]
    [name] = (path.name for path in Path(stand_ins).glob(f"{library}.so.*"))
    (workspace.folder / name).write_text("")
    workspace.environment["LD_LIBRARY_PATH"] = f".:{stand_ins}"
    assert re.search(
        f"FAILED_PRECONDITION: cannot load {name}.*{advice}",
        workspace.execute("./model", *inputs, status=1).stderr,
    )
    workspace.execute("./model", "--help")
    workspace.execute("./alone", *inputs, status=1 if library == "libcuda" else 0)


def test_no_graph_is_replayed_over_memory_that_the_host_has_freed(workspace):
    graph = Graph()
    workspace.compile(graph, [graph.op("Exp", [graph.input(normal(4))])], *CUDA, to="libmodel.so")
    workspace.execute("gcc", "-I.", HOSTS / "device_outputs.c", "./libmodel.so", "-Wl,-rpath,.", "-o", "host")
    workspace.environment["SLUICE_STAND_IN_REUSES"] = "1"
    assert list_events(workspace, "./host")["graph"] == 5
    assert list_events(workspace, "./host", "frees")["graph"] == 0


def test_only_a_host_that_allows_it_has_its_streams_captured(workspace):
    inputs = compile_network(workspace, to="libmodel.so")
    workspace.environment["PYTHONPATH"] = str(ROOT / "build/python")
    call = f"[model(numpy.load('{inputs[-1].removeprefix('x=')}')) for _ in range(4)]"

    def list_for(allows):
        code = f"import numpy, sluice; model = sluice.load('libmodel.so', allow_capture={allows}); {call}"
        return list_events(workspace, sys.executable, "-c", code)

    plain, captured = list_for(False), list_for(True)
    assert plain["capture"] == 0
    assert plain["graph"] > 0
    assert plain["cudnn convolution"] == 4
    assert captured["capture"] == 2
    assert captured["cudnn convolution"] < 4


@pytest.mark.parametrize(
    ("gpus", "capability", "tried"),
    [
        ("sm_80,sm_90", 90, "sm_90"),
        ("sm_86,sm_80", 89, "sm_86"),
        ("sm_80,sm_89", 86, "sm_80"),
        ("sm_80", 90, None),
    ],
)
def test_the_cubin_for_the_gpu_comes_before_the_ptx(workspace, gpus, capability, tried):
    inputs = compile_network(workspace, "--gpu", gpus)
    workspace.environment["SLUICE_STAND_IN_CAPABILITY"] = str(capability)
    events = list_events(workspace, "./model", *inputs)
    assert next((event.split()[1] for event in events if event.startswith("cubin")), None) == tried
    assert "target cuda: an NVIDIA GPU of sm_80 or later" in workspace.execute("./model", "--help").stdout


def test_the_same_model_gives_the_same_cubins(workspace):
    compile_network(workspace)
    first = (workspace.folder / "model").read_bytes()
    compile_network(workspace)
    assert (workspace.folder / "model").read_bytes() == first


def test_python_takes_and_gives_arrays_on_either_gpu(workspace):
    graph = Graph()
    x = graph.input(normal(3, 8), (0,), "x")
    outputs = [graph.op("AddV2", [x, x], name="y")]
    workspace.compile(graph, outputs, *CUDA, to="libgpu.so")
    workspace.compile(graph, outputs, to="libcpu.so")
    workspace.environment |= {"PYTHONPATH": str(ROOT / "build/python"), "SLUICE_STAND_IN_GPUS": "2"}
    events = list_events(workspace, sys.executable, HOSTS / "gpu_arrays.py")
    assert events["use GPU 0"] == events["use GPU 1"] == 1


def write_decoder():
    """Each token chooses a row of a table, which gives the next one."""
    graph = Graph()
    table = graph.constant(normal(50, 50))

    def trip(index, tokens, enter):
        rows = gather(graph, enter(table), tokens)
        return [graph.op("ArgMax", [rows, enter(graph.constant(1))], tokens.value, output_type=np.int32)]

    start = graph.input(np.array([3, 4], np.int32), name="start")
    count = graph.input(np.int32(5), name="count")
    [last] = graph.loop(graph.constant(0), count, [start], trip)
    return graph, last, table.value


def test_a_counted_loop_checks_its_indices_without_waiting(workspace):
    graph, last, table = write_decoder()
    workspace.compile(graph, [last], *CUDA)

    def decode(start, count):
        return ["./model", *workspace.save_inputs({"start": np.int32(start), "count": np.int32(count)})]

    assert (
        list_events(workspace, *decode([3, 4], 30))["wait"]
        == list_events(workspace, *decode([3, 4], 2))["wait"]
    )
    [tokens] = workspace.call(["./model"], {"start": np.int32([3, 4]), "count": np.int32(2)}, [last.name])
    assert tokens.tolist() == table[table[[3, 4]].argmax(1)].argmax(1).tolist()
    for bad in (50, -1):
        assert (
            f"the index {bad} is not in [0, 50)" in workspace.execute(*decode([3, bad], 9), status=1).stderr
        )
    workspace.execute(*decode([3, 50], 0))


def test_the_processes_of_a_machine_share_out_its_gpus(job_workspace):
    graph = Graph()
    y = graph.op("Tanh", [multiply(graph, graph.input(normal(8, 16)), weights(16, 16))], name="y")
    job_workspace.compile(graph, [y], *CUDA, "--replicas=2")
    job_workspace.environment["SLUICE_STAND_IN_GPUS"] = "2"
    log = job_workspace.folder / "events"
    log.touch()
    log.chmod(0o666)
    job_workspace.environment["SLUICE_STAND_IN_LOG"] = str(log)
    job_workspace.run(graph, [y])
    assert {"use GPU 0", "use GPU 1"} <= set(log.read_text().splitlines())


def test_libraries_are_found_where_pip_puts_them(workspace):
    inputs = compile_network(workspace)
    compile_network(workspace, to="libmodel.so")
    packages = workspace.folder / "env/lib/python3.12/site-packages"
    places = {
        "libcudnn": packages / "nvidia/cudnn/lib",
        "libcublasLt": packages / "nvidia/cu13/lib",
        "libcuda": workspace.folder / "driver",
    }
    for name, folder in places.items():
        folder.mkdir(parents=True)
        shutil.copy(next(STAND_INS.glob(f"{name}.so.*")), folder)
    workspace.environment = {"LD_LIBRARY_PATH": "driver"}
    # The system may have the real ones.
    loader = ["/lib64/ld-linux-x86-64.so.2", "--inhibit-cache"]
    workspace.execute("env", f"VIRTUAL_ENV={workspace.folder / 'env'}", *loader, "./model", *inputs)
    workspace.environment["PYTHONPATH"] = f"{packages}:{ROOT / 'build/python'}"
    code = "import numpy, sluice; sluice.load('libmodel.so')(numpy.load('in_x.npy'))"
    workspace.execute(*loader, sys.executable, "-c", code)


def test_nvrtc_is_found_in_the_layout_of_its_wheel(workspace):
    toolkit = Path(re.search(r"SLUICE_CUDA_ROOT:PATH=(.*)", (ROOT / "build/CMakeCache.txt").read_text())[1])
    wheel = workspace.folder / "cu13"
    (wheel / "lib").mkdir(parents=True)
    for name in ("bin", "include", "nvvm"):
        (wheel / name).symlink_to(toolkit / name)
    for library in [*toolkit.glob("lib64/libnvrtc*.so.13*")] or toolkit.glob("lib/libnvrtc*.so.13*"):
        (wheel / "lib" / library.name).symlink_to(library)
    workspace.environment["CUDA_HOME"] = str(wheel)
    graph = Graph()
    x = graph.input(normal(3000))
    workspace.check(graph, [graph.op("Cumsum", [x, 0], x.value.cumsum())], *CUDA)
    assert list(workspace.folder.glob("cache/*.ptx"))


def test_a_missing_toolkit_is_named(workspace):
    graph = Graph()
    outputs = [graph.op("Exp", [graph.input(normal(3))])]
    workspace.environment["CUDA_HOME"] = "nowhere"
    assert "needs the CUDA 13 toolkit" in workspace.compile(graph, outputs, *CUDA, status=1).stderr
    assert not (workspace.folder / "model").exists()
    workspace.compile(graph, outputs)


def test_a_profile_lists_the_gpus_kernels(workspace):
    inputs = compile_network(workspace, "--profile")
    table = workspace.execute("./model", *inputs, "--repeat=2").stderr
    assert "Peak of the GPU" in table
    assert {"conv", "matmul", "rows"} <= set(re.findall(r" (\w+)\.\d+ ", table))


def test_a_dump_compiles_only_for_its_own_target(workspace):
    inputs = compile_network(workspace, "--stop-after=partition", "--dump-weights", to="dump.mlir")
    assert (
        "is a dump for --target cuda"
        in workspace.sluice("compile", "dump.mlir", "-o", "model", status=1).stderr
    )
    workspace.sluice("compile", "dump.mlir", *CUDA, "-o", "model")
    workspace.execute("./model", *inputs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (rb"bar\.sync\s+0;", b"", "a barrier is missing"),
        (rb", 160, %", b", 164, %", "out of bounds in the GPU's memory"),
        (rb"ld\.global\.nc\.", b"ld.global.xx.", "the instruction is unknown"),
    ],
    ids=["barrier", "stride", "instruction"],
)
def test_the_stand_in_notices_a_fault_in_a_kernel(workspace, old, new, message):
    graph = Graph()
    x = graph.input(normal(50, 40), name="x")
    workspace.check(graph, [transpose(graph, x, 1, 0)], *CUDA)
    program = workspace.folder / "model"
    faulty, count = re.subn(old, lambda match: new.ljust(len(match[0])), program.read_bytes())
    assert count > 0
    program.write_bytes(faulty)
    assert message in workspace.execute("./model", *workspace.save_inputs({"x": x.value}), status=1).stderr


def test_the_stand_in_notices_a_bad_descriptor(workspace):
    inputs = compile_network(workspace, "--stop-after=schedule", "--dump-weights", to="dump.mlir")
    dump = workspace.folder / "dump.mlir"
    dump.write_text(dump.read_text().replace("strides [1, 1] dilations", "strides [2, 1] dilations"))
    workspace.sluice("compile", "dump.mlir", *CUDA, "-o", "model")
    said = workspace.execute("./model", *inputs, status=1).stderr
    assert "does not have the size that follows from its window" in said
    assert "cuDNN cannot describe a convolution: CUDNN_STATUS_BAD_PARAM" in said


def test_gpu_check_runs_on_the_stand_ins(workspace):
    workspace.environment["PYTHONPATH"] = str(ROOT / "test")
    said = workspace.execute(
        sys.executable, "-m", "gpu.bundle", "--stand-ins", "--conformance=none", "-o", "bundle.tar.xz"
    ).stdout
    assert re.search(r"train_lenet bf16 +\d", said)
    assert said.endswith("all results are right\n")
