"""Imports and uses the modules that the arguments name, in that order, and then uses each once more."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

import numpy as np

XOR = Path(__file__).parents[2] / "docs/examples/xor.pbtxt"


def make_regex_graph(sluice: ModuleType) -> bytes:
    field = sluice.wire.write_field

    def attribute(key: bytes, value: bytes) -> bytes:
        return bytes(field(5, field(1, key) + field(2, value)))

    text = field(1, b"text") + field(2, b"Placeholder") + attribute(b"dtype", b"\x30\x07")
    changed = field(1, b"changed") + field(2, b"StaticRegexReplace") + field(3, b"text")
    changed += attribute(b"pattern", field(2, b"[a-c]+")) + attribute(b"rewrite", field(2, b"-"))
    return bytes(field(1, text) + field(1, changed))


def use_sluice(sluice: ModuleType) -> None:
    assert sluice.compile(XOR, feed="bits", fetch="probability")([[0, 1]]) > 0.99
    # The first run is interpreted, and the second compiled.
    with sluice.Session(graph=make_regex_graph(sluice)) as session:
        for _ in range(2):
            assert session.run("changed:0", {"text:0": b"xabcy"}) == b"x-y"


def use_tensorflow(tf: ModuleType) -> None:
    assert tf.function(lambda x: x * 2 + 1, jit_compile=True)(tf.constant(3.0)) == 7
    assert tf.strings.regex_replace("xabcy", "[a-c]+", "-") == b"x-y"
    if sluice := sys.modules.get("sluice"):
        with tf.Graph().as_default(), sluice.Session() as session:
            count = tf.compat.v1.Variable(1.0)
            session.run(count.initializer)
            step = count.assign_add(1.0)
            assert [session.run(step) for _ in range(3)] == [2, 3, 4]


def use_jax(jax: ModuleType) -> None:
    assert jax.jit(lambda x: x * 2 + 1)(np.float32(3)) == 7


def use_torch(torch: ModuleType) -> None:
    assert (torch.ones(2, 3) @ torch.ones(3, 2)).sum() == 12


USES = {"sluice": use_sluice, "tensorflow": use_tensorflow, "jax": use_jax, "torch": use_torch}

for name in sys.argv[1:] * 2:
    module = importlib.import_module(name)
    if name in USES:
        USES[name](module)
