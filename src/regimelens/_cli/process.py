"""How a command ends: its exit code, its last message, and what it leaves behind."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .._base import ON_COMMAND_LINE, RegimelensError, RegimelensWarning
from .console import note

BAD_INPUT = 2
_BY_SIGNAL = 128
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def exit_code(work: Callable[[], int | None]) -> int:
    """Do a command's work. Exit code 1 is kept for findings, so no failure may end with it."""
    ON_COMMAND_LINE.set(True)
    with warnings.catch_warnings(), _stops_as_interrupts() as stops:
        warnings.simplefilter("always", RegimelensWarning)
        # It warns of a workbook's styles and extensions, which play no part here.
        warnings.filterwarnings("ignore", module="openpyxl")
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        try:
            return work() or 0
        # Polars reports some damaged files with a panic, which is no Exception.
        except BaseException as error:
            if stops or isinstance(error, KeyboardInterrupt):
                return _BY_SIGNAL + next(iter(stops), signal.SIGINT)
            with suppress(RegimelensError):
                note(f"Error: {_cause(error)}")
            return BAD_INPUT


def _cause(error: BaseException) -> str:
    if isinstance(error, RegimelensError):
        return str(error)
    words = " ".join(str(error).split("\n\n")[0].split())
    return f"Cannot process the input ({type(error).__name__}): {words:.400}"


@contextmanager
def _stops_as_interrupts() -> Iterator[list[int]]:
    """Unwind when told to stop, so that copies and drafts are removed. Yields the signals."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    with ExitStack() as afterwards:
        for stop in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(stop) == signal.SIG_DFL:
                afterwards.callback(signal.signal, stop, signal.signal(stop, interrupt))
        yield received
