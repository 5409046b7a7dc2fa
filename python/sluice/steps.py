"""One set of feeds and fetches of a session, made ready to run."""

import math
import os
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sluice import _native
from sluice.compiler import INTERPRETER, format_shape, list_heavy_ops, pass_on, run_compiler
from sluice.errors import CompileWarning
from sluice.graphs import Graph, Node, get_node_name
from sluice.nvidia import with_libraries
from sluice.tensors import adopt, describe, lend

# The interpreter takes about as long for so many elements, in all, as the compiler does for a small graph.
_MOST_INTERPRETED_ELEMENTS = 1 << 20
# These are about the whole program, and a step is only a part of it.
_EXPECTED_WARNINGS = {"empty-variable", "stuck-rate"}


@dataclass(frozen=True)
class Request:
    # Each tensor with its rank.
    feeds: tuple[tuple[str, int], ...]
    fetches: tuple[str, ...]
    targets: tuple[str, ...]
    timeout_ms: int


def _find_helpers(graph: Graph, nodes: Sequence[Node]) -> list[str]:
    """Nodes that do not run, but tell the compiler an iterator's data or a variable's rank."""
    names = {node.name for node in nodes}
    helpers = [
        node.name for node in graph.nodes.values() if node.op == "MakeIterator" and node.inputs[-1] in names
    ]
    for node in nodes:
        if _is_variable(node) and node.get_shape() is None and f"{node.name}/Assign" in graph.nodes:
            helpers.append(f"{node.name}/Assign")
    return helpers


def _is_variable(node: Node) -> bool:
    return node.op in ("Variable", "VariableV2", "VarHandleOp")


class Part:
    """The nodes that a request needs, and the flags that make an entry of them."""

    def __init__(self, graph: Graph, request: Request) -> None:
        self.flags = ["--entry=run"]
        self.flags += [f"--feed={name}={format_shape([None] * rank)}" for name, rank in request.feeds]
        self.flags += [f"--fetch={name}" for name in request.fetches]
        self.flags += [f"--run={name}" for name in request.targets]
        roots = list(map(get_node_name, [*dict(request.feeds), *request.fetches, *request.targets]))
        self.needed = graph.find_ancestors(roots)
        helpers = _find_helpers(graph, self.needed)
        for index, helper in enumerate(helpers):
            self.flags += [f"--entry=helper{index}", f"--run={helper}"]
            for node in graph.find_ancestors([helper]):
                name = f"{node.name}:0"
                if name in dict(request.feeds) and node.get_shape() is None:
                    self.flags.append(f"--feed={name}={format_shape([None] * dict(request.feeds)[name])}")
                elif node.op in ("Placeholder", "PlaceholderV2"):
                    self.flags.append(f"--feed={name}")
        self.graph_def = graph.write(graph.find_ancestors(roots + helpers))

    def is_small(self, fed_elements: int) -> bool:
        shapes = [node.get_shape() or [] for node in self.needed if _is_variable(node)]
        elements = fed_elements + sum(abs(math.prod(shape)) for shape in shapes)
        is_heavy = any(node.op in list_heavy_ops() for node in self.needed)
        return elements <= _MOST_INTERPRETED_ELEMENTS and not is_heavy

    def translate(self, flags: Sequence[str]) -> bytes:
        """The flags are in a file, since there may be more than a command line holds."""
        with tempfile.TemporaryDirectory() as folder:
            graph, words = Path(folder, "graph.pb"), Path(folder, "flags")
            graph.write_bytes(self.graph_def)
            words.write_text(shlex.join(self.flags))
            printed, warnings = run_compiler([str(graph), f"@{words}", *flags])
        pass_on(
            [
                CompileWarning(str(warning).removeprefix(f"{graph}: "), warning.id)
                for warning in warnings
                if warning.id not in _EXPECTED_WARNINGS
            ]
        )
        return printed


class Step:
    """An instance in the session's container."""

    def __init__(
        self,
        part: Part,
        flags: Sequence[str],
        *,
        interprets: bool,
        threads: int,
        timeout_ms: int,
        seed: int,
        container: _native.Container,
    ) -> None:
        if interprets:
            library, dump = (
                bytes(INTERPRETER),
                part.translate([*flags, "--stop-after=differentiate", "--dump-weights"]),
            )
        else:
            library, dump = os.fsencode(part.translate([*flags, "--cache"]).removesuffix(b"\n")), None
        self.instance = with_libraries(
            lambda: _native.Instance(library, dump, threads, 0, timeout_ms, seed, container)
        )
        entry = self.instance.entry(0)
        assert entry is not None
        self._inputs = [describe(*port) for port in entry[1]]
        self._outputs = [describe(*port) for port in entry[2]]

    def run(self, values: Sequence[Any]) -> list[NDArray[Any]]:
        inputs = tuple(lend(spec, value, "unsafe") for spec, value in zip(self._inputs, values, strict=True))
        results = self.instance.call(0, inputs)
        return [adopt(spec, *result) for spec, result in zip(self._outputs, results, strict=True)]
