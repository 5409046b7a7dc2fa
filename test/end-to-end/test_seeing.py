"""Drawings and reports. Names from a model stay plain text in all that Sluice writes."""

import csv
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from conftest import ROOT
from text_graphs import node, placeholder

EXAMPLES = ROOT / "docs/examples"
NAME = "=<script>&amp;*/#error ??/"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def draw(workspace, *arguments):
    workspace.sluice("inspect", *arguments, "--svg", "graph.svg")
    return ElementTree.parse(workspace.folder / "graph.svg")


def list_texts(element):
    return [text.text for text in element.findall(".//{*}text")]


def test_a_loop_is_a_box_and_a_control_edge_is_dashed(workspace):
    drawing = draw(workspace, EXAMPLES / "assign_in_loop.pb", "--fetch=careful/Exit")
    assert any(
        "careful" in text for box in drawing.findall(".//*[@class='cluster']") for text in list_texts(box)
    )
    assert drawing.findall(".//*[@stroke-dasharray]")


@pytest.mark.parametrize(
    ("fetches", "races"), [(["--fetch=one", "--fetch=two"], True), (["--fetch=one"], False)]
)
def test_a_race_is_red(workspace, fetches, races):
    assert bool(draw(workspace, EXAMPLES / "two_writes.pb", *fetches).findall(".//*[@stroke='red']")) == races


def test_the_scopes_of_a_large_graph_are_folded(workspace):
    names = ["x", *(f"layer{layer}/step{step}" for layer in range(6) for step in range(300))]
    graph = "".join(node(name, "Tanh", names[index]) for index, name in enumerate(names[1:]))
    (workspace.folder / "graph.pbtxt").write_text(placeholder("x", 2) + graph)
    texts = list_texts(draw(workspace, "graph.pbtxt"))
    assert len(texts) < 40 and any("layer3" in text for text in texts)


def test_a_report_stands_alone_and_shows_a_profile(workspace):
    net = ["compile", EXAMPLES / "digits.pb", "--feed=images=4x8x8x1", "--fetch=probabilities", "-o", "net"]
    workspace.sluice(*net, "--profile")
    workspace.execute("./net", f"--input=images={[[[[1]] * 8] * 8] * 4}")
    workspace.sluice(*net, "--report", "plain.html")
    workspace.sluice(*net, "--profile", "--report", "timed.html", "--trace", "trace.json")
    plain, timed = Page(workspace.folder / "plain.html"), Page(workspace.folder / "timed.html")
    assert "conv2/Conv2D" in plain.text and "rect" in plain.tags
    assert timed.tags - plain.tags == {"progress"}
    assert timed.links and all(link.startswith("#") for link in timed.links)
    assert "not the trace" in workspace.sluice(*net, "--report=a.html", "--trace=plain.html", status=1).stderr


def test_names_stay_plain_text(workspace):
    graph = node("x", "Placeholder", T=None, dtype="type: DT_FLOAT", shape="shape {}") + node(
        NAME, "Exp", "x"
    )
    (workspace.folder / "graph.pbtxt").write_text(graph + "versions { producer: 1994 }")
    entry = ["graph.pbtxt", "--feed=x", "--fetch", NAME]
    assert NAME in [text.replace("\N{WORD JOINER}", "") for text in list_texts(draw(workspace, *entry))]

    workspace.sluice("compile", *entry, "--report=page.html", "-o", "libmodel.so")
    page = Page(workspace.folder / "page.html")
    assert NAME in page.text and "script" not in page.tags
    workspace.execute("gcc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "model.h")

    log = workspace.sluice("run", *entry, "--", "--input=x=0", "--log=-").stdout
    assert f"'{NAME}" in next(csv.reader(log.splitlines()))
