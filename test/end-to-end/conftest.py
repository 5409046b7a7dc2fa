import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SLUICE = Path(os.environ.get("SLUICE", ROOT / "build/bin/sluice"))
STAND_INS = ROOT / "build/test/cuda-stand-in"
MPIRUN = ROOT / "tools/mpirun-here"
SYSROOTS = ROOT / "build/sysroots"
USES_REAL_GPU = bool(os.environ.get("SLUICE_REAL_GPU"))
# QEMU's processors with no more than the features that each `--cpu` asks for.
EMULATED = {"armv8-a": "cortex-a53", "cortex-a76": "cortex-a76", "neoverse-n1": "neoverse-n1"}

needs_cuda = pytest.mark.skipif(
    not USES_REAL_GPU and not (STAND_INS / "libcuda.so.1").exists(), reason="Sluice was built without CUDA"
)
needs_stand_ins = pytest.mark.skipif(
    USES_REAL_GPU or not (STAND_INS / "libcuda.so.1").exists(), reason="it needs the stand-ins for CUDA"
)
needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")


def is_for_arm(path):
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18] == 183


class Workspace:
    """Runs the compiler and its programs in a test's own folder."""

    def __init__(self, folder):
        self.folder = folder
        self.compiler = SLUICE
        # The words that start the compiled program.
        self.program = ["./model"]
        # For the graphs of the tests that choose no processor.
        self.default_cpu = os.environ.get("SLUICE_TEST_CPU")
        # What QEMU is to run programs for Arm on.
        self.emulated = "max"
        self.environment = {**os.environ, "SLUICE_CACHE_DIR": str(folder / "cache")}
        if not USES_REAL_GPU:
            self.environment["LD_LIBRARY_PATH"] = str(STAND_INS)

    def execute(self, *command, status=0):
        if is_for_arm(self.folder / command[0]):
            command = ["qemu-aarch64", "-L", SYSROOTS / "aarch64", "-cpu", self.emulated, *command]
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert status != 0 or "stand-in:" not in done.stderr, done.stderr
        return done

    def use_ranks(self, count):
        self.program = [MPIRUN, "-n", count, "./model"] if count > 1 else ["./model"]

    def sluice(self, *arguments, status=0):
        return self.execute(SLUICE, *arguments, status=status)

    def describe(self, graph, outputs):
        """Writes the graph, and returns the arguments that make an entry of it."""
        arguments = [graph.write(self.folder / "graph.pbtxt").name]
        for tensor in graph.inputs:
            arguments += ["--feed", tensor.name]
        for tensor in outputs:
            arguments += ["--fetch", tensor.name]
        return arguments

    def compile(self, graph, outputs, *flags, to="model", status=0):
        words = [word for flag in flags for word in str(flag).split("=")]
        if self.default_cpu and not {"--cpu", "--tune", "--target"} & set(words):
            flags = words = (*flags, "--cpu", self.default_cpu)
        self.emulated = next((EMULATED[word] for word in words if word in EMULATED), "max")
        return self.sluice("compile", *self.describe(graph, outputs), *flags, "-o", to, status=status)

    def list_kernels(self, graph, outputs, *flags):
        """The kind of each kernel that the entry launches."""
        report = self.compile(graph, outputs, *flags, "--report", "--stop-after", "schedule", to="plan.mlir")
        return re.findall(r"^  (\w+)\.\d+ ", report.stdout, re.MULTILINE)

    def save_inputs(self, inputs):
        arguments = []
        for name, value in inputs.items():
            np.save(self.folder / f"in_{name}.npy", value)
            arguments += ["--input", f"{name}=in_{name}.npy"]
        return arguments

    def call(self, command, inputs, outputs):
        """Returns the named outputs of a program, or of anything that takes a program's flags."""
        arguments = self.save_inputs(inputs)
        for index, name in enumerate(outputs):
            arguments += ["--output", f"{name}=out_{index}.npy"]
        self.execute(*command, *arguments)
        return [np.load(self.folder / f"out_{index}.npy") for index in range(len(outputs))]

    def run(self, graph, outputs, *flags):
        """The outputs of the program that has been compiled from `graph`, with these flags of its own."""
        inputs = {tensor.name: tensor.value for tensor in graph.inputs}
        return self.call([*self.program, *flags], inputs, [tensor.name for tensor in outputs])

    def check_threads(self, graph, outputs):
        """The program that has been compiled must give the same bits with any number of threads."""
        alone = self.run(graph, outputs, "--threads=1")
        for threads in (2, 5):
            for result, expected in zip(self.run(graph, outputs, f"--threads={threads}"), alone, strict=True):
                assert result.tobytes() == expected.tobytes()

    def check(self, graph, outputs, *flags, tolerance=1e-4):
        """The compiled program must give the expected values, and for the CPU so must the interpreter."""
        self.compile(graph, outputs, *flags)
        inputs = {tensor.name: tensor.value for tensor in graph.inputs}
        interpreter = [SLUICE, "run", *self.describe(graph, outputs), "--interpret", "--"]
        is_plain = "--target=cuda" not in flags and self.program == ["./model"]
        for command in [interpreter, self.program] if is_plain else [self.program]:
            results = self.call(command, inputs, [tensor.name for tensor in outputs])
            for tensor, result in zip(outputs, results, strict=True):
                where = f"{tensor.name} from {command[-2:]}"
                if tensor.value.dtype.kind not in "fc":
                    np.testing.assert_array_equal(result, tensor.value, where, strict=True)
                    continue
                scale = np.abs(tensor.value[np.isfinite(tensor.value)]).max(initial=0)
                np.testing.assert_allclose(
                    result, tensor.value, tolerance, tolerance * scale, err_msg=where, strict=True
                )


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def gpu_workspace(workspace):
    """Its tests share what NVRTC has compiled."""
    workspace.environment["SLUICE_CACHE_DIR"] = str(workspace.folder.parent / "cache")
    return workspace


@pytest.fixture
def job_workspace(tmp_path):
    """For two ranks. They may run as another user, who cannot reach pytest's folders or the checkout."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        workspace = Workspace(folder)
        workspace.environment["SLUICE_CACHE_DIR"] = str(tmp_path.parent / "cache")
        if not USES_REAL_GPU and STAND_INS.exists():
            (folder / "lib").mkdir()
            for library in STAND_INS.glob("lib*.so*"):
                shutil.copy(library, folder / "lib")
            workspace.environment["LD_LIBRARY_PATH"] = str(folder / "lib")
        workspace.default_cpu = None
        workspace.use_ranks(2)
        yield workspace
