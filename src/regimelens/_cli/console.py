"""The standard streams. A reader that has gone is no fault, but output that is lost is one."""

import ctypes
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import TextIO

from .._base import RegimelensError, listing, printable

# A URL may be given where a file is expected, so any message could quote one.
_PASSWORD = re.compile(
    r"(://?[^\s:/@]*:)\S*(?=@)|((?:password|pwd|token)=)[^\s&;'\"]*", re.IGNORECASE
)
_RESULT: ContextVar[TextIO | None] = ContextVar("result")


def note(message: str) -> None:
    """Say something to the user that is not part of the result."""
    if sys.stderr is not None:
        safe = _PASSWORD.sub(r"\1\2***", printable(message))
        line = f"{safe}\n".encode(sys.stderr.encoding, "backslashreplace")
        _write(sys.stderr, line, "standard error")


def note_names(heading: str, names: Sequence[str]) -> None:
    """Say which columns were used."""
    note(f"{heading} ({len(names)}): {listing(names, most=30)}")


def write_result(data: bytes) -> None:
    """Give the result, or a part of it."""
    if (stream := result_stream()) is None:
        raise RegimelensError("Cannot write to standard output: it is closed.")
    _write(stream, data, "standard output")


def result_stream() -> TextIO | None:
    """Where the result goes: what standard output was when the command began."""
    return _RESULT.get(sys.stdout)


@contextmanager
def result_alone() -> Iterator[None]:
    """Send all but the result to standard error, also what a library prints from C."""
    with ExitStack() as afterwards:
        result: TextIO | None = sys.stdout
        others = sys.stderr or afterwards.enter_context(Path(os.devnull).open("w"))
        if result is sys.__stdout__ and result is not None:
            result.flush()
            descriptor = result.fileno()
            result = open(os.dup(descriptor), "w")  # noqa: PTH123, SIM115
            afterwards.enter_context(result)
            afterwards.callback(os.dup2, result.fileno(), descriptor)
            if os.name == "posix":  # What C has buffered would come out after the result.
                afterwards.callback(ctypes.CDLL(None).fflush, None)
            os.dup2((sys.__stderr__ or others).fileno(), descriptor)
        afterwards.callback(_RESULT.reset, _RESULT.set(result))
        with redirect_stdout(others):
            yield


def _write(stream: TextIO, data: bytes, name: str) -> None:
    try:
        # Without a buffer, a write takes what there is room for and says how much that was.
        rest = memoryview(data)
        while rest:
            rest = rest[stream.buffer.write(rest) or 0 :]
        stream.flush()
    except OSError as error:
        # Python flushes again on its way out, and would change the exit code if that failed.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise RegimelensError(f"Cannot write to {name}: {error.strerror}.") from error
