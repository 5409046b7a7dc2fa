"""Ops that print, and those that are built on other libraries. The regressions cover the rest."""

import re
from pathlib import Path

import pytest

from text_graphs import dims, node

STRING, BYTES = "type: DT_STRING", "type: DT_UINT8"


def feed(name, dtype, *sizes):
    return node(name, "Placeholder", T=None, dtype=dtype, shape=f"shape {{ {dims(*sizes)} }}")


def write_model(workspace, *nodes):
    """Returns the arguments for an entry from `x` to `y`."""
    (workspace.folder / "graph.pbtxt").write_text("".join(nodes) + "versions { producer: 1994 }")
    return ["graph.pbtxt", "--feed", "x", "--fetch", "y"]


def on_text(op, name="y", source="x", **attributes):
    return node(name, op, source, T=None, **attributes)


# Each is text that only that library has.
MARKS = {"re2": b"DFA out of memory", "icu": b"icudt72l", "png": b"Not a PNG file"}


def find_libraries(workspace, path):
    """Those that are linked in. None but glibc's may be needed."""
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", workspace.execute("readelf", "-d", path).stdout)
    assert set(needed) <= {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x86-64"}
    content = (workspace.folder / path).read_bytes()
    return {library for library, mark in MARKS.items() if mark in content}


TEXT = feed("x", STRING)
HASH = {"num_buckets": "i: 1000"}
REWRITE = {"pattern": 's: "[aeo]+"', "rewrite": 's: "_"'}
MODELS = {
    "hash": ([TEXT, on_text("StringToHashBucketFast", **HASH)], '"Hello"', "151", set()),
    "prefix": ([TEXT, on_text("StaticRegexFullMatch", pattern='s: "^s3://.*"')], '"s3://a"', "true", set()),
    "regex": ([TEXT, on_text("StaticRegexReplace", **REWRITE)], '"Hello"', '"H_ll_"', {"re2"}),
    "unicode": ([TEXT, on_text("StringUpper", encoding='s: "utf-8"')], '"maß"', '"MASS"', {"icu"}),
    "image": (
        [
            feed("x", BYTES, 1, 2, 1),
            node("file", "EncodePng", "x", T=BYTES),
            on_text("DecodePng", source="file"),
        ],
        "[[[7],[9]]]",
        "[[[7],\n  [9]]]",
        {"png"},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_holds_only_the_libraries_of_its_ops(workspace, name):
    nodes, given, expected, libraries = MODELS[name]
    model = write_model(workspace, *nodes)
    for output in ["model", "libmodel.so"]:
        workspace.sluice("compile", *model, "-o", output)
        assert find_libraries(workspace, output) == libraries
    said = workspace.execute("./model", "--input", f"x={given}").stdout
    assert said.strip().endswith(expected)
    assert workspace.sluice("run", *model, "--interpret", "--", "--input", f"x={given}").stdout == said


def test_two_static_libraries_that_hash_link_into_one_host(workspace):
    replace = on_text("StaticRegexReplace", name="short", **REWRITE)
    workspace.sluice("compile", *write_model(workspace, *MODELS["hash"][0]), "-o", "libplain.a")
    model = write_model(workspace, TEXT, replace, on_text("StringToHashBucketFast", source="short", **HASH))
    workspace.sluice("compile", *model, "-o", "libmasked.a")
    host = Path(__file__).with_name("hosts") / "buckets.c"
    workspace.execute("gcc", "-I.", host, "libplain.a", "libmasked.a", "-lm", "-o", "host")
    plain, masked = workspace.execute("./host", "H_ll_", "Hello").stdout.split()
    assert plain == masked != "-1"


@pytest.mark.parametrize(
    ("summarize", "shown"),
    [
        (0, "..."),
        (3, "[0 0.1 0.333333343]..."),
        (4, "[0 0.1 0.333333343][1...]..."),
        (-1, "[0 0.1 0.333333343][1 1e+10 -inf]"),
    ],
)
def test_print_shows_its_first_runs_as_tensorflow_does(workspace, summarize, shown):
    settings = {"message": 's: "x: "', "first_n": "i: 2", "summarize": f"i: {summarize}"}
    printer = node("y", "Print", "x", "x", U="list { type: DT_FLOAT }", **settings)
    workspace.sluice(
        "compile", *write_model(workspace, feed("x", "type: DT_FLOAT", 2, 3), printer), "-o", "model"
    )
    done = workspace.execute("./model", "--input", "x=[[0,0.1,0.33333334],[1,1e10,-inf]]", "--repeat", "3")
    assert done.stderr == f"x: [{shown}]\n" * 2
