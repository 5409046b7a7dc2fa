"""Libraries and their headers, used from C."""

from pathlib import Path

import numpy as np
import pytest

from graphs import Graph

HOSTS = Path(__file__).with_name("hosts")
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-I."]


def compile_models(workspace, pattern):
    """`scale` multiplies [?,64] by twice the identity, and `shift` adds 1 to an int32 vector."""
    graph = Graph()
    x = graph.input(np.zeros((1, 64), np.float32), (0,), "x")
    workspace.compile(
        graph, [graph.op("MatMul", [x, 2 * np.eye(64, dtype=np.float32)])], to=pattern.format("scale")
    )
    graph = Graph()
    x = graph.input(np.zeros(1, np.int32), (0,), "x")
    workspace.compile(graph, [graph.op("AddV2", [x, 1])], to=pattern.format("shift"))
    return [pattern.format(name) for name in ("scale", "shift")]


@pytest.mark.parametrize("pattern", ["./lib{}.so", "lib{}.a", "{}.o"])
def test_two_models_and_many_threads_in_one_process(workspace, pattern):
    libraries = compile_models(workspace, pattern)
    link = ["-lm", "-pthread", "-Wl,--fatal-warnings,-rpath,.", "-o", "host"]
    workspace.execute("gcc", "-std=c99", *STRICT, HOSTS / "two_models.c", *libraries, *link)
    done = workspace.execute("./host")
    assert (done.stdout, done.stderr) == ("ok\n", "")


def test_a_host_can_load_any_model(workspace):
    libraries = compile_models(workspace, "./lib{}.so")
    workspace.execute("gcc", "-std=c99", *STRICT, HOSTS / "any_model.c", "-o", "host")
    assert workspace.execute("./host", *libraries).stdout == "main: x has rank 2\nmain: x has rank 1\n"


def test_a_library_exports_only_its_interface(workspace):
    compile_models(workspace, "lib{}.so")
    symbols = workspace.execute(
        "nm", "--dynamic", "--defined-only", "--just-symbols", "libscale.so"
    ).stdout.split()
    assert symbols == [
        *(
            f"scale_{name}"
            for name in ["api", "cancel", "create", "create_container", "destroy", "error", "get", "main"]
        ),
        *(
            f"scale_{name}"
            for name in ["release", "release_container", "reset", "reset_container", "restore", "save", "set"]
        ),
        "sluice_model_api",
    ]


def test_any_names_give_a_valid_header(workspace):
    graph = Graph()
    inputs = [graph.input(np.float32(1), name=name) for name in ["a/b", "a_b", "*/ int"]]
    graph.op("AddN", inputs, name="class", N=3)
    arguments = [graph.write(workspace.folder / "graph.pbtxt")]
    for entry in ["create", "two words", "two-words"]:
        arguments += ["--entry", entry, "--fetch", "class", *(f"--feed={tensor.name}" for tensor in inputs)]
    workspace.sluice("compile", *arguments, "-o", "lib3d.so")
    for language in ["c", "c++"]:
        workspace.execute("gcc", *STRICT, "-fsyntax-only", "-x", language, "model_3d.h")
    header = (workspace.folder / "model_3d.h").read_text()
    assert all(f"model_3d_{name}(" in header for name in ["create_2", "two_words", "two_words_2"])
