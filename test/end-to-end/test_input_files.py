"""Inputs from arrays of other types, archives, pictures and text files."""

import json
import struct
import zlib

import numpy as np
import pytest

from graphs import Graph
from text_graphs import node, placeholder, variable

PIXELS = np.arange(2 * 4 * 3, dtype=np.uint8).reshape(2, 4, 3) * 10


def compile_echo(workspace, example, dynamic=()):
    graph = Graph()
    workspace.compile(graph, [graph.op("Identity", [graph.input(example, dynamic, "x")], name="y")])

    def echo(source, status=0):
        done = workspace.execute("./model", f"--input=x={source}", "--output=y=y.npy", status=status)
        return done.stderr if status else np.load(workspace.folder / "y.npy")

    return echo


def write_png(path, gamma=None):
    def make_chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    rows = b"".join(b"\0" + row.tobytes() for row in PIXELS)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 4, 2, 8, 2, 0, 0, 0),
        **({b"gAMA": struct.pack(">I", gamma)} if gamma else {}),
        b"IDAT": zlib.compress(rows),
        b"IEND": b"",
    }
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(make_chunk(*item) for item in chunks.items()))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_the_array_of_the_inputs_name_or_another(workspace, save):
    echo = compile_echo(workspace, np.int32([0, 0]))
    save(workspace.folder / "two.npz", other=np.int32([3, 4]), x=np.int32([1, 2]))
    save(workspace.folder / "one.npz", np.int32([5, 6]))
    assert [list(echo(name)) for name in ["two.npz", "two.npz:other", "one.npz"]] == [[1, 2], [3, 4], [5, 6]]
    assert "other" in echo("two.npz:absent", status=1)
    (workspace.folder / "cut.npz").write_bytes((workspace.folder / "two.npz").read_bytes()[:-30])
    assert "cut.npz" in echo("cut.npz", status=1)


def test_a_png_takes_the_form_of_the_input(workspace):
    write_png(workspace.folder / "in.png")
    np.testing.assert_array_equal(compile_echo(workspace, PIXELS)("in.png"), PIXELS, strict=True)
    echo = compile_echo(workspace, np.float32([PIXELS]), dynamic=(0, 1, 2))
    np.testing.assert_array_equal(echo("in.png"), np.float32([PIXELS]), strict=True)
    np.testing.assert_allclose(echo("in.png:-1..1")[0], PIXELS / 127.5 - 1, atol=1e-6)
    assert "4" in compile_echo(workspace, np.zeros((1, 9, 9, 3), np.float32))("in.png", status=1)


def test_a_jpeg(workspace):
    graph = Graph()
    graph.input(np.full((8, 16, 3), [200, 100, 50], np.uint8), name="x")
    graph.nodes.append(node("file", "EncodeJpeg", "x", T=None))
    workspace.sluice(
        "compile", graph.write(workspace.folder / "g.pbtxt"), "--feed=x", "--fetch=file", "-o", "encode"
    )
    [content] = workspace.call(["./encode"], {"x": graph.inputs[0].value}, ["file"])
    (workspace.folder / "in.jpg").write_bytes(content.item())
    (workspace.folder / "cut.jpg").write_bytes(content.item()[:100])
    echo = compile_echo(workspace, np.zeros((1, 8, 16, 3), np.float32))
    np.testing.assert_allclose(echo("in.jpg")[0], graph.inputs[0].value, atol=3)
    assert "cut.jpg" in echo("cut.jpg", status=1)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_png_has_the_pixels_of_tensorflows_decoder(workspace, channels):
    echo = compile_echo(workspace, np.zeros((2, 4, channels), np.uint8))
    write_png(workspace.folder / "in.png", gamma=100_000)
    opaque = np.concatenate([PIXELS, np.full((2, 4, 1), 255)], 2)
    expected = (
        (PIXELS @ [0.299, 0.587, 0.114]).astype(int)[..., None] if channels == 1 else opaque[..., :channels]
    )
    np.testing.assert_array_equal(echo("in.png"), expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_jpeg_has_the_pixels_of_the_op(workspace, channels):
    graph = Graph()
    noise = graph.input(np.random.default_rng(0).integers(256, size=(8, 16, 3), dtype=np.uint8), name="x")
    graph.nodes += [
        node("file", "EncodeJpeg", "x", T=None),
        node("y", "DecodeJpeg", "file", T=None, channels=f"i: {channels}"),
    ]
    workspace.compile(graph, [], "--fetch=file", "--fetch=y")
    content, pixels = workspace.call(["./model"], {"x": noise.value}, ["file", "y"])
    (workspace.folder / "in.jpg").write_bytes(content.item())
    np.testing.assert_array_equal(compile_echo(workspace, pixels)("in.jpg"), pixels, strict=True)


def test_a_stored_array_must_match_its_crc(workspace):
    x, path = np.int32([1, 2]), workspace.folder / "x.npz"
    np.savez(path, x=x)
    path.write_bytes(path.read_bytes().replace(x.tobytes(), (x + 1).tobytes()))
    assert "CRC" in compile_echo(workspace, x)("x.npz", status=1)


def test_an_array_of_another_name_does_not_fill_one_of_several_inputs(workspace):
    graph = Graph()
    workspace.compile(graph, [graph.op("Sub", [graph.input(np.int32(0), name=name) for name in "ab"])])
    np.savez(workspace.folder / "data.npz", a=np.int32(1))
    said = workspace.execute("./model", "--input=a=data.npz", "--input=b=data.npz", status=1).stderr
    assert "it has no array 'b'" in said


@pytest.mark.parametrize(
    ("dtype", "fitting", "changed"),
    [
        (np.float32, [[0.1, np.inf], [2**24 + 1, -3]], [[1, 1e39]]),
        (np.float16, [[0.5, np.nan], [3, 2048]], [[1, 0.1], [1, 2049]]),
        (np.int32, [[-(2**31), 7], [2.0, -0.0]], [[1, 2**31], [1, 0.5], [1, np.nan]]),
        (np.uint64, [[2.0**63, 0]], [[1, -1], [1, 2.0**64]]),
        (np.bool_, [[0, 1]], [[1, 2]]),
        (np.complex64, [[0.1j, 2], [0.1, 2]], [[1, 1e39j]]),
    ],
)
def test_numpys_default_types_are_converted_if_no_value_changes(workspace, dtype, fitting, changed):
    echo = compile_echo(workspace, np.zeros(2, dtype))
    for values in fitting:
        np.save(workspace.folder / "x.npy", values)
        np.testing.assert_array_equal(echo("x.npy"), np.array(values).astype(dtype), strict=True)
    for values in changed:
        np.save(workspace.folder / "x.npy", values)
        assert "would change its value" in echo("x.npy", status=1)


def test_strings_from_text_and_from_files(workspace):
    (workspace.folder / "graph.pbtxt").write_text(placeholder("x", -1, dtype="type: DT_STRING"))
    workspace.sluice("compile", "graph.pbtxt", "--feed=x", "--fetch=x", "-o", "model")

    def echo(*sources, flags=()):
        [result] = workspace.call(
            ["./model", *flags, *(f"--input=x={source}" for source in sources)], {}, ["x"]
        )
        return [text.decode() for text in result]

    words = ["\u00e9\t\U0001f600", "", "b"]
    for order in "<>":
        np.save(workspace.folder / "words.npy", np.array(words, order + "U4"))
        assert echo("words.npy") == words
    assert echo(json.dumps(words)) == words
    for index, word in enumerate(words):
        (workspace.folder / str(index)).write_bytes(word.encode())
    assert echo("@0") == words[:1] and echo("plain") == ["plain"]
    assert echo("@0", "@1", "@2") == echo("@0", "@1", "@2", flags=["--batch=2"]) == words
    assert "given twice" in workspace.execute("./model", "--input=x=@0", "--input=x=a", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_breaks_no_text_file(workspace, encoding):
    def mark(name):
        path = workspace.folder / name
        path.write_text(path.read_text().replace("\n", "\r\n"), encoding)

    (workspace.folder / "graph.pbtxt").write_text(variable("v", 2.0))
    (workspace.folder / "flags").write_text("--init v/Assign\n--fetch v --mutable v\n")
    for name in ["graph.pbtxt", "flags"]:
        mark(name)
    workspace.sluice("compile", "graph.pbtxt", "@flags", "--stop-after=lower", "-o", "dump.mlir")
    mark("dump.mlir")
    workspace.sluice("compile", "dump.mlir", "--profile", "-o", "model")
    workspace.execute("./model", "--save=run/model")
    for name in ["run/checkpoint", "trace.json"]:
        mark(name)
    workspace.sluice(
        "compile",
        "graph.pbtxt",
        "--fetch=v",
        "--checkpoint=run",
        "--report=page.html",
        "--trace=trace.json",
        "-o",
        "other",
    )
    assert workspace.execute("./model", "--restore=run").stdout.endswith("= 2\n")
