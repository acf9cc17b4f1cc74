"""Failures that users can act on. Each becomes a gRPC status, or a message and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class MimolinkError(Exception):
    """A failure whose message says what was wrong and what to do."""


class InvalidInputError(MimolinkError, ValueError):
    """The caller's data or arguments are wrong."""


class TooFewBitsError(InvalidInputError):
    """A codec needs more bits than it was given."""


class OutOfStepError(MimolinkError):
    """A tracked report does not follow the last one decoded: one was lost, late or repeated."""


class UnknownModelError(MimolinkError):
    """No model has the name or id that was asked for."""


class LimitExceededError(MimolinkError):
    """The input is past a stated limit."""


class OverloadedError(LimitExceededError):
    """A service has more work in hand than it can start on soon."""

    PREFIX = "the service is overloaded: "

    def __str__(self) -> str:
        return self.PREFIX + super().__str__()


class UnavailableError(MimolinkError):
    """A service cannot be reached."""


class DeadlineExceededError(MimolinkError):
    """A service did not answer in time."""


class CodecError(MimolinkError):
    """A user's own codec has failed, or broken its contract."""


class SetupError(MimolinkError):
    """The installation, a model folder, the device or a port is unfit."""


@contextmanager
def taking_bits(what: str, bits: int) -> Iterator[None]:
    """Explains a refusal of too few bits, where some of the user's went to something else."""
    try:
        yield
    except TooFewBitsError as error:
        if not bits:
            raise
        raise TooFewBitsError(f"{error} {what} takes {bits} of the bits given.") from None


def first_problem(error: "ValidationError") -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message


def require(module: str, *extras: str) -> None:
    """Refuse to go on without an optional dependency, naming the extras that bring it."""
    if find_spec(module) is None:
        choices = " or ".join(f"mimolink[{extra}]" for extra in extras)
        raise SetupError(f"{module} is not installed. Install {choices}.")
