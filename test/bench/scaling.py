"""Measures how call time, compile time and memory grow with the size of a graph and the length of a run."""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
DTYPE = FLOAT.replace('"T"', '"dtype"')
SOURCES = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 64 } } } } }
node { name: "p" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } }
       attr { key: "shape" value { shape { } } } }
node { name: "v" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 64 } } } } }
versions { producer: 38 }
"""


def make_node(name: str, op: str, *inputs: str) -> str:
    listed = {"AddN": len(inputs), "Merge": len(inputs), "ConcatV2": len(inputs) - 1}
    count = f' attr {{ key: "N" value {{ i: {listed[op]} }} }}' if op in listed else ""
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {FLOAT}{count} }}\n'


def make_constant(name: str, dtype: str, content: str) -> str:
    value = f'attr {{ key: "value" value {{ tensor {{ dtype: DT_{dtype} {content} }} }} }}'
    return f'node {{ name: "{name}" op: "Const" {DTYPE.replace("FLOAT", dtype)} {value} }}\n'


def make_chain(prefix: str, nodes: int) -> str:
    """Blocks of ten nodes, with arithmetic, a branch and an update of a variable. It ends in `prefix`."""
    text = [make_node(f"{prefix}/start", "Assign", "v", "x")]
    last = f"{prefix}/start"
    for block in range(nodes // 10):
        at = f"{prefix}/{block}/"
        text += [
            make_node(at + "a", "Mul", last, "x"),
            make_node(at + "b", "Tanh", at + "a"),
            make_node(at + "c", "Sub", at + "b", "x"),
            make_node(at + "switch", "Switch", at + "c", "p"),
            make_node(at + "no", "Neg", at + "switch:0"),
            make_node(at + "yes", "Square", at + "switch:1"),
            make_node(at + "merge", "Merge", at + "no", at + "yes"),
            make_node(at + "update", "AssignAdd", "v", at + "merge"),
            make_node(at + "d", "Maximum", at + "update", "x"),
            make_node(at + "e", "AddV2", at + "d", at + "merge"),
        ]
        last = at + "e"
    return "".join(text) + make_node(prefix, "Identity", last)


def make_fan(nodes: int) -> str:
    """Branches of two nodes, which no pass can merge, and their sum."""
    text = []
    for index in range(nodes // 2):
        text += [
            make_constant(f"c{index}", "FLOAT", f"float_val: {index}"),
            make_node(f"n{index}", "Maximum", "x", f"c{index}"),
        ]
    branches = [f"n{index}" for index in range(nodes // 2)]
    return "".join(text) + make_node("y", "AddN", *branches)


def make_layers(count: int, size: int) -> str:
    """A variable of `size` by `size` for each, with an initializer. It ends in `y`."""
    dims = f"dim {{ size: {size} }} " * 2
    shape = f'attr {{ key: "shape" value {{ shape {{ {dims} }} }} }}'
    integers = FLOAT.replace("FLOAT", "INT32")
    text = make_constant("shape", "INT32", f"tensor_shape {{ dim {{ size: 2 }} }} int_val: {size}")
    text += f'node {{ name: "h0" op: "Placeholder" {DTYPE} }}'
    for index in range(count):
        name = f"w{index}"
        text += f'node {{ name: "{name}" op: "VariableV2" {DTYPE} {shape} }}'
        text += f'node {{ name: "{name}/first" op: "RandomUniform" input: "shape" {DTYPE} {integers} }}'
        text += make_node(f"{name}/Assign", "Assign", name, f"{name}/first")
        text += make_node(f"p{index}", "MatMul", f"h{index}", name) + make_node(
            f"h{index + 1}", "Tanh", f"p{index}"
        )
    initializers = [f"^w{index}/Assign" for index in range(count)]
    return (
        text
        + make_node("y", "Identity", f"h{count}")
        + f'node {{ name: "init" op: "NoOp" input: {initializers} }}'
    )


def make_shift_register(count: int) -> str:
    """A loop whose first variable grows, while each other one takes the one before. It ends in `y`."""
    frame = 'attr { key: "frame_name" value { s: "loop" } }'
    text = make_constant("axis", "INT32", "int_val: 0")
    for name, dtype in [("p", "BOOL"), ("axis", "INT32")]:
        settings = (
            f'{frame} attr {{ key: "is_constant" value {{ b: true }} }} {FLOAT.replace("FLOAT", dtype)}'
        )
        text += f'node {{ name: "{name}/in" op: "Enter" input: "{name}" {settings} }}'
    text += 'node { name: "goes_on" op: "LoopCond" input: "p/in" }'
    text += make_node("longer", "ConcatV2", "switch0:1", "switch0:1", "axis/in")
    for index in range(count):
        text += f'node {{ name: "enter{index}" op: "Enter" input: "x" {frame} {FLOAT} }}'
        text += make_node(f"merge{index}", "Merge", f"enter{index}", f"next{index}")
        text += make_node(f"switch{index}", "Switch", f"merge{index}", "goes_on")
        text += make_node(f"next{index}", "NextIteration", f"switch{index - 1}:1" if index else "longer")
    return text + make_node("y", "Exit", f"switch{count - 1}")


def measure(*command: str | Path) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of a command."""
    timed = ["/usr/bin/time", "--format=%U %S %M", *command]
    user, system, kilobytes = subprocess.run(
        timed, capture_output=True, text=True, check=True
    ).stderr.split()[-3:]
    return float(user) + float(system), int(kilobytes) / 1024


def compile_chain(sluice: Path, needed: int, unneeded: int, program: str) -> tuple[float, float]:
    Path("graph.pbtxt").write_text(SOURCES + make_chain("y", needed) + make_chain("other", unneeded))
    return measure(sluice, "compile", "graph.pbtxt", "--feed=x", "--feed=p", "--fetch=y", "-o", program)


def time_call(program: str) -> float:
    command = [program, "--threads=1", f"--input=x={[0.5] * 64}", "--input=p=true", "--benchmark"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return 1000 * float(re.findall(r"median (\S+) ms", printed)[0])


def report_unneeded_nodes(sluice: Path) -> None:
    counts = [0, 100_000]
    seconds = [compile_chain(sluice, 200, count, f"with_{count}")[0] for count in counts]
    rounds = [[time_call(f"./with_{count}") for count in counts] for _ in range(3)]
    print("| Unneeded nodes beside 200 needed | Call, µs | Compile, s |\n| --- | --- | --- |")
    for count, times, compiling in zip(counts, zip(*rounds, strict=True), seconds, strict=True):
        print(f"| {count:,} | {min(times):.2f} | {compiling:.1f} |")


def compile_fan(sluice: Path, nodes: int) -> tuple[float, float]:
    Path("graph.pbtxt").write_text(SOURCES + make_fan(nodes))
    return measure(sluice, "compile", "graph.pbtxt", "--feed=x", "--fetch=y", "-o", "fan")


def compile_shift_register(sluice: Path, count: int) -> tuple[float, float]:
    Path("graph.pbtxt").write_text(SOURCES + make_shift_register(count))
    return measure(sluice, "compile", "graph.pbtxt", "--feed=x", "--feed=p", "--fetch=y", "-o", "loop")


def compile_layers(sluice: Path, count: int, size: int, *flags: str) -> tuple[float, float]:
    Path("graph.pbtxt").write_text(make_layers(count, size))
    measure(sluice, "compile", "graph.pbtxt", "--run=init", "-o", "layers")
    measure("./layers", "--call=main", "--save=saved/layers")
    entry = ["--checkpoint=saved", f"--feed=h0=1x{size}", "--fetch=y", *flags]
    cost = measure(sluice, "compile", "graph.pbtxt", *entry, "-o", "layers")
    measure("./layers", f"--input=h0={[[1] * size]}")
    return cost


def report_compile_time(sluice: Path) -> None:
    kinds: dict[str, tuple[int, Callable[[int], tuple[float, float]]]] = {
        "A chain, in nodes": (200_000, lambda size: compile_chain(sluice, size, 0, "chain")),
        "A fan, in nodes": (200_000, lambda size: compile_fan(sluice, size)),
        "A loop that widens, in variables": (2000, lambda size: compile_shift_register(sluice, size)),
        "A step of Adam, in variables": (
            1000,
            lambda size: compile_layers(sluice, size, 32, "--minimize=y", "--optimizer=adam"),
        ),
        "Weights, in MB": (2560, lambda size: compile_layers(sluice, size // 64, 4096)),
    }
    print("\n| Graph | Size | Compile, s | Peak memory, MB |\n| --- | --- | --- | --- |")
    for name, (largest, compile_size) in kinds.items():
        for size in [largest // 10, largest]:
            seconds, megabytes = compile_size(size)
            print(f"| {name} | {size:,} | {seconds:.1f} | {megabytes:,.0f} |", flush=True)


def report_memory(sluice: Path) -> None:
    measure(sluice, "compile", ROOT / "docs/examples/conv_net.pb", "--init=init", "--run=train", "-o", "net")
    print("\n| Training steps | Peak memory, MB |\n| --- | --- |")
    for steps in [1000, 1_000_000]:
        print(f"| {steps:,} | {measure('./net', f'--repeat={steps}')[1]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    sluice = parser.parse_args().sluice.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        report_unneeded_nodes(sluice)
        report_compile_time(sluice)
        report_memory(sluice)


if __name__ == "__main__":
    main()
