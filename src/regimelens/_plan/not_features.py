"""Refusing what was taken for a feature, but by its values is none.

Such a column takes most of the share, and so hides any change. This comes after the scan, since a
stream can be read only once.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._base import RegimelensError, RereadError, listing, option, some, warn
from .._stats import Bools, Glance, Moments, mean_of
from .._sums import Record
from .locating import check_features, refuse_damaged
from .plan import Plan
from .schema import Schema, Vector
from .tall import LongValues
from .times import like_times
from .wide import WideValues

# A pattern in fewer rows or values than this may be chance.
_FEWEST_CASES = 10
# The relative spread that float32, or rounding in a sum, leaves in a constant.
_ROUNDING = 1e-6
# Rounding in a file leaves the rank correlation of a total with its parts a little under 1.
_EXACTLY = 0.999


def check_scanned_features(
    plan: Plan, schema: Schema, record: Record, with_spread: Callable[[], Record]
) -> None:
    """Check the features. `with_spread` scans again, for a record that lacks the spread."""
    values = plan.values
    if not isinstance(values, WideValues):
        check_features(record.features)
    if isinstance(values, WideValues):
        _check_columns(values, schema, record, with_spread)
    elif isinstance(values, LongValues):
        _refuse_constants(values, schema, record, values.confirmed)
        _refuse_totals_in_blocks(values, schema, record, values.confirmed)
    elif record.moments.cut_bound.any():
        _warn_of_cut(record)


def _check_columns(
    values: WideValues, schema: Schema, record: Record, with_spread: Callable[[], Record]
) -> None:
    try:
        refuse_damaged(schema, values.left_out)
    except RereadError as error:
        texts = listing(schema.names[position] for position in values.left_out)
        raise RegimelensError(
            f"A stream is read only once, so nothing tells whether {texts} are damaged SHAP "
            f"values. Name the {option('features')}."
        ) from error
    if len(values.trusted) == len(values.features) or len(values.names) < 2:
        return
    _refuse_integers(values, schema, record)
    has_spread = bool(record.moments.centred.size)
    glance = schema.glance(values.numbers) if values.unasked or not has_spread else None
    if not has_spread and glance and _may_be_constant(values, glance, record):
        record = with_spread()
    _refuse_constants(values, schema, record, values.trusted)
    if values.unasked and glance:
        _refuse_by_first_rows(values, schema, glance)
    elif values.unasked:
        _refuse_totals_in_blocks(values, schema, record, values.trusted)


def _refuse(
    names: Sequence[Any], why: str, values: WideValues | LongValues, schema: Schema
) -> NoReturn:
    confirming = option("confirmed", [*map(str, names[:3])], flag=f"--confirm {names[0]}")
    if isinstance(values, LongValues):
        remedy = f"Filter out its lines, or if it is a feature, give the layout {confirming}"
    elif schema.shape is not None:
        remedy = (
            "Leave it out, or use a layout that says where the bias is. If it is a feature, pass "
            "layouts.shap(names)"
        )
    elif isinstance(values.numbers, Vector):
        remedy = f"Say where the bias is, or if it is a feature, give the layout {confirming}"
    else:
        remedy = f"Name the others with {option('features')}, or if it is a feature, name them all"
    raise RegimelensError(
        f"{listing(names)} would be ranked, but may be no SHAP value: {why}. {remedy}."
    )


def check_feature_types(plan: Plan, schema: Schema) -> None:
    """Check the features as far as their types tell, for a query that is only written."""
    if isinstance(plan.values, WideValues):
        _refuse_integers_among(plan.values.unasked, plan.values, schema)


def _refuse_integers(values: WideValues, schema: Schema, record: Record) -> None:
    sums = zip(values.features.values(), record.moments.absolute.sum(axis=0), strict=True)
    used = {place for classes, total in sums if total for place in classes[0]}
    _refuse_integers_among([place for place in values.unasked if place in used], values, schema)


def _refuse_integers_among(places: Sequence[int], values: WideValues, schema: Schema) -> None:
    if isinstance(values.numbers, Vector):
        return
    kinds = [schema.kind(position) for position in values.numbers]
    integers = [place for place in places if kinds[place] == "integer"]
    if integers and "float" in kinds:
        names = [values.names[place] for place in integers]
        _refuse(names, "it holds integers beside floats, like an id or a count", values, schema)


def _may_be_constant(values: WideValues, glance: Glance, record: Record) -> bool:
    """Whether a column's first cells are no more varied than the regimes, and equal some mean."""
    importance = record.moments.pooled().importance
    for feature, (name, classes) in enumerate(values.features.items()):
        first = np.abs(glance.least[classes[0][0]])
        few = glance.distinct[classes[0][0]] <= len(record.labels) and first > 0
        equal = few and np.isclose(first, importance[:, feature], _ROUNDING, 0).any()
        if equal and name not in values.trusted:
            return True
    return False


def _refuse_constants(
    values: WideValues | LongValues, schema: Schema, record: Record, trusted: Any
) -> None:
    whole = record.moments.pooled()
    # Regimes of one or two rows do not count.
    if not whole.centred.size or whole.rows[whole.rows > 2].sum() < _FEWEST_CASES:
        return
    spread = np.sqrt(mean_of(whole.centred, whole.weight))
    constant = np.all(spread <= _ROUNDING * whole.importance, axis=0)
    used = whole.importance.any(axis=0)
    if (used & ~constant).any() and (names := _untrusted(record, used & constant, trusted)):
        _refuse(names, "it is constant within each regime, like a base value", values, schema)


def _untrusted(record: Record, among: Bools, trusted: Any) -> list[Any]:
    known = {*map(str, trusted)}
    names = (record.features[feature] for feature in np.flatnonzero(among).tolist())
    return [name for name in names if str(name) not in known]


def _refuse_by_first_rows(values: WideValues, schema: Schema, glance: Glance) -> None:
    whole = (glance.fractions == 0) & (glance.least >= 0) & (glance.distinct > 1)
    beside_real_values = np.any((glance.fractions > 0) & (glance.distinct >= _FEWEST_CASES))
    counts = whole & (glance.nonzero >= _FEWEST_CASES) & beside_real_values
    signs = {
        "it holds whole numbers, like an id or a count": counts,
        "it looks like times that were saved as numbers": like_times(glance),
        _TOTAL: _totals(glance),
    }
    for why, found in signs.items():
        if names := [values.names[place] for place in values.unasked if found[place]]:
            _refuse(names, why, values, schema)


_TOTAL = "it rises exactly with the sum of the others, like a prediction"


def _totals(glance: Glance) -> Bools:
    """Where every column rises with all the others, none of them stands out as their total."""
    found = (np.abs(glance.agreement) > _EXACTLY) & (glance.distinct >= _FEWEST_CASES)
    return np.asarray(found & ~found.all())


def _refuse_totals_in_blocks(
    values: WideValues | LongValues, schema: Schema, record: Record, trusted: Any
) -> None:
    """Where no row can be looked at, the means of the blocks stand in: totals add up there too."""
    blocks: Moments = record.moments
    if blocks.signed.shape[1] > 1:
        glance = Glance.of(mean_of(blocks.signed, blocks.weight)[blocks.weight > 0])
        if names := _untrusted(record, _totals(glance), trusted):
            _refuse(names, _TOTAL, values, schema)


def _warn_of_cut(record: Record) -> None:
    moments = record.moments
    low = moments.absolute.sum(axis=0) / moments.weight.sum()
    high = low + moments.cut_bound.sum(axis=0) / moments.weight.sum()
    coverage = moments.reported.sum(axis=0) / moments.rows.sum()
    bounds = (
        f"{record.features[j]!r} {coverage[j]:.0%}, {low[j]:.4g} to {high[j]:.4g}"
        for j in np.argsort(-low)
    )
    warn(
        "This top-k extract has values cut off, so importances are lower bounds and ranks are "
        f"uncertain. Coverage and bounds over all rows: {some(bounds, 30)}. "
        "A summary's table of importance gives them per regime."
    )
