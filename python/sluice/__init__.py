"""Compiles TensorFlow models ahead of time, and runs them without TensorFlow."""

from sluice import errors
from sluice.compiling import Entry, compile
from sluice.errors import CompileError, CompileWarning, Error, GrowingGraphWarning
from sluice.model import Function, Model, load
from sluice.session import Session
from sluice.tensors import TensorSpec

__all__ = [
    "CompileError",
    "CompileWarning",
    "Entry",
    "Error",
    "Function",
    "GrowingGraphWarning",
    "Model",
    "Session",
    "TensorSpec",
    "compile",
    "errors",
    "load",
]
