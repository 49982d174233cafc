"""Ctrl-C while an engine runs a model.

Python raises `KeyboardInterrupt` only in the main thread, and an engine runs batches in threads of
its own. So the main thread waits apart from the work, and tells those batches to stop.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")

# A wait without a timeout cannot be interrupted on every system.
_POLL_SECONDS = 0.05
# Set by Ctrl-C. Once the interrupted work has ended, a fresh one takes its place.
_stop = threading.Event()
# The batches that are under way, and whether one has begun since that was last looked at.
_running: set[object] = set()
_begun = threading.Event()
_WATCHED: ContextVar[threading.Event | None] = ContextVar("watched", default=None)


class StoppedError(Exception):
    """Ends a batch whose query was interrupted. The caller sees `KeyboardInterrupt` instead."""


def on_main_thread() -> bool:
    """Whether this is the thread that gets Ctrl-C, which after a fork is the one that forked."""
    return threading.current_thread() is threading.main_thread()


def stoppable(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let Ctrl-C end a function at its next `checkpoint`, unless another thread ordered it."""
    return partial(_watching, function) if on_main_thread() else function


def _watching(function: Callable[..., Result], *arguments: Any) -> Result:
    token, batch = _WATCHED.set(_stop), object()
    try:
        _running.add(batch)
        _begun.set()
        checkpoint()
        return function(*arguments)
    finally:
        _running.discard(batch)
        _WATCHED.reset(token)


def checkpoint() -> None:
    """Go no further if this is a `stoppable` function, and Ctrl-C has come since it began."""
    if (watched := _WATCHED.get()) is not None and watched.is_set():
        raise StoppedError


def interruptible(work: Callable[[], Result], cancel: Callable[[], Any] = lambda: None) -> Result:
    """Do some work in a thread of its own. On Ctrl-C, stop it, wait for its end, and raise.

    Args:
        work: A query, or anything else that runs `stoppable` functions.
        cancel: Tells the engine to stop. It is repeated, in case the query has yet to begin.
    """
    global _stop
    if not on_main_thread():
        return work()
    outcome: Future[Result] = Future()
    ended = threading.Event()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        ended.set()

    thread = threading.Thread(target=copy_context().run, args=[run], daemon=True)
    try:
        thread.start()
        while not ended.wait(_POLL_SECONDS):
            pass
    except BaseException:  # Whatever a signal's handler raises.
        _stop.set()
        try:
            while thread.is_alive():
                cancel()
                thread.join(_POLL_SECONDS)
            _wait_for_batches()
        finally:
            _stop = threading.Event()
        raise
    return outcome.result()


def _wait_for_batches() -> None:
    """Polars reports one stopped batch while its other threads are still in theirs.

    A process that ended under them would abort, and one that went on would run the model again.
    """
    while _running or _begun.is_set():
        _begun.clear()
        time.sleep(_POLL_SECONDS)
