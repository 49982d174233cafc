"""The one error class, the one warning class, and the wording that their messages share."""

import importlib
import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

#: Whether messages are read by someone who types flags, rather than Python arguments.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


class RegimelensError(ValueError):
    """The input cannot give a trustworthy result. The message says why and what to do."""

    __module__ = "regimelens"


class NoRowsError(RegimelensError):
    """The input is empty, which for a nightly job is a result and no fault."""


class RereadError(RegimelensError):
    """The engine could not read the rows, which happens at the second scan of a stream."""


class EachOutputError(RegimelensError):
    """`output="all"` was asked of one scan. A caller that can make several tries each output."""

    def __init__(self, outputs: Iterable[Any]) -> None:
        self.outputs = list(outputs)
        chosen = f"one of {some(map(repr, self.outputs))}" if self.outputs[1:] else "nothing"
        super().__init__(
            f"This takes one output at a time. Pass {option('output', flag='--class')} {chosen}."
        )


class RegimelensWarning(UserWarning):
    """The result stands, but rests on something that the caller should know."""

    __module__ = "regimelens"


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the cause was found."""
    package = str(Path(__file__).parents[1])
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RegimelensWarning, stacklevel=level)


def option(name: str, value: object = ..., *, flag: str | None = None, code: str = "") -> str:
    """Spell an option as the reader of a message would type it: `missing='drop'` or its flag.

    `code` is a value in Python that has no short `repr`.
    """
    if not ON_COMMAND_LINE.get():
        return f"{name}={code if value is ... else repr(value)}"
    return flag or f"--{name.replace('_', '-')}{'' if value is ... else f' {value}'}"


def some(phrases: Iterable[str], most: int = 12) -> str:
    """Join phrases with commas, counting those that do not fit in a message."""
    phrases = list(phrases)
    rest = f" and {len(phrases) - most:,} more" if len(phrases) > most else ""
    return ", ".join(phrases[:most]) + rest


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote users' names for a message, so that control characters show as escapes."""
    return some((repr(str(name)) for name in names), most)


def counted(count: int, noun: str) -> str:
    """Write '1 row' or '2,000 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RegimelensError(
            f"{purpose} needs {module}, which is not installed. Install the '{extra}' extra: "
            f'pip install ".[{extra}]" in a clone of regimelens.'
        ) from error
