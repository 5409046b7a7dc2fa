"""An exception for each status, under TensorFlow's name."""

from typing import ClassVar


class Error(Exception):
    """`status` is the number in `sluice_status`."""

    status: ClassVar[int] = 2


class CancelledError(Error):
    status = 1


class InvalidArgumentError(Error, ValueError):
    status = 3


class DeadlineExceededError(Error):
    status = 4


class NotFoundError(Error):
    status = 5


class PermissionDeniedError(Error):
    status = 7


class ResourceExhaustedError(Error):
    status = 8


class FailedPreconditionError(Error):
    status = 9


class OutOfRangeError(Error):
    status = 11


class UnimplementedError(Error):
    status = 12


class InternalError(Error):
    status = 13


class DataLossError(Error):
    status = 15


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


class CompileError(InvalidArgumentError):
    """The compiler has refused a model or its flags."""


class CompileWarning(UserWarning):
    """A warning of the compiler's. Its `id`, such as "race", says what kind it is."""

    def __init__(self, message: str, id: str = "") -> None:
        super().__init__(message)
        self.id = id


class GrowingGraphWarning(UserWarning):
    """The same ops keep being added to a session's graph between its runs."""


def from_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)
