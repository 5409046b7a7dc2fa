"""Each module here has the generators of one family of ops, and is found by its being here."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from differential.graph import Fetches, Graph

Function = Callable[[Graph, str], Fetches]


@dataclass
class Generator:
    function: Function
    op: str
    weight: int


_generators: dict[str, Generator] = {}


def generator(*ops: str, weight: int = 1) -> Callable[[Function], Function]:
    """Each of the ops gets `weight` shares of a run's graphs."""

    def register(function: Function) -> Function:
        module = function.__module__.rpartition(".")[2]
        for op in ops:
            _generators[f"{module}.{function.__name__}.{op}"] = Generator(function, op, weight)
        return function

    return register


def find_generators(modules: Sequence[str] = ()) -> dict[str, Generator]:
    """Those of some modules, or of all, by names such as `elementwise.unary.Abs`."""
    modules = modules or [module.name for module in pkgutil.iter_modules(__path__)]
    for module in modules:
        importlib.import_module(f"{__name__}.{module}")
    return {name: item for name, item in sorted(_generators.items()) if name.partition(".")[0] in modules}
