"""A program needs only glibc 2.28 where it runs, or with --static nothing."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT, SYSROOTS
from graphs import Graph
from text_graphs import node

HERE = Path(__file__).parent
TOKENIZERS = HERE / "recordings/tokenizers"
CALLS = {call["entry"]: call for call in json.loads((HERE / "recordings/tokenizers.json").read_text())}
CPUS = {"x86_64": "x86-64-v2", "aarch64": "armv8-a"}
LOADERS = {"x86_64": "lib64/ld-linux-x86-64.so.2", "aarch64": "lib/ld-linux-aarch64.so.1"}
PICTURE = np.full((8, 16, 3), [200, 100, 50], np.uint8)


def find_glibc(architecture):
    """`tools/check-shipping` has 2.28 itself. With Debian 12's, the symbols' versions must do."""
    if old := os.environ.get("SLUICE_OLD_GLIBC"):
        return Path(old, architecture, f"{architecture}-conda-linux-gnu/sysroot/lib64")
    return SYSROOTS / architecture / f"lib/{architecture}-linux-gnu"


def copy_glibc(root, architecture):
    glibc = find_glibc(architecture)
    (root / "lib64").mkdir()
    (root / "lib").symlink_to("lib64")
    for name in ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"]:
        shutil.copy(glibc / name, root / "lib64")
    shutil.copy(glibc / Path(LOADERS[architecture]).name, root / "lib64")


def enter(root, architecture):
    """The words that start `model` with nothing but the files of `root`."""
    if architecture == "aarch64":
        return ["qemu-aarch64", "-L", root, "./model"]
    return [*(["unshare", "--map-root-user"] if os.geteuid() else []), "/usr/sbin/chroot", root, "/model"]


def make_pictures():
    graph = Graph()
    graph.input(PICTURE, name="x")
    graph.nodes += [
        node("jpeg", "EncodeJpeg", "x", T=None),
        node("from_jpeg", "DecodeJpeg", "jpeg", T=None),
        node("png", "EncodePng", "x", T="type: DT_UINT8"),
        node("from_png", "DecodePng", "png", T=None),
    ]
    return graph


@pytest.mark.parametrize("architecture", CPUS)
@pytest.mark.parametrize("linking", [[], ["--static"]], ids=["glibc", "static"])
def test_tokenizers_and_codecs_run_in_a_bare_root(workspace, architecture, linking):
    flags = [f"--cpu={CPUS[architecture]}", *linking]
    if not linking:
        copy_glibc(workspace.folder, architecture)
    program = enter(workspace.folder, architecture)

    def check_versions():
        needed = workspace.execute("readelf", "--dynamic", "--version-info", "model").stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needed)), default=0) <= 28
        assert ("NEEDED" in needed) != bool(linking)

    workspace.sluice("compile", TOKENIZERS, *flags, "-o", "model")
    check_versions()
    for entry, call in CALLS.items():
        [y] = workspace.call([*program, "--call", entry], {"x": np.char.encode(call["x"])}, ["y"])
        assert (np.char.decode(y) if y.dtype.kind == "S" else y).tolist() == call["y"], entry

    outputs = ["jpeg", "from_jpeg", "from_png"]
    workspace.compile(make_pictures(), [], *(f"--fetch={name}" for name in outputs), *flags)
    check_versions()
    jpeg, from_jpeg, from_png = workspace.call(program, {"x": PICTURE}, outputs)
    np.testing.assert_allclose(from_jpeg, PICTURE.astype(float), atol=3)
    np.testing.assert_array_equal(from_png, PICTURE)
    (workspace.folder / "in.jpg").write_bytes(jpeg.item())
    np.testing.assert_array_equal(workspace.call([*program, "--input=x=in.jpg"], {}, outputs)[2], from_jpeg)


@pytest.mark.parametrize("architecture", CPUS)
def test_a_static_program_reads_archives_and_uses_threads(workspace, architecture):
    graph = Graph()
    x = graph.input(np.arange(1 << 18, dtype=np.float32), name="x")
    workspace.compile(graph, [graph.op("Sqrt", [x], name="y")], f"--cpu={CPUS[architecture]}", "--static")
    np.savez_compressed(workspace.folder / "x.npz", x=x.value)
    program = [*enter(workspace.folder, architecture), "--threads=3", "--input=x=x.npz"]
    np.testing.assert_array_equal(workspace.call(program, {}, ["y"])[0], np.sqrt(x.value))


@pytest.mark.parametrize("library", ["libtokens.a", "libtokens.so"])
def test_a_library_needs_no_flags_and_keeps_to_its_own_copies(workspace, library):
    workspace.sluice("compile", TOKENIZERS, "-o", library)
    includes = ["-I.", f"-I{ROOT}/runtime/include"]
    linking = [library, "-lre2", "-Wl,-rpath,$ORIGIN"]
    workspace.execute("g++", *includes, HERE / "hosts/tokens.cpp", *linking, "-o", "host")
    text, tokens = CALLS["pieces"]["x"][0], CALLS["pieces"]["y"][0]
    printed = workspace.execute("./host", "pieces", text.replace(" ", "__")).stdout
    assert list(map(int, printed.split())) == [token for token in tokens if token >= 0]


def test_a_library_with_tokenizers_can_be_unloaded(workspace):
    workspace.sluice("compile", TOKENIZERS, "-o", "libtokens.so")
    workspace.execute("g++", f"-I{ROOT}/runtime/include", HERE / "hosts/reload_tokens.cpp", "-o", "host")
    counts = workspace.execute("./host", "./libtokens.so", "bert", "pieces").stdout.split()
    assert counts == counts[:2] * 3 and "0" not in counts


@pytest.mark.parametrize("cpu", CPUS.values())
def test_a_library_takes_no_static_thread_local_storage(workspace, cpu):
    """A process has under 2 KB of that for all the libraries that it loads with dlopen."""
    workspace.sluice("compile", TOKENIZERS, f"--cpu={cpu}", "-o", "libtokens.so")
    workspace.compile(
        make_pictures(), [], "--fetch=from_jpeg", "--fetch=from_png", f"--cpu={cpu}", to="libpictures.so"
    )
    for library in ["libtokens.so", "libpictures.so"]:
        relocations = workspace.execute("readelf", "--relocs", "--wide", library).stdout
        assert re.search("DTPMOD|TLSDESC", relocations)
        assert not re.search("_TPOFF|_TPREL", relocations)


def test_two_static_libraries_with_tokenizers_link_into_a_c_program(workspace):
    for name in ["first", "second"]:
        workspace.sluice("compile", TOKENIZERS, "-o", f"lib{name}.a")
    (workspace.folder / "main.c").write_text("int main(void) { return 0; }")
    archives = ["-Wl,--whole-archive", "libfirst.a", "libsecond.a", "-Wl,--no-whole-archive"]
    assert workspace.execute("gcc", "main.c", *archives, "-lm", "-o", "host").stderr == ""
    workspace.execute("./host")


@pytest.mark.parametrize("cpu", CPUS.values())
def test_a_small_model_is_small(workspace, cpu):
    workspace.sluice("compile", ROOT / "docs/examples/model.keras", f"--cpu={cpu}", "-o", "model")
    assert (workspace.folder / "model").stat().st_size < 400_000


@pytest.mark.parametrize("flags", [["-o", "libmodel.so"], ["--replicas=2", "-o", "model"]])
def test_static_is_only_for_plain_executables(workspace, flags):
    done = workspace.sluice("compile", ROOT / "docs/examples/model.keras", "--static", *flags, status=2)
    assert "--static is for an executable" in done.stderr
