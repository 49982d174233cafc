"""From files and flags to one summary, saying on the way what was used and what was left out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from .._api import (
    NamedSummary,
    Outline,
    Summary,
    count_rows,
    join_summaries,
    outline_of,
    reconcile_summary,
    rows_by_label,
    summarize,
)
from .._base import RegimelensError, progress, some
from .._files import FileRows, ReadOptions, expand
from .features import confirm_stored, layout_of, named_as_stored, note_columns, with_typed_inputs
from .flags import ColumnFlags, accepted_by
from .inputs import OpenedFiles, protect, read_all, with_histories_once
from .model import model_inputs, model_of, reading_for
from .roles import note_time, table_of, with_roles
from .source import RowSource

#: The flags that are fields of `ReadOptions`.
READING_FLAGS = ("table", "encoding", "decimal", "keep_case", "date_format")


@dataclass(frozen=True)
class FileSource(RowSource):
    """Files, which are read with the fields of `ReadOptions` that `reading` gives.

    With a `values_folder`, a model's SHAP values are kept there from one scan to the next.
    """

    reading: dict[str, Any]
    values_folder: Path | None = None

    @classmethod
    def of(cls, flags: dict[str, Any], *targets: str | Path | None) -> Self:
        """Sort the flags of a command that will write to `targets`, which must be no inputs."""
        reading = {name: flags.pop(name) for name in READING_FLAGS if name in flags}
        files = flags.pop("files")
        columns = ColumnFlags.of(flags)
        models = [Path(path) for _, path in columns.model_files]
        paths = expand(files, besides=models)
        backgrounds = expand([columns.background] if columns.background else [])
        protect([*paths, *models, *backgrounds], targets)
        if columns.by_period:
            reading["time_zone"] = columns.time_zone
        return cls(with_histories_once(paths), columns, reading)

    @cached_property
    def model(self) -> Any:
        """The model whose inputs the files hold, or None."""
        return model_of(self.columns, self.values_folder)

    @property
    def given(self) -> bool:
        """Whether there are any files."""
        return bool(self.paths)

    @property
    def reconciles_labels(self) -> bool:
        """Whether labels may be one regime in two spellings, since they come from several files."""
        return len(self.paths) > 1 and not self.reading["keep_case"]

    def summary(self) -> Summary:
        """Summarise the rows, and merge that with the stored summaries."""
        with self._opened() as opened:
            return self._merged(opened)

    def addition(self, stored: Sequence[Outline]) -> Summary | None:
        """The same, passing over the files that have no rows."""
        with self._opened(skip_empty=True) as opened:
            if opened.stored:
                return self._merged(opened)
            return self._summarize(opened.rows, stored, opened.reading) if opened.rows else None

    def counts(self) -> dict[str, int]:
        """Count the rows of the files and of the stored summaries."""
        with self._opened() as opened:
            if opened.stored or opened.rows is None:
                return rows_by_label(self._merged(opened))
            ready = with_roles(opened.rows, self.columns, opened.reading, counting=True)
            layout = layout_of(ready, counting=True)
            arguments = ready.columns.counting_arguments(layout)
            note_columns(ready, layout)
            return count_rows(ready.rows.rows, arguments, reconcile=self.reconciles_labels)

    @contextmanager
    def rows(self) -> Iterator[tuple[FileRows, ReadOptions]]:
        """All the rows, and how they were read. They can be scanned until this is left."""
        with self._opened() as opened:
            if opened.stored or opened.rows is None:
                raise RegimelensError("A stored summary holds no inputs. Give the rows instead.")
            yield opened.rows, opened.reading

    def _origin(self) -> dict[str, str | None]:
        return {"Files": some(path.name for path in self.paths)}

    @contextmanager
    def _opened(self, *, skip_empty: bool = False) -> Iterator[OpenedFiles]:
        with (
            TemporaryDirectory(prefix="regimelens-") as scratch,
            progress("Starting", delay=0) as bar,
        ):
            flags = self.columns
            options = ReadOptions(Path(scratch), flags.labels, flags.regime, **self.reading)
            if flags.model:
                options = reading_for(self.model, flags, options)
            opened = read_all(self.paths, options, bar, skip_empty=skip_empty)
            bar.update(description="Scanning")
            yield opened

    def _merged(self, opened: OpenedFiles) -> Summary:
        if opened.rows is None:
            self._refuse_needing_rows()
        parts = []
        for path, summary in opened.stored.items():
            # Beside rows, regimes that are no periods of the calendar stay as they were stored.
            if opened.rows is None or outline_of(summary).has_calendar_labels:
                summary = self.regrouped(summary)
            parts.append(NamedSummary(summary, [path]))
        if opened.rows is not None:
            stored = [outline_of(part.summary) for part in parts]
            summary = self._summarize(opened.rows, stored, opened.reading)
            parts.append(NamedSummary(summary, opened.row_files))
        merged = join_summaries(parts, disjoint=self.columns.disjoint)
        return reconcile_summary(merged) if self.reconciles_labels else merged

    def _summarize(
        self, read: FileRows, stored: Sequence[Outline], reading: ReadOptions
    ) -> Summary:
        ready = with_roles(read, confirm_stored(self.columns, stored), reading, stored=stored)
        rows, columns = ready
        layout = layout_of(ready, counting=False)
        if columns.model:
            frame, values = model_inputs(self.model, rows, columns, reading)
        else:
            frame = with_typed_inputs(ready, layout)
            values = columns.shap_values(layout, table_of(frame).names)
        arguments = accepted_by(summarize, columns.arguments(values))
        summary = summarize(frame, backend="polars", **arguments)
        time = outline_of(summary).time
        note_time(columns, time)
        note_columns(ready, layout, time)
        return named_as_stored(summary, stored)
