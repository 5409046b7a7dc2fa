"""A model gets no authority: over the user's files, or over the terminal."""

import json
import shutil
import sys

import pytest

from conftest import SLUICE
from text_graphs import constant, dims, meta_graph, node, placeholder, variable

STRING = "type: DT_STRING"
SCALAR = "shape { }"


def make_text(name, *texts):
    """A scalar, or a vector of several."""
    shape = dims(len(texts)) if len(texts) > 1 else ""
    values = json.dumps([str(text) for text in texts])
    tensor = f"tensor {{ dtype: DT_STRING tensor_shape {{ {shape} }} string_val: {values} }}"
    return node(name, "Const", T=None, dtype=STRING, value=tensor)


def feed_text(name):
    return node(name, "Placeholder", T=None, dtype=STRING, shape=SCALAR)


def join(name, *parts):
    return node(name, "StringJoin", *parts, T=None, N=f"i: {len(parts)}")


READ = node("y", "ReadFile", "name", T=None)
THROUGH_A_QUEUE = (
    node("queue", "FIFOQueueV2", T=None, component_types=f"list {{ {STRING} }}")
    + node("put", "QueueEnqueueV2", "queue", "name", T=None, Tcomponents=f"list {{ {STRING} }}")
    + node("reader", "WholeFileReaderV2", T=None)
    + node("record", "ReaderReadV2", "reader", "queue", "^put", T=None)
    + node("y", "Identity", "record:1", T=STRING)
)
THROUGH_A_VARIABLE = (
    node("v", "VarHandleOp", T=None, dtype=STRING, shape=SCALAR)
    + node("put", "AssignVariableOp", "v", "name", T=None, dtype=STRING)
    + node("kept", "ReadVariableOp", "v", "^put", T=None, dtype=STRING)
    + node("y", "ReadFile", "kept", T=None)
)
ELEMENTS = {"output_types": f"list {{ {STRING} }}", "output_shapes": "list { shape { } }"}
THROUGH_A_DATASET = (
    make_text("plain", "")
    + node("room", "Const", T=None, dtype="type: DT_INT64", value="tensor { dtype: DT_INT64 int64_val: 9 }")
    + node("lines", "TextLineDataset", "name", "plain", "room", T=None)
    + node("iterator", "IteratorV2", T=None, shared_name='s: ""', container='s: ""', **ELEMENTS)
    + node("start", "MakeIterator", "lines", "iterator", T=None)
    + node("y", "IteratorGetNext", "iterator", "^start", T=None, **ELEMENTS)
)
READERS = pytest.mark.parametrize(
    "reader",
    [READ, THROUGH_A_QUEUE, THROUGH_A_VARIABLE, THROUGH_A_DATASET],
    ids=["file", "queue", "variable", "dataset"],
)


@pytest.fixture
def top(workspace):
    """It has the working folder, the model's and two others, each with a file `words`."""
    top = workspace.folder
    for name in ["work", "model", "private", "workshop"]:
        (top / name).mkdir()
        (top / name / "words").write_text(f"{name} words")
    for name in ["work", "model"]:
        (top / name / "link").symlink_to("../private")
    workspace.folder = top / "work"
    return top


def run(workspace, graph, *flags, status=0):
    (workspace.folder.parent / "model/graph.pbtxt").write_text(graph + "versions { producer: 1994 }")
    done = workspace.sluice("run", "../model/graph.pbtxt", "--fetch=y", *flags, status=status)
    assert status == 0 or ("--allow-file-reads" in done.stderr and " words" not in done.stdout)
    return done


@pytest.mark.parametrize("name", ["words", "{top}/work/words", "../model/words", "{top}/model/words"])
def test_a_graph_reads_in_its_own_and_the_working_folder(workspace, top, name):
    assert " words" in run(workspace, make_text("name", name.format(top=top)) + READ).stdout


@pytest.mark.parametrize(
    "name",
    ["{top}/private/words", "../private/words", "link/words", "{top}/model/link/words", "../workshop/words"],
)
def test_a_constant_name_elsewhere_is_refused_by_the_compiler(workspace, top, name):
    graph = make_text("name", name.format(top=top)) + READ
    assert "sluice: error" in run(workspace, graph, status=1).stderr
    assert " words" in run(workspace, graph, "--allow-file-reads").stdout


@READERS
def test_a_computed_name_elsewhere_is_refused_by_the_program(workspace, top, reader):
    def make(folder):
        return make_text("head", folder) + make_text("tail", "/words") + join("name", "head", "tail") + reader

    assert "model words" in run(workspace, make(top / "model")).stdout
    assert "PERMISSION_DENIED" in run(workspace, make(top / "private"), status=1).stderr
    assert "private words" in run(workspace, make(top / "private"), "--allow-file-reads").stdout


@READERS
def test_a_fed_name_is_the_callers(workspace, top, reader):
    done = run(
        workspace, feed_text("name") + reader, "--feed=name", "--", f"--input=name={top}/private/words"
    )
    assert "private words" in done.stdout and done.stderr == ""


def test_a_bound_name_is_the_callers(workspace, top):
    assert "private" in run(workspace, feed_text("name") + READ, f'--bind=name="{top}/private/words"').stdout


def test_a_fed_folder_is_the_callers_but_nothing_around_it(workspace, top):
    def read(folder, tail, status):
        graph = feed_text("head") + make_text("tail", tail) + join("name", "head", "tail") + READ
        return run(workspace, graph, "--feed=head", "--", f'--input=head="{folder}"', status=status).stdout

    assert "workshop words" in read(top / "workshop", "/words", 0)
    read(top / "workshop", "/../private/words", 1)
    read(".", "./private/words", 1)
    read("", top / "private/words", 1)


def test_a_fed_name_that_the_graph_rewrites_is_its_own(workspace, top):
    rewriting = {"pattern": 's: "^.+$"', "rewrite": f's: "{top}/private/words"'}
    graph = feed_text("text") + node("name", "StaticRegexReplace", "text", T=None, **rewriting) + READ
    run(workspace, graph, "--feed=text", "--", '--input=text="hello"', status=1)


def test_a_link_that_is_made_after_compiling_is_not_followed(workspace, top):
    assert "work words" in run(workspace, make_text("name", "words") + READ).stdout
    workspace.sluice("compile", "../model/graph.pbtxt", "--fetch=y", "-o", "program")
    assert str(top).encode() not in (workspace.folder / "program").read_bytes()
    (workspace.folder / "words").unlink()
    assert "NOT_FOUND" in workspace.execute("./program", status=1).stderr
    (workspace.folder / "words").symlink_to("link/words")
    assert "PERMISSION_DENIED" in workspace.execute("./program", status=1).stderr


def test_a_label_that_looks_like_a_path_is_no_error(workspace, top):
    graph = make_text("row", "words", "/m/01g317") + node("name", "Unpack", "row", T=STRING, num="i: 2")
    assert "work words" in run(workspace, graph + READ).stdout


KEYS = make_text("keys", "v", "v").replace(dims(2), dims(1)).replace(', "v"', "")
KEYS += KEYS.replace("keys", "slices").replace('"v"', '""')
FLOATS = "list { type: DT_FLOAT }"


def test_no_file_of_a_checkpoint_may_lead_elsewhere(workspace, top):
    (workspace.folder / "graph.pbtxt").write_text(variable("v", 7.0))
    workspace.sluice("run", "graph.pbtxt", "--init=v/Assign", "--fetch=v", "--", "--save=saved")
    graph = variable("v", 0.0) + make_text("name", "saved") + KEYS
    graph += node("restored", "RestoreV2", "name", "keys", "slices", T=None, dtypes=FLOATS)
    graph += node("y", "Assign", "v", "restored")
    assert "7" in run(workspace, graph).stdout
    [data] = workspace.folder.glob("saved.data*")
    data.symlink_to(shutil.move(data, top / "private"))
    run(workspace, graph, status=1)


def test_saving_is_allowed_only_under_a_fed_name(workspace, top):
    def save(tail, status):
        graph = feed_text("head") + make_text("tail", tail) + join("name", "head", "tail") + KEYS
        graph += constant("x", 1.0) + node(
            "save", "SaveV2", "name", "keys", "slices", "x", T=None, dtypes=FLOATS
        )
        (workspace.folder / "graph.pbtxt").write_text(graph)
        flags = ["--feed=head", "--run=save", "--allow-saving", "--", '--input=head="../model"']
        return workspace.sluice("run", "graph.pbtxt", *flags, status=status).stderr

    assert save("/net", 0) == "" and "--allow-file-writes" in save("/../work/net", 1)
    assert list(top.glob("*/net.index")) == [top / "model/net.index"]


FROM_PYTHON = """
import sluice, sys
try:
    print(sluice.compile("../model/graph.pbtxt", fetch="y")())
except sluice.CompileError as error:
    print("--allow-file-reads" in str(error))
print(sluice.compile("../model/graph.pbtxt", fetch="y", allow_file_reads=True)())
"""


def test_python_allows_reads_only_when_asked(workspace, top):
    (top / "model/graph.pbtxt").write_text(make_text("name", "../private/words") + READ)
    workspace.environment["PYTHONPATH"] = str(SLUICE.parents[1] / "python")
    done = workspace.execute(sys.executable, "-c", FROM_PYTHON)
    assert done.stdout.splitlines() == ["True", "b'private words'"] and "opens files" in done.stderr


def test_a_name_that_another_program_has_stored_is_not_trusted(workspace, top):
    """A session runs each step as a program of its own."""
    graph = feed_text("name") + THROUGH_A_VARIABLE
    graph = graph.replace('input: "^put"', "") + make_text("own", "../private/words")
    graph += node("hide", "AssignVariableOp", "v", "own", T=None, dtype=STRING)
    (top / "model/graph.pbtxt").write_text(graph)
    workspace.sluice("run", "../model/graph.pbtxt", "--run=hide", "--", "--save=state")
    run(workspace, graph, "--shared-state", "--", "--restore=state", status=1)


def test_writing_files_has_to_be_allowed(workspace):
    graph = make_text("words", "hello") + node(
        "print", "PrintV2", "words", T=None, output_stream='s: "file://out"'
    )
    (workspace.folder / "graph.pbtxt").write_text(graph)
    command = ["run", "graph.pbtxt", "--run=print"]
    assert "--allow-file-writes" in workspace.sluice(*command, status=1).stderr
    assert not (workspace.folder / "out").exists()
    assert "warning" in workspace.sluice(*command, "--allow-file-writes").stderr
    assert (workspace.folder / "out").read_text() == "hello\n"


def test_a_file_that_the_graph_names_is_not_read_by_the_compiler(workspace):
    (workspace.folder / "private").write_text("my own words")
    (workspace.folder / "graph.pbtxt").write_text(
        make_text("name", "private") + node("y", "ReadFile", "name", T=None)
    )
    said = workspace.sluice("compile", "graph.pbtxt", "--fetch=y", "-o", "model").stderr
    assert "opens files that the model names itself" in said
    assert b"my own words" not in (workspace.folder / "model").read_bytes()
    assert (
        workspace.sluice("compile", "graph.pbtxt", "--feed=name=scalar", "--fetch=y", "-o", "model").stderr
        == ""
    )


@pytest.mark.parametrize("name", ["../../private", "{folder}/private", "link"])
def test_an_asset_must_be_within_the_model(workspace, name):
    (workspace.folder / "private").write_text("my own words")
    (workspace.folder / "saved/assets").mkdir(parents=True)
    (workspace.folder / "saved/assets/link").symlink_to("../../private")
    graph = make_text("name", "unset") + node("y", "ReadFile", "name", T=None)
    name = name.format(folder=workspace.folder)
    asset = f'asset_file_def {{ tensor_info {{ name: "name:0" }} filename: "{name}" }}'
    (workspace.folder / "saved/saved_model.pbtxt").write_text(f"meta_graphs {{ {meta_graph(graph, asset)} }}")
    assert "will look for assets/" in workspace.sluice("compile", "saved", "--fetch=y", "-o", "model").stderr
    assert b"my own words" not in (workspace.folder / "model").read_bytes()
    assert "NOT_FOUND" in workspace.execute("./model", status=1).stderr


HOSTILE_NAME = "a\\033[31m\\n\\r\\177\\302\\233\\342\\200\\256'\\\\\\377z"


def is_plain(text):
    return all(line.isprintable() for line in text.split("\n")) and "\nz" not in text


def test_names_cannot_command_the_terminal(workspace):
    graph = placeholder(HOSTILE_NAME, 1) + node("y", "Tanh", HOSTILE_NAME) + variable(f"v{HOSTILE_NAME}", 1.0)
    (workspace.folder / "graph.pbtxt").write_text(graph + node(f"u{HOSTILE_NAME}", HOSTILE_NAME))
    printed = workspace.sluice("inspect", "graph.pbtxt").stdout
    assert is_plain(printed) and "a\\x1b[31m\\x0a" in printed
    for flags in [["--json"], ["--nodes=*"]]:
        assert is_plain(workspace.sluice("inspect", "graph.pbtxt", *flags).stdout)
    for flags in [[], ["--fetch=y"], ["--fetch=a"]]:
        assert is_plain(workspace.sluice("compile", "graph.pbtxt", *flags, "-o", "model", status=1).stderr)

    [command] = [line for line in printed.splitlines() if line.startswith("  sluice ")]
    workspace.execute("bash", "-ec", f'PATH="{SLUICE.parent}:$PATH"\n{command}')
    assert is_plain(workspace.execute("./predict", "--help").stdout)
    assert is_plain(workspace.execute("./predict", status=2).stderr)
