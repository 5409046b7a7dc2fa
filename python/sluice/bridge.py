"""What makes a session fit into a program that has imported TensorFlow. Sluice never imports it first."""

import functools
import sys
from typing import Any, TypeVar

from sluice.errors import Error

_Class = TypeVar("_Class", bound=type)


def get_tensorflow() -> Any:
    """`tf.compat.v1`, or None."""
    module = sys.modules.get("tensorflow")
    return module and module.compat.v1


@functools.cache
def make_session_class(own: _Class) -> _Class:
    """A `Saver` takes only a session of its own interface."""
    from tensorflow.python.client.session import SessionInterface

    joined: Any = type(own.__name__, (own, SessionInterface), {"__module__": own.__module__})
    return joined  # type: ignore[no-any-return]


@functools.cache
def _join_errors(own: type) -> type:
    theirs = get_tensorflow().errors.exception_type_from_error_code(getattr(own, "status"))  # noqa: B009
    return type(own.__name__, (theirs, own), {"__module__": own.__module__})


def translate(error: Error) -> Error:
    """An exception that is both Sluice's and TensorFlow's."""
    if not get_tensorflow():
        return error
    kind: type = type(error)
    joined: Error = _join_errors(kind)(None, None, str(error))
    return joined
