"""Compiles TensorFlow models ahead of time, and runs them without TensorFlow."""

from sluice import errors
from sluice.compiling import Entry, compile
from sluice.errors import CompileError, CompileWarning, Error, GrowingGraphWarning
from sluice.gpu_arrays import GpuArray
from sluice.model import Function, Model, load
from sluice.session import Session
from sluice.tensors import TensorSpec

__all__ = [
    "CompileError",
    "CompileWarning",
    "Entry",
    "Error",
    "Function",
    "GpuArray",
    "GrowingGraphWarning",
    "Model",
    "Session",
    "TensorSpec",
    "compile",
    "errors",
    "load",
]
