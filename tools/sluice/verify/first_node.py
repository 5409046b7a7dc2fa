"""Finds the node at which Sluice and TensorFlow part."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from differences import describe_difference
from graph_edits import list_data_inputs, to_node
from tf_model import VARIABLE_OPS, Arrays, Reference, RunError

_CHOICES = ("If", "StatelessIf", "Case", "StatelessCase")
# Sluice makes several nodes of each, which all have its name, so what it has watched under that is no result.
_EXPANDED = (*_CHOICES, "While", "StatelessWhile", "PartitionedCall", "StatefulPartitionedCall")
_VIEWS = ("Identity", "Switch", "Enter")


def _is_random(node: Any) -> bool:
    return "Stateless" not in node.op and bool(re.search("Random|TruncatedNormal|Multinomial", node.op))


class Search:
    """Compares the tensors that a program has written into `folder` with TensorFlow's."""

    def __init__(self, reference: Reference, inputs: Arrays, folder: Path, tolerance: float | None) -> None:
        self.reference, self.inputs, self.folder, self.tolerance = reference, inputs, folder, tolerance
        self.graph = reference.graph
        self.loaded: Any = None
        # Why some tensors could not be compared.
        self.obstacle: RunError | None = None

    def _find_watched(self, tensor: str, stage: int | None) -> Path:
        name = re.sub(r"[^A-Za-z0-9/.:-]|(?<![^/])[.:]", "_", tensor.removesuffix(":0"))
        return self.folder / f"{name}.call{1 if stage is None else 0}.npy"

    def _is_state(self, tensor: str) -> bool:
        """A handle, a ref or a view of a ref, which may show a later value."""
        found = self.loaded.get_tensor_by_name(tensor)
        while found.op.type in _VIEWS:
            found = found.op.inputs[0]
        return bool(found.dtype == tf.resource or found.dtype != found.dtype.base_dtype)

    def _compare(self, tensors: list[str], stage: int | None) -> dict[str, str | None]:
        """Only a part of the graph can be fetched after a predicate that differs."""
        tensors = [
            tensor
            for tensor in tensors
            if self._find_watched(tensor, stage).exists()
            and to_node(tensor) not in self.graph.added
            and self.graph.nodes[to_node(tensor)].op not in _EXPANDED
            and not self._is_state(tensor)
        ]
        while tensors:
            try:
                values = self.reference.run(self.loaded, self.inputs, tensors, stage)
            except RunError as error:
                self.obstacle = error
                tensors = tensors[: len(tensors) * 3 // 4]
                continue
            ours = (np.load(self._find_watched(tensor, stage)) for tensor in tensors)
            return {
                tensor: describe_difference(own, value, self.tolerance)
                for tensor, own, value in zip(tensors, ours, values, strict=True)
            }
        return {}

    def _list_sources(self, tensor: str) -> list[str]:
        node = self.graph.nodes[to_node(tensor)]
        inputs = list_data_inputs(node)
        return [inputs[int(tensor.partition(":")[2])]] if node.op == "IdentityN" else inputs

    def _find_first(self, roots: list[str], ends: list[str], stage: int | None) -> tuple[str, str] | None:
        """Only a difference that reaches one of `ends` counts. Others are scratch results, or rounding."""
        nodes = self.graph.find_needed(roots)
        places = {node.name: place for place, node in enumerate(nodes)}
        used = {*ends, *(tensor for node in nodes for tensor in list_data_inputs(node))}
        tensors = sorted(used, key=lambda tensor: (places[to_node(tensor)], tensor))
        verdicts = self._compare(tensors, stage)
        # What is stored in a variable or a table reaches its readers without an edge.
        stored = [
            tensor
            for inputs in map(list_data_inputs, nodes)
            if inputs and self._is_state(inputs[0])
            for tensor in inputs[1:]
        ]
        reached, pending = set(), list(ends)
        while pending:
            tensor = pending.pop()
            if tensor not in reached and verdicts.get(tensor, "unknown") is not None:
                reached.add(tensor)
                pending += self._list_sources(tensor)
                if self.graph.nodes[to_node(tensor)].op in VARIABLE_OPS:
                    pending += stored
                    stored = []
        found = ((tensor, verdicts.get(tensor)) for tensor in tensors if tensor in reached)
        return next(((tensor, text) for tensor, text in found if text), None)

    def _find_origin(self, tensor: str) -> Any:
        """An identity changes nothing, so it stands for a node whose result could not be compared."""
        while self.graph.nodes[to_node(tensor)].op in ("Identity", "IdentityN"):
            [tensor] = self._list_sources(tensor)
        return self.graph.nodes[to_node(tensor)]

    def _find_in_initializers(self) -> tuple[str, str] | None:
        for stage, targets in enumerate(self.reference.initializers):
            written = [list_data_inputs(node) for node in self.graph.find_needed(targets)]
            ends = [inputs[0] for inputs in written if inputs and self._is_state(inputs[0])]
            if found := self._find_first(targets, ends, stage):
                return found
        return None

    def describe_first_node(self, outputs: list[str]) -> str:
        """`outputs` are those that differ. A loop counts as one node."""
        self.graph.inline_calls(self.reference.list_roots())
        while True:
            self.loaded = self.reference.load()
            found = self._find_first([*self.reference.fetches, *self.reference.targets], outputs, None)
            node = self._find_origin(found[0] if found else outputs[0])
            if node.op not in _CHOICES:
                break
            [choice] = self.reference.run(self.loaded, self.inputs, list_data_inputs(node)[:1])
            self.graph.inline_branch(node, np.asarray(choice))

        hint = ". Without a seed, each run draws other numbers"
        reads_state = node.op in VARIABLE_OPS or any(map(self._is_state, list_data_inputs(node)))
        if reads_state and (earlier := self._find_in_initializers()):
            found, node = earlier, self._find_origin(earlier[0])
            hint += "; for trained weights, give --checkpoint in place of --init"
        if found:
            text = found[1] + (hint if _is_random(node) else "")
            return f"the first node that differs is '{node.name}' ({node.op}): {text}"
        if node.op in _EXPANDED:
            return f"the first node that differs is '{node.name}' ({node.op})"
        if self.obstacle:
            raise self.obstacle
        return "no node differs when all results are kept, so suspect a race or a pass; try --disable"
