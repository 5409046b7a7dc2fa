"""A compiled model, loaded into this process."""

import difflib
import itertools
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike, NDArray

from sluice import _native
from sluice.compiler import StrPath
from sluice.errors import FailedPreconditionError, InvalidArgumentError
from sluice.gpu_arrays import GpuArray, borrow, lend_anywhere
from sluice.nvidia import with_libraries
from sluice.tensors import TensorSpec, adopt, describe, lend

_Item = TypeVar("_Item")
# SLUICE_FRESH_SEED of the C interface.
_FRESH_SEED = -1


def _to_identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name.removesuffix(":0")).strip("_")


def _suggest(name: str, known: Iterable[str]) -> str:
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"did you mean {close[0]!r}?"
    return "it has: " + (", ".join(names) or "none")


def _list_all(get: Callable[[int], _Item | None]) -> Iterator[_Item]:
    for index in itertools.count():
        if (item := get(index)) is None:
            return
        yield item


def to_milliseconds(timeout: float | None) -> int:
    if timeout is not None and not 0 < timeout < 1e12:
        raise ValueError("a timeout is a positive number of seconds, or None")
    return math.ceil((timeout or 0) * 1000)


def to_seed_option(seed: int | None) -> int:
    if seed is not None and not 0 <= seed < 2**63:
        raise ValueError("a seed is a whole number from 0 to 2**63 - 1, or None")
    return _FRESH_SEED if seed is None else seed


class _Handle:
    """A running call keeps the instance, so closing never takes it from under one."""

    def __init__(self, instance: _native.Instance) -> None:
        self.instance: _native.Instance | None = instance

    def get(self) -> _native.Instance:
        if (instance := self.instance) is None:
            raise FailedPreconditionError("the model has been closed")
        return instance


class Function:
    """An entry. It returns its one output, a dict of several, or None."""

    def __init__(
        self,
        handle: _Handle,
        index: int,
        name: str,
        inputs: Iterable[TensorSpec],
        outputs: Iterable[TensorSpec],
    ) -> None:
        self.name = name
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self._handle = handle
        self._index = index
        self._uses_gpu = handle.get().uses_gpu()
        self._needs_names = False
        if name == "serving_default":
            self._mark_as_signature()
        # An exact name wins over another's shorter form.
        self._positions = {
            spell(spec.name): position
            for spell in (_to_identifier, lambda name: name.removesuffix(":0"), str)
            for position, spec in enumerate(self.inputs)
        }

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        """Takes the inputs in their order, by name, or as one dict."""
        if (
            named
            or self._needs_names
            or len(values) != len(self.inputs)
            or (values and isinstance(values[0], dict))
        ):
            values = self._arrange(values, named)
        if self._uses_gpu:
            results = self._call_on_gpu(values, (False,) * len(self.outputs))
        else:
            results = self._handle.get().call(self._index, tuple(map(lend, self.inputs, values)))
        if len(results) == 1:
            return adopt(self.outputs[0], *results[0])
        return self._name([adopt(spec, *result) for spec, result in zip(self.outputs, results, strict=True)])

    def on_gpu(self, /, *values: Any, **named: Any) -> Any:
        """A call that leaves its results on the GPU, as `GpuArray`s. Only strings come to the host."""
        places = tuple(spec.dtype != object for spec in self.outputs)
        results = self._call_on_gpu(self._arrange(values, named), places)
        return self._name(
            [
                GpuArray(*result) if is_on_gpu else adopt(spec, *result)
                for spec, is_on_gpu, result in zip(self.outputs, places, results, strict=True)
            ]
        )

    def into(self, outputs: Sequence[Any], /, *values: Any, **named: Any) -> None:
        """A call that writes to arrays on the GPU, one for each of `self.outputs`, and allocates nothing."""
        if len(outputs) != len(self.outputs):
            raise TypeError(f"the entry '{self.name}' gives {len(self.outputs)} outputs, not {len(outputs)}")
        results = self._call_on_gpu(self._arrange(values, named), tuple(map(borrow, self.outputs, outputs)))
        for spec, given, (_, shape) in zip(self.outputs, outputs, results, strict=True):
            if list(given.shape) != shape:
                raise InvalidArgumentError(f"'{spec.name}' is {shape}, but its array is {list(given.shape)}")

    def _call_on_gpu(
        self, values: tuple[Any, ...], places: tuple[object, ...]
    ) -> list[tuple[Any, list[int]]]:
        if not self._uses_gpu:
            raise FailedPreconditionError(
                "the model is not compiled for a GPU; add --target=cuda to its flags"
            )
        inputs = tuple(map(lend_anywhere, self.inputs, values))
        try:
            return self._handle.get().call(self._index, inputs, places)
        except BufferError as error:
            raise InvalidArgumentError(f"an array on the GPU {error}, for {self!r}") from None

    def _name(self, results: list[Any]) -> Any:
        if len(results) == 1:
            return results[0]
        return {spec.name: result for spec, result in zip(self.outputs, results, strict=True)} or None

    def _mark_as_signature(self) -> None:
        """Its inputs are in the alphabet's order. Nothing would notice a swap of two that have one rank."""
        self._needs_names = len({len(spec.shape) for spec in self.inputs}) < len(self.inputs)

    def _arrange(self, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        if len(values) == 1 and isinstance(values[0], dict):
            named = {**values[0], **named}
            values = values[1:]
        if len(values) > len(self.inputs):
            raise TypeError(f"the entry '{self.name}' takes {len(self.inputs)} inputs, not {len(values)}")
        if self._needs_names and len(values) > 1:
            example = ", ".join(f"{_to_identifier(spec.name)}=..." for spec in self.inputs)
            raise TypeError(f"the inputs of '{self.name}' are easy to swap, so name them: ({example})")
        given = dict(enumerate(values))
        for name, value in named.items():
            position = self._positions.get(name, self._positions.get(name.removesuffix(":0")))
            if position is None:
                hint = _suggest(name, (spec.name for spec in self.inputs))
                raise TypeError(f"the entry '{self.name}' has no input {name!r}; {hint}")
            if position in given:
                raise TypeError(f"the input {name!r} is given twice")
            given[position] = value
        if missing := [spec.name for position, spec in enumerate(self.inputs) if position not in given]:
            raise TypeError(f"the entry '{self.name}' needs {', '.join(map(repr, missing))}")
        return tuple(given[position] for position in range(len(given)))

    def __repr__(self) -> str:
        def show(specs: Iterable[TensorSpec]) -> str:
            return ", ".join(f"{spec.name}: {spec.dtype}{list(spec.shape)}" for spec in specs)

        return f"<sluice.Function {self.name}({show(self.inputs)}) -> ({show(self.outputs)})>"


class Model:
    """An instance of a compiled model, from `compile` or `load`. Each entry is a method.

    It takes calls from several threads, and they do not hold the GIL.
    """

    def __init__(self, instance: _native.Instance) -> None:
        self._handle = _Handle(instance)
        self.entries: Mapping[str, Function] = {
            name: Function(
                self._handle,
                index,
                name,
                itertools.starmap(describe, inputs),
                itertools.starmap(describe, outputs),
            )
            for index, (name, inputs, outputs) in enumerate(_list_all(instance.entry))
        }
        # Those that are not frozen.
        self.variables: Mapping[str, TensorSpec] = {
            port[0]: describe(*port) for port in _list_all(instance.variable)
        }
        for name, function in self.entries.items():
            if not hasattr(self, _to_identifier(name)):
                setattr(self, _to_identifier(name), function)
        self._default = self.entries.get("serving_default")
        if len(self.entries) == 1:
            [self._default] = self.entries.values()

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(
            f"the model has no entry {name!r}; {_suggest(name, vars(self).get('entries', ()))}"
        )

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        """Calls the only entry, or `serving_default`."""
        if self._default is None:
            raise TypeError(f"the model has several entries; call one of {', '.join(self.entries)}")
        return self._default(*values, **named)

    def _find_variable(self, name: str) -> TensorSpec:
        spec = self.variables.get(name) or self.variables.get(name.removesuffix(":0"))
        if spec is None:
            # The runtime's error tells a frozen variable from an unknown one.
            self._handle.get().get(name.removesuffix(":0"))
            raise KeyError(name)
        return spec

    def get(self, name: str) -> NDArray[Any]:
        """A copy of a variable's value."""
        spec = self._find_variable(name)
        return adopt(spec, *self._handle.get().get(spec.name))

    def set(self, name: str, value: ArrayLike) -> None:
        spec = self._find_variable(name)
        self._handle.get().set(spec.name, spec._code, lend(spec, value))

    def save(self, prefix: StrPath) -> None:
        """Writes a TensorFlow checkpoint."""
        self._handle.get().save(os.fsencode(prefix))

    def restore(self, path: StrPath) -> None:
        """Reads a checkpoint by its prefix, one of its files, or its folder. Warns of missing state."""
        self._handle.get().restore(os.fsencode(path))

    def reset(self) -> None:
        """Gives the variables the values that they had at first."""
        self._handle.get().reset()

    def cancel(self) -> None:
        """Makes the calls that other threads have begun stop at their next loop or queue."""
        self._handle.get().cancel()

    def close(self) -> None:
        """Frees the instance when its running calls have ended. Arrays that it has returned stay valid."""
        self._handle.instance = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<sluice.Model with the entries {', '.join(self.entries)}>"


def load(
    path: StrPath,
    *,
    threads: int = 0,
    timeout: float | None = None,
    gpu: int = 0,
    seed: int | None = None,
    allow_capture: bool = False,
) -> Model:
    """Loads a shared library that Sluice has compiled, which is code: load only one that you trust.

    A call uses up to `threads` threads, or one for each processor. It stops in a loop, or while it waits on a
    queue, after `timeout` seconds. `gpu` is CUDA's number of the GPU, for a model that is compiled for one.
    `seed` fixes the random ops that have no seed of their own. `allow_capture` puts the calls of cuDNN and
    cuBLASLt into CUDA graphs too, which is safe only if no other thread waits for the whole GPU meanwhile.
    """
    library = Path(path).resolve(strict=True)
    # The loader goes by names, and would give an earlier file of this one that is still loaded.
    # Its whole folder gets the alias, since it may need libraries that lie there.
    with tempfile.TemporaryDirectory() as folder:
        alias = Path(folder, "alias", library.name)
        alias.parent.symlink_to(library.parent)
        options = (threads, gpu, to_milliseconds(timeout), to_seed_option(seed))
        try:
            return Model(
                with_libraries(lambda: _native.Instance(bytes(alias), None, *options, None, allow_capture))
            )
        except OSError as error:
            raise OSError(f"cannot load {os.fspath(path)}: {str(error).removeprefix(f'{alias}: ')}") from None
