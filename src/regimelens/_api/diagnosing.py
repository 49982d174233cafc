"""`diagnose`: from inputs and their SHAP values to a `Diagnosis`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from .._analysis import (
    Analysis,
    BinnedAnalysis,
    DiagnosisRows,
    Mixer,
    fraction,
    rows_to_diagnose,
)
from .._analysis import Sample as RegimeSample
from .._base import MAX_SUMS, RegimelensError, check_limit, listing, option
from .._engines import named_library
from .._plan import (
    NUMERIC,
    Arguments,
    Binned,
    Binning,
    Column,
    Groups,
    Missing,
    Plan,
    Sample,
    Vector,
    WideValues,
    input_at,
    refuse_versions,
    with_inputs,
)
from .._scan import FrameExecutor, choose_bins, plan_for, sample_rows, scan, warn_of_dropped
from .._stats import FEWEST_BLOCKS
from .._sums import OF_A_DIAGNOSIS, OF_INPUTS, forwards
from .diagnosis import Diagnosis

DEFAULT_BINS, MAX_BINS = 20, 100
_ROWS_CHECKED = 20


def diagnose(
    data: Any,
    *,
    regime: Any,
    baseline: Any,
    model: Any = None,
    background: Any = None,
    method: str = "auto",
    sample: Sample = None,
    groups: Groups = None,
    prefix: str = "shap_",
    suffix: str = "",
    features: Any = None,
    time: Any = None,
    cluster: Any = None,
    weight: Any = None,
    missing: Missing = "raise",
    output: Any = None,
    bins: int | Mapping[str, Sequence[float]] = DEFAULT_BINS,
    confidence: float = 0.95,
    backend: str | None = None,
) -> Diagnosis:
    """Find out why importance changed: did the inputs move, or what the model does with them?

    The rows stay in their engine. A sample of each regime places the bins, and one group-by then
    sums all rows. The arguments not listed here are those of `summarize`.

    A regime of up to 8,000 rows is sampled whole, and a larger one to between 4,000 and 8,000;
    fewer when regimes times inputs pass 2,500. The quantiles in the sentences are the sample's.
    Spark numbers rows by partition, so its sample differs from other engines'.

    "As if in other units" says that all deciles fit one factor of 3 or more (1.5 if they fit
    closely, 9 for an input centred on zero), or the conversion of Celsius and Fahrenheit.

    Args:
        data: A frame that holds each input beside its SHAP values, as `with_shap` gives; an
            Explanation with its data; or, with `model`, a frame of inputs.
        regime: The labels, `periods(...)`, or a list of several keys.
        baseline: The regime to compare each other one with. A list of labels is pooled.
        model: As for `explain`. It gives the sources, and the SHAP values if there are none.
        background: As for `explain`.
        method: As for `summarize`.
        sample: As for `summarize`, where the model gives the SHAP values.
        groups: Maps a name to inputs that are diagnosed as one, such as the columns of a one-hot
            code. Its bins are the common combinations of their values. Where the model gives the
            SHAP values, it is one player; stored values of its members are added up.
        prefix: What stands before an input's name in that of its SHAP column.
        suffix: What stands after it.
        features: The inputs to diagnose, or a mapping from each to its SHAP column. By default,
            all that have SHAP values.
        time: As for `summarize`.
        cluster: As for `summarize`.
        weight: Row weights.
        missing: What becomes of rows that lack a SHAP value or a label. A missing input is a value.
        output: The class or output to read.
        bins: About how many bins a numeric input gets, or a mapping from some inputs to edges.
        confidence: The level of the intervals.
        backend: The library of the results.

    Examples:
        >>> import numpy as np, polars as pl, regimelens as rl
        >>> age, debt = np.random.default_rng(0).normal(size=(2, 4000))
        >>> year = np.repeat([1, 2], 2000)
        >>> frame = pl.DataFrame({"year": year, "age": age + year, "debt": debt}).with_columns(
        ...     shap_age=pl.col("age") - 1, shap_debt=pl.col("debt") * pl.col("year")
        ... )
        >>> rl.diagnose(frame, regime="year", baseline=1).split().select("feature", "cause").rows()
        [('age', 'inputs'), ('debt', 'effect')]
    """
    confidence = fraction(confidence, "confidence")
    if baseline is None:
        raise RegimelensError(
            f"Name the regime to compare the others with in {option('baseline')}."
        )
    refuse_versions(model, "A diagnosis")
    library = None if backend is None else named_library(backend)
    asked = Arguments(
        features=features,
        regime=regime,
        time=time,
        cluster=cluster,
        weight=weight,
        missing=missing,
        output=output,
        model=model,
        background=background,
        method=method,
        sample=sample,
        groups=groups,
        inputs=False,
    )
    source = rows_to_diagnose(data, asked, baseline, prefix, suffix)
    plan = plan_for(source.arguments, FrameExecutor(source.table), "blocks").scored(None)
    plan, inputs = with_inputs(plan, source.table, source.pairs)
    cuts = _cuts(bins, inputs)
    binned = _binned(source, plan, inputs, cuts, confidence)
    warn_of_dropped(binned.analysis.record)
    return Diagnosis(binned, baseline, library or source.table.library(plan.label_position))


def _cuts(bins: Any, inputs: Sequence[Binned]) -> list[int | list[float]]:
    """For each input, the number of its bins or their edges."""
    if not isinstance(bins, Mapping):
        if not isinstance(bins, Integral) or not 2 <= int(bins) <= MAX_BINS:
            raise RegimelensError(
                f"{option('bins')} must be a number from 2 to {MAX_BINS}, not {bins!r:.60}."
            )
        return [int(bins)] * len(inputs)
    numeric = [x.name for x in inputs if isinstance(x, Column) and x.kind in NUMERIC]
    edges = {}
    for name, given in bins.items():
        try:
            edges[str(name)] = own = sorted({float(edge) for edge in given})
        except (TypeError, ValueError):
            own = [np.nan]
        if str(name) not in numeric or len(own) >= MAX_BINS or not np.isfinite(own).all():
            raise RegimelensError(
                f"bins maps {name!r} to {given!r:.60}. Map one of {listing(numeric)} to a list of "
                f"fewer than {MAX_BINS} finite edges."
            )
    return [edges.get(column.name, DEFAULT_BINS) for column in inputs]


def _binned(
    source: DiagnosisRows,
    plan: Plan,
    inputs: Sequence[Binned],
    cuts: Sequence[int | list[float]],
    confidence: float,
) -> BinnedAnalysis:
    table, names = source.table, [column.name for column in inputs]
    sizes, drawn = sample_rows(plan, table, inputs, _for_the_model(source, plan))
    bins = [choose_bins(table, j, x, list(drawn.values()), cuts[j]) for j, x in enumerate(inputs)]
    columns = ((j, each) for j, each in enumerate(inputs) if isinstance(each, Column))
    summed = [own for j, column in columns if (own := input_at(table, j, column.position))]
    plan = replace(
        plan,
        quantities=[*OF_A_DIAGNOSIS, *OF_INPUTS],
        inputs=source.model.with_labels(summed, names) if source.model else summed,
        binning=Binning(inputs, bins, sum(sizes)),
    )
    fewest_sums = 2 * FEWEST_BLOCKS * len(sizes) * plan.breadth(len(inputs))
    remedy = f"Use fewer regimes, fewer {option('bins')} or fewer {option('features')}."
    check_limit(fewest_sums, MAX_SUMS, "sums by block and bin", remedy)
    record = forwards(scan(plan, FrameExecutor(table, source.model)).settled())
    analysis, weights = Analysis(record), np.bincount(record.moments.regime, record.moments.weight)
    if unseen := [label for label in record.labels if label not in drawn]:
        raise RegimelensError(
            f"Nearly all rows of {listing(unseen)} are dropped or weigh nothing. Filter them out."
        )
    samples = [RegimeSample.of(drawn[x], w) for x, w in zip(record.labels, weights, strict=True)]
    mixer = None
    if source.model is not None:
        mixer = Mixer(source.model, inputs, plan)
        for name, sample in zip(analysis.names, samples, strict=True) if source.stored else ():
            rows = sample.rows.head(_ROWS_CHECKED)
            stored = rows.select(_stored(j) for j in range(len(names)))
            mixer.check(rows, stored.to_numpy(), name)
    return BinnedAnalysis(analysis, names, bins, samples, mixer, confidence)


def _for_the_model(source: DiagnosisRows, plan: Plan) -> dict[str, int]:
    """The further columns that a sample needs: the model's inputs, and values to check it by."""
    wide, model = plan.values, source.model
    if model is None:
        return {}
    if not isinstance(wide, WideValues):
        return model.columns
    assert not isinstance(wide.numbers, Vector)
    return model.columns | {
        f"stored{j}_{place}": wide.numbers[place]
        for j, classes in enumerate(wide.features.values())
        for place in classes[0]
    }


def _stored(feature: int) -> pl.Expr:
    """A feature's value in those columns: for a group, the sum of its members'."""
    members = pl.col(f"^stored{feature}_.*$").cast(pl.Float64)
    return pl.sum_horizontal(members, ignore_nulls=False).alias(str(feature))
