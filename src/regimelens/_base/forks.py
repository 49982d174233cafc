"""Calls in a forked process, which inherits its parent's thread pools without their threads.

Work for such a pool waits for ever. OpenMP, which the model libraries use, starts a new pool for a
new thread. Polars has one for the whole process, so all that can be done is to say so.
"""

import functools
import inspect
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from .errors import RegimelensError
from .interrupts import interruptible, on_main_thread, stoppable

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

_IMPORTED_IN = os.getpid()
# Among the flags of a Linux process: it was forked, and has not started another program since.
_FORKED_FLAG = 0x40
# A working Polars answers within milliseconds.
_PATIENCE_SECONDS = 5


@functools.cache
def _is_forked(pid: int) -> bool:
    if pid != _IMPORTED_IN:
        return True
    try:  # The fork may have come before this module was imported.
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
    except OSError:
        return False
    return bool(int(flags) & _FORKED_FLAG)


def fork_safe(function: Function) -> Function:
    """In a forked process, call a model's library from a new thread, where OpenMP works."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if not (_is_forked(os.getpid()) and on_main_thread()):
            return function(*arguments, **options)
        return interruptible(stoppable(functools.partial(function, *arguments, **options)))

    return cast(Function, call)


class Lock:
    """A re-entrant lock that is free in a forked process, where the thread that held it is gone."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.held = threading.RLock()


def require_polars() -> None:
    """Refuse to go on in a process that was forked after Polars had started its threads."""
    if not _is_forked(pid := os.getpid()):
        return
    answered, deadline = _ask_polars(pid)
    if not answered.wait(deadline - time.monotonic()):
        raise RegimelensError(
            "This process was forked after Polars had been used, by regimelens or by other code, "
            "and Polars would wait for ever for the threads that a fork leaves behind. Spawn "
            "processes instead: multiprocessing.get_context('spawn'), which ProcessPoolExecutor "
            "takes as mp_context=."
        )


@functools.cache
def _ask_polars(pid: int) -> tuple[threading.Event, float]:
    """Run a tiny query on each of Polars' pools, once a process. Nothing else shows their state."""
    import polars as pl

    answered = threading.Event()

    def ask() -> None:
        query = pl.LazyFrame({"key": [2, 1, 2]}).group_by("key").len().sort("key")
        try:
            query.collect(engine="in-memory")
            query.collect(engine="streaming")
        finally:
            answered.set()

    threading.Thread(target=ask, daemon=True).start()
    return answered, time.monotonic() + _PATIENCE_SECONDS


def uses_polars(kind: Class) -> Class:
    """Make each public method of a class begin with `require_polars`."""
    for name, method in list(vars(kind).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(kind, name, _requiring_polars(method))
    return kind


def _requiring_polars(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        require_polars()
        return method(*arguments, **options)

    return call
