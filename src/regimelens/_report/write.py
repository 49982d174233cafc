"""`report`, which writes the page and its tables."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._analysis import Review, Thresholds, Why
from .._api import Diagnosis, Summary, analysis_of, binned_of, review_of
from .._base import RegimelensError, csv_text, written_whole
from .monitor import monitor_of
from .render import render
from .tables import exported


def report(
    summary: Summary,
    path: str | os.PathLike[str],
    *,
    title: str = "What drives the model in each regime",
    baseline: Any = None,
    consecutive: bool | None = None,
    tolerance: float = 0.05,
    min_ratio: float = 1.25,
    confidence: float = 0.95,
    tables: str | os.PathLike[str] | None = None,
    details: Mapping[str, object] | None = None,
    diagnosis: Diagnosis | None = None,
    unit: str | None = None,
    monitor: Any = None,
) -> Path:
    """Write what happened, a look-up of every feature and the tables as one offline HTML file.

    The file holds aggregates only. It replaces `path` once it is complete. Regimes that are periods
    are put in order of time.

    Args:
        summary: The result of `summarize`.
        path: The file to write.
        title: The page's heading.
        baseline: Compare this regime with each other one. A list of labels is pooled.
        consecutive: True compares each regime with the next, and False all pairs. Without a
            baseline, the default is all pairs of up to five regimes, and consecutive ones beyond.
            If they have no order and there is no `diagnosis`, it is each with the others pooled.
            Findings then also set the last regime against the first.
        tolerance: The share of importance that may move without counting as a change.
        min_ratio: The least factor by which an importance must have moved to be a finding.
        confidence: The level of the intervals and tests.
        tables: A folder, made if need be, for every table in full as CSV.
        details: Lines for the section on the data, such as `{"Regime column": "season"}`.
        diagnosis: The result of `diagnose` on the same rows, to put the why beside each finding.
            It serves every pair that the report compares, whatever its own baseline.
        unit: That of the SHAP values, such as "minutes", for sentences, axes and tables.
        monitor: A reference, or a dict of the arguments of `Summary.monitor`. The chart and the
            open alarms then lead, and pairs are on the page only with `baseline`, `consecutive` or
            `diagnosis`.

    Returns:
        The path of the report.

    Raises:
        RegimelensError: An option is not valid, or a file cannot be written.

    Examples:
        >>> import numpy as np, regimelens as rl, tempfile
        >>> values = np.random.default_rng(0).normal(size=(4000, 3)) * [3, 2, 1]
        >>> values[2000:, 2] *= 5
        >>> summary = rl.summarize(values, regime=["before"] * 2000 + ["after"] * 2000)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     page = rl.report(summary, f"{folder}/report.html").read_text(encoding="utf-8")
        >>> "What drives the model changed." in page
        True
    """
    target, folder = _path(path, "path"), None if tables is None else _path(tables, "tables")
    if not isinstance(details, Mapping | None):
        raise RegimelensError(f"details must map headings to text, not {details!r}.")
    if not isinstance(unit, str | None):
        raise RegimelensError(f"unit must be text, such as 'minutes', not {unit!r}.")
    whole = analysis_of(summary)
    unit = (unit or "").strip() or whole.unit
    watched = None if monitor is None else monitor_of(whole, monitor, confidence)
    thresholds = Thresholds(tolerance, min_ratio, confidence)
    # A diagnosis has no pools of regimes.
    review = review_of(summary, baseline, consecutive, thresholds, pools=diagnosis is None)
    why = None
    if diagnosis is not None:
        why = Why.of(binned_of(diagnosis, pooled=False), review.analysis, baseline, confidence)
    review = replace(review, unit=unit, why=why, monitor=watched)
    # Periods differ by more than their rows' noise, which only the monitor allows for.
    only_monitored = all(x is None for x in (baseline, consecutive, diagnosis))
    shown = Review.of_monitor(watched, confidence, unit) if watched and only_monitored else review
    texts = {target: render(shown, title, details or {})}
    if folder is not None:
        for name, table in exported(review).items():
            if (copy := folder / f"{name}.csv").resolve() == target.resolve():
                raise RegimelensError(f"{str(path)!r} is the name of a table. Choose another.")
            texts[copy] = csv_text(table)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RegimelensError(
                f"Cannot make the folder {str(folder)!r}: {error.strerror}. Choose another."
            ) from error
    # No file is replaced until all are drafted, so that a report and its tables agree.
    with ExitStack() as drafts:
        for file, text in texts.items():
            drafts.enter_context(written_whole(file)).write_bytes(text.encode())
    return target


def _path(given: Any, option: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise RegimelensError(f"{option} must be a path, not {given!r}.")
    return Path(given)
