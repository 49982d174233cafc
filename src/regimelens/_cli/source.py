"""From files and flags to one summary, saying on the way what was used and what was left out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polars as pl

from .._api.importance import regime_sample_sizes, sizes_table
from .._api.summarizing import summarize
from .._api.summary import Summary, analysis_of
from .._base.bars import progress
from .._base.errors import RegimelensError, some
from .._engines.libraries import PolarsLibrary
from .._files.options import ReadOptions
from .._files.paths import expand
from .._files.rows import FileRows
from .._sums import spellings
from .._sums.calendar import calendar_of
from .._sums.keys import cut_at_separators
from .._sums.record import Record
from .features import knowing, layout_of, note_columns, spelt_like
from .flags import ColumnFlags
from .inputs import Opened, protect, read_all, refuse_counting_twice
from .labels import reconciled
from .model import ModelInputs, model_inputs, model_of, reading_for, sample_size
from .roles import note_time, table_of, with_roles

_READING = ("table", "encoding", "decimal", "keep_case", "date_format")


class Scanned(NamedTuple):
    """A summary, and the time zone in which its periods were cut, if that is known."""

    summary: Summary
    zone: str | None = None


@dataclass(frozen=True)
class Source:
    """The inputs of a command, and the flags that say how to read them.

    Attributes:
        paths: Each file, and the argument by which it was found.
        columns: What the columns are.
        reading: The fields of `ReadOptions` that flags give.
    """

    paths: Mapping[Path, str]
    columns: ColumnFlags
    reading: dict[str, Any]

    @classmethod
    def of(cls, flags: dict[str, Any], *targets: str | Path | None) -> "Source":
        """Sort the flags of a command that will write to `targets`, which must be no inputs."""
        reading = {name: flags.pop(name) for name in _READING if name in flags}
        files = flags.pop("files")
        columns = ColumnFlags(**flags)
        model, background = ([name] if name else [] for name in (columns.model, columns.background))
        paths = expand(files, besides=[*map(Path, model)])
        protect([*paths, *map(Path, model), *expand(background)], targets)
        if columns.by_period:
            reading["time_zone"] = columns.time_zone
        return cls(paths, columns, reading)

    @cached_property
    def model(self) -> Any:
        """The model whose inputs the files hold, or None."""
        return model_of(self.columns)

    @property
    def given(self) -> bool:
        """Whether there is anything to read."""
        return bool(self.paths)

    def details(self) -> dict[str, str]:
        """What a report should say about the input, beyond what a summary keeps."""
        flags = self.columns
        facts = {
            "Files": some(path.name for path in self.paths),
            "Regime columns": ", ".join(flags.regime),
            "Periods": f"every {flags.every}" if flags.every else ", ".join(flags.period),
            "Model file": flags.model,
            "Background file": flags.background,
            "Weight column": flags.weight,
            "Groups": "; ".join(flags.group),
            "Missing values": "read as zero" if flags.missing == "zero" else None,
        }
        return {heading: fact for heading, fact in facts.items() if fact}

    def summary(self) -> Summary:
        """Summarise the rows, and merge that with the stored summaries."""
        with self._opened() as opened:
            return self._merged(opened)

    def unless_empty(self, like: Sequence[Record]) -> Scanned | None:
        """The same, to join summaries `like` these; None if no input has a row."""
        with self._opened(skip_empty=True) as opened:
            if opened.stored:
                return Scanned(self._merged(opened))
            return self._summarize(opened.rows, like, opened.reading) if opened.rows else None

    def regrouped(self, stored: Summary) -> Summary:
        """A stored summary in the periods of the flags, if they give any."""
        return stored.regroup(self.columns.periods()) if self.columns.by_period else stored

    @contextmanager
    def rows(self) -> Iterator[tuple[FileRows, ReadOptions]]:
        """All the rows, and how they were read. They can be scanned until this is left."""
        with self._opened() as (stored, rows, _, reading):
            if stored or rows is None:
                raise RegimelensError("A stored summary holds no inputs. Give the rows instead.")
            yield rows, reading

    @contextmanager
    def inputs(self) -> Iterator[ModelInputs]:
        """The rows as the inputs of `--model`."""
        with self.rows() as (rows, reading):
            yield model_inputs(
                self.model, rows, self.columns.matched(table_of(rows.rows).names), reading
            )

    def sizes(self, threshold: int) -> pl.DataFrame:
        """Count rows. Unless a flag asks for it, the SHAP values are not looked at."""
        with self._opened() as opened:
            if opened.stored or opened.rows is None:
                sizes = self._merged(opened).sample_sizes(threshold).drop("n_effective")
                return pl.DataFrame(sizes).with_columns(regime=pl.Series(map(str, sizes["regime"])))
            ready = with_roles(opened.rows, self.columns, opened.reading, counting=True)
            frame, columns, layout = ready.rows.rows, ready.columns, layout_of(ready, counting=True)
            keys, missing = columns.keys(), columns.missing
            note_columns(ready, layout)
            sizes = regime_sample_sizes(
                frame, regime=keys, features=layout, missing=missing, backend="polars"
            )
        labels = pl.Series("regime", self.reconciled([str(label) for label in sizes["regime"]]))
        groups = pl.DataFrame(sizes).group_by(labels, maintain_order=True)
        regimes, counts = groups.agg(pl.col("n_observations").sum())
        return sizes_table(counts.to_numpy(), threshold).with_columns(regimes)

    def reconciled(self, labels: Sequence[str]) -> Sequence[str]:
        """The labels with one spelling each, if they come from several inputs."""
        return labels if len(self.paths) == 1 or self.reading["keep_case"] else reconciled(labels)

    @contextmanager
    def _opened(self, *, skip_empty: bool = False) -> Iterator[Opened]:
        with (
            TemporaryDirectory(prefix="regimelens-") as scratch,
            progress("Starting", delay=0) as bar,
        ):
            flags = self.columns
            options = ReadOptions(Path(scratch), flags.labels, flags.regime, **self.reading)
            if flags.model:
                options = reading_for(self.model, flags, options)
            opened = read_all([*self.paths], options, bar, skip_empty=skip_empty)
            bar.update(description="Scanning")
            yield opened

    def _merged(self, opened: Opened) -> Summary:
        rows = opened.rows
        if rows is None:
            refuse_needing_rows(self.columns)
        # Beside rows, regimes that are no periods of the calendar stay as they were stored.
        summaries = [
            self.regrouped(each) if rows is None or _is_calendar(each) else each
            for each in opened.stored.values()
        ]
        if rows is not None:
            like = [analysis_of(each).record for each in summaries]
            summaries.append(self._summarize(rows, like, opened.reading).summary)
        if len(summaries) > 1:
            records = _of_one_family([analysis_of(each).record for each in summaries])
            refuse_counting_twice(opened, records, disjoint=self.columns.disjoint)
            summaries = [Summary(record, PolarsLibrary()) for record in records]
        whole = analysis_of(merged := reduce(Summary.merge, summaries))
        if (labels := self.reconciled(whole.names)) != whole.names:
            return Summary(whole.record.relabelled(cut_at_separators(labels)), PolarsLibrary())
        return merged

    def _summarize(self, part: FileRows, like: Sequence[Record], reading: ReadOptions) -> Scanned:
        rows, columns = ready = with_roles(part, knowing(self.columns, like), reading, like=like)
        frame, layout = rows.rows, layout_of(ready, counting=False)
        dependence = columns.dependence()
        if columns.model:
            inputs = model_inputs(self.model, rows, columns, reading)
            frame, values = inputs.frame, inputs.options | {"sample": sample_size(columns)}
        else:
            names = table_of(frame).names if not (columns.prefix or columns.suffix) else ()
            values = {
                "features": layout,
                "groups": columns.groups(names),
                "output": columns.chosen_class(),
            }
        summary = summarize(
            frame,
            regime=columns.keys(),
            time=dependence["time"],
            cluster=dependence["cluster"],
            missing=columns.missing,
            weight=columns.weight,
            backend="polars",
            **values,
        )
        record = analysis_of(summary).record
        note_time(columns, record)
        note_columns(ready, layout, record.margins[0].column)
        return Scanned(Summary(spelt_like(record, like), PolarsLibrary()), ready.zone)


def _of_one_family(records: Sequence[Record]) -> list[Record]:
    """Labels that share no type, such as 2024 and "calm", become text."""
    records = spellings.agreed(records)
    if len({spellings.family(record.labels[0]) for record in records}) == 1:
        return records
    return [
        record.renamed([tuple(map(str, regime)) for regime in record.regimes]) for record in records
    ]


def _is_calendar(summary: Summary) -> bool:
    return calendar_of(analysis_of(summary).record.labels) is not None


def refuse_needing_rows(flags: ColumnFlags) -> None:
    """Raise for flags that would change the result if there were rows to apply them to."""
    names = [each.name for each in fields(flags) if getattr(flags, each.name) != each.default]
    names = [name for name in names if name != "disjoint"]
    if flags.by_period:
        names = [x for x in names if x not in ("every", "period", "outside", "time", "time_zone")]
    if unused := ", ".join("--" + x.replace("_", "-").replace("output", "class") for x in names):
        raise RegimelensError(
            f"A stored summary has its regimes and features fixed, so {unused} cannot apply. "
            "Leave that out, or summarise the rows again."
        )
