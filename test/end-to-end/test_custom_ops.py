"""--extern and --link, and the error for an op that cannot be compiled."""

import re
import shlex
from pathlib import Path

import pytest

from conftest import ROOT, SLUICE
from text_graphs import FLOAT, constant, dims, loop, meta_graph, node, placeholder

SOURCE = Path(__file__).with_name("hosts") / "custom_ops.c"
COMPILE_C = ["clang-22", "-fPIC", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "runtime/include"]
ENTRY = ["graph.pbtxt", "--feed", "x", "--fetch", "y"]
TWICE = placeholder("x", -1) + node("doubled", "Twice", "x", T=None) + node("y", "Neg", "doubled")
FLOATS = f"list {{ {FLOAT} }}"


@pytest.fixture
def objects(workspace):
    workspace.execute(*COMPILE_C, "-c", SOURCE, "-o", "ops.o")


def write(workspace, graph):
    (workspace.folder / "graph.pbtxt").write_text(graph)


def run(workspace, graph, externs, x, *more, status=0):
    write(workspace, graph)
    flags = [f"--extern={extern}" for extern in externs]
    done = workspace.sluice(
        "run", *ENTRY, *flags, *more, "--link", "ops.o", "--", "--input", f"x={x}", status=status
    )
    return (done.stderr if status else done.stdout).strip()


def test_the_manual_example(workspace):
    page = (ROOT / "docs/tasks/custom-ops.md").read_text()
    [source], [session] = (re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL) for kind in ("c", "console"))
    (workspace.folder / "repeat.c").write_text(source)
    for folder in ("docs", "runtime"):
        (workspace.folder / folder).symlink_to(ROOT / folder)
    *commands, shown = session.splitlines()
    for program, *arguments in (shlex.split(line)[1:] for line in commands):
        printed = workspace.execute(SLUICE if program == "sluice" else program, *arguments).stdout
    assert printed == shown + "\n"
    said = workspace.execute("./model", "--input", "x=[]", status=1).stderr
    assert "INVALID_ARGUMENT: node 'repeated' (Repeat): there is nothing to repeat" in said


def test_several_outputs_of_other_types_and_ranks(workspace, objects):
    graph = placeholder("x", 2, 2) + node("y", "Above", "x", limit="f: 1.5")
    printed = run(workspace, graph, ["Above=above:float32[?]:int64[]"], "[[3,1],[0,2]]", "--fetch", "y:1")
    assert printed.splitlines() == ["y float32[2] = [3, 2]", "y:1 int64[] = 2"]
    said = run(workspace, graph, ["Above=above:float32[3]:int64[]"], "[[3,1],[0,2]]", status=1)
    assert "has the shape [2], but [3] is needed" in said


def test_strings_and_attributes(workspace, objects):
    graph = placeholder("x", -1, dtype="type: DT_STRING") + node(
        "y",
        "Annotate",
        "x",
        T=None,
        label='s: "is"',
        sizes="list { i: [5, 6, 7] }",
        shape=f"shape {{ {dims(-1)} }}",
        loud="b: true",
        kind="type: DT_INT64",
        empty="list {}",
        callback='func { name: "f" }',
    )
    printed = run(workspace, graph, ["Annotate=annotate"], '["a",""]')
    assert printed == 'y string[2] = ["a is v1 3:6 -1 1 9 1", " is v1 3:6 -1 1 9 1"]'


def test_py_funcs_are_told_apart_by_name(workspace, objects):
    graph = placeholder("x", -1) + node("a", "PyFunc", "x", Tin=FLOATS, Tout=FLOATS)
    both = f"list {{ {FLOAT} type: DT_INT64 }}"
    graph += node("y", "PyFunc", "a", Tin=FLOATS, Tout=both, limit="f: 3")
    assert run(workspace, graph, ["PyFunc=twice", "y=above:float32:int64[]"], "[1,2]") == "y float32[1] = [4]"


def test_in_a_loop(workspace, objects):
    graph = placeholder("x") + constant("limit", 100.0) + loop("y", "x", "limit", ["Twice"])
    assert run(workspace, graph, ["Twice=twice"], "3") == "y float32[] = 192"
    assert "is inside a loop" in workspace.sluice("compile", *ENTRY, "-o", "model", status=1).stderr


def test_in_a_function_the_file_defines_the_outputs_and_the_defaults(workspace, objects):
    inner = node("filter", "Above", "x", T=None).replace("node", "node_def", 1)
    graph = placeholder("x", -1) + node("y", "f", "x", T=None)
    graph += f"""library {{ function {{
        signature {{ name: "f" input_arg {{ name: "x" {FLOAT} }} output_arg {{ name: "n" type: DT_INT64 }} }}
        {inner} ret {{ key: "n" value: "filter:number:0" }} }} }}"""
    definition = f"""meta_info_def {{ stripped_op_list {{ op {{ name: "Above"
        output_arg {{ name: "kept" {FLOAT} }} output_arg {{ name: "number" type: DT_INT64 }}
        attr {{ name: "limit" type: "float" default_value {{ f: 4 }} }} }} }} }}"""
    extern = ["Above=above:float32:int64[]"]
    assert run(workspace, meta_graph(graph, definition), extern, "[9,1,5]") == "y int64[] = 2"
    assert "in which order its outputs come" in run(workspace, graph, extern, "[9,1,5]", status=1)
    said = workspace.sluice("compile", *ENTRY, "-o", "model", status=1).stderr
    assert "pass its results in: --feed y/filter:0" in said


def test_handles_pass_between_functions(workspace, objects):
    graph = (
        placeholder("x", -1)
        + node("box", "MakeBox", T=None)
        + node("same", "Identity", "box", T="type: DT_RESOURCE")
    )
    graph += node("y", "AddBox", "same", "x", T=None)
    assert (
        run(workspace, graph, ["MakeBox=make_box", "AddBox=add_box:float32"], "[1,2]")
        == "y float32[2] = [41, 42]"
    )


def test_a_mistake_of_the_function_fails_the_call(workspace, objects):
    write(workspace, TWICE)
    workspace.sluice("compile", *ENTRY, "--extern", "Twice=misbehave", "--link", "ops.o", "-o", "model")
    messages = [
        "OUT_OF_RANGE: node 'doubled' (Twice): 100% wrong",
        "NOT_FOUND: node 'doubled' (Twice): its function has failed",
        "rank 2, but it was compiled for rank 1",
        "allocates output 1, but it has 1",
        "a negative size",
        "allocates output 0 twice",
        "sets a string that no allocated output has",
        "has not allocated output 0",
    ]
    for choice, message in enumerate(messages):
        assert message in workspace.execute("./model", "--input", f"x=[{choice}]", status=1).stderr


HOST = """#include "net.h"
#include <stdio.h>
int main(void) {
  float number = 4;
  sluice_tensor x = {.data = &number, .dtype = SLUICE_FLOAT32, .rank = 1, .shape = {1}}, y = {0};
  net *model;
  return net_create(NULL, &model) || net_main(model, &x, &y) || printf("%g", *(float *)y.data) < 0;
}"""


@pytest.mark.parametrize(
    ("library", "linked", "of_host"),
    [("libnet.so", ["--link", "ops.o"], []), ("libnet.a", ["--link", "ops.o"], []), ("net.o", [], ["ops.o"])],
)
def test_libraries(workspace, objects, library, linked, of_host):
    write(workspace, TWICE)
    (workspace.folder / "host.c").write_text(HOST)
    workspace.sluice("compile", *ENTRY, "--extern", "Twice=twice", *linked, "-o", library)
    workspace.execute(*COMPILE_C, "host.c", library, *of_host, "-lm", "-o", "host")
    assert workspace.execute("env", "LD_LIBRARY_PATH=.", "./host").stdout == "-8"


def test_a_shared_library_is_found_from_another_folder(workspace):
    write(workspace, TWICE)
    workspace.execute(*COMPILE_C, "-shared", "-Wl,-soname,libops.so", SOURCE, "-o", "libops.so")
    flags = [*ENTRY, "--extern", "Twice=twice", "--link", "libops.so"]
    workspace.sluice("compile", *flags, "-o", "model")
    assert (
        "[-2]" in workspace.execute("env", "-C", "/", workspace.folder / "model", "--input", "x=[1]").stdout
    )
    assert "link the host with it" in workspace.sluice("compile", *flags, "-o", "net.a", status=1).stderr


@pytest.mark.parametrize("soname", [[], ["-Wl,-soname,libops.so.1"]])
def test_a_program_moves_with_its_shared_libraries(workspace, soname):
    write(workspace, TWICE)
    for name in ["private", "out"]:
        (workspace.folder / name).mkdir()
    workspace.execute(*COMPILE_C, "-shared", *soname, SOURCE, "-o", "private/libops.so")
    workspace.sluice("compile", *ENTRY, "--extern=Twice=twice", "--link=private/libops.so", "-o", "out/model")
    (workspace.folder / "private/libops.so").unlink()
    program = (workspace.folder / "out").rename(workspace.folder / "shipped") / "model"
    assert bytes(workspace.folder) not in program.read_bytes()
    assert "[-2]" in workspace.execute(program, "--input", "x=[1]").stdout


def test_the_cache_sees_a_new_function(workspace, objects):
    assert run(workspace, TWICE, ["Twice=twice"], "[1]") == "y float32[1] = [-2]"
    assert "has failed" in run(workspace, TWICE, ["Twice=misbehave"], "[1]", status=1)
    (workspace.folder / "thrice.c").write_text(SOURCE.read_text().replace("= 2 *", "= 3 *"))
    workspace.execute(*COMPILE_C, "-c", "thrice.c", "-o", "ops.o")
    assert run(workspace, TWICE, ["Twice=twice"], "[1]") == "y float32[1] = [-3]"


def test_wrong_flags_and_files(workspace, objects):
    write(workspace, TWICE)
    for flags, status, message in [
        ("--extern Twice --link ops.o", 2, "OP=SYMBOL"),
        ("--extern Twice=twice:float[2] --link ops.o", 2, "does not describe an output"),
        ("--extern Twice=twice", 2, "needs --link"),
        ("--extern Thrice=twice --link ops.o", 1, "no such op or node"),
        ("--extern Twice=absent --link ops.o", 1, "undefined symbol: absent"),
        ("--extern Twice=twice --link absent.o", 1, "cannot read absent.o"),
        ("--extern Twice=twice --link graph.pbtxt", 1, "compile a source file first"),
        ("--extern Twice=twice:int32 --link ops.o", 1, "must be float32, but is int32"),
    ]:
        said = workspace.sluice("compile", *ENTRY, *flags.split(), "-o", "model", status=status).stderr
        assert message in said
        assert not (workspace.folder / "model").exists()
    assert "--interpret cannot" in run(workspace, TWICE, ["Twice=twice"], "[1]", "--interpret", status=2)


def test_the_error_names_flags_that_cut_the_op_out(workspace):
    graph = placeholder("x", 2) + node("square", "Square", "x") + node("first", "Mystery", "square")
    graph += node("between", "Neg", "first") + node("second", "PyFunc", "between", Tin=FLOATS, Tout=FLOATS)
    write(workspace, graph + node("y", "Add", "second", "x"))
    said = workspace.sluice("compile", *ENTRY, "-o", "model", status=1).stderr
    assert re.findall(r"--(?:feed|fetch) \S+", said) == ["--feed second:0", "--fetch between:0"]
    assert "Mystery, in node 'first'" in said and "--extern" in said
    workspace.sluice("compile", *ENTRY, "--feed", "second:0=2", "-o", "model")
