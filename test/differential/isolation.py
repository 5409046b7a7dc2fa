"""Survives the crashes and endless loops of native code, TensorFlow's and ours."""

import os
import pickle
import signal
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_PER_ITEM = 120


@dataclass
class Crash:
    reason: str


def _serve(function: Callable[[Item], Result], items: Sequence[Item], pipe: int) -> NoReturn:
    errors = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.dup2(2, 1)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    try:
        with open(pipe, "wb") as stream:
            for item in items:
                signal.alarm(_SECONDS_PER_ITEM)
                stream.write(pickle.dumps(function(item)))
                stream.flush()
    except Exception:
        os.write(errors, traceback.format_exc().encode())
    finally:
        os._exit(1)


def map_in_child(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result | Crash]:
    """One silent child process does all the items, and another takes over if it dies."""
    results: list[Result | Crash] = []
    while len(results) < len(items):
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            _serve(function, items[len(results) :], writing)
        os.close(writing)
        with open(reading, "rb") as stream:
            while stream.peek(1):
                results.append(pickle.load(stream))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if len(results) < len(items):
            if code >= 0:
                raise RuntimeError("the child process failed")
            results.append(Crash(signal.Signals(-code).name))
    return results
