"""Refusing outcomes that do not fit the scale, which only their sums can show."""

from dataclasses import replace

import numpy as np

from .._base import RegimelensError, input_value, option
from .._stats import Moments
from .record import Record
from .scores import link_of_outcomes


def scale_option(scale: str) -> str:
    """How the reader states a scale."""
    return option("about", flag=f"--scale {scale}", code=f"{{'scale': {scale!r}}}")


def with_checked_outcomes(record: Record) -> Record:
    """The record, whose scale is "prediction" if it has outcomes and nobody named another."""
    sums, scale = record.moments, record.about.scale
    arrived = sums.of("outcome_weight")
    if not np.any(arrived > 0):
        return record
    sums = sums.take(arrived[:, 0] > 0)
    if not (sums.of("base").size and np.isfinite(sums.of("base")).all()):
        raise RegimelensError(
            "The base value is missing in some rows, so their predictions cannot be set against "
            "the outcomes. Fill it in, or leave those rows out."
        )
    least, greatest = sums.of("outcome_least").min(), sums.of("outcome_greatest").max()
    link = link_of_outcomes(scale)
    highest = np.inf if link == "exponential" else 1
    if link != "identity" and (least < 0 or greatest > highest):
        allowed = "counts or amounts" if link == "exponential" else "0 or 1, or false or true"
        raise RegimelensError(
            f"On the scale {scale!r}, outcomes are {allowed}, but these run from "
            f"{input_value(least, 6)} to {input_value(greatest, 6)}. Recode them, with null for "
            "those that are not known."
        )
    if scale is not None:
        return record
    _refuse_other_readings(sums, least)
    return replace(record, origins=[each._replace(scale="prediction") for each in record.origins])


def _refuse_other_readings(sums: Moments, least: float) -> None:
    if not sums.of("outcome_not_binary").any():
        raise RegimelensError(
            "The outcomes are 0 or 1, and nothing says whether the SHAP values add up to log-odds "
            f"or to a probability. Pass {scale_option('log-odds')} or "
            f"{scale_option('probability')}."
        )
    weight = sums.of("outcome_weight").sum()
    outcome, residual, squares = (
        sums.of(f"outcome_{name}").sum() / weight
        for name in ("sum", "residual", "gain_level_squares")
    )
    as_logarithm = np.exp(min(outcome - residual + squares / 2, 700))
    if least >= 0 and abs(outcome - as_logarithm) < abs(residual):
        raise RegimelensError(
            "The SHAP values may add up to the logarithm of the prediction, which fits the "
            f"outcomes better. Pass {scale_option('log')} if so, or {scale_option('prediction')}."
        )
