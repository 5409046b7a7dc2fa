"""Inputs from .npz archives and pictures."""

import struct
import zlib

import numpy as np
import pytest

from graphs import Graph
from text_graphs import node

PIXELS = np.arange(2 * 4 * 3, dtype=np.uint8).reshape(2, 4, 3) * 10


def compile_echo(workspace, example, dynamic=()):
    graph = Graph()
    workspace.compile(graph, [graph.op("Identity", [graph.input(example, dynamic, "x")], name="y")])

    def echo(source, status=0):
        done = workspace.execute("./model", f"--input=x={source}", "--output=y=y.npy", status=status)
        return done.stderr if status else np.load(workspace.folder / "y.npy")

    return echo


def write_png(path):
    def make_chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    rows = b"".join(b"\0" + row.tobytes() for row in PIXELS)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 4, 2, 8, 2, 0, 0, 0),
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
