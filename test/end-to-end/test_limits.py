"""Small files that ask for too much end quickly, and large ones within the limits compile."""

import itertools

import pytest

from conftest import SLUICE
from text_graphs import FLOAT, constant, dims, node, placeholder

ENTRY = ["--feed=x", "--fetch=y", "-o", "model"]


def compile_under_caps(workspace, text, status):
    """It gets a minute of processor time, 4 GB of memory, and an eighth of the usual stack."""
    if text:
        (workspace.folder / "graph").write_text(placeholder("x", 2) + text + " versions { producer: 1994 }")
    caps = ["prlimit", "--cpu=60", f"--data={4 << 30}", f"--stack={1 << 20}"]
    return workspace.execute(*caps, SLUICE, "compile", "graph", *ENTRY, status=status).stderr


def nest_calls(depth, calls_in_each):
    text = "library {"
    for level in range(depth):
        op = f"f{level + 1}" if level + 1 < depth else "Neg"
        names = ["a", *(f"n{index}:y:0" for index in range(calls_in_each))]
        nodes = "".join(node(f"n{index}", op, names[index]) for index in range(calls_in_each))
        ports = f'input_arg {{ name: "a" {FLOAT} }} output_arg {{ name: "y" {FLOAT} }}'
        text += (
            f'function {{ signature {{ name: "f{level}" {ports} }} {nodes.replace("node {", "node_def {")}'
        )
        text += f'ret {{ key: "y" value: "{names[-1]}" }} }}'
    return text + "}" + node("y", "f0", "x")


def nest_loops(depth):
    names = ["x", *(f"enter{level}" for level in range(depth - 1)), "y"]
    return "".join(
        node(name, "Enter", last, frame_name=f's: "{name}"') for last, name in itertools.pairwise(names)
    )


def chain(count, make_node, first="x"):
    names = [first, *(f"n{index}" for index in range(count - 1)), "y"]
    return "".join(make_node(name, last) for last, name in itertools.pairwise(names))


def nest_branches(depth):
    """Each Switch is within the true side of the one before."""
    text = constant("zero", 0.0) + constant("axis", 0) + node("sum", "Sum", "x", "axis")
    value, predicate = "x", "sum"
    for level in range(depth):
        text += node(f"p{level}", "Less", predicate, "zero") + node(f"s{level}", "Switch", value, f"p{level}")
        text += node(f"t{level}", "Switch", predicate, f"p{level}") + node(f"n{level}", "Neg", f"t{level}:1")
        value, predicate = f"s{level}:1", f"n{level}"
    for level in reversed(range(depth)):
        text += node(f"m{level}", "Merge", f"s{level}:0", value, N="i: 2")
        value = f"m{level}"
    return text + node("y", "Neg", value)


def fill(name, *sizes):
    """Two values, of which the second is repeated."""
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims(*sizes)} }} float_val: [1, 2] }}"
    return node(name, "Const", T=None, dtype=FLOAT, value=tensor)


def double(name, last):
    return node(name, "ConcatV2", last, last, "axis", N="i: 2")


TOO_MUCH = {
    "messages": (lambda: "unknown {" * 100_000, "too deep"),
    "calls": (lambda: nest_calls(300, 1), "nested more than 200 deep"),
    "inlining": (lambda: nest_calls(60, 2), "more than 5000000 nodes"),
    "loops": (lambda: nest_loops(10_000), "nested more than 64 deep"),
    "branches": (lambda: nest_branches(10_000), "nested too deeply"),
    "rank": (lambda: constant("c", 1.0, *[1] * 17) + node("y", "Add", "x", "c"), "16"),
    "bytes": (lambda: constant("c", 1.0, 1 << 40, 1 << 20, 1) + node("y", "Add", "x", "c"), "too large"),
    "filling": (lambda: fill("c", 1 << 34, 1) + node("y", "Add", "x", "c"), "'c'"),
    "folding": (lambda: fill("c", 64) + constant("axis", 0) + chain(60, double, "c"), "too large"),
    "inputs": (lambda: node("y", "AddN", "x", N=f"i: {1 << 40}"), "'y'"),
    "outputs": (lambda: node("y", "Unpack", "x", num=f"i: {1 << 40}"), "'y'"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_past_a_limit_comes_a_refusal(workspace, kind):
    make_text, words = TOO_MUCH[kind]
    assert words in compile_under_caps(workspace, make_text(), status=1)
    assert not (workspace.folder / "model").exists()


def test_a_graph_file_may_have_2_gb(workspace):
    with (workspace.folder / "graph").open("wb") as file:
        file.write(b"\n\x06\n\x01x\x12\x01y")
        file.truncate(5 << 30)
    assert "2 GB" in compile_under_caps(workspace, None, status=1)


DEEP = {
    "arithmetic": lambda: chain(
        20_000, lambda name, last: node(name, "Maximum" if len(name) % 2 else "Sub", last, "x")
    ),
    "identities": lambda: chain(50_000, lambda name, last: node(name, "Identity", last)),
    "control": lambda: chain(50_000, lambda name, last: node(name, "Identity", "x", "^" + last)),
    "constants": lambda: fill("c", 2) + chain(50_000, lambda name, last: node(name, "Neg", last), "c"),
    "calls": lambda: nest_calls(199, 1),
    "branches": lambda: nest_branches(64),
}


def test_a_long_sum_takes_its_terms_into_its_kernels(workspace):
    terms = [f"n{index}" for index in range(1000)]
    text = "".join(
        constant(f"c{name}", index / 8) + node(name, "Maximum", "x", f"c{name}")
        for index, name in enumerate(terms)
    )
    compile_under_caps(workspace, text + node("y", "AddN", *terms, N="i: 1000"), status=0)
    assert "[62437.5, 125000]" in workspace.execute("./model", "--input", "x=[0,125]").stdout
    assert workspace.sluice("compile", "graph", *ENTRY, "--report").stdout.count(" loop.") < 200


@pytest.mark.parametrize("kind", DEEP)
def test_no_pass_recurses_on_the_depth_of_a_graph(workspace, kind):
    compile_under_caps(workspace, DEEP[kind](), status=0)
    assert "float32[2]" in workspace.execute("./model", "--input", "x=[1,2]").stdout
