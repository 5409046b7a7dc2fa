"""A finished graph, with its inputs and the results that it should give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from differential.dtypes import Array

LATEST_VERSION = 1994

# They name objects, which the graphs in one file must not share.
_NAMING_ATTRIBUTES = ("shared_name", "tensor_array_name", "stack_name", "frame_name")

# Takes Sluice's results and the expected ones, and raises AssertionError if they differ.
Check = Callable[[list[Array], list[Array]], None]


@dataclass
class Value:
    dtype: str
    array: Array


@dataclass
class Node:
    """The attributes are in protobuf's text format."""

    name: str
    op: str
    inputs: list[str]
    attributes: dict[str, str]

    def format(self, prefix: str = "", field_name: str = "node") -> str:
        fields = [f'name: "{prefix}{self.name}" op: "{self.op}"']
        for name in self.inputs:
            fields.append(f'input: "^{prefix}{name[1:]}"' if name[0] == "^" else f'input: "{prefix}{name}"')
        for key, text in self.attributes.items():
            if key in _NAMING_ATTRIBUTES and text != 's: ""':
                text = text.replace('"', '"' + prefix, 1)
            fields.append(f'attr {{ key: "{key}" value {{ {text} }} }}')
        return field_name + " { " + " ".join(fields) + " }"


@dataclass
class Call:
    feeds: list[str]
    fetches: list[str]
    targets: list[str]
    gradients: list[str] = field(default_factory=list)  # The feeds that the last fetch is differentiated by.

    @property
    def outputs(self) -> list[str]:
        return [*self.fetches, *(f"grad/{name}" for name in self.gradients)]


@dataclass
class Outcome:
    """What one call gave. The status is TensorFlow's name for it, or one of the two below."""

    status: str = "OK"
    values: list[Value] = field(default_factory=list)
    message: str = ""


REFUSED = "a compile error"
CRASHED = "a crash"


@dataclass
class Case:
    """The calls run in order on one instance, up to the first that fails."""

    name: str
    nodes: list[Node] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)  # In text format, and named after their content.
    inputs: dict[str, Value] = field(default_factory=dict)
    constants: dict[str, Value] = field(default_factory=dict)  # Only for reports.
    files: dict[str, bytes] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    expected: list[Outcome] = field(default_factory=list)
    tolerance: float = 1
    scale: float | None = None
    check: Check | None = None

    def write_files(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def format_graph(nodes: Iterable[str], functions: Iterable[str], version: int = LATEST_VERSION) -> str:
    library = " ".join(f"function {{ {function} }}" for function in dict.fromkeys(functions))
    return "\n".join([*nodes, f"library {{ {library} }}", f"versions {{ producer: {version} }}\n"])


def find_needed(nodes: list[Node], roots: Iterable[str]) -> list[Node]:
    """The nodes that some tensors or nodes depend on, in their order."""
    by_name = {node.name: node for node in nodes}
    needed = set()
    pending = list(roots)
    while pending:
        name = pending.pop().removeprefix("^").partition(":")[0]
        if name not in needed:
            needed.add(name)
            pending += by_name[name].inputs
    return [node for node in nodes if node.name in needed]
