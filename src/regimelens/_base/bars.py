"""Progress on standard error, shown only where a person is watching."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .forks import Lock
from .text import printable

# Engines report from their own threads, and all bars share one display.
_LOCK = Lock()


@dataclass
class Bar:
    """The state of one piece of work. rich is loaded only once there is something to draw."""

    description: str
    total: float | None
    due: float
    cleanup: ExitStack
    done: float = 0
    task: Any = field(default=None, repr=False)

    def update(self, amount: float = 0, *, description: str | None = None) -> None:
        """Count some more of the total as done, or name the current step."""
        with _LOCK.held:
            self.done += amount
            self.description = description or self.description
            if self.task is None and time.monotonic() >= self.due:
                self.task = _display().add_task("", total=self.total)
                self.cleanup.callback(self._remove)
                _display().start()
            if self.task is not None:
                shown = printable(self.description)
                _display().update(self.task, completed=self.done, description=shown)

    def _remove(self) -> None:
        with _LOCK.held:
            if len(_display().tasks) == 1:
                _display().stop()
            _display().remove_task(self.task)


@contextmanager
def progress(description: str, total: float | None = None, *, delay: float = 2) -> Iterator[Bar]:
    """A bar that appears after `delay` seconds. Without a total it shows only the time spent."""
    watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    with ExitStack() as cleanup:
        due = time.monotonic() + delay if watched else float("inf")
        bar = Bar(description, total, due, cleanup)
        bar.update()
        yield bar


@cache
def _display() -> Any:
    from rich import progress as bars
    from rich.console import Console

    columns = [
        bars.TextColumn("{task.description}", markup=False),
        *(bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()),
        bars.TimeRemainingColumn(),
    ]
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    return bars.Progress(*columns, console=console, transient=True, redirect_stdout=False)
