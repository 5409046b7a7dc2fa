"""Finds NVIDIA's libraries among the packages of this Python, whose environment need not be active."""

import ctypes
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from sluice.errors import FailedPreconditionError

_Made = TypeVar("_Made")


def _find_missing(error: FailedPreconditionError) -> Path | None:
    missing = re.search(r"cannot load (libcu\w+\.so\.\d+) ", str(error))
    package = find_spec("nvidia")
    if not missing or not package:
        return None
    roots = map(Path, package.submodule_search_locations or [])
    return next((path for root in roots for path in root.glob(f"*/lib/{missing[1]}")), None)


def with_libraries(create: Callable[[], _Made]) -> _Made:
    """Loads each library that `create` misses, and tries again. They are too large to load just in case."""
    loaded = set()
    while True:
        try:
            return create()
        except FailedPreconditionError as error:
            path = _find_missing(error)
            if path is None or path in loaded:
                raise
            loaded.add(path)
            ctypes.CDLL(str(path))
